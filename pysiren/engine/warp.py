"""The sampler's own variables, or positions: one rising curve takes each to Stan's coordinate.

A mass edge often has a narrow peak beside a long plateau. No one step size suits both until the
peak is stretched and the plateau squeezed. The curves are made here, and Stan only looks them up.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import expit, ndtr

_NODES = np.linspace(-3, 3, 151)  # beyond them a curve is straight
_ZONES = np.linspace(-1.8, 1.8, 7)
_SHARPNESS = 5
# A curve fitted to noise would bend the straight ridges that the metric takes care of.
_MIN_CONTRAST = 2.5


@dataclass(frozen=True, eq=False)
class Warp:
    """For the first few coordinates, which are those of the slots. The others are left alone."""

    table: np.ndarray  # (coordinate, node): a straight line joins each node to the next

    @classmethod
    def identity(cls, curves: int) -> Warp:
        return cls(np.tile(_NODES, (curves, 1)))

    def fitted(self, coordinates: np.ndarray) -> Warp:
        """One under which these draws have roughly standard normal positions."""
        x = coordinates[:, : len(self.table)]
        slopes = np.diff(np.quantile(x, ndtr(_ZONES), axis=0).T) / np.diff(_ZONES)
        deviation = np.maximum(x.std(axis=0), 1e-9 * np.abs(x).max(axis=0) + 1e-100)[:, None]
        ratio = slopes / deviation
        # The draws say little about the tails, so those are not squeezed.
        ratio[:, [0, -1]] = np.maximum(ratio[:, [0, -1]], 0.4)
        ratio = np.clip(ratio, 0.15, 3)
        uneven = ratio.max(axis=1, keepdims=True) > _MIN_CONTRAST * ratio.min(axis=1, keepdims=True)
        slopes = deviation * np.where(uneven, ratio, 1)
        smooth = slopes[:, :1] + np.diff(slopes) @ expit(_SHARPNESS * (_NODES - _ZONES[1:-1, None]))
        table = cumulative_trapezoid(smooth, _NODES, initial=0)
        return Warp(table - table[:, [len(_NODES) // 2]] + np.median(x, axis=0)[:, None])

    @property
    def stan_data(self) -> dict[str, Any]:
        """The slopes that Stan sees change smoothly, so that the sampler meets no step."""
        return {
            "pysiren_n_nodes": len(_NODES),
            "pysiren_nodes": _NODES,
            "pysiren_curves": self.table,
            "pysiren_log_slopes": self._log_slopes,
        }

    def positions(self, coordinates: np.ndarray) -> np.ndarray:
        positions = coordinates.copy()
        for k, curve in enumerate(self.table):
            cell = _cells(curve, x := coordinates[..., k])
            positions[..., k] = _NODES[cell] + (x - curve[cell]) / _slopes(curve)[cell]
        return positions

    def at(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The coordinates, their slopes, and the gradient of the Jacobian term that Stan adds."""
        x, slopes, bends = positions.copy(), np.ones(positions.shape), np.zeros(positions.shape)
        for k, (curve, log_slopes) in enumerate(zip(self.table, self._log_slopes, strict=True)):
            cell = _cells(_NODES, y := positions[..., k])
            slopes[..., k], bends[..., k] = _slopes(curve)[cell], _slopes(log_slopes)[cell]
            x[..., k] = curve[cell] + (y - _NODES[cell]) * slopes[..., k]
        return x, slopes, bends

    @property
    def _log_slopes(self) -> np.ndarray:
        found = np.log(np.gradient(self.table, _NODES, axis=1))
        found[:, [0, -1]] = found[:, [1, -2]]  # so that they are level beyond the ends
        return found


def _cells(nodes: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.clip(np.searchsorted(nodes, x) - 1, 0, len(nodes) - 2)


def _slopes(values: np.ndarray) -> np.ndarray:
    return np.diff(values) / np.diff(_NODES)
