"""`prepare`: a catalog from the user's own event samples and injections."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.checks import MIN_MASS, Names, check_names, checked
from pysiren.catalogs.names import canonical, matching, name_in
from pysiren.catalogs.thinning import Thinning
from pysiren.catalogs.thresholds import Threshold
from pysiren.preparation.assembly import Candidate, assemble
from pysiren.preparation.selection import EventList, make_selection, one_event, select
from pysiren.readers.cosmologies import fixed_cosmology
from pysiren.readers.events import EventOptions, Stated, read_event
from pysiren.readers.fields import reading
from pysiren.readers.injections import read_injections
from pysiren.readers.priors import Prior, stated_distance_prior, stated_mass_prior

logger = logging.getLogger(__name__)

# One value for all events, or values by event name with "*" for the rest.
PerEvent = str | Mapping[str, str] | None


def prepare(
    events: Any,
    injections: Any,
    *,
    distance_prior: PerEvent = None,
    mass_prior: PerEvent = None,
    label: PerEvent = None,
    cosmology: Any = None,
    far: float | None = None,
    snr: float | None = None,
    event_list: EventList | None = None,
    exclude: Sequence[str] = (),
    preselected: bool = False,
    min_mass: float = MIN_MASS,
    injection_cosmology: Any = None,
    n_generated: float | None = None,
    observing_time: float | None = None,
    samples: int | None = None,
    seed: int = 1,
    accept: Names = (),
) -> Catalog:
    """Build a catalog from event samples and injections.

    `events` is a list of files, data frames, dictionaries of arrays or (name, any of those) pairs,
    or a dictionary of them by event name. `injections` is one such file or table.

    `distance_prior` and `mass_prior` apply to the files that do not settle theirs; given by event,
    they override the file. `label` chooses the analysis; commas separate alternatives. `cosmology`
    converts samples that lack detector-frame masses or distances.

    Events and injections pass one threshold: `far` per year and `snr`, by default FAR < 1/yr.
    `event_list` is a shipped list's name, a table with `name` (and `far`, `snr`), or names.
    `preselected` states that events of unknown FAR or SNR pass. Events whose lighter mass has a
    source-frame median below `min_mass` are left out. `print(catalog.describe())` shows it all.
    `samples` keeps at most so many of each event, chosen at random from `seed`.

    A catalog whose events and injections do not fit together is refused, unless `accept` names the
    check that it fails.
    """
    accept = check_names(accept)
    thinning = Thinning.checked({"samples": samples, "seed": seed})
    sources = _named_sources(events)
    options = event_options(list(sources), label, distance_prior, mass_prior, cosmology)
    selection = make_selection(Threshold(far, snr), event_list, preselected)
    listed = [] if selection.listed is None else list(selection.listed.index)
    left_out = excluded(exclude, [*sources, *(e for e in listed if not matching(e, sources))])
    passed_over = {}
    if selection.listed is not None:
        dropped = [name for name in listed if matching(name, left_out)]
        passed_over = selection.listed.loc[dropped].to_dict("index")
        rest = [name for name in listed if not matching(name, left_out)]
        selection = replace(selection, listed=selection.listed.loc[rest])

    injections = _as_source(injections)
    with reading(injections if isinstance(injections, Path) else "The injections"):
        found = read_injections(
            injections,
            selection.threshold,
            None if injection_cosmology is None else fixed_cosmology(injection_cosmology),
            {"n_generated": n_generated, "observing_time": observing_time},
        )
    applied = Threshold(*(np.nan_to_num(found.attrs[name]) or None for name in ("far", "snr")))
    selected = select([e for e in sources if e not in left_out], selection, applied)
    candidates = [
        Candidate(
            name, _origin(name, sources[name]), partial(_read, sources[name], options[name]), *stats
        )
        for name, stats in selected.passing.items()
    ]
    provenance = {
        "injections": injections.name if isinstance(injections, Path) else "arrays",
        "preselected": selected.unchecked,
        "passed_over": passed_over,
        "doubts": {check: {"The event list": doubt} for check, doubt in selected.doubts.items()},
    }
    catalog = assemble(candidates, found, {**left_out, **selected.left_out}, min_mass, provenance)
    return thinning.of(checked(catalog, accept))


def excluded(exclude: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """The events that the user leaves out, with that as the reason."""
    chosen = [exclude] if isinstance(exclude, str) else exclude
    return {one_event(name, names): "excluded by the user" for name in chosen}


def event_options(
    names: Sequence[str],
    label: PerEvent,
    distance_prior: PerEvent,
    mass_prior: PerEvent = None,
    cosmology: Any = None,
) -> dict[str, EventOptions]:
    """What the user's options say about each event."""
    labels = _by_event(label, names)
    distances = _stated(distance_prior, names, stated_distance_prior)
    masses = _stated(mass_prior, names, stated_mass_prior)
    fixed = None if cosmology is None else fixed_cosmology(cosmology)
    options = {}
    for name in names:
        wanted = labels.get(name, labels.get("*", "")).split(",")
        chosen = tuple(filter(None, map(str.strip, wanted)))
        options[name] = EventOptions(chosen, distances[name], masses[name], fixed)
    return options


def _by_event(option: PerEvent, names: Sequence[str]) -> dict[str, str]:
    values = {"*": option} if isinstance(option, str) else option or {}
    return {key if key == "*" else one_event(key, names): v for key, v in values.items()}


def _stated(
    option: PerEvent, names: Sequence[str], read: Callable[[str], Prior]
) -> dict[str, Stated]:
    priors = {name: read(text) for name, text in _by_event(option, names).items()}
    return {name: Stated(priors.get(name, priors.get("*")), name in priors) for name in names}


def _read(source: Any, options: EventOptions) -> xr.Dataset:
    samples = read_event(source, options)
    stated, used = options.distance.prior, samples.attrs["distance_prior"]
    if stated and stated.description != used:
        logger.info(
            "%s keeps its own distance prior, %s.", samples.attrs["file"] or "A table", used
        )
    return samples


def _as_source(source: Any) -> Any:
    return Path(source) if isinstance(source, str | os.PathLike) else source


def _origin(name: str, source: Any) -> str:
    return str(source) if isinstance(source, Path) else f"Event {name}"


def _named_sources(events: Any) -> dict[str, Any]:
    """Each event's file or table by its name, refusing an event that comes twice."""
    if isinstance(events, Mapping):
        events = list(events.items())
    elif isinstance(events, str | os.PathLike) or hasattr(events, "columns"):
        events = [events]
    if not isinstance(events, Iterable):
        raise PysirenError("The events must be a list of files or tables, or a dictionary of them.")
    sources: dict[str, Any] = {}
    for number, entry in enumerate(events, 1):
        given, source = entry if isinstance(entry, tuple) else (None, entry)
        source = _as_source(source)
        fallback = name_in(source) if isinstance(source, Path) else f"event-{number}"
        name = fallback if given is None else canonical(str(given))
        for twin in matching(name, sources):
            raise PysirenError(
                f"The event {name} is given twice: {_origin(twin, sources[twin])} and "
                f"{_origin(name, source)}. If they are different events, name them as NAME=FILE."
            )
        sources[name] = source
    if not sources:
        raise PysirenError("No events were given.")
    return sources
