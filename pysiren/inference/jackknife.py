"""The Monte-Carlo error that the finite samples and injections leave on posterior quantiles."""

import numpy as np

from pysiren.inference.likelihood import Likelihood

PROBABILITIES = np.linspace(0.005, 0.995, 199)


def quantile_errors(
    likelihood: Likelihood, block_shares: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """One standard deviation for the quantile of `values` at each of PROBABILITIES.

    Each block of one event's samples, or of the injections, is left out in turn, and the draws are
    reweighted to the likelihood without it. Groups are independent, so their variances add.
    """
    kept = np.flatnonzero(weights > 0)
    order = kept[np.argsort(values[kept])]
    values, weights = values[order], weights[order]
    cumulative = np.cumsum(weights) / weights.sum()
    ranks = np.searchsorted(cumulative, PROBABILITIES)

    variance = np.zeros(len(PROBABILITIES))
    for group, power in enumerate(likelihood.powers):
        blocks = block_shares[:, likelihood.block_group == group][order].astype(float)
        if (count := blocks.shape[1]) > 1:
            change = power * np.log(np.maximum(1 - blocks, 1e-12))
            without = np.cumsum(weights[:, None] * np.exp(change - change.max(axis=0)), axis=0)
            # The share below a fixed value responds smoothly, where the quantile itself would jump.
            variance += (count - 1) * np.var(without[ranks] / without[-1], axis=1)
    low, high = (
        np.interp(PROBABILITIES + sign * np.sqrt(variance), cumulative, values) for sign in (-1, 1)
    )
    return (high - low) / 2
