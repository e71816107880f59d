"""The plan of a fit: its stages, and how the last one changes when it falls short."""

from dataclasses import dataclass, replace

import numpy as np

from pysiren.engine.inputs import SOFT, Resolution
from pysiren.engine.nuts import Draws
from pysiren.inference.compress import Recipe, sparseness
from pysiren.inference.diagnostics import MAX_DIVERGENT, MAX_KHAT, MAX_RHAT, Diagnostics

# Below this, a better stand-in is cheaper than more draws.
MIN_EFFICIENCY = 0.2
# Above this, a better stand-in only shrinks the weights' tail, and k-hat does not depend on scale.
NEARLY_EXACT = 0.7
# Beyond this, a chain was caught in a false mode, which many times more draws would only dilute.
CAUGHT_IMBALANCE = 0.25
MAX_RESTARTS = 4
# The stand-in is rough at small scales. Long steps that are often refused, in short trajectories,
# give several times more effective draws a gradient than Stan's defaults.
ACCEPTANCE = 0.7
# A step size is tried on this many draws a chain, and shortened at most this many times.
TRIAL_DRAWS = 150
MAX_TRIALS = 4
# The scatter in ln L at which the last pilot's subset is large enough. A rougher one also slows
# the chains and fattens the weights' tail, so the size rises as its square.
PILOT_ERROR = 0.8
# A posterior is easy if the second pilot's scatter is below this, or the third's below half of it,
# and steps at least this long would be refused only one time in five.
EASY_ERROR, EASY_STEP_SIZE = 0.5, 0.3
# Each chain's first block has this many draws, and keeps at least the second number if it thins.
FIRST_DRAWS, FEWEST_KEPT = 500, 300
MAX_THINNING = 8


@dataclass(frozen=True)
class Stage:
    """One subset, and the iterations that each chain first spends on it."""

    recipe: Recipe
    warmup: int
    draws: int
    max_depth: int = 5
    resolution: Resolution = SOFT
    guard_load: float = 0  # the least that the posterior can put on the guard
    thinning: int = 1  # one draw in this many is corrected and kept
    hubble_stride: float = 1  # the steps along each H0 are this much longer than the metric's
    restarts: int = 0

    def depth(self, step_size: float) -> int:
        """The tree depth at which a trajectory crosses about two standard deviations."""
        return int(np.clip(np.ceil(np.log2(2 / step_size)), 5, self.max_depth))


PILOTS = (
    Stage(Recipe(0.5, guides=12, matched=0, allowance=2, worst_usual=2, spread=0.3), 50, 25),
    Stage(
        Recipe(0.5, guides=16, matched=100, allowance=2, worst_usual=3, ridge=1e-2, spread=0.2),
        20,
        50,
    ),
    Stage(
        Recipe(0.6, guides=24, matched=200, allowance=2.5, worst_usual=4, ridge=3e-3, spread=0.2),
        20,
        100,
    ),
)
# The draws that count, with their smallest subset.
MAIN = Stage(Recipe(0.6, guides=40, matched=500, allowance=3), 40, FIRST_DRAWS, max_depth=8)
# An easy posterior needs less of a subset, and has room for longer steps along H0, whose margin is
# wider than its gradients suggest.
EASY = replace(
    MAIN,
    recipe=Recipe(0.4, guides=16, matched=200, allowance=3, ridge=1.5e-3, spread=0.15),
    hubble_stride=1.4,
)


def is_easy(pilot: int, error: float, draws: Draws) -> bool:
    """Whether this pilot, counted from 0, went so well that another has nothing to find."""
    # So short a warm-up leaves the step size to chance. Refusals go as its square.
    refused = max(1 - draws.statistics["acceptance_rate"].mean(), 0.05)
    step_size = draws.step_size * np.sqrt(0.2 / refused)
    smooth = step_size >= EASY_STEP_SIZE and draws.divergent < MAX_DIVERGENT
    return bool(pilot > 0 and pilot * error < EASY_ERROR and smooth)


def main_stage(pilot_error: float, events: int) -> Stage:
    """The first stage whose draws count, sized by how far the last pilot's subset was out."""
    # With many events, that error comes mostly from the pilot's looser calibration.
    largest = max(2 * sparseness(events) ** 0.5, 1)
    size = PILOTS[-1].recipe.size * (pilot_error / PILOT_ERROR) ** 2
    return replace(MAIN, recipe=_main_recipe(min(size, largest)))


def _main_recipe(size: float) -> Recipe:
    return replace(MAIN.recipe, size=max(size, MAIN.recipe.size))


def thinned(stage: Stage, sizes: np.ndarray, steps: float, budget: int) -> Stage:
    """Where correcting a draw, on groups of these `sizes`, costs more than making it with `steps`
    gradients, it pays to correct fewer that are less alike."""
    subset = np.minimum(sizes, stage.recipe.counts(len(sizes) - 1)).sum()
    # A gradient costs two evaluations, and the tables as much as a thousand rows.
    cost_ratio = sizes.sum() / (2 * steps * (subset + 1000))
    thinning = max(min(round(2 * np.sqrt(cost_ratio)), MAX_THINNING, budget // FEWEST_KEPT), 1)
    kept = max(int(FIRST_DRAWS / np.sqrt(thinning)), FEWEST_KEPT)
    return replace(stage, draws=kept * thinning, thinning=thinning)


def revised(stage: Stage, found: Diagnostics) -> Stage | None:
    """A stage with a better stand-in, if more draws of this one would not do."""
    # k-hat is noisy. While the weights are efficient and more draws are due anyway, it can wait.
    can_wait = found.efficiency >= (2 * MIN_EFFICIENCY if len(found.problems) > 1 else NEARLY_EXACT)
    good_weights = found.efficiency >= MIN_EFFICIENCY and (found.khat < MAX_KHAT or can_wait)
    caught = found.chain_imbalance > CAUGHT_IMBALANCE
    if (good_weights and not caught) or stage.restarts == MAX_RESTARTS:
        return None
    return replace(
        stage,
        recipe=_main_recipe(1.5 * stage.recipe.size),
        hubble_stride=MAIN.hubble_stride,  # the posterior is not easy after all
        resolution=stage.resolution if good_weights else stage.resolution.sharpened(1.4),
        restarts=stage.restarts + 1,
    )


def more_draws(drawn: int, found: Diagnostics) -> int:
    """An estimate of the draws that each chain still needs, kept cautious because it is noisy."""
    excess_rhat = (found.worst_rhat[1] - 1) / (MAX_RHAT - 1)
    shortfall = max(excess_rhat, found.min_ess / max(found.least_ess[1], 1))
    return int(drawn * np.clip(shortfall - 1, 0.25, 0.6))


def next_step_size(draws: Draws) -> float:
    """Shorter steps after a block of draws that diverged nearly too often."""
    return _shortened(draws.step_size, draws.divergent)


def step_size_after_trial(draws: Draws) -> float:
    """Shorter steps only if most chains diverge. In so few draws, one chain's visit to a narrow
    corner would decide alone, and slow the whole fit."""
    by_chain = draws.statistics["diverging"].mean(axis=1)
    return _shortened(draws.step_size, np.quantile(by_chain, 0.5, method="lower"))


def _shortened(step_size: float, divergent: float) -> float:
    if divergent > 3 * MAX_DIVERGENT:
        return step_size / 2
    return step_size * (0.7 if divergent > 0.7 * MAX_DIVERGENT else 1)
