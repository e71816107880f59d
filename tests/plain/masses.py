"""Densities of (m1_det, m2_det), each normalised at every distance."""

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline
from scipy.special import log_ndtr

from plain.blocks import KNOTS, gauss_legendre, normal_above, power_integral, spline, taper


def secondary(m2, m1, beta, m_min, delta_m):
    """m2^beta S(m2 − m_min, delta_m), normalised on [m_min, m1]."""
    top = m_min + delta_m
    norm = power_integral(beta, top, np.maximum(m1, top))
    if delta_m > 0:
        m = np.linspace(m_min, top, 2000)
        running = cumulative_trapezoid(m**beta * taper(m - m_min, delta_m), m, initial=0)
        norm += np.interp(m1, m, running)
    shape = m2**beta * taper(m2 - m_min, delta_m)
    return np.divide(shape, norm, out=np.zeros_like(shape), where=norm > 0)


def tapered_normal_mass(mean, width, m_min, delta_m):
    """∫ N(m | mean, width, m_min, ∞) S(m − m_min, delta_m) dm, for one normal or an array."""
    mean, width = np.broadcast_arrays(np.atleast_1d(mean), width)
    mass = np.exp(log_ndtr((mean - m_min - delta_m) / width) - log_ndtr((mean - m_min) / width))
    m, weights = gauss_legendre(m_min, m_min + delta_m)
    near = mean < m_min + delta_m + 8 * width
    inside = normal_above(m, mean[near, None], width[near, None], m_min)
    mass[near] += inside @ (weights * taper(m - m_min, delta_m))
    return mass


def tapered_mixture(x, z, p, continuum, breaks, peaks, low_edges):
    """A tapered sum of a continuum and Gaussian peaks, times the secondary.

    `continuum` is an unnormalised function, smooth between `breaks` and cut at the outer two.
    `peaks` lists (share, mean, width). `low_edges` holds (m_min, delta_m) for m1 and for m2.
    """
    m_min, delta_m = low_edges[0]
    stretch = 1 + z["edges"]
    m1, m2 = x["m1_det"] / stretch, x["m2_det"] / stretch

    m_max = breaks[-1]
    m, weights = gauss_legendre(*np.clip([m_min + delta_m, *breaks], m_min, m_max))
    scale = (1 - sum(share for share, _, _ in peaks)) / (weights @ continuum(m))
    total = scale * continuum(m1) * (m1 <= m_max)
    norm = scale * weights @ (continuum(m) * taper(m - m_min, delta_m))

    # Everything is written in the source frame of the edges, where a peak with an H0 of its own
    # appears rescaled.
    rescale = 1.0 if z.H0("peak") == z.H0("edges") else (1 + z["peak"]) / stretch
    drift = 1 + p["xi_z"] * z["peak"] if p.get("xi_z") else 1.0
    for share, mean, width in peaks:
        normal = mean * drift * rescale, width * rescale
        total = total + share * normal_above(m1, *normal, m_min)
        norm = norm + share * tapered_normal_mass(*normal, m_min, delta_m)

    primary = total * taper(m1 - m_min, delta_m) / norm
    return primary * secondary(m2, m1, p["beta"], *low_edges[1]) / stretch**2


def _power_law_with(x, z, p, peaks):
    def continuum(m):
        return m ** -p["alpha"] * spline(m, p, "f")

    breaks = [p["m_min"], *(KNOTS if "f[1]" in p else []), p["m_max"]]
    return tapered_mixture(x, z, p, continuum, breaks, peaks, [(p["m_min"], p["delta_m"])] * 2)


def _two_peaks(p):
    return [
        (p["lambda_g"] * p["lambda_low"], p["mu_g_low"], p["sigma_g_low"]),
        (p["lambda_g"] * (1 - p["lambda_low"]), p["mu_g_high"], p["sigma_g_high"]),
    ]


def peak(x, z, p):
    return _power_law_with(x, z, p, [(p["lambda_g"], p["mu_g"], p["sigma_g"])])


def multi_peak(x, z, p):
    return _power_law_with(x, z, p, _two_peaks(p))


def power_law_spline(x, z, p):
    return _power_law_with(x, z, p, [])


