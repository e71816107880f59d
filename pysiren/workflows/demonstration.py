"""The demo: simulate a catalog, fit it, and write a report."""

import logging
from pathlib import Path

from pysiren.basics.files import PathLike, check_output
from pysiren.figures.gallery import plot
from pysiren.reports.page import report
from pysiren.results.fits import Fit
from pysiren.simulation.catalogs import simulate
from pysiren.simulation.plans import make_plan
from pysiren.workflows.fitting import fit

logger = logging.getLogger(__name__)

FILES = ("catalog.nc", "fit.nc", "H0.png", "report.html")


def demo(
    folder: PathLike = "pysiren-demo",
    seed: int = 1,
    overwrite: bool = False,
    cores: int | None = None,
) -> Fit:
    """Simulate and fit the preset `demo`. Writes catalog.nc, fit.nc, H0.png and report.html."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    catalog_file, fit_file, plot_file, report_file = (
        check_output(Path(folder, name), overwrite) for name in FILES
    )
    plan = make_plan("demo", {"seed": seed})
    logger.info("Simulating %d events and their injections.", plan.events)
    catalog = simulate(plan, cores=cores)
    # Nothing is written before the fit ends, so an interrupted demo can simply be run again.
    result = fit(catalog, plan.model, seed=seed, cores=cores, output=fit_file, overwrite=overwrite)
    catalog.save(catalog_file, overwrite)
    print(result.summary())
    plot("hubble", result, plot_file, overwrite=overwrite)
    report(result, report_file, overwrite=overwrite, cores=cores)
    print(f"\nThe true H0 is {catalog.truths['H0']:g}. Open the report: {report_file}")
    return result
