"""Running Stan's processes side by side, and leaving none behind."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from pysiren.basics.errors import MachineError, PysirenError
from pysiren.basics.scratch import scratch_folder
from pysiren.compiler.build import models_dir

_FULL_DISK = 100_000  # bytes left
_enclosing_cores: ContextVar[int | None] = ContextVar("cores", default=None)


@dataclass(frozen=True)
class Workspace:
    """A scratch folder for Stan's inputs and outputs, and the number of cores to use."""

    folder: Path
    cores: int
    _numbers: Iterator[int] = field(default_factory=count)

    def new_path(self, suffix: str = "") -> Path:
        return self.folder / f"{next(self._numbers):08}{suffix}"  # one length: see batches()

    def run[T](self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """The results of `tasks`. A failure stops them all."""
        with ThreadPoolExecutor(self.cores) as pool:
            futures = [pool.submit(task) for task in tasks]
            try:
                for future in as_completed(futures):
                    future.result()
                return [future.result() for future in futures]
            except BaseException:
                # Repeatedly, because a task may start its next process when one is stopped.
                while not all(future.cancel() or future.done() for future in futures):
                    with suppress(KeyboardInterrupt):  # an impatient second Ctrl-C
                        _stop_models(self.folder)
                raise


def batches(rows: np.ndarray, least: float) -> list[np.ndarray]:
    """A power of two of them, each of at least so many rows, or else one.

    They do not depend on the cores, because the last digit of Stan's sums depends on where its
    vectors lie in memory, and so on all that its process was given.
    """
    return np.array_split(rows, 2 ** int(np.log2(max(len(rows) / max(least, 1), 1))))


def usable_cores(cores: int | None) -> int:
    """`cores`; by default those of the enclosing workspace, or all that this process may use."""
    cores = _enclosing_cores.get() if cores is None else cores
    if cores is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if not cores or cores < 1:
        raise PysirenError(f"cores must be at least 1, not {cores}.")
    return cores


@contextmanager
def workspace(cores: int | None = None) -> Iterator[Workspace]:
    cores = usable_cores(cores)
    outer = _enclosing_cores.set(cores)
    try:
        # One BLAS thread keeps rounding, and so each seed's answer, the same on any cores.
        with scratch_folder() as folder, _noticing_a_full_disk(folder), threadpool_limits(1):
            yield Workspace(folder, cores)
    finally:
        _enclosing_cores.reset(outer)


@contextmanager
def _noticing_a_full_disk(scratch: Path) -> Iterator[None]:
    """Stan goes on in silence when it cannot write, so the error that follows looks unrelated."""
    try:
        yield
    except Exception as error:
        if shutil.disk_usage(scratch).free > _FULL_DISK:
            raise
        raise MachineError(
            f"The disk that holds {scratch.parent} is full. Free some space, or set TMPDIR to a "
            "folder on another."
        ) from error


def _stop_models(folder: Path) -> None:
    """Stop the compiled models that this process runs in `folder`."""
    for child in psutil.Process().children():
        with suppress(psutil.Error, ValueError):  # it has just ended
            program, *arguments = child.cmdline()
            if Path(program).parent == models_dir() and f"{folder}{os.sep}" in " ".join(arguments):
                child.kill()