def gaussian_process(x, z, p):
    span, k = np.log(200), np.sqrt(5) / p["gp_length"]
    omega = np.arange(1, 41) * np.pi / span
    spectrum = p["gp_amplitude"] ** 2 * 16 / 3 * k**5 / (k**2 + omega**2) ** 3
    heights = np.sqrt(2 * spectrum / span) * [p[f"gp[{j}]"] for j in range(1, 41)]
    phase = np.linspace(0, span, 2000)
    bend = CubicSpline(phase, np.sin(np.outer(phase, omega)) @ heights)

    def continuum(m):
        return m ** -p["alpha"] * np.exp(bend(np.clip(np.log(m / 1.5), 0, span)))

    breaks = np.geomspace(p["m_min"], p["m_max"], 8)
    return tapered_mixture(x, z, p, continuum, breaks, [], [(p["m_min"], p["delta_m"])] * 2)


def broken_power_law_two_peaks(x, z, p):
    def continuum(m):
        return (m / p["m_break"]) ** -np.where(m < p["m_break"], p["alpha_1"], p["alpha_2"])

    breaks = [p["m_min_1"], p["m_break"], p.get("m_max", 300.0)]
    low_edges = [(p["m_min_1"], p["delta_m_1"]), (p["m_min_2"], p["delta_m_2"])]
    return tapered_mixture(x, z, p, continuum, breaks, _two_peaks(p), low_edges)


class Subpopulation:
    """r_i π_i(m), for subpopulation i of Li et al. 2024 (arXiv:2406.11607)."""

    def __init__(self, p, i):
        self.p, self.i = p, i
        self.low, self.high = p[f"m_min_{i}"], p[f"m_max_{i}"]
        self.tapers = (p["delta_low_1"], p["delta_up_1"]) if i == 1 else (0, 0)
        # The end nodes lie just inside the edges, where a step has its full height.
        self.nodes = np.geomspace(self.low * (1 + 1e-12), self.high * (1 - 1e-12), 4000)
        share = p["r_2"] if i == 2 else 1 - p["r_2"]
        self.scale = share / np.trapezoid(self._shape(self.nodes), self.nodes)
        self.on_nodes = self(self.nodes)

    def _shape(self, m):
        window = taper(m - self.low, self.tapers[0]) * taper(self.high - m, self.tapers[1])
        return m ** -self.p[f"alpha_{self.i}"] * window * spline(m, self.p, f"f_{self.i}")

    def __call__(self, m):
        return self.scale * self._shape(m)

    def detected(self, m_det, z):
        """The density in detector-frame mass."""
        return self(m_det / (1 + z)) / (1 + z)

    def pairs(self, lighter, ratio):
        """∫∫ q^beta over pairs whose heavier member is of this subpopulation.

        `ratio` is 1 + z for this subpopulation over 1 + z for `lighter`.
        """
        beta = self.p["beta"]
        below = cumulative_trapezoid(
            lighter.nodes**beta * lighter.on_nodes, lighter.nodes, initial=0
        )
        m = np.multiply.outer(ratio, self.nodes)
        inner = np.interp(m, lighter.nodes, below) / m**beta
        return np.trapezoid(self.on_nodes * inner, self.nodes)


def two_subpopulations(x, z, p):
    """q^beta π(m1) π(m2) on m2 ≤ m1, with π = r_1 π_1 + r_2 π_2."""
    one, two = Subpopulation(p, 1), Subpopulation(p, 2)

    def mixed_pairs(ratio):
        return one.pairs(two, ratio) + two.pairs(one, 1 / ratio)

    if z.H0("1") == z.H0("2"):
        mixed = mixed_pairs(1.0)
    else:
        ratio = (1 + z["1"]) / (1 + z["2"])
        nodes = np.geomspace(ratio.min() / 1.01, ratio.max() * 1.01, 200)
        mixed = CubicSpline(nodes, mixed_pairs(nodes))(ratio)
    norm = one.pairs(one, 1.0) + two.pairs(two, 1.0) + mixed

    first, second = (
        one.detected(x[name], z["1"]) + two.detected(x[name], z["2"])
        for name in ("m1_det", "m2_det")
    )
    return (x["m2_det"] / x["m1_det"]) ** p["beta"] * first * second / norm
