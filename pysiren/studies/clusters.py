"""The Dask cluster that a study runs on."""

import logging
import re
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from pysiren.basics.errors import PysirenError
from pysiren.basics.extras import from_extra
from pysiren.engine.processes import usable_cores
from pysiren.studies.design import Job
from pysiren.studies.jobs import run_job

with from_extra("clusters"):
    import cryptography  # noqa: F401 (Dask makes its certificates with it)
    import dask
    from distributed import Client, LocalCluster, as_completed

logger = logging.getLogger(__name__)

# Dask otherwise spends a tenth of a core on watching itself.
_QUIET = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"}
_QUEUES = {"slurm": "SLURMCluster", "htcondor": "HTCondorCluster"}
_ATTEMPTS = 4


def as_they_end(
    jobs: list[Job], table: Mapping[str, Any], cores: int | None, folder: Path
) -> Generator[tuple[Job, Callable[[], None]]]:
    """Run the jobs on the cluster. Each comes with a function that raises its error, if any."""
    with connected(table, cores, len(jobs), folder) as (client, cores):
        running, attempts = as_completed(loop=client.loop), {}

        def submit(order: int, attempt: int) -> None:
            future = client.submit(run_job, jobs[order], cores, pure=False, priority=-order)
            attempts[future] = order, attempt
            running.add(future)

        for order in range(len(jobs)):
            submit(order, 1)
        for future in running:
            order, attempt = attempts.pop(future)
            # If its connection drops, Dask cancels every job, and then connects again.
            if future.cancelled() and attempt < _ATTEMPTS:
                with suppress(Exception):  # it is then reported as cancelled
                    submit(order, attempt + 1)
                    continue
            yield jobs[order], future.result


@contextmanager
def connected(
    table: Mapping[str, Any], cores: int | None, jobs: int, folder: Path
) -> Iterator[tuple[Client, int]]:
    """A client for these `cluster_settings`, and the cores that each fit may use.

    A Dask scheduler runs whatever it is sent, so those that start here accept only temporary TLS
    certificates of their own, and keep their status pages on loopback.
    """
    options = dict(table)
    kind = options.pop("kind", "local")
    with ExitStack() as stack:
        try:
            if kind == "local":
                cores = usable_cores(options.pop("cores", None) if cores is None else cores)
                stack.enter_context(dask.config.set(_QUIET))
                cluster = stack.enter_context(_local(min(cores, jobs)))
                cores //= min(cores, jobs)
            elif kind == "scheduler":
                cluster, cores = options["address"], options.get("cores", cores or 1)
            else:
                cores, count = options.pop("cores", cores or 1), options.pop("jobs", 10)
                cluster = stack.enter_context(_queue(kind, cores, options, folder))
                # Adapting replaces the batch jobs that reach their time limit.
                cluster.adapt(minimum_jobs=min(count, jobs), maximum_jobs=min(count, jobs))
                logger.info("Waiting for batch jobs, whose logs go in %s.", folder / "logs")
            client = stack.enter_context(Client(cluster, set_as_default=False))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise PysirenError(f"Cannot start or reach the {kind} cluster: {error}") from error
        yield client, usable_cores(cores)


def _local(workers: int) -> LocalCluster:
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=0,
        host="127.0.0.1",
        security=True,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


def _queue(kind: str, cores: int, options: dict[str, Any], folder: Path) -> Any:
    """Each batch job has one worker with one thread, and so runs one fit at a time on its cores."""
    with from_extra("clusters"):
        import dask_jobqueue  # slow to import

    if not re.fullmatch(r"[\w/.,+@-]+", str(folder)):
        raise PysirenError(
            f"Batch scripts cannot hold the name {str(folder)!r}. With -o, choose a folder whose "
            "path has only letters, digits, '.', '-' and '_'."
        )
    defaults = {
        "memory": "8GB",
        "security": True,
        "shared_temp_directory": str(folder),
        "log_directory": str(folder / "logs"),
        **({"disk": "10GB"} if kind == "htcondor" else {"walltime": "08:00:00"}),
    }
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    settings: dict[str, Any] = defaults | options
    settings["scheduler_options"] = scheduler | options.get("scheduler_options", {})
    settings["worker_extra_args"] = ["--nthreads", "1", *options.get("worker_extra_args", [])]
    return getattr(dask_jobqueue, _QUEUES[kind])(cores=cores, processes=1, **settings)
