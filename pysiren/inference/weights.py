"""Turning draws of the sampler's stand-in into draws of the exact posterior."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import softmax


@dataclass(frozen=True, eq=False)
class Correction:
    """Pareto-smoothed importance weights (Vehtari et al. 2024), by chain and draw."""

    weights: np.ndarray  # they sum to 1
    khat: float

    @property
    def efficiency(self) -> float:
        return effective(self.weights) / self.weights.size

    @property
    def chain_imbalance(self) -> float:
        """How far the chain whose mean weight differs most is from the rest, as a fraction."""
        return np.max(np.abs(self.weights.sum(axis=1) * len(self.weights) - 1))

    def resample(self, rng: np.random.Generator) -> np.ndarray:
        """For each chain, the numbers of its equally weighted draws, in their original order."""
        length = self.weights.shape[1]
        picks = []
        for total in np.cumsum(self.weights + 1e-300, axis=1):
            steps = (rng.random() + np.arange(length)) / length * total[-1]
            picks.append(np.searchsorted(total, steps))
        return np.array(picks)


def effective(weights: np.ndarray) -> float:
    """The effective number of draws (Kish)."""
    return weights.sum() ** 2 / np.sum(weights**2)


def chances(weights: np.ndarray, count: float) -> np.ndarray:
    """In proportion to `weights` but at most 1, with the sum `count` if enough are positive."""
    ranked = np.sort(weights[weights > 1e-300])[::-1]
    if len(ranked) <= count:
        return (weights > 1e-300).astype(float)
    scales = (count - np.arange(len(ranked))) / np.cumsum(ranked[::-1])[::-1]
    with np.errstate(over="ignore"):
        return np.minimum(weights * scales[np.argmax(scales * ranked <= 1)], 1)


def correct(log_ratio: np.ndarray) -> Correction:
    """The weights for ln(exact / stand-in) at each draw. Its last axis is the draws."""
    allowed = np.isfinite(log_ratio)
    weights = np.zeros(log_ratio.shape)
    if allowed.sum() < 30:
        return Correction(softmax(np.where(allowed, log_ratio, -1e300)), np.inf)
    ratios = log_ratio[allowed] - log_ratio[allowed].max()
    if np.ptp(np.sort(ratios)[-max(len(ratios) // 50, 6) :]) < 1e-6:
        # The largest weights are equal, so there is no tail to fit.
        weights[allowed], khat = softmax(ratios), -np.inf
    else:
        with np.errstate(all="ignore"):
            smoothed, khat = array_stats.psislw(-ratios)  # ArviZ takes the negative
        if np.isnan(smoothed).any():  # a chain that stood still has filled the tail with ties
            smoothed, khat = ratios, np.inf
        weights[allowed] = softmax(smoothed)
    return Correction(weights, float(np.nan_to_num(khat, nan=np.inf, posinf=np.inf, neginf=-1)))
