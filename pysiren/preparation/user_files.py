"""`prepare`: a catalog from the user's own event samples and injections."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.checks import MIN_MASS, Names, check_names, checked
from pysiren.catalogs.names import matching
from pysiren.catalogs.records import EXCLUDED
from pysiren.catalogs.thinning import Thinning
from pysiren.catalogs.thresholds import Threshold
from pysiren.preparation.assembly import THE_INJECTIONS, Candidate, assemble
from pysiren.preparation.selection import EventList, make_selection, one_event, select
from pysiren.preparation.sources import as_source, named_sources, origin
from pysiren.preparation.stored_catalogs import (
    StoredEvent,
    if_catalog,
    inherit,
    lent_injections,
    own_injections,
    own_min_mass,
    same_injections,
    still_accepted,
)
from pysiren.readers.cosmologies import fixed_cosmology
from pysiren.readers.events import EventOptions, Stated, read_event
from pysiren.readers.fields import reading
from pysiren.readers.injections import read_injections
from pysiren.readers.priors import Prior, stated_distance_prior, stated_mass_prior
from pysiren.readers.spellings import checked_mapping
from pysiren.readers.spin_priors import stated_spin_prior

logger = logging.getLogger(__name__)

# One value for all events, or values by event name with "*" for the rest.
PerEvent = str | Mapping[str, str] | None


def prepare(
    events: Any,
    injections: Any = None,
    *,
    distance_prior: PerEvent = None,
    mass_prior: PerEvent = None,
    spin_prior: PerEvent = None,
    label: PerEvent = None,
    columns: Mapping[str, Any] | None = None,
    cosmology: Any = None,
    far: float | None = None,
    snr: float | None = None,
    event_list: EventList | None = None,
    exclude: Sequence[str] = (),
    preselected: bool = False,
    min_mass: float | None = None,
    injection_label: str | None = None,
    injection_columns: Mapping[str, Any] | None = None,
    injection_cosmology: Any = None,
    n_generated: float | None = None,
    observing_time: float | None = None,
    samples: int | None = None,
    seed: int = 1,
    accept: Names = (),
) -> Catalog:
    """Build a catalog from event samples and injections.

    `events` is a list of files, data frames, dictionaries of arrays or (name, any of those) pairs,
    or a dictionary of them by event name. `injections` is one such file or table. A catalog or
    its file can stand for either; among the events, it also brings the default injections.

    `distance_prior`, `mass_prior` and `spin_prior` apply to the files that do not settle theirs;
    given by event, they override the file. `label` chooses the analysis, or the path of a table
    inside a file; commas separate alternatives. `columns` maps pysiren's names to those of the
    files, or to None to ignore a column; under an event's name, it holds that event's own mapping.
    `cosmology` converts samples that lack detector-frame masses or distances. `injection_label`,
    `injection_columns` and `injection_cosmology` do the same for the injections.

    Events and injections pass one threshold: `far` per year and `snr`, by default FAR < 1/yr.
    `event_list` is a shipped list's name, a table with `name` (and `far`, `snr`), or names.
    `preselected` states that events of unknown FAR or SNR pass. Events whose lighter mass has a
    source-frame median below `min_mass` are left out: by default 3, or a catalog's own.
    `print(catalog.describe())` shows it all.
    `samples` keeps at most so many of each event, chosen at random from `seed`.

    A catalog whose events and injections do not fit together is refused, unless `accept` names the
    check that it fails.
    """
    accept = check_names(accept)
    thinning = Thinning.checked({"samples": samples, "seed": seed})
    exclude = [exclude] if isinstance(exclude, str) else exclude
    sources, catalogs, exclude = named_sources(events, exclude)
    stored = {name: e for name, e in sources.items() if isinstance(e, StoredEvent)}
    files = [name for name in sources if name not in stored]
    options = event_options(
        files, label, distance_prior, mass_prior, cosmology, spin_prior, columns
    )
    selection = make_selection(Threshold(far, snr), event_list, preselected)
    listed = [] if selection.listed is None else list(selection.listed.index)
    left_out = excluded(exclude, [*sources, *(e for e in listed if not matching(e, sources))])
    significance = {name: event.significance for name, event in stored.items()}
    passed_over = {
        name: dict(zip(("far", "snr"), significance[name], strict=True))
        for name in left_out.keys() & stored
    }
    if selection.listed is not None:
        dropped = [name for name in listed if matching(name, left_out)]
        passed_over |= selection.listed.loc[dropped].to_dict("index")
        selection = replace(selection, listed=selection.listed.drop(dropped))

    given = own_injections(catalogs) if injections is None else as_source(injections)
    injections = if_catalog(given)
    totals = {"n_generated": n_generated, "observing_time": observing_time}
    fixed = None if injection_cosmology is None else fixed_cosmology(injection_cosmology)
    mapping = checked_mapping(injection_columns)
    with reading(given if isinstance(given, Path) else THE_INJECTIONS):
        if isinstance(injections, Catalog):
            unused = (fixed, injection_label, mapping, *totals.values())
            found = lent_injections(injections, selection.threshold, *unused)
        else:
            found = read_injections(
                injections, selection.threshold, fixed, totals, injection_label, mapping
            )
    applied = Threshold(*(np.nan_to_num(found.attrs[name]) or None for name in ("far", "snr")))
    alike = [catalog for catalog in catalogs if same_injections(catalog, injections)]
    passed = {name for name, event in stored.items() if event.catalog in alike}
    remaining = [name for name in sources if name not in left_out]
    selected = select(remaining, selection, applied, significance, passed)

    mapped: set[str] = set()
    candidates = [
        Candidate(
            name,
            origin(name, sources[name]),
            stored[name].read
            if name in stored
            else partial(_read, sources[name], options[name], mapped),
            *stats,
        )
        for name, stats in selected.passing.items()
    ]
    vouched = [name for catalog in alike for name in catalog.record.preselected if name in passed]
    provenance = {
        "injections": given.name if isinstance(given, Path) else "arrays",
        "preselected": [*vouched, *selected.unchecked],
        "passed_over": passed_over,
        "doubts": {check: {"The event list": doubt} for check, doubt in selected.doubts.items()},
    }
    inherit(provenance, catalogs, injections)
    earlier = {e: why for each in catalogs for e, why in each.record.left_out.items()}
    left_out = {e: why for e, why in earlier.items() if e not in sources} | left_out
    if min_mass is None:
        min_mass = min(map(own_min_mass, catalogs), default=MIN_MASS)
    catalog = assemble(candidates, found, {**left_out, **selected.left_out}, min_mass, provenance)
    asked = {
        own for name in selected.passing.keys() & options for own in options[name].columns.values()
    }
    for own in sorted(asked - mapped - {""}):
        raise PysirenError(f"No event's file has the column '{own}' that --column names.")
    lenders = [*catalogs, *[injections] * isinstance(injections, Catalog)]
    return thinning.of(checked(catalog, [*accept, *still_accepted(catalog, lenders)]))


def excluded(exclude: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """The events that the user leaves out, with that as the reason."""
    chosen = [exclude] if isinstance(exclude, str) else exclude
    return {one_event(name, names): EXCLUDED for name in chosen}


def event_options(
    names: Sequence[str],
    label: PerEvent,
    distance_prior: PerEvent,
    mass_prior: PerEvent = None,
    cosmology: Any = None,
    spin_prior: PerEvent = None,
    columns: Mapping[str, Any] | None = None,
) -> dict[str, EventOptions]:
    """What the user's options say about each event."""
    labels = _by_event(label, names)
    distances = _stated(distance_prior, names, stated_distance_prior)
    masses = _stated(mass_prior, names, stated_mass_prior)
    spins = _stated(spin_prior, names, stated_spin_prior)
    fixed = None if cosmology is None else fixed_cosmology(cosmology)
    own = {key: value for key, value in (columns or {}).items() if isinstance(value, Mapping)}
    mappings = _by_event(own, names)
    shared = {key: value for key, value in (columns or {}).items() if key not in own}
    shared = checked_mapping(shared | mappings.get("*", {}))
    options = {}
    for name in names:
        wanted = labels.get(name, labels.get("*", "")).split(",")
        chosen = tuple(filter(None, map(str.strip, wanted)))
        mapping = checked_mapping(mappings.get(name))
        mapping = {k: v for k, v in shared.items() if not v or v not in mapping.values()} | mapping
        options[name] = EventOptions(
            chosen, distances[name], masses[name], fixed, spins[name], mapping
        )
    return options


def _by_event(option: str | Mapping[str, Any] | None, names: Sequence[str]) -> dict[str, Any]:
    values = {"*": option} if isinstance(option, str) else option or {}
    return {key if key == "*" else one_event(key, names): v for key, v in values.items()}


def _stated(
    option: PerEvent, names: Sequence[str], read: Callable[[str], Prior]
) -> dict[str, Stated]:
    priors = {name: read(text) for name, text in _by_event(option, names).items()}
    return {name: Stated(priors.get(name, priors.get("*")), name in priors) for name in names}


def _read(source: Any, options: EventOptions, mapped: set[str]) -> xr.Dataset:
    """`mapped` collects the columns that the user's mapping finds."""
    samples = read_event(source, options)
    mapped.update(json.loads(samples.attrs["mapped"]))
    stated, used = options.distance.prior, samples.attrs["distance_prior"]
    if stated and stated.description != used:
        logger.info(
            "%s keeps its own distance prior, %s.", samples.attrs["file"] or "A table", used
        )
    return samples
