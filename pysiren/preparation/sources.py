"""The events that `prepare` is given, each by its name."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.names import canonical, matching, name_in
from pysiren.preparation.stored_catalogs import StoredEvent, if_catalog


def as_source(source: Any) -> Any:
    return Path(source) if isinstance(source, str | os.PathLike) else source


def origin(name: str, source: Any) -> str:
    """What to call an event in an error."""
    if isinstance(source, StoredEvent):
        return f"{name} of a catalog"
    return str(source) if isinstance(source, Path) else f"Event {name}"


def named_sources(
    events: Any, exclude: Sequence[str]
) -> tuple[dict[str, Any], list[Catalog], list[str]]:
    """Each event's file, table or `StoredEvent`; the catalogs; and what is still to be excluded.

    An event that comes twice is refused, unless `exclude` makes a catalog's give way to a file.
    """
    if isinstance(events, Mapping):
        events = list(events.items())
    elif isinstance(events, str | os.PathLike | Catalog) or hasattr(events, "columns"):
        events = [events]
    if not isinstance(events, Iterable):
        raise PysirenError("The events must be a list of files or tables, or a dictionary of them.")
    named: list[tuple[str, Any]] = []
    catalogs = []
    for number, entry in enumerate(events, 1):
        given, source = entry if isinstance(entry, tuple) else (None, entry)
        if isinstance(source := if_catalog(as_source(source)), Catalog):
            catalogs.append(source)
            named += [(name, StoredEvent(source, i)) for i, name in enumerate(source.names)]
        else:
            fallback = name_in(source) if isinstance(source, Path) else f"event-{number}"
            named.append((fallback if given is None else canonical(str(given)), source))
    if not named:
        raise PysirenError("No events were given.")

    stored = [name for name, source in named if isinstance(source, StoredEvent)]
    files = [name for name, source in named if not isinstance(source, StoredEvent)]
    replaced = [name for name in exclude if matching(name, stored) and matching(name, files)]
    gone = {twin for name in replaced for twin in matching(name, stored)}
    sources: dict[str, Any] = {}
    for name, source in named:
        if name in gone and isinstance(source, StoredEvent):
            continue
        for twin in matching(name, sources):
            raise PysirenError(
                f"The event {name} is given twice: {origin(twin, sources[twin])} and "
                f"{origin(name, source)}. If they are different events, name them as NAME=FILE."
                + f" To replace the catalog's with a file, add --exclude {name}."
                * bool(stored)
            )
        sources[name] = source
    return sources, catalogs, [name for name in exclude if name not in replaced]
