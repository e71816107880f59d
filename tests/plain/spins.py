"""Spin densities, each over that of isotropic spins uniform in magnitude on [0, 1]."""

from itertools import pairwise

import numpy as np
from scipy import stats
from scipy.special import expit

from plain.blocks import normal_between
from plain.masses import Subpopulation


def isotropic_chi_eff(chi_eff, q):
    """(1+q) ∫ f(s) f((1+q) χ − q s) ds with f(s) = −ln|s|/2 (Callister 2021, arXiv:2104.09508).

    Tanh-sinh quadrature between the logarithmic singularities.
    """
    total_spin = (1 + q) * np.abs(chi_eff)
    low = np.maximum(-1, (total_spin - 1) / q)
    breaks = [low, np.maximum(low, 0), np.minimum(total_spin / q, 1), np.ones_like(low)]
    step = 1 / 6
    integral = 0
    for t in step * np.arange(-17, 18):
        u = np.pi / 2 * np.sinh(t)
        weight = step * np.pi / 4 * np.cosh(t) / np.cosh(u) ** 2
        for start, end in pairwise(breaks):
            s = start + (end - start) * (1 + np.tanh(u)) / 2
            logs = np.log(np.abs(s) + 1e-300) * np.log(np.abs(total_spin - q * s) + 1e-300)
            integral = integral + weight * (end - start) * logs / 4
    return (1 + q) * integral


def transition(x, z, p):
    """Tong, Fishbach & Thrane 2025 (arXiv:2502.10780), eq. 11."""
    chi = x["chi_eff"]
    light = normal_between(chi, p["mu_chi"], 10 ** p["log10_sigma_chi"], -1, 1)
    normal = normal_between(chi, p["mu_u"], 10 ** p["log10_sigma_u"], -1, 1)
    heavy = p["zeta"] * (np.abs(chi) <= p["w"]) / (2 * p["w"]) + (1 - p["zeta"]) * normal
    is_light = x["m1_det"] / (1 + z["spin"]) < p["m_t"]
    return np.where(is_light, light, heavy) / x["isotropic_chi_eff"]


def tilts(x, p):
    first, second = (normal_between(x[f"cos_tilt_{k}"], 1, p["sigma_t"], -1, 1) for k in (1, 2))
    return 1 - p["zeta_t"] + 4 * p["zeta_t"] * first * second


def default(x, z, p):
    """Independent Beta magnitudes of a given mean and standard deviation, times the tilts."""
    size = p["mu_a"] * (1 - p["mu_a"]) / p["sigma_a"] ** 2 - 1
    magnitude = stats.beta(p["mu_a"] * size, (1 - p["mu_a"]) * size)
    return magnitude.pdf(x["a_1"]) * magnitude.pdf(x["a_2"]) * tilts(x, p)


def magnitude_transition(x, z, p):
    result = tilts(x, p)
    for k in (1, 2):
        m = x[f"m{k}_det"] / (1 + z["spin"])
        share = p["lambda_a"] * expit((p["m_t"] - m) / p["delta_m_t"])
        light, heavy = (
            normal_between(x[f"a_{k}"], p[f"mu_a_{i}"], p[f"sigma_a_{i}"], 0, 1) for i in (1, 2)
        )
        result = result * (share * light + (1 - share) * heavy)
    return result


def by_subpopulation(x, z, p):
    """π(m, a)/π(m) for each black hole, times the tilts (Li et al. 2024, arXiv:2406.11607).

    With an `H0_spin` of its own, a mass can fall where π(m) = 0. It then takes the spins of the
    nearer subpopulation, so that the spin density still integrates to 1.
    """
    groups = Subpopulation(p, 1), Subpopulation(p, 2)
    redshifts = (z["1"], z["2"]) if "H0_1" in p else (z["spin"], z["spin"])
    result = tilts(x, p)
    for k in (1, 2):
        m_det = x[f"m{k}_det"]
        densities, gaps, magnitudes = [], [], []
        for group, redshift in zip(groups, redshifts, strict=True):
            m = m_det / (1 + redshift)
            densities.append(group.detected(m_det, redshift))
            gaps.append(np.maximum(group.low / m, m / group.high))
            normal = p[f"mu_a_{group.i}"], p[f"sigma_a_{group.i}"]
            magnitudes.append(normal_between(x[f"a_{k}"], *normal, 0, 1))
        total = sum(densities)
        share_2 = np.divide(densities[1], total, out=1.0 * (gaps[1] < gaps[0]), where=total > 0)
        result = result * ((1 - share_2) * magnitudes[0] + share_2 * magnitudes[1])
    return result
