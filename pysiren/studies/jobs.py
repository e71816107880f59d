"""What a worker does for one job: simulate, fit, and write the fit's rows of the table."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import atomic_output
from pysiren.catalogs.checks import accepted_lines
from pysiren.engine.processes import workspace
from pysiren.inference.likelihood import Likelihood
from pysiren.results.evidences import evidence
from pysiren.results.fits import Fit, load_fit
from pysiren.results.summaries import quantities
from pysiren.simulation.catalogs import simulate
from pysiren.simulation.galaxies import simulated_prior
from pysiren.studies.design import Job
from pysiren.workflows.fitting import fit

QUANTILES = {"q05": 0.05, "q16": 0.1585, "median": 0.5, "q84": 0.8415, "q95": 0.95}


def run_job(job: Job, cores: int) -> None:
    """Do whatever the job's files show to be undone. Jobs that share a file take turns at it."""
    # Dask sets this for its workers, and Stan's processes would inherit it and run at half speed.
    os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
    source = job.source
    try:
        if source.plan:
            with _turn_at(source.path):
                if not source.path.exists():
                    simulate(source.plan, cores=cores).save(source.path)
        with _turn_at(job.path):
            if job.path.exists():
                result = load_fit(job.path)
            else:
                options: dict[str, Any] = job.settings | {
                    "seed": job.seed,
                    "cores": cores,
                    "progress": False,
                }
                if job.own_galaxies:
                    options["galaxies"] = simulated_prior(source.path)
                result = fit(source.path, job.model, output=job.path, **options)
            with atomic_output(job.rows_path, overwrite=True) as scratch:
                _rows(result, job.evidence, cores).to_csv(scratch, index=False)
    except PysirenError as error:
        raise PysirenError(str(error)) from None  # a cause may not survive the trip to the client


def _turn_at(path: Path) -> FileLock:
    return FileLock(path.with_name(f".{path.stem}.lock"))


def _rows(result: Fit, with_evidence: bool, cores: int) -> pd.DataFrame:
    draws, truths = quantities(result)
    draws |= {"ln L": result.statistic("total_log_likelihood"), "V": result.statistic("variance")}
    model = result.model
    if truths.keys() >= set(model.free):
        point = [
            truths[name] if p.fixed is None else p.fixed for name, p in model.parameters.items()
        ]
        with workspace(cores) as space:
            exact = Likelihood(space, result.catalog, model)(np.array([point]))
        truths["ln L"] = exact.log_likelihood.item()

    rows: list[dict[str, Any]] = []
    for name, values in draws.items():
        row = dict(zip(QUANTILES, np.quantile(values, list(QUANTILES.values())), strict=True))
        if name in truths:
            row |= {"truth": truths[name], "rank": np.mean(values < truths[name])}
        rows.append({"parameter": name, **row})
    if with_evidence:
        found = evidence(result, cores=cores)
        span = found.log_z + np.array([-1.645, -1, 0, 1, 1.645]) * found.error
        rows.append({"parameter": "ln Z", **dict(zip(QUANTILES, span, strict=True))})
    return pd.DataFrame(rows, columns=["parameter", *QUANTILES, "truth", "rank"]).assign(
        status="converged" if result.converged else "NOT CONVERGED",
        seconds=round(result.tree.attrs["seconds"], 1),
        message=" ".join(result.problems + accepted_lines(result.catalog)),
    )
