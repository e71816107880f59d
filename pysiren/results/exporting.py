"""`export`: a fit's draws for other software, as CSV or in the LVK's popsummary format."""

import logging
import re
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from popsummary.popresult import PopulationResult

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike, atomic_output
from pysiren.results.fits import Fit, as_fit

logger = logging.getLogger(__name__)

_STATISTICS = {"log_likelihood": "total_log_likelihood", "variance": "variance"}


def export(fit: Fit | PathLike, path: PathLike, overwrite: bool = False) -> None:
    """Write a fit's equally weighted draws: as CSV to a `.csv` path, as popsummary to a `.h5` one.

    Both hold every parameter, free or fixed, the derived quantities, and ln L with its variance.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".h5", ".hdf5"):
        raise PysirenError(f"Cannot export to {path}. End it in .csv, or in .h5 for popsummary.")
    fit = as_fit(fit)
    table = fit.points().assign(**{ours: fit.statistic(name) for ours, name in _STATISTICS.items()})
    with atomic_output(path, overwrite) as scratch:
        if suffix == ".csv":
            chain, draw = np.indices(fit.draws(fit.model.headline).shape).reshape(2, -1)
            table = table.assign(chain=chain, draw=draw, converged=fit.converged)
            # A spreadsheet would take a name that starts like this for a formula.
            header = [re.sub(r"^(?=\s*[-+=@])", "'", name) for name in table]
            table.to_csv(scratch, index=False, header=header)
        else:
            _write_popsummary(fit, table, scratch)
    if not fit.converged:
        logger.warning("The fit has NOT CONVERGED, and %s is marked so.", path)


def _write_popsummary(fit: Fit, table: pd.DataFrame, path: Path) -> None:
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
