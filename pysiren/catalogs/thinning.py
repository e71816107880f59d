"""Keeping fewer samples of each event, for a faster fit with a noisier likelihood."""

import logging
from dataclasses import replace

import numpy as np
from pydantic import Field

from pysiren.basics.settings import Settings
from pysiren.catalogs.catalog import Catalog

logger = logging.getLogger(__name__)


class Thinning(Settings):
    """At most `samples` of each event, drawn without replacement; or all of them, for None."""

    samples: int | None = Field(ge=2)  # an event with one sample counts as known exactly
    seed: int = Field(ge=0)

    def of(self, catalog: Catalog) -> Catalog:
        """The thinned catalog. An event's choice depends on the seed and on no other event."""
        before = catalog.events["n_samples"].values
        if self.samples is None or before.max() <= self.samples:
            return catalog
        after = np.minimum(before, self.samples)
        rows = []
        for i, name in enumerate(catalog.names):
            rng = np.random.default_rng([self.seed, *name.encode()])
            chosen = rng.choice(before[i], after[i], replace=False)
            rows.append(catalog.offsets[i] + np.sort(chosen))
        logger.warning(
            "Thinning multiplies the events' Monte-Carlo variance of ln L by about %.3g.",
            np.sum(1 / after) / np.sum(1 / before),
        )
        return replace(
            catalog,
            events=catalog.events.assign(n_samples=("event", after)),
            samples=catalog.samples.isel(sample=np.concatenate(rows)),
            provenance={**catalog.provenance, "thinning": self.model_dump()},
        )
