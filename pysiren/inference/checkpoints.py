"""Keeping a fit's progress on disk, so that the same request goes on where it was stopped."""

import hashlib
import logging
import pickle
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from pysiren.basics.errors import MachineError
from pysiren.basics.files import cache_dir

logger = logging.getLogger(__name__)


@dataclass
class Checkpoint:
    """One object in one file; or nowhere, if `path` is None."""

    path: Path | None

    def load(self) -> Any:
        """What was last saved, or None."""
        if self.path is None or not self.path.exists():
            return None
        try:
            return pickle.loads(self.path.read_bytes())
        except Exception:  # a damaged pickle can raise anything
            logger.warning("The saved progress in %s is unreadable: starting again.", self.path)
            return None

    def save(self, state: object) -> None:
        if self.path is None:
            return
        scratch = self.path.with_suffix(".new")  # so that what a kill leaves is deleted with it
        try:
            with scratch.open("wb") as file:
                pickle.dump(state, file)
            scratch.replace(self.path)
        except OSError as error:
            scratch.unlink(missing_ok=True)
            logger.warning("Cannot save progress in %s: %s.", self.path.parent, error.strerror)

    @contextmanager
    def dropped_on_failure(self) -> Iterator[None]:
        """Keep the progress only if the block is stopped from outside: else it would fail again."""
        try:
            yield
        except MachineError, OSError, MemoryError:
            raise
        except Exception:
            if self.path:
                self.path.unlink(missing_ok=True)
            raise


@contextmanager
def checkpoint(*request: object) -> Iterator[Checkpoint]:
    """The checkpoint of this request, which is deleted if the block ends without an error."""
    key = hashlib.sha256(repr((version("pysiren-gw"), request)).encode()).hexdigest()[:24]
    path = cache_dir() / "unfinished" / f"{key}.pickle"
    with ExitStack() as held:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            held.enter_context(FileLock(path.with_suffix(".lock"), timeout=0))
            found = Checkpoint(path)
        except OSError as error:  # the cache is read-only, or the same fit is running already
            logger.warning("This fit cannot be resumed if it is stopped: %s", error)
            found = Checkpoint(None)
        try:
            yield found
        except BaseException:
            if found.path and found.path.exists():
                logger.warning("The finished stages are kept: the same request resumes this fit.")
            raise
        if found.path:
            for file in path.parent.glob(f"{key}.*"):
                file.unlink()
