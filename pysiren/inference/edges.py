"""How sharp the sampler's edges must be. Events known exactly, above all, feel any blur."""

import numpy as np
from scipy.special import softmax

from pysiren.engine.inputs import SOFT, Resolution
from pysiren.inference.correct import efficiency
from pysiren.inference.likelihood import Exact, Likelihood

SHARPEST = SOFT.sharpened(8)
_POINTS = 60
# Edges are sharpened if the blur alone leaves less than the first share of the draws effective,
# and then until it leaves the second.
_TOO_FEW, _ENOUGH = 0.3, 0.5


def sharp_enough(exact: Likelihood, resolution: Resolution, region: Exact) -> Resolution:
    """`resolution`, at which `region` was evaluated, or a finer one."""
    region = region[np.arange(0, len(region.values), -(-len(region.values) // _POINTS))]
    target = exact(region.values).log_likelihood
    if not blur_matters(target - region.log_likelihood):
        return resolution
    while resolution.softness > 1.01 * SHARPEST.softness:
        resolution = resolution.sharpened(2)
        blurred = exact.at_resolution(resolution)(region.values).log_likelihood
        # A point that both forms rule out will not be drawn again.
        drawn = np.isfinite(blurred)
        if _efficiency(target[drawn] - blurred[drawn]) >= _ENOUGH:
            break
    return resolution


def blur_matters(log_ratio: np.ndarray) -> bool:
    """From ln(sharp / blurred) at some draws, without the two largest: among so few draws a rare
    spike would decide alone, and needlessly sharp edges make the chains diverge."""
    return _efficiency(np.sort(log_ratio)[:-2]) < _TOO_FEW


def _efficiency(log_ratio: np.ndarray) -> float:
    return efficiency(softmax(log_ratio)) if np.isfinite(log_ratio).any() else 0
