"""`data`: the catalog of a public data set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from pysiren.archives import listings
from pysiren.archives.download import Remote
from pysiren.archives.lite import lite_catalog
from pysiren.archives.store import Job, Store
from pysiren.basics.errors import PysirenError, unknown
from pysiren.basics.files import PathLike, cache_dir
from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.checks import CHECKS, MIN_MASS, Names, check_names, checked
from pysiren.catalogs.recipe_files import cosmology_labels, gwtc3_events, recipes, records
from pysiren.catalogs.thinning import Thinning
from pysiren.catalogs.thresholds import Threshold
from pysiren.preparation.assembly import Candidate, assemble
from pysiren.preparation.user_files import PerEvent, event_options, excluded
from pysiren.readers.events import read_event
from pysiren.readers.injections import read_injections


def data(
    name: str,
    source: PathLike | None = None,
    *,
    cache: PathLike | None = None,
    discard_raw: bool = True,
    far: float | None = None,
    snr: float | None = None,
    exclude: Sequence[str] = (),
    label: PerEvent = None,
    distance_prior: PerEvent = None,
    samples: int | None = None,
    seed: int = 1,
    accept: Names = (),
) -> Catalog:
    """Build a public data set's catalog, from the files in `source` or else from its archives.

    Downloads go to `cache`, by default in the user's cache folder, and are not repeated. Each
    is deleted once its small extract is made, unless `discard_raw` is false. `far` and `snr`
    tighten the data set's threshold. The other options are those of `prepare`.
    """
    if name not in recipes():
        raise unknown("data set", name, recipes())
    recipe, accept = recipes()[name], check_names(accept)
    thinning = Thinning.checked({"samples": samples, "seed": seed})
    folder = None if source is None else Path(source)
    if folder and not folder.is_dir():
        raise PysirenError(f"There is no folder {folder}.")
    store = Store(Path(cache or cache_dir() / "downloads"), discard_raw)
    own = Threshold(**recipe["threshold"])
    threshold = own.tightened(Threshold(far, snr), name)
    if "runs" in recipe and threshold != own:
        raise PysirenError(
            f"The events of {name} cannot follow the cut {threshold}: they are listed by name, "
            f"as chosen at {own}. Use gwtc4 or gwtc5."
        )
    if "files" not in recipe:
        choices = (exclude, label, distance_prior)
        catalog = _release(recipe, folder, store, threshold, thinning, *choices)
    elif threshold != own:
        raise PysirenError(
            f"The injections of {name} cannot follow the cut {threshold}: they were chosen at "
            f"{own}, and keep neither their FAR nor their SNR. Use gwtc3 or gwtc3-snr11."
        )
    elif label or distance_prior:
        raise PysirenError(f"{name} has one set of samples for each event, with a known prior.")
    else:
        catalog = thinning.of(lite_catalog(recipe, folder, store, exclude, accept))
    # A recipe may follow its paper against a check. That is recorded wherever it could matter.
    accept += [c for c in recipe.get("accept", ()) if CHECKS[c].test(catalog, ["chi_eff"])]
    return checked(replace(catalog, provenance={**catalog.provenance, "data_set": name}), accept)


def _release(
    recipe: Mapping[str, Any],
    folder: Path | None,
    store: Store,
    threshold: Threshold,
    thinning: Thinning,
    exclude: Sequence[str],
    label: PerEvent,
    distance_prior: PerEvent,
) -> Catalog:
    on_disk = sorted(folder.rglob("*")) if folder else []

    def offered(keys: list[str]) -> tuple[Sequence[listings.File], list[str]]:
        """The files to choose from, and the patterns to choose by."""
        pinned = [records()[key] for key in keys]
        patterns = [pattern for record in pinned for pattern in record["files"]]
        if folder:
            return on_disk, patterns
        return [f for r in pinned for f in listings.record_files(r["record"], store)], patterns

    labels = cosmology_labels(recipe.get("runs", ()))
    # Events that are listed by name pass as they are: their FARs are rounded, or not known here.
    cut, min_mass = (Threshold(), 0.0) if labels else (threshold, MIN_MASS)
    events = _events(list(labels), recipe.get("gwosc", {}), store, on_disk)
    options = event_options(list(events.index), label, distance_prior)
    for name, own in labels.items():
        options[name] = replace(options[name], labels=options[name].labels or (own,))
    files, left_out = _event_files(events, cut, exclude, *offered(recipe["samples"]))

    candidates, patterns = offered([recipe["injections"]])
    injection_file = listings.preferred(candidates, patterns)
    if injection_file is None:
        raise PysirenError(f"{folder or 'The archive'} has no injection file {patterns[0]}.")
    injections = Job(injection_file, partial(read_injections, threshold=threshold), str(threshold))
    jobs = {
        name: Job(file, partial(read_event, options=options[name]), str(options[name]))
        for name, file in files.items()
    }
    store.run([injections, *jobs.values()])
    counts = {}

    def read(name: str) -> xr.Dataset:
        """Thinned at once, since all of a release's samples together take gigabytes."""
        samples = store.result(jobs[name])
        counts[name] = samples.sizes["sample"]
        return thinning.of_event(name, samples)

    chosen = [
        Candidate(name, job.file.name, partial(read, name), *events.loc[name, ["far", "snr"]])
        for name, job in jobs.items()
    ]
    used = [injection_file, *files.values()]
    provenance = {
        "injections": injection_file.name,
        "passed_over": events.loc[[*excluded(exclude, [*events.index])], ["far", "snr"]].to_dict(
            "index"
        ),
        "downloads": {file.url: file.checksum for file in used if isinstance(file, Remote)},
    }
    catalog = assemble(chosen, store.result(injections), left_out, min_mass, provenance)
    return thinning.noted(catalog, [counts[name] for name in catalog.names])


def _events(
    names: Sequence[str], gwosc: Mapping[str, str], store: Store, on_disk: Sequence[Path]
) -> pd.DataFrame:
    """The named events, or else GWTC-3's; then GWOSC's, in the columns of `gwosc_events`."""
    known = gwtc3_events().reindex(names) if names else gwtc3_events()
    later = [listings.gwosc_events(name, run, store, on_disk) for name, run in gwosc.items()]
    events = pd.concat([known.assign(m2=float("inf"), reason=""), *later])
    # Catalogs may overlap, and each has the word on the events of its own run.
    return events.sort_values("reason", kind="stable").groupby(level=0).head(1).sort_index()


def _event_files(
    events: pd.DataFrame,
    threshold: Threshold,
    exclude: Sequence[str],
    offered: Sequence[listings.File],
    patterns: Sequence[str],
) -> tuple[dict[str, listings.File], dict[str, str]]:
    """The file of each event that passes, and the reason for each other event."""
    by_event = listings.group_by_event(offered)
    left_out = excluded(exclude, list(events.index))
    files, absent = {}, []
    for name, event in events.to_dict("index").items():
        reason = (
            left_out.get(name) or threshold.failure(event["far"], event["snr"]) or event["reason"]
        )
        if not reason and threshold.snr and pd.isna(event["snr"]):
            raise PysirenError(f"GWOSC lists no SNR for {name}. Leave it out with --exclude.")
        if reason:
            left_out[name] = reason
        elif file := listings.preferred(listings.files_of(name, by_event), patterns):
            files[name] = file
        elif pd.isna(event["m2"]):
            left_out[name] = "no samples are published"
        else:
            absent.append(name)
    if absent:
        raise PysirenError(
            f"No file like {patterns[0]} or its counterpart in a later release was found for "
            f"{', '.join(absent)}. To do without an event, name it with --exclude."
        )
    return files, left_out
