"""Bright sirens: mergers whose host galaxy, and so whose redshift, is known."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax

from pysiren.basics.errors import PysirenError
from pysiren.physics.cosmology import DEFAULT_COSMOLOGY, SPEED_OF_LIGHT, siren_distance

# A siren's sources are taken to be spread evenly in d³, which fails by about z, and here by 20%.
MAX_VELOCITY = 60_000.0
TABLE_NODES = 1000


@dataclass(frozen=True)
class BrightSiren:
    """Distances in Mpc, weighted to a d² prior, and the host's redshift as cz in km/s."""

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
                f"{MAX_VELOCITY:,.0f} km/s. Beyond that, the siren's own selection would matter."
            )

    @property
    def redshift(self) -> float:
        return self.velocity / SPEED_OF_LIGHT

    @cached_property
    def table(self) -> tuple[np.ndarray, np.ndarray]:
        """Values of ln(d / Mpc), closest where they are likely, and ln L if the host lies at each.

        L is the mean over the samples of N(velocity | cz at the sample's distance, error), as in
        Abbott et al. 2017 (arXiv:1710.05835). Detection depends on distance alone, so there is no
        selection factor. Within the error of the host's redshift, z is a power of d.
        """
        log_distances, weights = np.log(self.distances), np.array(self.weights)
        distance, slope = siren_distance(np.array(self.redshift), 70, DEFAULT_COSMOLOGY)
        power = distance / (slope * self.redshift)
        centre = np.average(log_distances, weights=weights)
        spread = np.sqrt(np.average((log_distances - centre) ** 2, weights=weights))
        width = np.hypot(spread, self.velocity_error / self.velocity)
        nodes = centre + width * np.sinh(np.linspace(-1, 1, TABLE_NODES) * np.arcsinh(5 / width))
        precision = self.velocity / self.velocity_error
        offsets = (precision * np.expm1(power * (log_distances - node)) for node in nodes)
        sums = np.array([logsumexp(-0.5 * offset**2, b=weights) for offset in offsets])
        return nodes, sums - np.log(np.sqrt(2 * np.pi) * self.velocity_error)

    def log_likelihood(
        self, h0: ArrayLike, cosmology: Mapping[str, float] = DEFAULT_COSMOLOGY
    ) -> np.ndarray:
        """ln L at each H0, with the other parameters of the cosmology as given."""
        distance, _ = siren_distance(np.array(self.redshift), np.asarray(h0), cosmology)
        return np.interp(np.log(distance), *self.table)

    def posterior(
        self, prior: Any, draws: int = 20_000, cosmology: Mapping[str, float] = DEFAULT_COSMOLOGY
    ) -> np.ndarray:
        """Evenly spaced quantiles of H0 from this siren alone. `prior` is a SciPy distribution."""
        shares = (np.arange(draws) + 0.5) / draws
        grid = prior.ppf(shares)
        weights = softmax(self.log_likelihood(grid, cosmology))
        return np.interp(shares, np.cumsum(weights) - weights / 2, grid)
