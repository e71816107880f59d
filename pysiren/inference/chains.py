"""Markov chains that alternate a jump with a transition of NUTS.

With p the stand-in, q the proposal and c a constant, a chain at x jumps with the chance
min(1, c q / p), to a draw of min(p, c q). The flow out equals the flow in, so p is kept. Where a
jump lands does not depend on where it began (Mykland, Tierney & Yu 1995), so the tours from one
jump to the next are independent, and Stan runs them side by side.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import softmax

from pysiren.engine.nuts import Draws, Tuning
from pysiren.engine.stand_in import StandIn
from pysiren.inference import settings
from pysiren.inference.bridge import Bridge, bridge
from pysiren.inference.proposal import Cloud, Proposal
from pysiren.inference.search import proposed
from pysiren.inference.weights import chances


@dataclass(frozen=True, eq=False)
class Block:
    """A stretch of every chain."""

    draws: Draws
    jumped: np.ndarray  # (chain, draw): whether a jump came before the transition
    cloud: Cloud  # the draws, and all that was proposed
    integral: Bridge  # of the stand-in


@dataclass(eq=False)
class _Tour:
    point: np.ndarray  # where it is now
    jumped: bool = True
    rows: list[np.ndarray] = field(default_factory=list)
    ended: bool = False


class Walk:
    """Makes one block, in which neither the jumps nor NUTS adapt."""

    def __init__(
        self, target: StandIn, proposal: Proposal, tuning: Tuning, rng: np.random.Generator
    ) -> None:
        self._target, self._proposal, self._tuning, self._rng = target, proposal, tuning, rng

    def __call__(
        self,
        ends: np.ndarray,
        length: int,
        values: float,
        jump_rate: float,
        advance_to: Callable[[float], object] = lambda share: None,
    ) -> Block:
        """Take each chain `length` draws on from its end. c is such that so many `values` for each
        draw give the jumps that the expected rate calls for."""
        count = length * len(ends)
        self._pool = proposed(self._target, self._proposal, int(values * count), self._rng)
        wanted = max(jump_rate, settings.LEAST_JUMP_RATE) * count
        chance = chances(softmax(self._pool.log_weights), wanted)
        self._log_ceiling = np.min(self._pool.log_weights[chance > 0] - np.log(chance[chance > 0]))
        self._values_per_landing = len(chance) / chance.sum()
        self._landings = self._accepted(self._pool)

        jumps = self._jumps(ends, self._target.at(ends)[1])
        chains = [[_Tour(x, False, [], end)] for x, end in zip(ends, jumps, strict=True)]
        while running := self._to_run(chains, length, jump_rate):
            self._extend(running, length)
            done = [min(sum(len(tour.rows) for tour in tours), length) for tours in chains]
            advance_to(np.mean(done) / length)
        rows = [[row for tour in tours for row in tour.rows][:length] for tours in chains]
        jumped = [
            [tour.jumped and not i for tour in tours for i in range(len(tour.rows))][:length]
            for tours in chains
        ]
        return self._block(Draws(np.array(rows)), np.array(jumped))

    def _accepted(self, pool: Cloud) -> list[np.ndarray]:
        bars = self._log_ceiling - self._rng.exponential(size=len(pool.points))
        return list(pool.points[pool.log_weights > bars])

    def _jumps(self, points: np.ndarray, log_density: np.ndarray) -> np.ndarray:
        """Whether a chain jumps from each of these points."""
        log_weights = log_density - self._proposal.log_density(points)
        return log_weights < self._log_ceiling + self._rng.exponential(size=len(points))

    def _to_run(self, chains: list[list[_Tour]], length: int, jump_rate: float) -> list[_Tour]:
        """The open tours that are sure or likely to be needed, new ones included."""
        running: list[_Tour] = []
        short = []
        for tours in chains:
            filled = 0.0
            for tour in tours:
                if not tour.ended and filled + len(tour.rows) < length:
                    running.append(tour)
                    filled += max(len(tour.rows), 1 / jump_rate)  # it may well last as long again
                filled += len(tour.rows)
            short.append(int(np.ceil(max(length - filled, 0) * jump_rate)))
        while (lacking := sum(short) - len(self._landings)) > 0:
            count = int((lacking + 2 * lacking**0.5) * self._values_per_landing)
            more = proposed(self._target, self._proposal, count, self._rng)
            self._pool = Cloud.joined([self._pool, more])
            self._landings += self._accepted(more)
        for tours, count in zip(chains, short, strict=True):
            new = [_Tour(self._landings.pop()) for _ in range(count)]
            tours += new
            running += new
        return running

    def _extend(self, tours: list[_Tour], length: int) -> None:
        """Old tours take several transitions at once, to save starting Stan so often."""
        count = int(np.clip(np.mean([len(tour.rows) for tour in tours]) / 2, 1, length))
        starts, seed = np.array([tour.point for tour in tours]), int(self._rng.integers(2**31))
        draws = self._target.moved(starts, self._tuning, count, seed)
        flat = draws.flat
        jumps = self._jumps(flat.coordinates, flat.log_density).reshape(len(tours), count)
        for tour, rows, x, ends in zip(tours, draws.table, draws.coordinates, jumps, strict=True):
            tour.point, tour.ended = x[-1], bool(ends.any())
            tour.rows += list(rows[: np.argmax(ends) + 1] if tour.ended else rows)

    def _block(self, draws: Draws, jumped: np.ndarray) -> Block:
        pool, flat = self._pool, draws.flat
        at_draws = self._proposal.log_density(flat.coordinates)
        integral = bridge(
            draws.log_density, at_draws.reshape(jumped.shape), pool.log_density, pool.log_source
        )
        log_prior = self._target.prior.at(flat.coordinates)[1]
        drawn = Cloud(flat.coordinates, log_prior, flat.log_density, at_draws)
        cloud = replace(Cloud.joined([drawn, pool]), log_source=integral.log_mixture)
        return Block(draws, jumped, cloud, integral)
