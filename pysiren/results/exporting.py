"""`export`: a fit's draws for other software, as CSV or in the LVK's popsummary format."""

import logging
from pathlib import Path

import numpy as np

from pysiren.basics.errors import PysirenError
from pysiren.basics.extras import from_extra
from pysiren.basics.files import PathLike, atomic_output
from pysiren.basics.markup import no_formula
from pysiren.engine.compiled import is_compiled
from pysiren.engine.processes import workspace
from pysiren.results.fits import Fit, as_fit

logger = logging.getLogger(__name__)

DRAWS = 200
_STATISTICS = {"log_likelihood": "total_log_likelihood", "variance": "variance"}


def export(
    fit: Fit | PathLike,
    path: PathLike,
    overwrite: bool = False,
    *,
    draws: int | None = None,
    cores: int | None = None,
) -> None:
    """Write a fit's equally weighted draws: as CSV to a `.csv` path, as popsummary to a `.h5` one.

    Both hold every parameter, free or fixed, the derived quantities, and ln L with its variance.
    popsummary also holds rates on grids and reweighted samples, at so many evenly spaced `draws`.
    Those need the fit's program, which is compiled only if `draws` is given.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".h5", ".hdf5"):
        raise PysirenError(f"Cannot export to {path}. End it in .csv, or in .h5 for popsummary.")
    if (draws or 0) < 0:
        raise PysirenError(f"draws must be 0 or more, not {draws}.")
    fit = as_fit(fit)
    table = fit.points().assign(**{ours: fit.statistic(name) for ours, name in _STATISTICS.items()})
    with atomic_output(path, overwrite) as scratch:
        if suffix == ".csv":
            chain, draw = np.indices(fit.draws(fit.model.headline).shape).reshape(2, -1)
            table = table.assign(chain=chain, draw=draw, converged=fit.converged)
            table.to_csv(scratch, index=False, header=[no_formula(name) for name in table])
        else:
            with from_extra("popsummary"):
                from pysiren.results.population_files import write_popsummary
            with workspace(cores):
                write_popsummary(fit, table, _usual(fit) if draws is None else draws, scratch)
    if not fit.converged:
        logger.warning("The fit has NOT CONVERGED, and %s is marked so.", path)


def _usual(fit: Fit) -> int:
    """Exporting a fit from someone else must not build their program unasked."""
    if is_compiled(fit.model):
        return DRAWS
    logger.warning(
        "The rates and the event samples are left out, since the fit's program is not compiled "
        "here. To compile it and include them, add --draws %d.",
        DRAWS,
    )
    return 0
