"""`study`: run what is unfinished, and collect one table."""

import logging
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pysiren.basics.errors import PysirenError, printable
from pysiren.basics.extras import MissingExtraError, install_command
from pysiren.basics.files import PathLike, atomic_output
from pysiren.engine.processes import usable_cores
from pysiren.studies.design import Job, read_study
from pysiren.studies.jobs import QUANTILES, run_job

logger = logging.getLogger(__name__)

LABELS = ["catalog", "model", "seed"]
COLUMNS = [
    *LABELS,
    "status",
    "parameter",
    *QUANTILES,
    "truth",
    "rank",
    "seconds",
    "file",
    "message",
]
_FITS_SHOWN = 60


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """A study's results: a row for each fit and quantity, or one for a fit that failed."""

    table: pd.DataFrame
    path: Path  # where the table is stored

    @property
    def failures(self) -> pd.DataFrame:
        return self.table.loc[self.table["status"] == "failed", [*LABELS, "message"]]

    @property
    def converged(self) -> bool:
        """Whether every fit did."""
        return bool((self.table["status"] == "converged").all())

    def __str__(self) -> str:
        hubble = self.table[self.table["parameter"].astype(str).str.startswith("H0")]
        columns = [*LABELS, "status", "parameter", "q05", "median", "q95", "truth"]
        shown = hubble[columns].dropna(axis=1, how="all")
        counts = self.table.drop_duplicates(LABELS)["status"].value_counts()
        lines = [
            shown.to_string(index=False, float_format="{:.1f}".format, max_rows=_FITS_SHOWN)
            * (not shown.empty),
            *(f"{c}, {m}, seed {s} failed: {why}" for c, m, s, why in self.failures.to_numpy()),
            f"Fits: {', '.join(f'{n} {status}' for status, n in counts.items())}. "
            f"The table is in {self.path}.",
        ]
        return printable("\n".join(filter(None, lines)))

    __repr__ = __str__


def study(
    path: PathLike,
    output: PathLike | None = None,
    *,
    scheduler: str | None = None,
    cores: int | None = None,
) -> Study:
    """Fit every catalog of a study's TOML file with every model and seed, in the folder `output`.

    Finished fits are kept and skipped. One that fails is reported, and tried again on a rerun.
    `scheduler` is the address of a running Dask scheduler, to use in place of the file's cluster.
    """
    folder = Path(Path(path).stem if output is None else output)
    jobs, cluster = read_study(Path(path), folder.resolve())
    return run_jobs(jobs, cluster, scheduler, cores, folder)


def run_jobs(
    jobs: list[Job],
    cluster: Mapping[str, Any],
    scheduler: str | None,
    cores: int | None,
    folder: Path,
) -> Study:
    """Those that are unfinished, and then the table of all."""
    table_path = folder / "results.csv"
    if table_path.exists() and not (folder / "fits").is_dir():
        raise PysirenError(f"{table_path} exists, and is not a study's. Choose another folder.")
    for part in ("catalogs", "fits"):
        (folder / part).mkdir(parents=True, exist_ok=True)

    pending = [job for job in jobs if not (job.rows_path.exists() and job.path.exists())]
    logger.info("%d of %d fits are finished already.", len(jobs) - len(pending), len(jobs))
    cluster = {"kind": "scheduler", "address": scheduler} if scheduler else cluster
    failures = _run(pending, cluster, cores, folder.resolve()) if pending else {}

    table = pd.concat([_rows(job, failures.get(job.path)) for job in jobs], ignore_index=True)
    table = table.reindex(columns=COLUMNS)
    with atomic_output(table_path, overwrite=True) as scratch:
        table.to_csv(scratch, index=False, float_format="%.7g")
    return Study(table, table_path)


def _run(
    jobs: list[Job], cluster: Mapping[str, Any], cores: int | None, folder: Path
) -> dict[Path, str]:
    """Run the jobs, and say why each one failed that did."""
    failures = {}
    with closing(_started(jobs, cluster, cores, folder)) as started:
        for done, (job, finish) in enumerate(started, start=1):
            try:
                finish()
            except Exception as error:  # whatever stops one fit must not stop the rest
                ours = isinstance(error, PysirenError)
                failures[job.path] = str(error) if ours else f"{type(error).__name__}: {error}"
            outcome = f"failed: {failures[job.path]}" if job.path in failures else "finished."
            logger.info(
                "[%d/%d] %s, %s, seed %d %s", done, len(jobs), *job.labels.values(), outcome
            )
    return failures


def _started(
    jobs: list[Job], cluster: Mapping[str, Any], cores: int | None, folder: Path
) -> Generator[tuple[Job, Callable[[], None]]]:
    """Each job with a function that sees it to its end: on Dask, or else in this process."""
    try:
        from pysiren.studies.clusters import as_they_end
    except MissingExtraError:
        if cluster["kind"] != "local":
            raise
        logger.info("Fitting one at a time. For several at once: %s", install_command("clusters"))
        cores = usable_cores(cluster.get("cores") if cores is None else cores)
        return ((job, partial(run_job, job, cores)) for job in jobs)
    return as_they_end(jobs, cluster, cores, folder)


def _rows(job: Job, failure: str | None) -> pd.DataFrame:
    if failure is not None:
        return pd.DataFrame([job.labels | {"status": "failed", "message": failure}])
    rows = pd.read_csv(job.rows_path, dtype={"parameter": str, "message": str})
    return rows.assign(**job.labels, file=f"fits/{job.path.name}")
