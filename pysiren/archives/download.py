"""Downloads that resume, wait when told to, and are kept only if their checksum is right."""

import hashlib
import logging
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

import requests
from filelock import FileLock

from pysiren.basics.errors import PysirenError
from pysiren.basics.progress import progress_bar

logger = logging.getLogger(__name__)

# How many seconds to go on pausing, with no new bytes, before giving up. Zenodo's quota is hourly,
# and its blocks and outages can last as long. A server that has never let us in gets little.
PATIENCE, PATIENCE_UNREACHED = 2 * 3600, 15
_LONGEST_PAUSE = 300
_TIMEOUT = 60
_SERVERS = {
    "ZENODO": "https://zenodo.org",
    "DCC": "https://dcc.ligo.org",
    "GWOSC": "https://gwosc.org",
    "GITHUB": "https://raw.githubusercontent.com",
}
_reached: set[str] = set()  # the hosts that have answered this process
_closed_until: dict[str, float] = {}  # by host: when a quota that we have used up is renewed


class _Transient(Exception):
    """A failure that another attempt may mend, after `wait` seconds if the server names them."""

    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(cause)
        self.wait = wait


@dataclass(frozen=True)
class Remote:
    """A file in an archive."""

    name: str
    url: str
    size: int
    checksum: str  # as `md5:<hex>` or `sha256:<hex>`

    def is_at(self, path: Path) -> bool:
        """Whether `path` holds exactly this file."""
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        algorithm, _, expected = self.checksum.partition(":")
        with path.open("rb") as file:
            digest = hashlib.file_digest(
                file, lambda: hashlib.new(algorithm, usedforsecurity=False)
            )
        return digest.hexdigest() == expected


def server(name: str) -> str:
    """An archive's address, or that of the mirror in `PYSIREN_<name>_URL`."""
    return os.environ.get(f"PYSIREN_{name}_URL", _SERVERS[name]).rstrip("/")


def fetch(url: str) -> bytes:
    """A small document."""
    return _retried(url, lambda: _get(url, {}).content)


def download(remote: Remote, path: Path) -> None:
    """Make `path` hold the file. An interrupted download continues where it stopped."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f"{path.name}.part")
    with FileLock(path.with_name(f"{path.name}.lock")):
        if remote.is_at(path):
            return
        for _ in range(2):
            part.touch()
            _retried(remote.url, lambda: _continue(remote, part), lambda: part.stat().st_size)
            if remote.is_at(part):
                part.replace(path)
                return
            part.unlink()
    raise PysirenError(
        f"{remote.name} was downloaded twice from {remote.url}, and neither copy has the "
        f"checksum {remote.checksum}. Try again later."
    )


def _continue(remote: Remote, part: Path) -> None:
    start = part.stat().st_size
    if start >= remote.size:
        return
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with _get(remote.url, headers) as response:
        start *= response.status_code == 206  # a server may ignore the range and start over
        progress = progress_bar(
            desc=remote.name[-60:],
            total=remote.size,
            initial=start,
            unit="B",
            unit_scale=True,
            leave=False,
        )
        with progress, part.open("ab" if start else "wb") as file:
            for block in response.iter_content(2**14):
                progress.update(file.write(block))
                if file.tell() > remote.size:
                    return  # the checksum will refuse it
    if part.stat().st_size < remote.size:
        raise _Transient("the connection closed early")


def _get(url: str, headers: dict[str, str]) -> requests.Response:
    # Zenodo may block clients that do not say who they are.
    contact = os.environ.get("PYSIREN_CONTACT")
    about = "gravitational-wave cosmology" + (f"; {contact}" if contact else "")
    headers = headers | {"User-Agent": f"pysiren/{version('pysiren-gw')} ({about})"}
    host = urlsplit(url).netloc
    if (wait := _closed_until.pop(host, 0) - time.time()) > 0:
        logger.info("Waiting %.0f s for %s to renew its quota of requests.", wait, host)
        time.sleep(wait)
    response = requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT)
    if response.status_code != 403:  # from the very start, that is no passing block
        _reached.add(host)
    if response.ok:
        # Zenodo names a wait in every answer, but means it only when no requests remain.
        if _quota_spent(response):
            _closed_until[host] = time.time() + min(_asked_wait(response) or 0, PATIENCE)
        return response
    response.close()
    cause = f"HTTP {response.status_code} {response.reason}"
    if response.status_code in (403, 408, 429) or response.status_code >= 500:
        raise _Transient(cause, _asked_wait(response))
    raise PysirenError(f"Cannot download {url}: {cause}.")


def _quota_spent(response: requests.Response) -> bool:
    return response.status_code == 429 or response.headers.get("X-RateLimit-Remaining") == "0"


def _asked_wait(response: requests.Response) -> float | None:
    """`Retry-After` is seconds or a date. Zenodo's `X-RateLimit-Reset` is a Unix time."""
    try:
        if after := response.headers.get("Retry-After", "").strip():
            if after.replace(".", "", 1).isdigit():
                return float(after)
            return parsedate_to_datetime(after).timestamp() - time.time()
        if _quota_spent(response):
            return float(response.headers["X-RateLimit-Reset"]) - time.time()
    except KeyError, ValueError:
        pass
    return 60.0 if _quota_spent(response) else None


def _retried[T](url: str, attempt: Callable[[], T], progress: Callable[[], int] = int) -> T:
    """Try again after pauses that double, and that start afresh whenever new bytes arrive."""
    paused, pause, furthest = 0.0, 1, progress()
    while True:
        try:
            return attempt()
        except (_Transient, requests.RequestException) as error:
            cause = str(error) if isinstance(error, _Transient) else type(error).__name__
            if progress() > furthest:
                paused, pause, furthest = 0.0, 1, progress()
            wait = max(getattr(error, "wait", None) or 0, pause)
            reached = urlsplit(url).netloc in _reached or isinstance(error, requests.Timeout)
        paused, pause = paused + wait, min(2 * pause, _LONGEST_PAUSE)
        if paused > (PATIENCE if reached else PATIENCE_UNREACHED):
            raise PysirenError(
                f"Cannot download {url}: {cause}. Run the command again to continue where it "
                "stopped, or give a folder that holds the files with --from."
            )
        logger.info("%s from %s; trying again in %.0f s.", cause, url, wait)
        time.sleep(wait)
