"""Curves that straighten the posterior's margins, for `warp` in `stan/functions/priors.stan`.

A mass edge often has a narrow peak beside a long plateau. No one step size suits both until the
peak is stretched and the plateau squeezed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

KNOTS = np.linspace(-1.2, 1.2, 5)
_ZONES = np.linspace(-1.8, 1.8, 7)
_SHARPNESS = 5
# A curve fitted to noise would bend the straight ridges that the metric takes care of.
_MIN_CONTRAST = 2.5


@dataclass(frozen=True, eq=False)
class Warp:
    """For each coordinate, a rising function of the sampler's position."""

    origin: np.ndarray
    slopes: np.ndarray  # (coordinate, zone): below the first knot, and above each

    @classmethod
    def identity(cls, dimensions: int) -> "Warp":
        return cls(np.zeros(dimensions), np.ones((dimensions, len(KNOTS) + 1)))

    @classmethod
    def fitted(cls, coordinates: np.ndarray) -> "Warp":
        """One under which these draws have roughly standard normal positions."""
        deviation = coordinates.std(axis=0)[:, None] + 1e-6
        ratio = (
            np.diff(np.quantile(coordinates, ndtr(_ZONES), axis=0).T) / np.diff(_ZONES) / deviation
        )
        # The draws say little about the tails, so those are not squeezed.
        ratio[:, [0, -1]] = np.maximum(ratio[:, [0, -1]], 0.4)
        ratio = np.clip(ratio, 0.15, 3)
        uneven = ratio.max(axis=1, keepdims=True) > _MIN_CONTRAST * ratio.min(axis=1, keepdims=True)
        slopes = deviation * np.where(uneven, ratio, 1)
        at_zero = cls(np.zeros(len(slopes)), slopes).coordinates(np.zeros(len(slopes)))
        return cls(np.median(coordinates, axis=0) - at_zero, slopes)

    @property
    def stan_data(self) -> dict[str, Any]:
        return {
            "n_knots": len(KNOTS),
            "warp_knots": KNOTS,
            "warp_origin": self.origin,
            "warp_slopes": self.slopes,
        }

    def coordinates(self, positions: np.ndarray) -> np.ndarray:
        ramps = np.logaddexp(0, _SHARPNESS * (positions[..., None] - KNOTS)) / _SHARPNESS
        return (
            self.origin + self.slopes[:, 0] * positions + np.sum(np.diff(self.slopes) * ramps, -1)
        )

    def stretch(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slope of each curve, and the derivative of its logarithm."""
        steps, rises = np.diff(self.slopes), expit(_SHARPNESS * (positions[..., None] - KNOTS))
        slope = self.slopes[:, 0] + np.sum(steps * rises, -1)
        return slope, _SHARPNESS * np.sum(steps * rises * (1 - rises), -1) / slope

    def positions(self, coordinates: np.ndarray) -> np.ndarray:
        """The inverse, by bisection."""
        found = np.zeros(coordinates.shape)
        for stride in 2.0 ** np.arange(20, -30, -1):
            found += stride * np.sign(coordinates - self.coordinates(found))
        return found
