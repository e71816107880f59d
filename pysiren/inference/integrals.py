"""The integral of a density from chains of its draws, as the evidence needs it."""

from collections.abc import Callable, Iterator

import numpy as np
from arviz_stats.base import array_stats

from pysiren.engine.prior import JointPrior
from pysiren.inference.bridge import Bridge, bridge
from pysiren.inference.mixture import Mixture


def halves(
    x: np.ndarray,
    at_draws: np.ndarray,
    log_density: Callable[[np.ndarray], np.ndarray],
    points: int,
    rng: np.random.Generator,
) -> Iterator[tuple[Bridge, np.ndarray]]:
    """Two estimates, each with the numbers of the draws that it used.

    A proposal fitted to the draws that it bridges would be biased, so each half serves the other.
    """
    first, second = np.array_split(np.arange(x.shape[1]), 2)
    for fitted, used in ((first, second), (second, first)):
        proposal = Mixture.single(np.concatenate(x[:, fitted]))
        new = proposal.draw(points // 2, rng)
        at_used = proposal.log_density(np.concatenate(x[:, used])).reshape(len(x), -1)
        yield bridge(at_draws[:, used], at_used, log_density(new), proposal.log_density(new)), used


def averaged(estimates: list[Bridge]) -> tuple[float, float]:
    """ln of the integral, and its error."""
    logs, errors = np.transpose([(each.log_z, each.error) for each in estimates])
    return logs.mean(), float(np.linalg.norm(errors)) / len(errors)


def prior_integral(
    prior: JointPrior, rng: np.random.Generator, thinning: int = 1, max_rhat: float = 1.01
) -> tuple[float, float] | None:
    """`~` drops constants, and bounds and constraints cut a prior, so its integral is not 1.

    None if its draws do not converge.
    """
    x = prior.draw(1500, rng, thinning)
    if not (np.max(array_stats.rhat(np.moveaxis(x, -1, 0))) < max_rhat and np.abs(x).max() < 1e15):
        return None
    at_draws = prior.at(np.concatenate(x))[1].reshape(len(x), -1)
    found = halves(x, at_draws, lambda new: prior.at(new)[1], at_draws.size, rng)
    return averaged([half for half, _ in found])
