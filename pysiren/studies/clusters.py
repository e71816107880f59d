"""The Dask cluster that a study runs on."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask
from distributed import Client, LocalCluster

from pysiren.basics.errors import PysirenError
from pysiren.engine.processes import usable_cores

logger = logging.getLogger(__name__)

# Dask otherwise spends a tenth of a core on watching itself.
_QUIET = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"}
_QUEUES = {"slurm": "SLURMCluster", "htcondor": "HTCondorCluster"}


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
