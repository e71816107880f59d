"""A point of each model that describes GWTC-3 reasonably well."""

import numpy as np

_REDSHIFT = {"H0": 67.7, "Om": 0.3065, "gamma": 2.7, "kappa": 3.0, "z_p": 2.0}
_COMMON = _REDSHIFT | {"beta": 1.1}
_POWER_LAW = _COMMON | {"alpha": 3.4, "m_min": 5.0, "m_max": 87.0, "delta_m": 4.8}
_PEAK = _POWER_LAW | {"lambda_g": 0.04, "mu_g": 34.0, "sigma_g": 3.6}
_TWO_PEAKS = {
    "lambda_g": 0.5,
    "lambda_low": 0.85,
    "mu_g_low": 9.8,
    "sigma_g_low": 1.0,
    "mu_g_high": 33.0,
    "sigma_g_high": 4.0,
}
_TILTS = {"zeta_t": 0.6, "sigma_t": 1.2}
_DEFAULT_SPIN = _TILTS | {"mu_a": 0.28, "sigma_a": 0.17}
_TRANSITION = {
    "m_t": 45.0,
    "w": 0.5,
    "zeta": 0.7,
    "mu_chi": 0.05,
    "log10_sigma_chi": -1.0,
    "mu_u": 0.2,
    "log10_sigma_u": -0.4,
}
_BROKEN = {"alpha_1": 1.7, "alpha_2": 4.5, "m_break": 36.0, "m_max": 300.0}
_LOW_EDGES = {"m_min_1": 5.0, "delta_m_1": 4.3, "m_min_2": 3.6, "delta_m_2": 4.9}
_FIRST = {"alpha_1": 2.5, "m_min_1": 4.2, "m_max_1": 60.0, "delta_low_1": 4.8, "delta_up_1": 5.0}
_SECOND = {"alpha_2": 1.5, "m_min_2": 24.0, "m_max_2": 98.0, "r_2": 0.05}
_MAGNITUDES = _TILTS | {"mu_a_1": 0.2, "sigma_a_1": 0.2, "mu_a_2": 0.7, "sigma_a_2": 0.25}
_FULLPOP = {"alpha_1": 2.5, "alpha_2": 2.0, "beta_1": 1.3, "beta_2": 2.6, "m_min": 1.0}
_FULLPOP |= {"m_max": 110.0, "delta_min": 0.2, "delta_max": 0.5, "lambda_g": 0.2}
_GAP = {"gap_low": 2.3, "gap_high": 7.0, "delta_gap_low": 0.5, "delta_gap_high": 0.8}
_PROCESS = {f"gp[{j}]": float(np.sin(2.3 * j)) for j in range(1, 41)}
_PROCESS |= {"gp_amplitude": 0.8, "gp_length": 0.4}
_WITH_MASS = {"m_t": 45.0, "delta_m_t": 6.0, "lambda_a": 0.85}


def _spline(name, phase):
    return {f"{name}[{i}]": 0.5 * float(np.sin(1.2 * i + phase)) for i in range(1, 14)}


_NO_SPIN = _COMMON | _FIRST | _SECOND | _spline("f_1", -2.5)

POINTS = {
    "peak": _PEAK,
    "multi-peak": _POWER_LAW | _TWO_PEAKS,
    "broken-power-law-two-peaks": _COMMON | _BROKEN | _LOW_EDGES | _TWO_PEAKS,
    "fullpop": _REDSHIFT | _TWO_PEAKS | _FULLPOP | _GAP | {"gap_depth": 0.5},
    "gaussian-process": _POWER_LAW | _PROCESS,
    "spin-magnitude-transition": _PEAK | _MAGNITUDES | _WITH_MASS,
    "no-spin": _NO_SPIN,
    "spin-transition": _PEAK | _TRANSITION,
    "two-spin": _NO_SPIN | _MAGNITUDES,
    "two-spin-table1": _NO_SPIN | _MAGNITUDES | _spline("f_2", 1.0),
    "peak-default-spin": _PEAK | _DEFAULT_SPIN,
    "spline-default-spin": _POWER_LAW | _spline("f", -2.5) | _DEFAULT_SPIN,
}


def scattered(model, count, seed=0):
    """Random points within 15% of the model's entry in `POINTS`, with H0 between 40 and 120."""
    rng = np.random.default_rng(seed)
    points = []
    for _ in range(count):
        point = {name: value * rng.uniform(0.85, 1.15) for name, value in POINTS[model].items()}
        points.append(point | {"H0": rng.uniform(40, 120)})
    return points
