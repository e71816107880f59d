"""Finding the injections in a file, with their totals and their observing runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.runs import PERIODS, periods_at, runs_named
from pysiren.physics.frames import FixedCosmology
from pysiren.readers.containers import contents, opened, tables
from pysiren.readers.draw_densities import DENSITIES, LVK_DENSITIES, OPTION, density_columns
from pysiren.readers.fields import TEXT_COLUMNS, Columns, Fields, member, require, within_limit
from pysiren.readers.icarogw_files import icarogw_columns, icarogw_cosmology
from pysiren.readers.significance import FAR, far_per_year, may_be_threshold, threshold_doubts
from pysiren.readers.spellings import (
    INJECTIONS,
    MASS_FRAMES,
    QUANTITIES,
    SOURCES,
    by_alias,
    normalised,
)
from pysiren.readers.weights import may_be_weight, weight_columns, weight_doubts, with_log_weight

_YEAR = 365.25 * 86400
_TOTALS = {
    "n_generated": ("n_generated", "total_generated", "total"),
    "observing_time": (
        *("observing_time", "analysis_time_s", "total_analysis_time", "analysis_time", "time"),
    ),
}
_TOTAL_NAMES = {name for names in _TOTALS.values() for name in names}
_IN_SECONDS = ("analysis_time_s", "total_analysis_time")
_OPTIONAL = ("found", "snr", "semianalytic_snr", "gps_time", *TEXT_COLUMNS)


@dataclass(frozen=True)
class Campaign:
    """Every row of an injection file, found or not."""

    layout: str  # `LVK`, `icarogw`, `gwpopulation` or `table`
    fields: Fields  # with `far`, the lowest of any search, if the file has false-alarm rates
    variables: Sequence[str]  # the file's names of those that the draw density is in
    totals: Mapping[str, float]  # n_generated and observing_time, as far as the file has them
    runs: pd.Categorical  # the observing run of each row, where it is known
    optimal_snr: bool  # whether `snr` is without noise, unlike that of the events
    doubts: Mapping[str, str]  # by the name of a check
    cosmology: FixedCosmology | None = None  # if the file records it


def read_campaign(source: Any, label: str | None, mapping: Mapping[str, str]) -> Campaign:
    """Read an injection file, or take a data frame or a dictionary of arrays."""
    with opened(source, _is_known, mapping) as root:
        if isinstance(root, dict) and "__class__" in root:
            campaign = _campaign(Columns(icarogw_columns(root)), [], "icarogw")
            named = runs_named(source.stem) if isinstance(source, Path) else ""  # its only sign
            runs = pd.Categorical([named or None]).repeat(len(campaign.runs))
            return replace(campaign, runs=runs, cosmology=icarogw_cosmology(root))
        path, table = _injection_table(root, label, mapping)
        columns = Columns(table, mapping)
        for own in set(mapping.values()) - set(columns.mapping.values()):
            raise columns.missing(repr(own), OPTION)
        keys = path.split("/")
        around = [member(root, *keys[:depth]) for depth in range(len(keys) if path else 0)]
        released = isinstance(root, h5py.File) and path in ("injections", "events")
        return _campaign(columns, around, "LVK" if released else "table")


def _is_known(name: str) -> bool:
    return (
        QUANTITIES.get(name) in SOURCES | INJECTIONS
        or name in _TOTAL_NAMES
        or may_be_threshold(name)
        or may_be_weight(name)
    )


def _injection_table(root: Any, label: str | None, mapping: Mapping[str, str]) -> tuple[str, Any]:
    """The table with masses and a density; or the only one, whose faults can then be named."""
    found = tables(root, [label] if label else [])
    if label and label.strip("/") not in found:
        raise PysirenError(f"it has no table {label}. It holds:{contents(found)}")
    usable = {}
    for path, table in found.items():
        offered = by_alias(SOURCES | INJECTIONS, Columns(table, mapping).names).keys()
        if offered & DENSITIES and offered & MASS_FRAMES:
            usable[path] = table
    if len(usable or found) == 1:
        return next(iter((usable or found).items()))
    raise PysirenError(
        f"it has {'several tables' if usable else 'no table'} of injections with a draw density. "
        f"Name one with --injection-label PATH, and its columns with {OPTION} NAME=COLUMN. "
        f"It holds:{contents(usable or found)}"
    )


def _campaign(columns: Columns, around: Sequence[Any], layout: str) -> Campaign:
    """`around` are the groups that the table lies in."""
    offered = by_alias(SOURCES | INJECTIONS, columns.names)
    density = next((name for name in DENSITIES if name in offered), None)
    if layout != "icarogw" and density not in LVK_DENSITIES:
        layout = "gwpopulation" if density == "prior" else "table"
    if layout == "gwpopulation":
        _read_as_gwpopulation(columns, offered)
    factors, variables = density_columns(columns, offered)
    distances = ("luminosity_distance", "slope") * ("redshift" in variables)
    needed = (*factors, *variables, *distances, *_OPTIONAL)
    chosen = {name: offered[name] for name in needed if name in offered}
    # A search's far and ifar say the same, and the releases define detection by the ifar.
    searches: dict[str | None, str] = {}
    for name in sorted(columns.names, key=lambda name: "ifar" in name):
        if match := FAR.fullmatch(name):
            searches[match[2] or match[3]] = name
    chosen |= weight_columns(columns.names) | {name: name for name in searches.values()}

    x = with_log_weight(columns.read(chosen, positive=(*variables[:3], *distances)))
    rates = {name: far_per_year(name, x.pop(name)) for name in searches.values()}
    runs = _runs(x, rates)
    if rates:
        x["far"] = np.minimum.reduce(list(rates.values()))
    # In the O1+O2+O3 file, O1 and O2 went through no search: their SNR stands in for one.
    semianalytic = np.isin(x.get("name", []), [b"o1", b"o2"])
    if "sampling_pdf" in x and semianalytic.any():
        require(x, "snr", "far")
        x["semianalytic_snr"] = np.where(semianalytic, x["snr"], np.nan)
        x["far"] = np.where(semianalytic, np.inf, x["far"])
    doubts = weight_doubts(columns.names, OPTION) if layout != "LVK" else {}
    if not x.keys() & {"far", "snr", "found"}:
        doubts |= threshold_doubts(columns.names - QUANTITIES.keys())
    x = {name: values for name, values in x.items() if name not in (*TEXT_COLUMNS, "gps_time")}
    optimal = chosen.get("snr", "").endswith("snr_net") and "observed" not in chosen["snr"]
    spelled = [str(columns.spelling(offered[name])) for name in variables]
    return Campaign(layout, x, spelled, _totals(columns, around, layout), runs, optimal, doubts)


def _read_as_gwpopulation(columns: Columns, offered: dict[str, str]) -> None:
    """Beside its `prior` and a redshift, `mass_1` and `mass_2` are in the source frame."""
    for name in weight_columns(columns.names - columns.mapping.keys()):
        raise PysirenError(
            f"gwpopulation does not read '{name}', so 'prior' may allow for it already. Ignore it "
            f"with {OPTION} {name}=; or if 'prior' does not, use it with {name}={name}."
        )
    # Beside a distance as well, they could be detector-frame masses, unless those are there too.
    settled = "luminosity_distance" not in offered or "mass_1_det" in offered
    if "redshift" in offered and "mass_1_source" not in offered and settled:
        offered |= {
            f"{name}_source": offered[name] for name in offered.keys() & {"mass_1", "mass_2"}
        }


def _runs(x: Fields, rates: Fields) -> pd.Categorical:
    """Each row's observing run, from the surest sign that it has; NaN if it has none."""
    signs: list[tuple[np.ndarray, Sequence[str]]] = []  # row by row, a place among some labels
    for name in x.keys() & TEXT_COLUMNS:
        if x[name].dtype.kind == "S":
            places, labels = pd.factorize(x[name])
            signs.append((places, [runs_named(label.decode()) for label in labels]))
    if "semianalytic_snr" in x:
        signs.append(((x["semianalytic_snr"] > 0).astype(int), ["", "O1+O2"]))
    # Simulations often give every injection about the same time, which means nothing.
    if "gps_time" in x and np.ptp(x["gps_time"]) > 7 * 86400 and x["gps_time"].min() > 1e9:
        signs.append((periods_at(x["gps_time"]), PERIODS))
    if rates:
        signs.append((np.argmin(list(rates.values()), axis=0), [*map(runs_named, rates)]))
    known = sorted({label for _, labels in signs for label in labels} - {""})
    codes = np.full(len(next(iter(x.values()))), -1)
    for places, labels in signs:
        own = np.array([known.index(label) if label else -1 for label in labels])[places]
        codes = np.where(codes < 0, own, codes)
    return pd.Categorical.from_codes(codes, known)


def _totals(columns: Columns, around: Sequence[Any], layout: str) -> dict[str, float]:
    """From a column, or from an attribute or a lone number of the table or of a group around it."""
    places = [getattr(node, "attrs", {}) for node in (columns.source, *around[::-1])]
    stored = {
        normalised(name): place[name]
        for place in (*places, *around)
        for name in place
        if normalised(name) in _TOTAL_NAMES
    }
    stored |= {
        name: columns.source[columns.spelling(name)] for name in columns.names & _TOTAL_NAMES
    }
    totals = {}
    for total, names in _TOTALS.items():
        # A `time` or a `total` for each row is something else.
        vague = names[-1] in stored and np.size(stored[names[-1]]) > 1
        if name := next((name for name in names[: -1 if vague else None] if name in stored), None):
            values = pd.Series(np.ravel(within_limit(stored[name])))
            values = pd.to_numeric(values, errors="coerce").dropna()
            if values.nunique() != 1:
                raise PysirenError(f"'{name}' must be one number, the same in every row.")
            seconds = name in _IN_SECONDS or (name, layout) == ("analysis_time", "LVK")
            totals[total] = float(values.iloc[0]) / (_YEAR if seconds else 1)
    return totals
