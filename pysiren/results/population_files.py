"""The LVK's popsummary files, with the names and the conventions of gwpopulation_pipe."""

import logging
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from popsummary.popresult import PopulationResult

from pysiren.catalogs.columns import COMPONENT_SPINS, SPINS
from pysiren.models.model import Model
from pysiren.models.program import OutdatedProgramError
from pysiren.physics.cosmology import siren_distance
from pysiren.results.distributions import distribution, merger_rate
from pysiren.results.posteriors import Posterior
from pysiren.results.predictions import reweighted_at

logger = logging.getLogger(__name__)

_MASSES = {"m1": "mass_1", "m2": "mass_2", "q": "mass_ratio"}
_MEASURED = {"m1_det": "mass_1_detector", "m2_det": "mass_2_detector", "q": "mass_ratio"}
_MEASURED |= {"distance": "luminosity_distance"} | {name: name for name in SPINS}
_TODAY = 1e-3  # the least redshift at which a population can be evaluated
_REDSHIFTS = np.linspace(0, 2.5, 51)
_INVERTED = np.geomspace(1e-4, 900, 4000)  # the redshifts between which a distance is looked up
_BATCH = 200  # draws, each of which has a weight for every sample in memory


def write_popsummary(fit: Posterior, table: pd.DataFrame, draws: int, path: Path) -> None:
    """`table` has a row for every draw, and so many `draws` have rates and samples too."""
    kinds = dict.fromkeys(fit.model.parameters, "fixed") | dict.fromkeys(fit.model.free, "sampled")
    result = PopulationResult(
        str(path),
        hyperparameters=list(table),
        hyperparameter_descriptions=[kinds.get(name, "derived") for name in table],
        references=[f"pysiren {version('pysiren-gw')}"],
        model_names=[fit.model.name],
        events=fit.tree.children["events"].to_dataset()["event"].values.tolist(),
        verbose=False,
    )
    result.set_metadata("converged", fit.converged)
    result.set_metadata("problems", "\n".join(fit.problems))
    result.set_metadata("accepted", ", ".join(fit.catalog.record.accepted))
    result.set_hyperparameter_samples(table.to_numpy())
    if not draws:
        return
    points = fit.points(draws)
    numbers = points.index.to_numpy(dtype=np.int32)
    rows = {"hyperparameter_sample_idx_map": numbers if len(points) < len(table) else None}
    try:
        for name, positions, rates, units in _grids(fit.model, points):
            described = {"attribute_keys": "units", "attributes": units}
            result.set_rates_on_grids(name, name, positions, rates, **rows, **described)
        names, (observed, predicted) = _catalogs(fit, points)
    except OutdatedProgramError as error:
        logger.warning("The rates and the event samples are left out. %s", error)
        return
    result.set_metadata("event_parameters", names)
    result.set_reweighted_event_samples(observed, **rows)
    result.set_reweighted_injections(predicted, **rows)


def _grids(model: Model, points: pd.DataFrame) -> Iterator[tuple[str, np.ndarray, np.ndarray, str]]:
    """Each variable's name, nodes, curves and units. A fit without R0 has 1 in its place."""
    rate, units = (points[["R0"]].to_numpy(), "Gpc^-3 yr^-1") if "R0" in points else (1, "R0")
    read = model.program.spin_columns
    spins = ["chi_eff"] * bool(read) + [name for name in COMPONENT_SPINS if name in read]
    for name in (*_MASSES, *spins):
        density = distribution(model, points, name, z=_TODAY)["density"]
        nodes, curves = density[name].values, density.values
        if name in _MASSES:
            yield _MASSES[name], nodes, rate * curves, units + " Msun^-1" * (name != "q")
        else:
            yield name, nodes, curves, "probability density"
    yield "redshift", _REDSHIFTS, rate * merger_rate(model, points, _REDSHIFTS).values, units


def _catalogs(fit: Posterior, points: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """The names of the columns; and one sample of each event, then as many predicted detections,
    by event, an axis of length 1, point and column."""
    rng, tables = np.random.default_rng(0), []
    for start in range(0, len(points), _BATCH):
        weighted = reweighted_at(fit, batch := points.iloc[start : start + _BATCH])
        measured = weighted.rows.filter(list(_MEASURED)).rename(columns=_MEASURED)
        picks = np.hstack(weighted.replicates(rng))
        for rows, point in zip(picks, batch.to_dict("records"), strict=True):
            tables.append(_with_source_frame(measured.iloc[rows], fit.model, point))
    found = np.stack(tables, axis=1)
    return list(tables[0]), found.reshape(2, -1, 1, *found.shape[1:])


def _with_source_frame(rows: pd.DataFrame, model: Model, point: dict[str, float]) -> pd.DataFrame:
    distances = siren_distance(_INVERTED, point[model.hubble_of("mass")], point)[0]
    z = np.interp(rows["luminosity_distance"], np.maximum.accumulate(distances), _INVERTED)
    masses = {name: rows[f"{name}_detector"] / (1 + z) for name in ("mass_1", "mass_2")}
    return rows.assign(**masses, redshift=z)
