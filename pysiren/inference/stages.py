"""The plan of a fit: its stages, and how the last one changes when it falls short."""

from dataclasses import dataclass, replace

import numpy as np

from pysiren.engine.inputs import SOFT, Resolution
from pysiren.inference.compress import Recipe
from pysiren.inference.diagnostics import MAX_DIVERGENT, MAX_KHAT, MAX_RHAT, MIN_ESS, Diagnostics

# Below this, a better stand-in is cheaper than more draws.
MIN_EFFICIENCY = 0.25


@dataclass(frozen=True)
class Stage:
    """One subset, and the iterations that each chain first spends on it."""

    recipe: Recipe
    warmup: int
    draws: int
    # The stand-in is rough at small scales. Long steps that are often refused, in short
    # trajectories, give several times more effective draws a gradient than Stan's defaults.
    max_depth: int = 5
    acceptance: float = 0.7
    resolution: Resolution = SOFT


PILOTS = (
    Stage(Recipe(0.5, guides=12, matched=0, allowance=2, spread=0.3), warmup=50, draws=25),
    Stage(Recipe(0.5, guides=16, matched=100, allowance=2.5, spread=0.2), warmup=20, draws=50),
    Stage(Recipe(0.6, guides=16, matched=200, allowance=3, spread=0.2), warmup=20, draws=100),
)
MAIN = Stage(Recipe(0.8, guides=32, matched=400, allowance=4), warmup=40, draws=500)


def revised(stage: Stage, found: Diagnostics) -> Stage | None:
    """A more careful stage, if more draws of this one would not do."""
    poor_weights = found.khat >= MAX_KHAT or found.efficiency < MIN_EFFICIENCY
    divergent = found.divergent >= MAX_DIVERGENT
    if poor_weights:
        recipe = replace(stage.recipe, size=1.5 * stage.recipe.size)
        stage = replace(stage, recipe=recipe, resolution=stage.resolution.sharpened(1.4))
    if divergent:
        stage = replace(stage, acceptance=1 - (1 - stage.acceptance) / 2, max_depth=stage.max_depth + 1)
    return stage if poor_weights or divergent else None


def more_draws(drawn: int, found: Diagnostics) -> int:
    """An estimate of the draws that each chain still needs, kept cautious because it is noisy."""
    shortfall = max((found.worst_rhat[1] - 1) / (MAX_RHAT - 1), MIN_ESS / max(found.least_ess[1], 1))
    return int(drawn * np.clip(shortfall - 1, 0.25, 0.6))
