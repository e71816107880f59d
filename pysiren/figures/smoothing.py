"""Smooth densities from draws, which stay right up to the bounds of a prior."""

import numpy as np
from arviz_stats.base import array_stats
from scipy import signal, stats
from scipy.interpolate import BSpline

from pysiren.physics.spins import Array

_BINS, _SEGMENTS = 240, 30
_PENALTIES = np.geomspace(1e6, 1e-2, 13)  # from a parabola to all but no smoothing
_NEWTON_STEPS = 50
_MARGIN = 0.25  # of the draws' range: how far a curve goes on towards a bound
_CELLS = 80
_FEWEST = 20  # chains that have not mixed would count as two or three draws


def effective_draws(draws: Array) -> float:
    """Draws by chain count as fewer; those in one row, as independent."""
    if draws.ndim == 1 or np.ptp(draws) == 0:
        return draws.size
    return float(np.clip(np.nan_to_num(array_stats.ess(draws)), _FEWEST, draws.size))


def density_curve(draws: Array, support: tuple[float, float] | None = None) -> tuple[Array, Array]:
    """Points and the density at each: within `support`, or else between the extreme draws.

    Its logarithm is a penalised spline, fitted to a histogram (Eilers & Marx 1996). Unlike a
    kernel, that neither widens a peak nor flattens a slope that runs into a bound.
    """
    low, high, centre, scale = draws.min(), draws.max(), np.median(draws), 4 * _spread(draws)
    if low == high:
        return np.array([low, high]), np.array([0.0, 1.0])
    if support:
        low, high = np.clip([low, high] + _MARGIN * (high - low) * np.array([-1, 1]), *support)
    # Bins and knots widen in the tails, which may be far longer than the peak is wide.
    first, last = np.arcsinh((np.array([low, high]) - centre) / scale)
    edges = centre + scale * np.sinh(np.linspace(first, last, _BINS + 1))
    edges[[0, -1]] = low, high
    count, knots = effective_draws(draws), np.arange(-3, _SEGMENTS + 4) / _SEGMENTS
    counts = np.histogram(draws, edges)[0] * count / draws.size
    basis = BSpline.design_matrix((np.arange(_BINS) + 0.5) / _BINS, knots, 3).toarray()
    density = np.exp(basis @ _log_spline(counts, count * np.diff(edges), basis))
    x = np.concatenate([[low], (edges[1:-2] + edges[2:-1]) / 2, [high]])
    return x, density / np.trapezoid(density, x)


def _log_spline(counts: Array, exposure: Array, basis: Array) -> Array:
    """The coefficients of a Poisson regression, with the penalty that has the least BIC."""
    differences = np.diff(np.eye(basis.shape[1]), 3, axis=0)
    coefficients, fits = np.full(basis.shape[1], np.log(counts.sum() / exposure.sum())), {}
    for weight in _PENALTIES:
        penalty = weight * differences.T @ differences
        for _ in range(_NEWTON_STEPS):
            expected = exposure * np.exp(basis @ coefficients) + 1e-12
            information = basis.T * expected @ basis
            gradient = basis.T @ (counts - expected) - penalty @ coefficients
            step = np.linalg.solve(information + penalty, gradient)
            coefficients = coefficients + step / max(1, np.max(basis @ step))  # e-fold at most
            if gradient @ step < 1e-3:
                break
        freedom = np.trace(np.linalg.solve(information + penalty, information))
        deviance = 2 * np.sum(expected - counts * np.log(expected))
        fits[deviance + np.log(counts.sum()) * freedom] = coefficients
    return fits[min(fits)]


def regions(
    x: Array, y: Array, limits: list[tuple[float, float]], shares: list[float]
) -> tuple[Array, Array, Array, Array]:
    """A grid in x and y, a density on it, and the levels above which these shares of draws lie."""
    counts, *edges = np.histogram2d(x.ravel(), y.ravel(), _CELLS, limits)
    # The kernel lies along the correlation, with Scott's width for two dimensions.
    cells = [_spread(each) / np.diff(at)[0] for each, at in zip((x, y), edges, strict=True)]
    widths = np.array(cells) * min(effective_draws(x), effective_draws(y)) ** (-1 / 6)
    varying = np.ptp(x) > 0 and np.ptp(y) > 0
    tilt = stats.spearmanr(x.ravel(), y.ravel()).statistic if varying else 0
    covariance = np.outer(widths, widths) * [[1, tilt], [tilt, 1]] + np.eye(2) / 2
    offsets = np.moveaxis(np.indices((_CELLS + 1, _CELLS + 1)), 0, -1) - _CELLS // 2
    kernel = stats.multivariate_normal(cov=covariance).pdf(offsets)
    # Near the frame, which may be a prior's bound, only a part of the kernel has any draws.
    total, part = (signal.fftconvolve(each, kernel, "same") for each in (counts, counts**0))
    density = total / part
    levels = np.quantile(density, 1 - np.array(shares), weights=counts, method="inverted_cdf")
    across, up = (np.linspace(each[0], each[-1], _CELLS) for each in edges)
    return across, up, density.T, levels


def _spread(draws: Array) -> float:
    """The standard deviation, or that of a Gaussian with the same quartiles if that is less."""
    return min(draws.std(), stats.iqr(draws, scale="normal") or np.inf)
