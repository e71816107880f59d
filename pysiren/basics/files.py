"""Where files go, and reading and writing them without harm."""

import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import platformdirs

from pysiren.basics.errors import MachineError, PysirenError
from pysiren.basics.scratch import scratch_folder

PathLike = str | os.PathLike[str]
# Numbers compress by a factor of 2 to 10. A file that expands far more was made to fill memory.
MAX_EXPANSION, ALWAYS_READ = 30, 2**26


def cache_dir() -> Path:
    """Where CmdStan, compiled models, downloads and stopped fits are kept."""
    return Path(os.environ.get("PYSIREN_CACHE") or platformdirs.user_cache_dir("pysiren")).resolve()


def check_output(path: PathLike, overwrite: bool = False) -> Path:
    """Refuse an output that cannot be written. Call this before slow work, too."""
    path = Path(path)
    if path.is_dir():
        raise PysirenError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not overwrite:
        raise PysirenError(f"{path} exists. Choose another name, or replace it with --overwrite.")
    if not path.parent.is_dir():
        raise PysirenError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path.parent, os.W_OK):
        raise PysirenError(f"Cannot write {path}: the folder {path.parent} is read-only.")
    return path


@contextmanager
def atomic_output(path: PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block finishes."""
    path = check_output(path, overwrite)
    try:
        with scratch_folder(path.parent) as folder:
            yield folder / path.name
            (folder / path.name).replace(check_output(path, overwrite))
    except OSError as error:
        raise MachineError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for reading, through gzip if its name ends in .gz."""
    if path.suffix.lower() != ".gz":
        with path.open("rb") as plain:
            yield plain
        return
    with gzip.open(path) as file:
        while file.read(2**20):
            check_expansion(file.tell(), path)
        file.seek(0)
        yield file  # type: ignore[misc]


def check_expansion(size: int, path: Path) -> None:
    """Refuse a file that would take `size` bytes once it is read."""
    if size > (limit := max(ALWAYS_READ, MAX_EXPANSION * path.stat().st_size)):
        raise PysirenError(
            f"it is too large: it expands to over {limit / 1e6:,.0f} MB, more than "
            f"{MAX_EXPANSION} times its size. If that is right, store it uncompressed."
        )
