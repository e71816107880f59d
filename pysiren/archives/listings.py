"""What the archives hold: the files of a Zenodo record, and the events of a GWOSC catalog."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from pysiren.archives.download import Remote, server
from pysiren.archives.store import Store, member
from pysiren.basics.errors import PysirenError
from pysiren.catalogs.checks import MIN_MASS
from pysiren.catalogs.names import canonical, name_in
from pysiren.catalogs.runs import event_run
from pysiren.preparation.assembly import mass_failure

File = Remote | Path
_GWOSC_COLUMNS = {"far": "far", "network_matched_filter_snr": "snr", "mass_2_source": "m2"}


def record_files(record: int, store: Store) -> list[Remote]:
    """The files of a Zenodo record, with the sizes and checksums that it lists."""
    url = f"{server('ZENODO')}/api/records/{record}"
    files = []
    try:
        for entry in store.listing(f"zenodo-{record}.json", url, "files"):
            # Zenodo has used both sets of field names.
            key, size = (
                entry.get("key") or entry["filename"],
                entry.get("size", entry.get("filesize")),
            )
            checksum = entry["checksum"] if ":" in entry["checksum"] else f"md5:{entry['checksum']}"
            address = f"{url}/files/{quote(key, safe='')}/content"
            files.append(Remote(Path(key).name, address, int(size), checksum))
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise PysirenError(f"{url} lists its files in an unknown form ({error!r}).") from None
    return files


def preferred(files: Sequence[File], patterns: Sequence[str]) -> File | None:
    """The file that fits the earliest pattern, if any does."""
    for pattern in patterns:
        fitting = {file.name: file for file in files if fnmatchcase(file.name, pattern)}
        if len(fitting) > 1:
            raise PysirenError(f"Several files could be meant: {', '.join(sorted(fitting))}.")
        if fitting:
            return fitting.popitem()[1]
    return None


def files_of(event: str, by_event: Mapping[str, list[File]]) -> list[File]:
    """An event's files. Its name is a time, which releases round differently by a second or so."""
    if event in by_event or (time := _time(event)) is None:
        return by_event.get(event, [])
    near = [e for e in by_event if (t := _time(e)) and abs((t - time).total_seconds()) <= 2]
    return [file for name in near for file in by_event[name]]


def group_by_event(files: Sequence[File]) -> dict[str, list[File]]:
    groups: dict[str, list[File]] = {}
    for file in files:
        groups.setdefault(name_in(Path(file.name)), []).append(file)
    return groups


def _time(name: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(name, "GW%y%m%d_%H%M%S")
    return None


def gwosc_events(catalog: str, run: str, store: Store, on_disk: Sequence[Path]) -> pd.DataFrame:
    """A catalog's `far`, `snr` and median `m2` by event, and the `reason` to leave any out."""
    url = f"{server('GWOSC')}/eventapi/json/{catalog}/"
    saved = next((path for path in on_disk if path.name == f"{catalog}.json"), None)
    listed = member(saved, "events") if saved else store.listing(f"{catalog}.json", url, "events")
    try:
        entries = sorted(listed.values(), key=lambda entry: entry.get("version") or 0)
        newest = {canonical(entry["commonName"]): entry for entry in entries}
        table = pd.DataFrame.from_dict(newest, orient="index").sort_index()
        table = table.reindex(columns=list(_GWOSC_COLUMNS)).astype(float)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise PysirenError(f"{url} lists its events in an unknown form ({error!r}).") from None
    table = table.rename(columns=_GWOSC_COLUMNS)
    return table.assign(reason=[_reason(str(name), row, run) for name, row in table.iterrows()])


def _reason(name: str, event: Any, run: str) -> str:
    if event_run(name) != run:
        return "it lies outside the observing run that the injections cover"
    if pd.isna(event.far):
        return "GWOSC lists no FAR"
    return mass_failure(event.m2, MIN_MASS)
