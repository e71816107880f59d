"""The effective spin, and its density for isotropic spins."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import spence, xlogy

Array = NDArray[np.float64]
type Numbers = float | Array

# Shorter integration ranges than this go by quadrature, because the closed form cancels there.
_TAIL = 0.25
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(7)


def effective_spin(spin_1z: Numbers, spin_2z: Numbers, q: Numbers) -> Array:
    """χ_eff = (s1z + q s2z)/(1 + q), from the spins along the orbital axis."""
    return (np.asarray(spin_1z) + np.multiply(q, spin_2z)) / np.add(1.0, q)


def isotropic_chi_eff_density(chi_eff: Numbers, q: Numbers, a_max: float = 1.0) -> Array:
    """The density of χ_eff at mass ratio 0 < q ≤ 1, for isotropic spins uniform on [0, a_max].

    For a_max = 1 each aligned component has density −ln|s|/2, so with x = (1+q)|χ|

        π(χ | q) = (1+q)/4 ∫ ln|s| ln|x − q s| ds,      max(−1, (x−1)/q) < s < 1

    (Callister 2021, arXiv:2104.09508). It is zero for |χ| ≥ a_max.
    """
    chi, q = np.broadcast_arrays(np.abs(chi_eff, dtype=float) / a_max, np.asarray(q, dtype=float))
    width = (1 + q) * np.maximum(1 - chi, 0) / q
    tail = width < _TAIL
    integral = np.empty(chi.shape)
    integral[tail] = _quadrature(width[tail], q[tail])
    integral[~tail] = _closed_form(chi[~tail], q[~tail])
    return (1 + q) * np.maximum(integral, 0) / (4 * a_max)


def _quadrature(width: Array, q: Array) -> Array:
    """The integral over 1 − width < s < 1, where both logarithms are smooth."""
    total = np.zeros_like(width)
    for node, weight in zip((1 + _NODES) / 2, _WEIGHTS / 2, strict=True):
        total += weight * np.log1p(-width * node) * np.log1p(-q * width * (1 - node))
    return width * total


def _closed_form(chi: Array, q: Array) -> Array:
    """The integral from its antiderivative, which with c = x/q and L = ln|x − q s| is

    (s L − s − c ln|1 − s/c|) ln|s| − (s − c) L + 2s − c Re Li₂(s/c).
    """
    x = np.maximum((1 + q) * chi, 1e-100)  # the terms in c vanish with x, but divide by it
    c = x / q
    upper = xlogy(c - 1, q * np.abs(c - 1)) + 2 - c * _real_dilogarithm(1 / c)
    s = np.maximum(-1, (x - 1) / q)
    log = np.log(np.minimum(x + q, 1))
    lower = (
        xlogy(s * log - s - c * (log - np.log(x)), np.abs(s))
        - (s - c) * log
        + 2 * s
        - c * spence(1 - s / c)
    )
    return upper - lower


def _real_dilogarithm(y: Array) -> Array:
    """Re Li₂(y) for y > 0, by reflection above 1. SciPy's `spence(x)` is Li₂(1 − x)."""
    above = y > 1
    value = spence(np.where(above, y, 1 - y))
    return np.where(above, np.pi**2 / 6 - xlogy(np.log(y), np.abs(y - 1)) - value, value)
