"""Keeping fewer samples of each event, for a faster fit with a noisier likelihood."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr
from pydantic import Field

from pysiren.basics.settings import Settings
from pysiren.catalogs.catalog import Catalog

logger = logging.getLogger(__name__)


class Thinning(Settings):
    """At most `samples` of each event, drawn without replacement; or all of them, for None."""

    samples: int | None = Field(ge=2)  # an event with one sample counts as known exactly
    seed: int = Field(ge=0)

    def of_event(self, name: str, samples: xr.Dataset) -> xr.Dataset:
        """The choice depends on the seed and the event's name, and on no other event."""
        count = samples.sizes["sample"]
        if self.samples is None or count <= self.samples:
            return samples
        rng = np.random.default_rng([self.seed, *name.encode()])
        return samples.isel(sample=np.sort(rng.choice(count, self.samples, replace=False)))

    def of(self, catalog: Catalog) -> Catalog:
        """The catalog with every event thinned, and the cost noted."""
        if self.samples is None:
            return catalog
        ends, before = catalog.offsets, catalog.events["n_samples"].values
        kept = [
            self.of_event(name, catalog.samples.isel(sample=slice(ends[i], ends[i + 1])))
            for i, name in enumerate(catalog.names)
        ]
        events = catalog.events.assign(n_samples=("event", np.minimum(before, self.samples)))
        thinned = replace(catalog, events=events, samples=xr.concat(kept, "sample"))
        return self.noted(thinned, before.tolist())

    def noted(self, thinned: Catalog, before: Sequence[int]) -> Catalog:
        """Tell and store the cost of having thinned events that had so many samples `before`.

        An event adds c/n to the variance of ln L, where c depends on the model but not on n. The
        factor is that for equal c.
        """
        after = thinned.events["n_samples"].values
        if sum(before) == after.sum():
            return thinned
        noisy = after > 1
        factor = np.sum(1 / after[noisy]) / np.sum(1 / np.array(before)[noisy])
        note = (
            f"Thinned from {sum(before):,} samples to {after.sum():,}, with seed {self.seed}. That "
            f"multiplies the events' Monte-Carlo variance of ln L by about {factor:.3g}."
        )
        logger.warning(note)
        return replace(thinned, provenance={**thinned.provenance, "thinned": note})
