"""Bridge sampling (Meng & Wong 1996): the integral of a density, given weighted draws of it."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import ndtr, ndtri

_KNOTS = ndtr(np.linspace(-2.2, 2.2, 13))


class Proposal:
    """A density shaped like some draws: their own margins, joined by a Gaussian copula."""

    def __init__(self, draws: np.ndarray, rng: np.random.Generator) -> None:
        # The jitter parts the copies that resampling makes of a draw.
        draws = draws + 1e-3 * draws.std(axis=0) * rng.standard_normal(draws.shape)
        knots = np.quantile(draws, _KNOTS, axis=0)
        # Far outer knots carry each margin on as a normal tail, at least as wide as the bulk.
        slope = np.maximum(
            (knots[[2, -1]] - knots[[0, -3]]) / (ndtri(_KNOTS[2]) - ndtri(_KNOTS[0])),
            draws.std(axis=0),
        )
        self._x = np.vstack([knots[0] - 100 * slope[0], knots, knots[-1] + 100 * slope[1]]).T
        self._score = np.concatenate([[-102.2], ndtri(_KNOTS), [102.2]])
        scores, _ = self._scores(draws)
        count, dimensions = scores.shape
        ridge = (dimensions / count) ** 2 * np.eye(dimensions)  # few draws do not span the space
        self._normal = stats.multivariate_normal(scores.mean(axis=0), np.cov(scores.T) + ridge)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        scores = self._normal.rvs(count, random_state=rng).reshape(count, -1).T
        return np.array(
            [np.interp(s, self._score, x) for s, x in zip(scores, self._x, strict=True)]
        ).T

    def log_density(self, points: np.ndarray) -> np.ndarray:
        scores, log_slopes = self._scores(points)
        return self._normal.logpdf(scores) + log_slopes

    def _scores(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, log_slopes = np.empty(points.shape), np.zeros(len(points))
        for k, x in enumerate(self._x):
            scores[:, k] = np.interp(points[:, k], x, self._score)
            piece = np.clip(np.searchsorted(x, points[:, k]) - 1, 0, len(x) - 2)
            log_slopes += np.log(np.diff(self._score) / np.diff(x))[piece]
        return scores, log_slopes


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
