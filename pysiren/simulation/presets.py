"""Named populations to simulate."""

from collections.abc import Mapping
from typing import NamedTuple

from pysiren.models.loading import ModelLike


class Preset(NamedTuple):
    model: ModelLike
    truths: Mapping[str, float]
    events: int


PRESETS = {
    # Masses and rates near the GWTC-3 medians (arXiv:2111.03634); spins that change at 45 solar
    # masses, as Tong, Fishbach & Thrane 2025 (arXiv:2502.10780) find.
    "demo": Preset(
        model="spin-transition",
        truths={
            "H0": 67.7,
            "R0": 17.0,
            "gamma": 2.7,
            "kappa": 3.0,
            "z_p": 2.0,
            "alpha": 3.4,
            "beta": 1.1,
            "m_min": 5.0,
            "m_max": 87.0,
            "delta_m": 4.8,
            "lambda_g": 0.04,
            "mu_g": 34.0,
            "sigma_g": 3.6,
            "m_t": 45.0,
            "mu_chi": 0.05,
            "log10_sigma_chi": -1.0,
            "zeta": 0.7,
            "w": 0.5,
            "mu_u": 0.2,
            "log10_sigma_u": -0.4,
        },
        events=69,
    ),
}
