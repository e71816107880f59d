"""A model's numbers at points that the user chooses: ln L, and the population density."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike
from pysiren.basics.tables import read_table
from pysiren.catalogs.catalog import Catalog, as_catalog
from pysiren.engine.densities import rate_density
from pysiren.engine.inputs import FINEST
from pysiren.engine.processes import workspace
from pysiren.inference.hosts import check_overlap
from pysiren.inference.likelihood import Likelihood
from pysiren.models.loading import ModelLike, load_model
from pysiren.models.model import Model
from pysiren.models.options import ModelOptions, reaching

type Points = pd.DataFrame | Mapping[str, Any] | PathLike


def loglike(
    catalog: Catalog | PathLike,
    model: ModelLike,
    at: Points,
    *,
    cores: int | None = None,
    **options: Unpack[ModelOptions],
) -> pd.DataFrame:
    """`log_likelihood` and its Monte-Carlo `variance`: all samples, sharp edges, no guard.

    `at` has one point a row. A column overrides a fixed value, and other columns are ignored.
    """
    model, catalog = load_model(model, **options), as_catalog(catalog)
    values = parameter_values(model, at)
    check_overlap(catalog, model)
    with workspace(cores) as space:
        exact = Likelihood(space, catalog, reaching(model, values), FINEST)(values)
    return pd.DataFrame({"log_likelihood": exact.log_likelihood, "variance": exact.variance})


def density(model: ModelLike, parameters: Mapping[str, float], sources: pd.DataFrame) -> np.ndarray:
    """The merger rate per detector-frame year and unit `m1`, `m2` and `z`, for R0 = 1/Gpc³/yr.

    `sources` has those source-frame columns, and the spins that the model reads. The density in
    spin is given as a multiple of that for isotropic spins uniform in magnitude on [0, 1].
    """
    model = load_model(model)
    values = parameter_values(model, parameters)
    with workspace() as space:
        return rate_density(space, reaching(model, values), values[0], sources)


def parameter_values(model: Model, at: Points) -> np.ndarray:
    """A row for each point and a column for each of the model's parameters."""
    source = "The points"
    if isinstance(at, Mapping):
        several = any(np.ndim(column) for column in at.values())
        at = pd.DataFrame(at if several else [at])
    elif not isinstance(at, pd.DataFrame):
        source, at = f"The points in {at}", read_table(Path(at))
    if at.empty:
        raise PysirenError(f"{source} have no rows.")

    values = np.empty((len(at), len(model.parameters)))
    missing = []
    for i, (name, parameter) in enumerate(model.parameters.items()):
        column = _column(at, name, model, source)
        if column is None:
            values[:, i] = np.nan if parameter.fixed is None else parameter.fixed
            missing += [name] * (parameter.fixed is None)
            continue
        values[:, i] = pd.to_numeric(column, errors="coerce")
        low, high = parameter.limits
        valid = np.isfinite(values[:, i]) & (low <= values[:, i]) & (values[:, i] <= high)
        if not valid.all():
            row = int(np.argmin(valid))
            raise PysirenError(
                f"{source}: {name} is '{column.iloc[row]}' at point {row + 1}. "
                f"It must be a number between {low:g} and {high:g}."
            )
    if missing:
        raise PysirenError(
            f"{source} have no column for {', '.join(missing)}. Add it, or fix its value."
        )
    return values


def _column(table: pd.DataFrame, name: str, model: Model, source: str) -> pd.Series | None:
    """The column `name`; failing that, the one that differs from it only in letter case."""
    labels = [str(label).strip() for label in table.columns]
    found = [i for i, label in enumerate(labels) if label == name] or [
        i
        for i, label in enumerate(labels)
        if label.lower() == name.lower() and label not in model.parameters
    ]
    if len(found) > 1:
        raise PysirenError(f"{source} have more than one column for {name}.")
    return table.iloc[:, found[0]] if found else None
