"""The events' samples and the injections, weighted by a fit's population."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, starmap

import numpy as np
import pandas as pd

from pysiren.engine.evaluate import Evaluator
from pysiren.engine.inputs import EXACT
from pysiren.engine.processes import workspace
from pysiren.engine.samples import catalog_samples, even_rows
from pysiren.physics.spins import Array
from pysiren.results.posteriors import Posterior

_DRAWS = 48
# Each weight leaves Stan as text, so a large catalog is thinned to about this many rows.
_EVENT_ROWS, _MIN_PER_EVENT, _INJECTION_ROWS = 70_000, 200, 20_000


@dataclass(frozen=True, eq=False)
class Reweighted:
    """Rows in groups: each event's samples, then the injections."""

    rows: pd.DataFrame  # the catalog's columns, and `q`
    starts: np.ndarray
    weights: Array  # by posterior draw and row

    def replicates(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Row numbers by draw: one sample of each event, and as many detected injections."""
        *events, injections = (
            (start, np.cumsum(self.weights[:, start:end] + 1e-300, axis=1))
            for start, end in zip(self.starts[:-1], self.starts[1:], strict=True)
        )

        def pick(start: int, totals: Array, count: int) -> np.ndarray:
            return start + np.array([np.searchsorted(t, t[-1] * rng.random(count)) for t in totals])

        return np.hstack([pick(*event, 1) for event in events]), pick(*injections, len(events))

    def shares(self) -> Array:
        """Each row's share of its group's weight, averaged over the draws."""
        weights = self.weights + 1e-300
        totals = np.add.reduceat(weights, self.starts[:-1], axis=1)
        return np.mean(weights / np.repeat(totals, np.diff(self.starts), axis=1), axis=0)

    def event_quantiles(self, column: str, probabilities: list[float]) -> Array:
        """Of each event's posterior with the population as its prior: by event and probability."""
        values, shares = self.rows[column].to_numpy(), self.shares()
        return np.array(
            [
                np.quantile(values[at], probabilities, weights=shares[at], method="inverted_cdf")
                for at in starmap(slice, pairwise(self.starts[:-1]))
            ]
        )


@lru_cache(maxsize=1)  # a report's figures ask in turn
def reweighted(fit: Posterior) -> Reweighted:
    """The catalog's samples and injections, weighted by the population at some draws."""
    return reweighted_at(fit, fit.points(_DRAWS))


def reweighted_at(fit: Posterior, points: pd.DataFrame) -> Reweighted:
    """The same, at these rows of `fit.points()`."""
    catalog, model = fit.catalog.distinct, fit.model
    samples = catalog_samples(catalog, model)
    limits = np.full(
        len(samples.starts) - 1, max(_EVENT_ROWS // len(catalog.names), _MIN_PER_EVENT)
    )
    limits[-1] = _INJECTION_ROWS
    kept = even_rows(samples, limits)
    samples = samples.take(kept)
    with workspace() as space:
        evaluate = Evaluator(space, model, samples, EXACT, weights=True)
        weights = evaluate(points[list(model.parameters)].to_numpy()).weights
    from_events = kept < catalog.offsets[-1]
    rows = pd.concat(
        [
            catalog.samples.isel(sample=kept[from_events]).to_dataframe(),
            catalog.injections.isel(
                injection=kept[~from_events] - catalog.offsets[-1]
            ).to_dataframe(),
        ],
        ignore_index=True,
    )
    return Reweighted(rows.assign(q=rows["m2_det"] / rows["m1_det"]), samples.starts, weights)
