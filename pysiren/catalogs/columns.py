"""The columns of a catalog, and the values that each may hold."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from pysiren.basics.errors import PysirenError
from pysiren.physics.spins import Array, effective_spin

REQUIRED = ("m1_det", "m2_det", "distance", "log_reference")
COMPONENT_SPINS = ("a_1", "a_2", "cos_tilt_1", "cos_tilt_2")
SPINS = ("chi_eff", *COMPONENT_SPINS)
SKY = ("ra", "dec")

_Rule = tuple[Callable[[Array], NDArray[np.bool_]], str]
POSITIVE: _Rule = (lambda x: (x > 0) & (x < np.inf), "a positive number")
_MAGNITUDE: _Rule = (lambda x: (x >= 0) & (x <= 1), "between 0 and 1")
_COSINE: _Rule = (lambda x: np.abs(x) <= 1, "between -1 and 1")
RULES: dict[str, _Rule] = {
    "m1_det": POSITIVE,
    "m2_det": POSITIVE,
    "distance": POSITIVE,
    "log_reference": (np.isfinite, "a finite number"),
    "a_1": _MAGNITUDE,
    "a_2": _MAGNITUDE,
    "cos_tilt_1": _COSINE,
    "cos_tilt_2": _COSINE,
    "chi_eff": _COSINE,
    "ra": (lambda x: np.abs(x) <= 2 * np.pi + 1e-6, "in radians, between -2π and 2π"),
    "dec": (lambda x: np.abs(x) <= np.pi / 2 + 1e-6, "in radians, between -π/2 and π/2"),
}


def checked_columns(table: xr.Dataset, dim: str, groups: dict[str, int]) -> xr.Dataset:
    """Return `table` in double precision with `chi_eff` filled in, or say what is wrong with it.

    `groups` gives the description and the length of each run of rows, such as an event's samples.
    A column of spins or of sky positions may be NaN throughout a group that lacks it.
    """
    for name in REQUIRED:
        if name not in table:
            raise PysirenError(f"The {dim}s have no column '{name}'.")
    values = {name: _numbers(table, name, dim) for name in RULES if name in table}
    if table.sizes[dim] != sum(groups.values()):
        raise PysirenError(
            f"There are {table.sizes[dim]} {dim}s, but n_samples adds up to {sum(groups.values())}."
        )
    start = 0
    for group, count in groups.items():
        try:
            check_values({name: x[start : start + count] for name, x in values.items()})
        except PysirenError as error:
            raise PysirenError(f"{group}: {error}") from None
        start += count
    if all(name in values for name in COMPONENT_SPINS):
        values["chi_eff"] = _filled_chi_eff(values)
    return table.assign({name: (dim, x) for name, x in values.items()})


def merge_copies(table: xr.Dataset, offsets: ArrayLike) -> tuple[xr.Dataset, np.ndarray]:
    """One row for each distinct one between successive `offsets`, and how many each group keeps."""
    counts = np.diff(offsets)
    if pd.Index(table["m1_det"].values + table["distance"].values).is_unique:
        return table, counts
    place = [name for name in RULES if name in table and name != "log_reference"]
    rows = pd.DataFrame({name: table[name].values for name in place})
    rows["group"] = np.repeat(np.arange(len(counts)), counts)
    numbers = rows.groupby(list(rows), sort=False, dropna=False).ngroup().to_numpy()
    first = np.unique(numbers, return_index=True)[1]
    if len(first) == len(rows):
        return table, counts
    log_weights = np.full(len(first), -np.inf)
    np.logaddexp.at(log_weights, numbers, -table["log_reference"].values)
    (dim,) = table["m1_det"].dims
    merged = table.isel({dim: first}).assign(log_reference=(dim, -log_weights))
    return merged, np.bincount(rows["group"].to_numpy()[first])


def _numbers(table: xr.Dataset, name: str, dim: str) -> Array:
    if table[name].dims != (dim,) or table[name].dtype.kind not in "fiu":
        raise PysirenError(f"Column '{name}' must hold one number for each {dim}.")
    return np.asarray(table[name], dtype=float)


def check_column(name: str, x: Array, rule: _Rule) -> None:
    """Refuse a column in which any value breaks the rule."""
    allowed, expected = rule
    bad = np.flatnonzero(~allowed(x))
    if bad.size:
        raise PysirenError(
            f"column '{name}' must be {expected}, but is {x[bad[0]]:g} in row {bad[0] + 1} "
            f"({bad.size} of {x.size} rows are wrong)."
        )


def check_values(columns: dict[str, Array]) -> None:
    """Refuse impossible values among one event's samples, or among the injections."""
    for name, x in columns.items():
        if not (name not in REQUIRED and np.isnan(x).all()):
            check_column(name, x, RULES[name])
    swapped = np.flatnonzero(columns["m2_det"] > columns["m1_det"])
    if swapped.size:
        raise PysirenError(
            f"column 'm2_det' exceeds 'm1_det' in row {swapped[0] + 1}. "
            "The first mass must be the heavier."
        )


def _filled_chi_eff(values: dict[str, Array]) -> Array:
    given = values.get("chi_eff")
    if given is not None and not np.isnan(given).any():
        return given
    derived = effective_spin(
        values["a_1"] * values["cos_tilt_1"],
        values["a_2"] * values["cos_tilt_2"],
        values["m2_det"] / values["m1_det"],
    )
    return derived if given is None else np.where(np.isnan(given), derived, given)
