"""The folder of downloads, with what has been read out of each file."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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

# Extracts over raw files, with a margin: GWTC-4.0's 39 GB hold 11 million samples, or 1 GB.
_EXTRACT_SHARE = 0.03
_MOST_UNREADABLE = 3


@dataclass(frozen=True)
class Job:
    """A file, in an archive or on disk, and how to read the little that a catalog needs of it."""

    file: Remote | Path
    read: Callable[[Path], xr.Dataset]
    settings: str  # whatever else the result depends on


@dataclass(frozen=True)
class Store:
    """Keeps what it downloads unless `discard_raw`, and always the extracts, which are small."""

    folder: Path
    discard_raw: bool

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

    def kept(self, remotes: Sequence[Remote]) -> list[Path]:
        """Download files that have no extract, and so are never discarded."""
        keeping = replace(self, discard_raw=False)
        keeping._announce(remotes)
        paths = []
        for remote in remotes:
            with self._lock(remote):
                paths.append(keeping._fetched(remote))
        return paths

    def run(self, jobs: Sequence[Job]) -> None:
        """Download and extract whatever has not been extracted yet, one file at a time."""
        remote = [(job, job.file) for job in jobs if isinstance(job.file, Remote)]
        wanted = [(job, file) for job, file in remote if not self._extract(job, file).is_file()]
        self._announce([file for _, file in wanted])
        problems = []
        for number, (job, file) in enumerate(wanted, 1):
            logger.info("[%d/%d] %s", number, len(wanted), file.name)
            with self._lock(file):
                problems += self._make_extract(job, file)
            if self.discard_raw and len(problems) == _MOST_UNREADABLE:
                problems.append("Stopped here, so as not to fill the disk with unread files.")
                break
        if problems:
            raise PysirenError("\n".join(problems))

    def result(self, job: Job) -> xr.Dataset:
        """What a job reads, once it has been run."""
        if isinstance(job.file, Path):
            return _read(job, job.file)
        with reading(extract := self._extract(job, job.file)):
            return xr.load_dataset(extract, engine="h5netcdf")

    def _make_extract(self, job: Job, remote: Remote) -> list[str]:
        """Returns what is wrong with a file that cannot be read, which is kept for another try."""
        if (extract := self._extract(job, remote)).is_file():
            return []  # another process has made it meanwhile
        path = self._fetched(remote)
        try:
            content = _read(job, path)
        except PysirenError as error:
            return [str(error)]
        extract.parent.mkdir(exist_ok=True)
        with atomic_output(extract) as scratch:
            content.to_netcdf(scratch, engine="h5netcdf")
        self._passing(remote).unlink(missing_ok=True)
        return []

    def _fetched(self, remote: Remote) -> Path:
        """Where the file is now. One that lies in the folder itself may be the user's own."""
        kept, passing = self.folder / remote.name, self._passing(remote)
        if remote.is_at(kept):
            return kept
        if kept.exists() and not self.discard_raw:
            raise PysirenError(
                f"{kept} is not the published file ({remote.checksum}). Move it away."
            )
        download(remote, passing)
        return passing if self.discard_raw else passing.replace(kept)

    def _passing(self, remote: Remote) -> Path:
        """Nothing but downloads are put here, and nothing elsewhere is ever deleted."""
        return self.folder / "pysiren-incoming" / remote.name

    def _lock(self, remote: Remote) -> FileLock:
        return FileLock(f"{self._passing(remote)}.reading.lock")

    def _announce(self, remotes: Sequence[Remote]) -> None:
        """Say how much is about to be downloaded, and refuse what the disk cannot hold."""
        if not (sizes := [size for r in remotes if (size := r.size - self._held(r)) > 0]):
            return
        logger.info("Downloading %s in %d files to %s.", _size(sum(sizes)), len(sizes), self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        extracts = _EXTRACT_SHARE * sum(remote.size for remote in remotes)
        needed = extracts + (max(sizes) if self.discard_raw else sum(sizes))
        if needed > (free := shutil.disk_usage(self.folder).free):
            raise PysirenError(
                f"The download needs {_size(needed)}, but {self.folder} has {_size(free)} free. "
                f"Choose another with --cache{'' if self.discard_raw else ', or drop --keep-raw'}."
            )

    def _held(self, remote: Remote) -> int:
        passing = self._passing(remote)
        paths = (self.folder / remote.name, passing, passing.with_name(f"{remote.name}.part"))
        return max((path.stat().st_size for path in paths if path.is_file()), default=0)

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
