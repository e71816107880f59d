"""FullPop-4.0, whose gap and peaks can each have a source frame of their own."""

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline

from plain.blocks import normal_between, power_integral, taper

PARTS = ("gap", "low_peak", "high_peak")


def middle(p):
    return (p["gap_low"] + p["delta_gap_low"] + p["gap_high"] - p["delta_gap_high"]) / 2


def spectrum(m, p, stretch):
    """s(m), with each part's masses multiplied by its `stretch`."""
    b, low, high = middle(p), p["m_min"], p["m_max"]
    total = power_integral(-p["alpha_1"], low / b, 1) + power_integral(-p["alpha_2"], 1, high / b)
    slope = np.where(m < b, p["alpha_1"], p["alpha_2"])
    s = (1 - p["lambda_g"]) * (m / b) ** -slope / (b * total) * (m <= high)
    for name, share in ("low", p["lambda_low"]), ("high", 1 - p["lambda_low"]):
        mean, width, by = p[f"mu_g_{name}"], p[f"sigma_g_{name}"], stretch[f"{name}_peak"]
        s += p["lambda_g"] * share * normal_between(m / by, mean, width, low, mean + 5 * width) / by
        high = max(high, mean + 5 * width)
    own = m / stretch["gap"]
    gap = taper(own - p["gap_low"], p["delta_gap_low"])
    gap *= taper(p["gap_high"] - own, p["delta_gap_high"])
    ends = taper(m - low, p["delta_min"]) * taper(high - m, p["delta_max"])
    return s * ends * (1 - p["gap_depth"] * gap)


def pair_count(p, stretch):
    m = np.geomspace(p["m_min"], 300, 60_000)
    s, heavy = spectrum(m, p, stretch), m > middle(p) * stretch["gap"]
    lighter = sum(
        cumulative_trapezoid(s * where * m**beta, m, initial=0) / m**beta
        for beta, where in ((p["beta_1"], ~heavy), (p["beta_2"], heavy))
    )
    return np.trapezoid(s * lighter, m)


def fullpop(x, z, p):
    def stretches(distance):
        own = {part: z.universe.redshift(distance, z.H0(part)) for part in ("edges", *PARTS)}
        return {part: (1 + own[part]) / (1 + own["edges"]) for part in PARTS}

    stretch, pairs = dict.fromkeys(PARTS, 1.0), None
    if any(z.H0(part) != z.H0("edges") for part in PARTS):
        nodes = np.geomspace(x["distance"].min() / 1.01, x["distance"].max() * 1.01, 40)
        counts = [pair_count(p, stretches(each)) for each in nodes]
        stretch, pairs = stretches(x["distance"]), CubicSpline(nodes, counts)(x["distance"])
    m1, m2 = (x[name] / (1 + z["edges"]) for name in ("m1_det", "m2_det"))
    beta = np.where(m2 < middle(p) * stretch["gap"], p["beta_1"], p["beta_2"])
    shape = spectrum(m1, p, stretch) * spectrum(m2, p, stretch) * (m2 / m1) ** beta
    return shape / (pair_count(p, stretch) if pairs is None else pairs) / (1 + z["edges"]) ** 2
