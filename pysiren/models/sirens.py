"""Bright sirens: mergers whose host galaxy, and so whose redshift, is known."""

from dataclasses import dataclass, field

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from pysiren.errors import PysirenError

SPEED_OF_LIGHT = 299792.458  # km/s
# Hubble's law v = H0 d is out by about 0.8 v/c: 1% at 3,750 km/s, and 4% here.
MAX_VELOCITY = 15000.0


@dataclass(frozen=True)
class BrightSiren:
    """Distance samples in Mpc under a d² prior, and the host's Hubble-flow velocity in km/s."""

    name: str
    distances: tuple[float, ...] = field(repr=False)
    velocity: float
    velocity_error: float

    def __post_init__(self) -> None:
        if not self.distances or not all(0 < d < np.inf for d in self.distances):
            raise PysirenError(f"The distances of {self.name} must all be positive numbers.")
        if not 0 < self.velocity <= MAX_VELOCITY or not 0 < self.velocity_error < np.inf:
            raise PysirenError(
                f"The host of {self.name} needs a positive error and a velocity between 0 and "
                f"{MAX_VELOCITY:,.0f} km/s, beyond which Hubble's law is not linear."
            )

    @property
    def redshift(self) -> float:
        return self.velocity / SPEED_OF_LIGHT

    def log_likelihood(self, h0: np.ndarray) -> np.ndarray:
        """ln of the mean of N(velocity | H0 d, error) (Abbott et al. 2017, arXiv:1710.05835).

        Detection depends on distance alone, so there is no selection factor.
        """
        distances = np.array(self.distances)
        return np.array(
            [
                logsumexp(-0.5 * ((value * distances - self.velocity) / self.velocity_error) ** 2)
                for value in h0
            ]
        ) + (stats.norm.logpdf(0, scale=self.velocity_error) - np.log(len(distances)))
