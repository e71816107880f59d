"""Bright sirens: mergers whose host galaxy, and so whose redshift, is known."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import logsumexp, softmax

from pysiren.errors import PysirenError
from pysiren.models.priors import Parameter

SPEED_OF_LIGHT = 299792.458  # km/s
# Hubble's law v = H0 d is out by about 0.8 v/c: 1% at 3,750 km/s, and 4% here.
MAX_VELOCITY = 15000.0


@dataclass(frozen=True)
class BrightSiren:
    """Distances in Mpc, weighted to a d² prior, and the host's Hubble-flow velocity in km/s."""

    name: str
    distances: tuple[float, ...] = field(repr=False)
    weights: tuple[float, ...] = field(repr=False)  # they sum to 1
    velocity: float
    velocity_error: float

    def __post_init__(self) -> None:
        if not all(0 <= weight <= 1 for weight in self.weights):
            raise PysirenError(f"The weights of {self.name} must be numbers, and not negative.")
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
        distances, weights = np.array(self.distances), np.array(self.weights)
        offsets = ((value * distances - self.velocity) / self.velocity_error for value in h0)
        sums = [logsumexp(-0.5 * offset**2, b=weights) for offset in offsets]
        return np.array(sums) - np.log(np.sqrt(2 * np.pi) * self.velocity_error)

    def posterior(self, h0: Parameter, draws: int = 20_000) -> np.ndarray:
        """Evenly spaced quantiles of H0 from this siren alone, under the prior of `h0`."""
        shares = (np.arange(2000) + 0.5) / 2000
        grid = h0.distribution.ppf(shares)
        weights = softmax(self.log_likelihood(grid))
        return np.interp((np.arange(draws) + 0.5) / draws, np.cumsum(weights) - weights / 2, grid)
