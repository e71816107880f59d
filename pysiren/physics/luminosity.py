"""The luminosities of galaxies. H0 is 100 km/s/Mpc throughout, since it cancels from L/L*."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass

import numpy as np
from astropy import constants
from scipy.interpolate import CubicSpline

from pysiren.basics.errors import PysirenError
from pysiren.physics.cosmology import log_scaled_distance
from pysiren.physics.spins import Numbers

HUBBLE_DISTANCE = constants.c.to_value("km/s") / 100  # Mpc


def distance_modulus(
    z: np.ndarray, cosmology: Mapping[str, float], k_correction: float = 0.0
) -> np.ndarray:
    """m − M = 5 log10(d_L / Mpc) + 25 + k(z), where k(z) is `k_correction` × log10(1 + z)."""
    log_distance = np.log(HUBBLE_DISTANCE) + log_scaled_distance(z, cosmology)
    return 25 + (5 * log_distance + k_correction * np.log1p(z)) / np.log(10)


@dataclass(frozen=True)
class Schechter:
    """φ* x^α e^(−x) galaxies for each unit of volume and of x = L/L*, between two magnitudes.

    The defaults are those of the K band in the LVK's analyses (arXiv:2111.03604).
    """

    alpha: float = -1.09
    M_star: float = -23.39
    M_bright: float = -27.0
    M_faint: float = -19.0

    def __post_init__(self) -> None:
        if not (
            abs(self.alpha) <= 5
            and -40 < self.M_bright < self.M_faint < 0
            and self.M_star - 5 < self.M_faint
            and -40 < self.M_star < 0
        ):
            raise PysirenError(
                "A Schechter function takes alpha (between -5 and 5) and the absolute magnitudes "
                f"M*, M_bright and M_faint (between -40 and 0), not {astuple(self)}. "
                "M_faint must lie above M_bright, and above M* - 5."
            )

    def luminosity(self, absolute: Numbers) -> np.ndarray:
        """x at an absolute magnitude: for a galaxy, at m − `distance_modulus`."""
        return 10 ** (-0.4 * (np.asarray(absolute) - self.M_star))

    def above(self, x: Numbers, weighting: float = 0.0) -> np.ndarray:
        """G_ε(x) = ∫ t^(α+ε) e^(−t) dt over the galaxies brighter than x, for ε = `weighting`.

        The integral is numerical, since SciPy's incomplete gamma function needs α + ε > −1.
        """
        t = self.luminosity(np.linspace(self.M_bright, self.M_faint, 2000))
        curve = CubicSpline(-np.log(t), t ** (self.alpha + weighting + 1) * np.exp(-t))
        return curve.antiderivative()(-np.log(np.clip(x, t[-1], t[0]))).clip(0)
