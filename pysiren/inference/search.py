"""From the prior to a proposal that covers the posterior's modes."""

import logging
from dataclasses import replace

import numpy as np

from pysiren.engine.nuts import Tuning
from pysiren.engine.stand_in import StandIn
from pysiren.inference import settings
from pysiren.inference.proposal import Cloud, Proposal, resampled, weighed
from pysiren.inference.tuning import metric

logger = logging.getLogger(__name__)


def proposed(target: StandIn, proposal: Proposal, count: int, rng: np.random.Generator) -> Cloud:
    points = proposal.draw(count, rng)
    return Cloud(points, *target.at(points), proposal.log_density(points))


def scouted(
    target: StandIn, prior_draws: np.ndarray, waves: int, rng: np.random.Generator
) -> Cloud:
    """Draws of many short runs of NUTS, which start from the likelier of the `prior_draws` and go
    on while they rise. Each slides into a mode of its own, however narrow."""
    log_prior, log_density = target.at(prior_draws)
    prior = Cloud(prior_draws, log_prior, log_density, log_prior)
    likely = resampled([prior], 1, settings.CLOUD_POINTS, rng)[0].points
    scouts = resampled([prior], 1, settings.SCOUTS, rng)[0].allowed
    tuning = Tuning(np.diag(likely.var(axis=0)), step_size=0.1, max_depth=4, adapting=True)
    points, level = scouts.points, -np.inf
    # In the posterior, ln p scatters by about this much.
    scatter = np.sqrt(prior_draws.shape[1] / 2)
    for _ in range(waves):
        draws = target.moved(points, tuning, settings.SCOUT_STEPS, int(rng.integers(2**31)))
        heights = draws.log_density[:, -3:].mean(axis=1)
        best = np.quantile(heights, 0.75)
        near = heights >= best - settings.SCOUT_LAG * scatter
        late = draws[near, settings.SCOUT_STEPS // 2 :].flat
        logger.debug("The search has reached %.0f", best)
        if best < level + settings.SCOUT_GAIN * scatter:
            break
        points, level = draws.coordinates[:, -1], best
        tuning = replace(tuning, covariance=metric(draws[:, -3:].flat.coordinates, late.scores))
    log_prior = target.prior.at(late.coordinates)[1]
    return Cloud(late.coordinates, log_prior, late.log_density, late.log_density)


def climbed(
    target: StandIn, proposal: Proposal, patience: int, rounds: int, rng: np.random.Generator
) -> tuple[Proposal, list[Cloud]]:
    """Propose, weigh and fit again. While the proposal gains, earlier points would hold it back;
    once it stalls, they add up."""
    count = settings.SURPLUS * settings.least_effective(proposal.dimensions)
    best, stalled, known = -np.inf, 0, list[Cloud]()
    for _ in range(rounds):
        cloud = proposed(target, proposal, count, rng)
        # This rises to ln Z as the proposal nears the posterior.
        level = np.average(cloud.log_ratio(1, cloud.log_source), weights=weighed([cloud], 1)[0])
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
