"""The sampler's own variables, for `warp` in `stan/functions/priors.stan`.

A mass edge often has a narrow peak beside a long plateau. No one step size suits both until the
peak is stretched and the plateau squeezed. The edge also slides with H0, which is taken out first,
so that the stretch falls on the peak at every H0.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
    """Each coordinate is a rising curve of its position, plus multiples of a few others."""

    origin: np.ndarray
    slopes: np.ndarray  # (coordinate, zone): below the first knot, and above each
    shear: np.ndarray  # (coordinate, pivot). No pivot is sheared, so 1 - shear undoes 1 + shear

    @classmethod
    def identity(cls, dimensions: int) -> Warp:
        slopes = np.ones((dimensions, len(KNOTS) + 1))
        return cls(np.zeros(dimensions), slopes, np.zeros((dimensions, dimensions)))

    @classmethod
    def fitted(cls, coordinates: np.ndarray, scores: np.ndarray, pivots: Sequence[int]) -> Warp:
        """One under which these draws have roughly standard normal positions."""
        shear = _shear(coordinates, scores, np.array(pivots, dtype=int))
        upright = coordinates - coordinates @ shear.T
        deviation = upright.std(axis=0)[:, None] + 1e-6
        ratio = np.diff(np.quantile(upright, ndtr(_ZONES), axis=0).T) / np.diff(_ZONES) / deviation
        # The draws say little about the tails, so those are not squeezed.
        ratio[:, [0, -1]] = np.maximum(ratio[:, [0, -1]], 0.4)
        ratio = np.clip(ratio, 0.15, 3)
        uneven = ratio.max(axis=1, keepdims=True) > _MIN_CONTRAST * ratio.min(axis=1, keepdims=True)
        zero = np.zeros(len(shear))
        warp = cls(zero, deviation * np.where(uneven, ratio, 1), shear)
        return replace(warp, origin=np.median(upright, axis=0) - warp._curves(zero))

    @property
    def stan_data(self) -> dict[str, Any]:
        return {
            "n_knots": len(KNOTS),
            "warp_knots": KNOTS,
            "warp_origin": self.origin,
            "warp_slopes": self.slopes,
            "warp_shear": self.shear,
        }

    def coordinates(self, positions: np.ndarray) -> np.ndarray:
        upright = self._curves(positions)
        return upright + upright @ self.shear.T

    def positions(self, coordinates: np.ndarray) -> np.ndarray:
        """The inverse, by bisection."""
        upright = coordinates - coordinates @ self.shear.T
        found = np.zeros(coordinates.shape)
        for stride in 2.0 ** np.arange(20, -30, -1):
            found += stride * np.sign(upright - self._curves(found))
        return found

    def gradients(self, positions: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The gradient of the positions' log density, from that of the coordinates'."""
        stretch, bend = self._stretch(positions)
        return (scores + scores @ self.shear) * stretch + bend

    def scores(self, positions: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        """The inverse of `gradients`."""
        stretch, bend = self._stretch(positions)
        upright = (gradients - bend) / stretch
        return upright - upright @ self.shear

    def _curves(self, positions: np.ndarray) -> np.ndarray:
        ramps = np.logaddexp(0, _SHARPNESS * (positions[..., None] - KNOTS)) / _SHARPNESS
        return (
            self.origin + self.slopes[:, 0] * positions + np.sum(np.diff(self.slopes) * ramps, -1)
        )

    def _stretch(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slope of each curve, and the derivative of its logarithm."""
        steps, rises = np.diff(self.slopes), expit(_SHARPNESS * (positions[..., None] - KNOTS))
        slope = self.slopes[:, 0] + np.sum(steps * rises, -1)
        return slope, _SHARPNESS * np.sum(steps * rises * (1 - rises), -1) / slope


def _shear(coordinates: np.ndarray, scores: np.ndarray, pivots: np.ndarray) -> np.ndarray:
    """The shear that leaves each pivot with the score of its own margin, and little else.

    For a normal posterior that is the regression on the pivots. Elsewhere it runs along the
    stiffest walls, which a regression of the draws would cut across.
    """
    count, dimensions = coordinates.shape
    others = np.setdiff1d(np.arange(dimensions), pivots)
    centred = coordinates[:, pivots] - coordinates[:, pivots].mean(axis=0)
    marginal = -centred @ np.linalg.pinv(centred.T @ centred / count)
    shear = np.zeros((dimensions, dimensions))
    excess = marginal - scores[:, pivots]
    shear[np.ix_(others, pivots)] = np.linalg.lstsq(scores[:, others], excess)[0]
    return shear
