"""Where files go, and writing them so that nothing is overwritten unasked or half-written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from pysiren.errors import PysirenError

if TYPE_CHECKING:
    import xarray as xr

PathLike = str | os.PathLike[str]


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
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".pysiren-") as folder:
            scratch = Path(folder, path.name)
            yield scratch
            scratch.replace(check_output(path, overwrite))
    except OSError as error:
        raise PysirenError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def open_tree(path: PathLike, kind: str) -> Iterator["xr.DataTree"]:
    """Open a stored `kind` of thing. Damage that shows in the block is blamed on the file."""
    import xarray as xr  # slow to import

    if not Path(path).is_file():
        raise PysirenError(f"There is no {kind} file {path}.")
    try:
        with xr.open_datatree(path, engine="h5netcdf", phony_dims="access") as tree:
            yield tree
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise PysirenError(
            f"{path} is not a pysiren {kind}, or is truncated or damaged ({error})."
        ) from error


def save_tree(tree: "xr.DataTree", path: PathLike, overwrite: bool) -> None:
    """Write netCDF by way of memory, because HDF5 does not recover from a full disk."""
    import dask  # slow to import

    # Beside a Dask client, xarray would ask its scheduler to lock a file that has no name.
    with atomic_output(path, overwrite) as scratch, dask.config.set(scheduler="synchronous"):
        scratch.write_bytes(tree.to_netcdf(engine="h5netcdf"))
