"""Catalogs among the inputs of `prepare`, which lend their events or their injections."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr
from scipy.special import softmax

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.catalog import KIND, Catalog, load_catalog
from pysiren.catalogs.checks import CHECKS
from pysiren.catalogs.columns import SKY, SPINS
from pysiren.catalogs.thresholds import Threshold
from pysiren.preparation.assembly import THE_INJECTIONS
from pysiren.readers.events import DESCRIPTIONS, lighter_mass
from pysiren.readers.fields import as_text, reading

_ABOUT_INJECTIONS = ("injections", "caveat", "simulated")  # in a catalog's provenance


def if_catalog(source: Any) -> Any:
    """The catalog that a path leads to; anything else as it is."""
    kind = ""
    if isinstance(source, Path) and source.is_file():
        # Whoever reads a damaged file says what is wrong with it.
        with suppress(PysirenError), reading(source), h5py.File(source) as file:
            kind = as_text(file.attrs.get("kind"))
    return load_catalog(source) if kind == KIND else source


def own_min_mass(catalog: Catalog) -> float:
    """The mass rule that its events have passed."""
    value = catalog.provenance.get("min_mass")
    return value if isinstance(value, int | float) else 0.0


@dataclass(frozen=True)
class StoredEvent:
    """One of a catalog's events."""

    catalog: Catalog
    position: int

    @property
    def significance(self) -> tuple[float, float]:
        """Its FAR and its SNR."""
        far, snr = (self.catalog.events[name].values[self.position] for name in ("far", "snr"))
        return far, snr

    def read(self) -> xr.Dataset:
        """As `read_event` gave it."""
        catalog, i = self.catalog, self.position
        name, record = catalog.names[i], catalog.record
        samples = catalog.samples.isel(sample=slice(*catalog.offsets[i : i + 2]))
        absent = [key for key in (*SPINS, *SKY) if key in samples and np.isnan(samples[key][0])]
        events, x = catalog.events, {str(key): column.values for key, column in samples.items()}
        weights = softmax(2 * np.log(x["distance"]) - x["log_reference"])
        return samples.drop_vars(absent).assign_attrs(
            {key: str(events[key].values[i]) if key in events else "" for key in DESCRIPTIONS},
            lighter_mass=max(lighter_mass(x, weights), own_min_mass(catalog)),
            mapped="[]",
            cut_off=json.dumps(record.cut_off.get(name, {})),
            doubts="{}",
        )


def lent_injections(catalog: Catalog, asked: Threshold, *other_options: object) -> xr.Dataset:
    """As `read_injections` gave them."""
    own = Threshold.parse(catalog.threshold)
    if asked and asked != own:
        raise PysirenError(
            f"the injections cannot follow the cut {asked}: a catalog keeps neither their FAR nor "
            f"their SNR, and its threshold is {catalog.threshold or 'not recorded'}."
        )
    if any(other_options):
        raise PysirenError("a catalog's injections are taken as they are, so no option applies.")
    doubts = {
        check: each[THE_INJECTIONS]
        for check, each in catalog.record.doubts.items()
        if THE_INJECTIONS in each
    }
    return catalog.injections.assign_attrs(
        n_generated=catalog.n_generated,
        observing_time=catalog.observing_time,
        far=own.far or np.nan,
        snr=own.snr or np.nan,
        threshold=catalog.threshold,
        read_as=catalog.provenance.get("injections_read_as", ""),
        coverage=json.dumps(catalog.coverage),
        found=catalog.record.found.model_dump_json(),
        doubts=json.dumps(doubts),
    )


def own_injections(catalogs: Sequence[Catalog]) -> Catalog:
    """The catalog whose injections serve when no others are given."""
    if not catalogs:
        raise PysirenError("Give the injections with --injections: a file of them, or a catalog.")
    if not all(same_injections(catalogs[0], other) for other in catalogs[1:]):
        raise PysirenError("The catalogs have different injections. Choose with --injections.")
    return catalogs[0]


def same_injections(catalog: Catalog, other: Any) -> bool:
    return (
        isinstance(other, Catalog)
        and (catalog.n_generated, catalog.threshold) == (other.n_generated, other.threshold)
        and catalog.injections.equals(other.injections)
    )


def inherit(provenance: dict[str, Any], catalogs: Iterable[Catalog], injections: Any) -> None:
    """Add to `provenance` what the checks and the reports need of the catalogs' own past."""
    for catalog in catalogs:
        record = catalog.record
        provenance["passed_over"] = record.passed_over | provenance["passed_over"]
        provenance["too_light"] = record.too_light | provenance.get("too_light", {})
        for check, each in record.doubts.items():
            of_events = {
                origin: doubt for origin, doubt in each.items() if origin != THE_INJECTIONS
            }
            provenance["doubts"].setdefault(check, {}).update(of_events)
    if isinstance(injections, Catalog):
        known = injections.provenance
        provenance |= {key: known[key] for key in _ABOUT_INJECTIONS if key in known}


def still_accepted(catalog: Catalog, lenders: Iterable[Catalog]) -> list[str]:
    """The checks that the lenders accepted, unless the new events add to what fails them."""
    return [
        name
        for lender in lenders
        for name in lender.record.accepted
        if name in CHECKS
        and CHECKS[name].test(catalog, ["chi_eff"]) == CHECKS[name].test(lender, ["chi_eff"])
    ]
