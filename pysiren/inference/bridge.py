"""Bridge sampling (Meng & Wong 1996): the integral of a density, given weighted draws of it."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats


@dataclass(frozen=True, eq=False)
class Bridge:
    """An estimate of ln Z, and the weights with which its points stand for the density."""

    log_z: float
    error: float
    log_mixture: np.ndarray  # for the draws, then the proposal's points: ln(count × density)


@np.errstate(all="ignore")  # ln Z is NaN if none of the points lies in the posterior
def bridge(
    draws_target: np.ndarray,
    draws_proposal: np.ndarray,
    points_target: np.ndarray,
    points_proposal: np.ndarray,
) -> Bridge:
    """ln Z from the target's and the proposal's log densities at the target's draws (by chain and
    draw) and at the proposal's points. The error is that of Frühwirth-Schnatter 2004."""
    at_draws, at_points = draws_target - draws_proposal, points_target - points_proposal
    effective = min(float(array_stats.ess(at_draws)), at_draws.size)
    log_counts = np.log([effective, len(at_points)])
    log_z = float(np.median(at_draws))
    for _ in range(200):
        mixture_draws, mixture_points = (
            np.logaddexp(log_counts[0] + ratio - log_z, log_counts[1])
            for ratio in (at_draws, at_points)
        )
        above, below = np.exp(at_points - log_z - mixture_points), np.exp(-mixture_draws)
        log_z += np.log(above.mean() / below.mean())
    variance = above.var() / above.mean() ** 2 / len(above)
    variance += below.var() / below.mean() ** 2 / float(array_stats.ess(below, method="mean"))
    # Each draw stands for effective / size of an independent one.
    log_mixture = np.concatenate(
        [
            (mixture_draws + draws_proposal).ravel() + np.log(at_draws.size / effective),
            mixture_points + points_proposal,
        ]
    )
    return Bridge(log_z, float(np.sqrt(variance)), log_mixture)
