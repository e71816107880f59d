"""The one-dimensional building blocks of the population models."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit, exprel, log_ndtr, ndtr

KNOTS = np.geomspace(5, 100, 15)


def taper(x, width):
    """0 up to x = 0, 1 from x = width, and 1/(1 + exp(width/x + width/(x − width))) between."""
    result = (x > 0).astype(float)
    rising = (x > 0) & (x < width)
    result[rising] = expit(-width / x[rising] - width / (x[rising] - width))
    return result


def power_integral(slope, low, high):
    """∫ x^slope dx from low to high, also at slope −1."""
    span = np.log(high / low)
    return low ** (slope + 1) * span * exprel((slope + 1) * span)


def log_normal(x, mean, width):
    return -0.5 * ((x - mean) / width) ** 2 - np.log(width * np.sqrt(2 * np.pi))


def normal_between(x, mean, width, low, high):
    """A normal with its mean in [low, high], truncated to that range."""
    mass = ndtr((high - mean) / width) - ndtr((low - mean) / width)
    return np.exp(log_normal(x, mean, width)) / mass * ((low <= x) & (x <= high))


def normal_above(x, mean, width, low):
    """A normal truncated to [low, ∞), however far below `low` its mean lies."""
    log_density = log_normal(x, mean, width) - log_ndtr((mean - low) / width)
    return np.exp(np.where(x >= low, log_density, -np.inf))


def spline(m, point, name):
    """exp f(m), for the natural cubic spline through `name[1]` … `name[13]`; 1 without them."""
    if f"{name}[1]" not in point:
        return 1.0
    values = [0, *(point[f"{name}[{i}]"] for i in range(1, 14)), 0]
    return np.exp(CubicSpline(KNOTS, values, bc_type="natural")(np.clip(m, KNOTS[0], KNOTS[-1])))


_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)


def gauss_legendre(*breaks):
    """Nodes and weights for a function that is smooth between consecutive `breaks`."""
    breaks = np.unique(breaks)
    half = np.diff(breaks)[:, None] / 2
    return (breaks[:-1, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()
