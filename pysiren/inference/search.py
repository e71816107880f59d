"""From the prior to a proposal that covers the posterior's modes."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from pysiren.engine.nuts import Draws, Tuning
from pysiren.engine.stand_in import StandIn
from pysiren.inference import settings
from pysiren.inference.proposal import Cloud, Proposal, resampled, weighed
from pysiren.inference.tuning import metric

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Scouts:
    """Short runs of NUTS that share a metric."""

    points: np.ndarray
    covariance: np.ndarray

    @property
    def scatter(self) -> float:
        """Of ln p in a posterior, roughly."""
        return np.sqrt(self.points.shape[1] / 2)

    def moved(self, target: StandIn, rng: np.random.Generator) -> tuple[Scouts, np.ndarray, Draws]:
        """After one more wave; each one's ln p; and the late draws of those that do not lag."""
        tuning = Tuning(self.covariance, step_size=0.1, max_depth=4, adapting=True)
        draws = target.moved(self.points, tuning, settings.SCOUT_STEPS, int(rng.integers(2**31)))
        heights = draws.log_density[:, -3:].mean(axis=1)
        near = heights >= np.quantile(heights, 0.75) - settings.SCOUT_LAG * self.scatter
        late = draws[near, settings.SCOUT_STEPS // 2 :].flat
        covariance = self.covariance
        if len(self.points) > settings.SCOUTS / 2:  # fewer say too little about it
            covariance = metric(draws[:, -3:].flat.coordinates, late.scores)
        return Scouts(draws.coordinates[:, -1], covariance), heights, late


@dataclass(frozen=True, eq=False)
class _Uncovered:
    """The posterior where ln of a proposal's density is below `fringe`, and zero elsewhere."""

    whole: StandIn
    proposal: Proposal
    fringe: float

    def at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_prior, log_density = self.whole.at(points)
        apart = self.proposal.log_density(points) < self.fringe
        return log_prior, np.where(apart, log_density, -np.inf)


def proposed(
    target: StandIn | _Uncovered, proposal: Proposal, count: int, rng: np.random.Generator
) -> Cloud:
    points = proposal.draw(count, rng)
    return Cloud(points, *target.at(points), proposal.log_density(points))


def scouted(
    target: StandIn, prior_draws: np.ndarray, waves: int, rng: np.random.Generator
) -> tuple[Cloud, Scouts]:
    """Draws of many short runs of NUTS, which start from the likelier of the `prior_draws` and go
    on while they rise; and where they end. Each slides into a mode of its own, however narrow."""
    log_prior, log_density = target.at(prior_draws)
    prior = Cloud(prior_draws, log_prior, log_density, log_prior)
    likely = resampled([prior], 1, settings.CLOUD_POINTS, rng)[0].points
    starts = resampled([prior], 1, settings.SCOUTS, rng)[0].allowed.points
    scouts, level = Scouts(starts, np.diag(likely.var(axis=0))), -np.inf
    for _ in range(waves):
        scouts, heights, late = scouts.moved(target, rng)
        best = np.quantile(heights, 0.75)
        logger.debug("The search has reached %.0f", best)
        if best < level + settings.SCOUT_GAIN * scouts.scatter:
            break
        level = best
    return _cloud(target, late), scouts


def with_rival(
    target: StandIn,
    scouts: Scouts,
    proposal: Proposal,
    known: list[Cloud],
    rounds: int,
    rng: np.random.Generator,
) -> list[Cloud]:
    """Points in each mode that matters, if the scouts go on to one that the `proposal` lacks.

    A climb favours a broad mode, which it fits sooner, over a narrow one that may hold far more.
    So the scouts that it left behind get a better stand-in, more time, and a climb of their own,
    which may not go where the proposal already does.
    """
    posterior = resampled(known, 1, settings.CLOUD_POINTS, rng)[0].allowed
    fringe = np.quantile(proposal.log_density(posterior.points), settings.FRINGE)
    bar = posterior.log_density.mean() - settings.NEGLIGIBLE
    heights = np.full(len(scouts.points), np.inf)
    for wave in range(min(rounds, settings.SCOUT_WAVES) + 1):
        if wave:
            scouts, heights, _ = scouts.moved(target, rng)
        order = np.argsort(-heights)
        apart = order[proposal.log_density(scouts.points[order]) < fringe]
        if not len(apart):
            return []
        kept = apart[: round(settings.SCOUTS * settings.SURVIVORS**wave)]
        scouts, heights = replace(scouts, points=scouts.points[kept]), heights[kept]
        logger.debug("%d scouts lie apart", len(kept))
    if not (high := heights > bar).any():
        return []
    copies = np.resize(scouts.points[high], (settings.SCOUTS, proposal.dimensions))
    start = _cloud(target, replace(scouts, points=copies).moved(target, rng)[2])
    rest = _Uncovered(target, proposal, fringe)
    found = climbed(rest, Proposal.fitted([start], rng), settings.PATIENCE[0], rounds, rng)[1]
    lead = _level(found[-1]) - _level(known[-1])
    logger.debug("What the proposal lacks has %.1f more in ln Z", lead)
    if lead < -settings.NEGLIGIBLE:
        return []
    return found if lead > settings.NEGLIGIBLE else known + found


def _cloud(target: StandIn, draws: Draws) -> Cloud:
    log_prior = target.prior.at(draws.coordinates)[1]
    return Cloud(draws.coordinates, log_prior, draws.log_density, draws.log_density)


def _level(cloud: Cloud) -> float:
    """This rises to ln Z as the cloud's source nears the posterior."""
    return np.average(cloud.log_ratio(1, cloud.log_source), weights=weighed([cloud], 1)[0])


def climbed(
    target: StandIn | _Uncovered,
    proposal: Proposal,
    patience: int,
    rounds: int,
    rng: np.random.Generator,
) -> tuple[Proposal, list[Cloud]]:
    """Propose, weigh and fit again. While the proposal gains, earlier points would hold it back;
    once it stalls, they add up."""
    count = settings.SURPLUS * settings.least_effective(proposal.dimensions)
    best, stalled, known = -np.inf, 0, list[Cloud]()
    for _ in range(rounds):
        cloud = proposed(target, proposal, count, rng)
        level = _level(cloud)
        logger.debug("The search has reached %.2f", level)
        if level > best + settings.LEAST_GAIN:
            best, known = level, []
        else:
            stalled += 1
        known.append(cloud)
        proposal = Proposal.fitted(known, rng, proposal)
        if stalled == patience or weighed(known, 1)[1] == 1:
            break
    return proposal, known
