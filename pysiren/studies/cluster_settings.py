"""The table [cluster] of a study.

A study may be someone else's, and dask-jobqueue copies its settings into shell scripts. So a study
gives only those that describe resources, in words that mean nothing to a shell.
"""

from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field, PositiveInt, field_validator

from pysiren.basics.errors import PysirenError, unknown
from pysiren.basics.settings import Settings

_Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.,:+@-]*$")]
_Size = PositiveInt | Annotated[str, Field(pattern=r"^[0-9.]+ ?[A-Za-z]*$")]
_WORKER_FLAGS = ("--host", "--interface", "--worker-port", "--lifetime", "--lifetime-stagger")


class _Local(Settings):
    cores: PositiveInt | None = None


class _Scheduler(_Local):
    address: str

    @field_validator("address")
    @classmethod
    def on_this_machine(cls, address: str) -> str:
        host = urlsplit(address if "://" in address else f"tcp://{address}").hostname
        if host not in ("127.0.0.1", "localhost", "::1"):
            raise ValueError(
                "a scheduler can run code on its clients, so give one on another machine with "
                "--scheduler"
            )
        return address


class _Listening(Settings):
    host: _Word | None = None
    interface: _Word | None = None
    port: int | None = None


class _Queue(_Local):
    jobs: PositiveInt | None = None
    memory: _Size | None = None
    job_name: _Word | None = None
    interface: _Word | None = None
    death_timeout: PositiveInt | None = None
    scheduler_options: _Listening | None = None
    worker_extra_args: list[str] | None = None

    @field_validator("worker_extra_args")
    @classmethod
    def harmless(cls, words: list[str]) -> list[str]:
        for flag, value in zip(words[::2], words[1::2], strict=True):
            if flag not in _WORKER_FLAGS:
                raise ValueError(f"the flags that a study may give are {', '.join(_WORKER_FLAGS)}")
            _Listening(host=value)
        return words


class _Slurm(_Queue):
    queue: _Word | None = None
    account: _Word | None = None
    walltime: _Word | None = None
    job_cpu: PositiveInt | None = None
    job_mem: _Size | None = None


class _HTCondor(_Queue):
    disk: _Size | None = None


_KINDS: dict[str, type[Settings]] = {
    "local": _Local,
    "scheduler": _Scheduler,
    "slurm": _Slurm,
    "htcondor": _HTCondor,
}


def cluster_settings(table: Mapping[str, Any]) -> dict[str, Any]:
    """The table, checked, and with its `kind`."""
    given = {Settings.key(name): value for name, value in table.items()}
    kind = str(given.pop("kind", "scheduler" if "address" in given else "local")).lower()
    if kind not in _KINDS:
        raise unknown("kind of cluster", kind, _KINDS)
    try:
        return {"kind": kind} | _KINDS[kind].checked(given).model_dump(exclude_none=True)
    except PysirenError as error:
        if not issubclass(_KINDS[kind], _Queue):
            raise
        raise PysirenError(
            f"{error} Other settings of dask-jobqueue go in your own Dask configuration, under "
            f"jobqueue.{kind}."
        ) from None
