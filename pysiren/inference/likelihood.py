"""The exact likelihood: all samples, sharp edges."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from typing import Self

import numpy as np

from pysiren.catalogs.catalog import Catalog
from pysiren.engine.evaluate import Evaluator, finish
from pysiren.engine.inputs import EXACT, SOFT, Resolution, Target
from pysiren.engine.prior import JointPrior
from pysiren.engine.processes import Workspace
from pysiren.engine.samples import Samples, catalog_samples, samples_drawn
from pysiren.inference.coverage import beyond_injections, log_coverage_factor
from pysiren.models.model import Model

# Each event's samples and the injections are summed in blocks, for the jackknife.
EVENT_BLOCKS = 4
INJECTION_BLOCKS = 32


@dataclass(frozen=True, eq=False)
class Exact:
    """The likelihood and its parts, by point. The groups are the events, then the injections."""

    values: np.ndarray  # (point, parameter)
    log_likelihood: np.ndarray  # bright sirens included; no guard
    log_unguarded: np.ndarray  # with the prior on the rate
    log_target: np.ndarray  # and with the guard
    log_prior: np.ndarray  # of the coordinates, up to a constant; 0 if the values were given
    uncovered_gain: np.ndarray  # in ln L, where the injections end; 0 if the values were given
    variance: np.ndarray
    guard_load: np.ndarray
    sums: np.ndarray  # (point, group): the mean weight
    squares: np.ndarray  # (point, group)
    neff: np.ndarray  # (point, group): infinite for an event known exactly
    block_shares: np.ndarray  # (point, block): each block's part of its group's sum
    event_averages: np.ndarray  # (point, quantity, event)

    @property
    def log_posterior(self) -> np.ndarray:
        return self.log_target + self.log_prior

    @property
    def event_log_likelihood(self) -> np.ndarray:
        """ln of each event's mean weight over the detected fraction, by point and event."""
        with np.errstate(all="ignore"):
            return np.log(self.sums[:, :-1] / self.sums[:, -1:])

    def __getitem__(self, points: np.ndarray) -> Self:
        return type(self)(*(getattr(self, each.name)[points] for each in fields(self)))

    def followed_by(self, other: Self) -> Self:
        names = [each.name for each in fields(self)]
        return type(self)(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))


class Likelihood:
    """A model and a catalog, ready to be evaluated at any parameter values."""

    def __init__(
        self, space: Workspace, catalog: Catalog, model: Model, resolution: Resolution = EXACT
    ) -> None:
        self.space, self.catalog, self.model = space, catalog, model
        self.samples = catalog_samples(catalog.distinct, model)
        self.drawn = samples_drawn(catalog.distinct)
        events = len(catalog.names)
        self.powers = np.append(np.ones(events), -events)  # of each group's mean weight in L
        self.target = Target(self.drawn, catalog.observing_time)
        self.resolution = resolution
        self.beyond = cache(partial(beyond_injections, catalog, model.program.spin_columns))
        self._blocked, self.block_group = _in_blocks(self.samples)
        self._evaluate = self.evaluator(self._blocked)

    def at_resolution(self, resolution: Resolution) -> Self:
        """The same samples with other edges and grids."""
        other = copy(self)
        other.resolution = resolution
        other._evaluate = other.evaluator(self._blocked)
        return other

    def on(self, samples: Samples) -> Self:
        """With other rows standing for the catalog's."""
        other = copy(self)
        other.samples = samples
        other._blocked, other.block_group = _in_blocks(samples)
        return other.at_resolution(self.resolution)

    def evaluator(self, samples: Samples, weights: bool = False) -> Evaluator:
        return Evaluator(self.space, self.model, samples, self.resolution, weights)

    def at(
        self, coordinates: np.ndarray, advance: Callable[[float], object] = lambda share: None
    ) -> Exact:
        """Evaluate at each row of the sampler's coordinates, with the prior, and with the factor
        on a population that reaches beyond the injections."""
        values, log_prior = JointPrior(self.space, self.model, self.resolution).at(coordinates)
        found = replace(self(values, advance), log_prior=log_prior)
        if not (beyond := self.beyond()):
            return found
        # The probes are too rough to be worth sharp edges.
        missed = Evaluator(self.space, self.model, beyond, SOFT)(values).sums[:, 0]
        ratio = np.maximum(missed, 0) / (found.sums[:, -1] + 1e-300)
        factor = log_coverage_factor(gain := len(self.catalog.names) * np.log1p(ratio))
        return replace(
            found,
            log_unguarded=found.log_unguarded + factor,
            log_target=found.log_target + factor,
            uncovered_gain=gain,
        )

    def __call__(
        self, values: np.ndarray, advance: Callable[[float], object] = lambda share: None
    ) -> Exact:
        """Evaluate at each row of `values`, which has a column for every parameter."""
        blocks = self._evaluate(values, advance)
        first_blocks = np.searchsorted(self.block_group, np.arange(len(self.drawn)))
        sums, squares, weighted = (
            np.add.reduceat(each, first_blocks, axis=-1)
            for each in (blocks.sums, blocks.squares, blocks.weighted)
        )
        # A sum so small that its square underflows is what is left of an exact zero.
        sums = np.where((sums > 0) & (squares > 1e-300) | np.isnan(sums), sums, 0)
        given = np.hstack([sums, squares])
        usable = np.all(sums > 0, axis=1) & np.isfinite(given).all(axis=1)
        given[~usable] = 1
        totals = finish(self.space, self.model, self.resolution, self.target, values, given)
        undefined = np.where(np.all(sums != 0, axis=1), np.nan, -np.inf)
        log_likelihood = np.where(usable, totals.log_likelihood, undefined)
        unguarded = log_likelihood + totals.log_rate_factor
        variance = np.where(usable, totals.variance, -undefined)
        with np.errstate(all="ignore"):
            neff = np.where(self.drawn > 1, sums**2 / squares, np.inf)
            neff[:, -1] = 1 / totals.inverse_injection_neff
            least, events = 1 / totals.inverse_event_neff, len(self.drawn) - 1
            load = self.model.guard.load(variance, least, neff[:, -1], events)
            load[~usable] = np.inf
            return Exact(
                values=values,
                log_likelihood=log_likelihood,
                log_unguarded=unguarded,
                log_target=unguarded + self.model.guard.log_factor(load),
                log_prior=np.zeros(len(values)),
                uncovered_gain=np.zeros(len(values)),
                variance=variance,
                guard_load=load,
                sums=sums,
                squares=squares,
                neff=neff,
                block_shares=(blocks.sums / sums[:, self.block_group]).astype(np.float32),
                event_averages=(weighted / sums[:, None])[..., :-1],
            )


def _in_blocks(samples: Samples) -> tuple[Samples, np.ndarray]:
    """The samples dealt at random into blocks, as groups of their own; and each block's group."""
    sizes = np.diff(samples.starts)
    blocks = np.minimum(sizes, np.append(np.full(len(sizes) - 1, EVENT_BLOCKS), INJECTION_BLOCKS))
    rng = np.random.default_rng(0)  # files are often sorted, so neighbours are not independent
    block = np.concatenate(
        [
            first + rng.permutation(size) % count
            for first, size, count in zip(np.cumsum(blocks) - blocks, sizes, blocks, strict=True)
        ]
    )
    order = np.argsort(block, kind="stable")
    return replace(samples, group=block).take(order), np.repeat(np.arange(len(sizes)), blocks)
