"""Choosing among events, and joining the chosen ones with the injections into a catalog."""

import hashlib
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from pysiren.basics.errors import PysirenError, listing
from pysiren.basics.progress import progress_bar
from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.columns import REQUIRED, SKY, SPINS
from pysiren.readers.events import DESCRIPTIONS
from pysiren.readers.fields import reading

logger = logging.getLogger(__name__)

OPTIMAL_SNR = (
    "The SNR cut is approximate: the injections hold optimal SNRs and the events measured ones, "
    "which noise scatters by about 1. A cut on FAR alone is followed exactly."
)
THE_INJECTIONS = "The injections"  # what to call them in an error
_MOST_PROBLEMS = 20


@dataclass(frozen=True)
class Candidate:
    """An event that passes the threshold, and a way to read its samples."""

    name: str
    origin: str  # what to call it in an error
    read: Callable[[], xr.Dataset]
    far: float = np.nan
    snr: float = np.nan


def mass_failure(lighter_mass: float, min_mass: float) -> str:
    """Why an event with this median source-frame m2 is no binary black hole, or nothing."""
    if lighter_mass < min_mass:
        return f"the lighter mass, {lighter_mass:.2f}, is below {min_mass:g} solar masses"
    return ""


def assemble(
    candidates: Sequence[Candidate],
    injections: xr.Dataset,
    left_out: Mapping[str, str],
    min_mass: float,
    provenance: Mapping[str, Any],
) -> Catalog:
    """Read the candidates, keep the binary black holes, and record why any event is left out."""
    left_out, kept, too_light = dict(left_out), [], dict(provenance.get("too_light", {}))
    for candidate, samples in _read_all(candidates):
        if reason := mass_failure(samples.attrs["lighter_mass"], min_mass):
            left_out[candidate.name] = reason
            too_light[candidate.name] = samples.attrs["lighter_mass"]
        else:
            kept.append((candidate, samples))
    reasons = "".join(f"\n  {name}: {reason}" for name, reason in left_out.items())
    if not kept:
        raise PysirenError(f"No event is left.{reasons}")
    if left_out:
        logger.warning(
            "Left out %d of the events, for reasons that the catalog keeps: %s",
            len(left_out),
            listing(left_out),
        )
    if spinless := [c.name for c, samples in kept if not samples.keys() & set(SPINS)]:
        logger.warning("No complete spins, so no spin model, for: %s.", ", ".join(spinless))
    events = {
        "n_samples": [samples.sizes["sample"] for _, samples in kept],
        "far": [candidate.far for candidate, _ in kept],
        "snr": [candidate.snr for candidate, _ in kept],
        **{name: np.array([s.attrs[name] for _, s in kept], dtype=object) for name in DESCRIPTIONS},
    }
    stated = injections.attrs
    found, doubts = json.loads(stated["found"]), dict(provenance.get("doubts", {}))
    for origin, source in [*((c.origin, s) for c, s in kept), (THE_INJECTIONS, injections)]:
        for check, doubt in json.loads(source.attrs["doubts"]).items():
            doubts.setdefault(check, {})[origin] = doubt
    cut_off = {candidate.name: json.loads(samples.attrs["cut_off"]) for candidate, samples in kept}
    for_checks = {
        "found": found,
        "injections_read_as": stated["read_as"],
        "doubts": doubts,
        "too_light": too_light,
        "cut_off": {name: bounds for name, bounds in cut_off.items() if bounds},
    }
    if found["optimal"] and stated["snr"] > 0:
        logger.warning(OPTIMAL_SNR)
        provenance = {**provenance, "caveat": OPTIMAL_SNR}
    return Catalog(
        events=xr.Dataset(
            {name: ("event", values) for name, values in events.items()},
            coords={"event": [candidate.name for candidate, _ in kept]},
        ),
        samples=_joined([samples for _, samples in kept]),
        injections=injections.drop_attrs(deep=False),
        n_generated=stated["n_generated"],
        observing_time=stated["observing_time"],
        threshold=stated["threshold"],
        coverage=json.loads(stated["coverage"]),
        provenance={
            **provenance,
            **for_checks,
            "min_mass": min_mass,
            "left_out": left_out,
            "pysiren": version("pysiren-gw"),
        },
    )


def _read_all(candidates: Sequence[Candidate]) -> list[tuple[Candidate, xr.Dataset]]:
    """Read every event before giving up, so that one error lists all that needs mending."""
    read, problems = [], []
    first_with: dict[bytes, Candidate] = {}
    for candidate in progress_bar(candidates, desc="Events", unit="event", delay=2):
        try:
            with reading(candidate.origin):
                samples = candidate.read()
        except PysirenError as error:
            problems.append(str(error))
            if len(problems) == _MOST_PROBLEMS:
                problems.append("Stopped reading here.")
                break
            continue
        content = np.sort([samples.variables[name].data for name in REQUIRED[:3]])
        twin = first_with.setdefault(hashlib.sha256(content.data).digest(), candidate)
        if twin is not candidate:
            problems.append(f"{twin.origin} and {candidate.origin} hold the same samples twice.")
        read.append((candidate, samples))
    if problems:
        raise PysirenError("\n".join(problems))
    return read


def _joined(events: list[xr.Dataset]) -> xr.Dataset:
    """Event after event, with NaN for the spins or positions that an event lacks."""
    joined = {}
    for name in (*REQUIRED, *SPINS, *SKY):
        if any(name in event for event in events):
            parts = [
                event.variables[name].data
                if name in event
                else np.full(event.sizes["sample"], np.nan)
                for event in events
            ]
            joined[name] = ("sample", np.concatenate(parts))
    return xr.Dataset(joined)
