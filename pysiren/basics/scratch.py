"""Scratch folders. Those that a killed process leaves are cleared when the next one is made."""

import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

# A lock may not reach another machine that shares the disk, so each clears only its own.
_CLAIM = f".pysiren-claimed-on-{socket.gethostname()}"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A new folder in `parent`, by default the system's temporary one, for this block alone."""
    _clear_abandoned(parent or Path(tempfile.gettempdir()))
    prefix = ".pysiren-" if parent else "pysiren-"
    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent) as folder, claimed(Path(folder)):
        yield Path(folder)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Mark a folder as scratch. The system drops the lock when this process ends, in any way."""
    with FileLock(folder / f"{_CLAIM}.lock"):
        (folder / _CLAIM).touch()
        yield


def _clear_abandoned(parent: Path) -> None:
    # cmdstanpy's folder has the standard library's prefix.
    for claim in (*parent.glob(f"*pysiren-*/{_CLAIM}"), *parent.glob(f"tmp*/{_CLAIM}")):
        with suppress(OSError):  # it is in use, or has just gone
            if claim.parent.lstat().st_uid == os.getuid() and not claim.parent.is_symlink():
                with FileLock(f"{claim}.lock", timeout=0):
                    shutil.rmtree(claim.parent)
