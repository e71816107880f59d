"""The folder of downloads, with what has been read out of each file."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import xarray as xr
from filelock import FileLock
from tqdm import tqdm

from pysiren import readers
from pysiren.archives.download import Remote, download, fetch
from pysiren.basics.errors import PysirenError
from pysiren.basics.files import atomic_output
from pysiren.readers.fields import load_json, parse_json, reading

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """A file, in an archive or on disk, and how to read the little that a catalog needs of it."""

    file: Remote | Path
    read: Callable[[Path], xr.Dataset]
    settings: str  # whatever else the result depends on


@dataclass(frozen=True)
class Store:
    """Keeps the raw files unless `discard_raw`, and always their extracts, which are small."""

    folder: Path
    discard_raw: bool = False

    def listing(self, name: str, url: str, key: str) -> Any:
        """The member `key` of a JSON document, which is fetched once."""
        path = self.folder / name
        if path.is_file():
            return member(path, key)
        content = fetch(url)
        with reading(url):
            value = _member(parse_json(content), key)
        self.folder.mkdir(parents=True, exist_ok=True)
        with atomic_output(path, overwrite=True) as scratch:
            scratch.write_bytes(content)
        return value

    def raw(self, remote: Remote) -> Path:
        return self.folder / remote.name

    def announce(self, remotes: Sequence[Remote]) -> None:
        """Say how much is about to be downloaded, and refuse what the disk cannot hold."""
        sizes = [remote.size - self._held(remote) for remote in remotes]
        if not (sizes := [size for size in sizes if size > 0]):
            return
        logger.info("Downloading %s in %d files to %s.", _size(sum(sizes)), len(sizes), self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        needed = max(sizes) if self.discard_raw else sum(sizes)
        if needed > (free := shutil.disk_usage(self.folder).free):
            raise PysirenError(
                f"The download needs {_size(needed)}, but {self.folder} has {_size(free)} free. "
                "Choose another with --cache, or drop each file once read with --discard-raw."
            )

    def _held(self, remote: Remote) -> int:
        paths = (self.raw(remote), self.folder / f"{remote.name}.part")
        return max((path.stat().st_size for path in paths if path.is_file()), default=0)

    def run(self, jobs: Sequence[Job]) -> None:
        """Download and extract whatever has not been extracted yet."""
        remote = [(job, job.file) for job in jobs if isinstance(job.file, Remote)]
        self.announce([file for job, file in remote if not self._extract(job, file).is_file()])
        for number, (job, file) in enumerate(remote, 1):
            extract = self._extract(job, file)
            extract.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / f"{file.name}.reading.lock"):
                if not extract.is_file():
                    logger.info("[%d/%d] %s", number, len(remote), file.name)
                    download(file, self.raw(file))
                    # An unreadable file is kept, and `result` reports it along with any others.
                    with suppress(PysirenError), atomic_output(extract) as scratch:
                        _read(job, self.raw(file)).to_netcdf(scratch, engine="h5netcdf")
                if self.discard_raw and extract.is_file():
                    self.raw(file).unlink(missing_ok=True)

    def result(self, job: Job) -> xr.Dataset:
        """What a job reads, once it has been run."""
        if isinstance(job.file, Path):
            return _read(job, job.file)
        extract = self._extract(job, job.file)
        if not extract.is_file():
            return _read(job, self.raw(job.file))
        with reading(extract):
            return xr.load_dataset(extract, engine="h5netcdf")

    def _extract(self, job: Job, remote: Remote) -> Path:
        key = hashlib.sha256(f"{_readers_digest()} {remote.checksum} {job.settings}".encode())
        return self.folder / "extracts" / f"{remote.name}-{key.hexdigest()[:16]}.nc"


@cache
def _readers_digest() -> str:
    """Changes with the code that makes extracts, which a version number does only at a release."""
    sources = sorted(Path(readers.__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def member(path: Path, key: str) -> Any:
    """The member `key` of a JSON file."""
    with reading(path):
        return _member(load_json(path), key)


def _member(document: Any, key: str) -> Any:
    if not isinstance(document, dict) or not document.get(key):
        raise PysirenError(f"the listing has no '{key}'.")
    return document[key]


def _read(job: Job, path: Path) -> xr.Dataset:
    with reading(path):
        return job.read(path)


def _size(size: float) -> str:
    return tqdm.format_sizeof(size, "B")
