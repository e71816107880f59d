"""Every setting of the sampler, with its reason. They decide how long a fit takes, and the rules in
`diagnostics.py` decide when it has converged."""

from dataclasses import dataclass

import numpy as np

# The stand-in


@dataclass(frozen=True)
class Recipe:
    """How to make one subset."""

    size: float  # 1 keeps KEPT samples and KEPT injections for each event, up to FEW_EVENTS
    guides: int  # every sample's weight is read at this many points, to decide which to keep
    matched: int  # the subset's sums are made to match the full ones at up to this many points
    spread: float  # the share of the subset that is drawn evenly, ignoring the guides
    worst_usual: float = np.inf  # its usual noise counts as at most this many times an ideal one's


# With equal numbers, the two parts add about as much error. Too few samples make heavy weights, and
# too few injections make false modes, where a narrow feature slips between them.
KEPT = 62
# The guides of the first two are not yet in the posterior, so they must not loosen the wall.
SEARCHING = Recipe(0.4, guides=12, matched=0, spread=0.3, worst_usual=1.3)
CLIMBING = Recipe(0.4, guides=12, matched=500, spread=0.2, worst_usual=2)
# The largest that is tried first. Its size is in proportion to the last one's error in ln L.
SAMPLING = Recipe(0.9, guides=20, matched=500, spread=0.15)
SIZE_PER_ERROR = 0.7
GROWTH = 1.3  # of a subset that proved too rough
# A stand-in is judged at this many points, and the next is matched at three times as many.
SURVEYED = 80
# Above the first share of effective draws, a better stand-in would not repay its making. Below the
# second, it is cheaper than more draws.
GOOD_EFFICIENCY, MIN_EFFICIENCY = 0.7, 0.25
# A draw is void if the stand-in overrates it by this much in ln L. A chain that stays on such draws
# for this share of a block has found a mode that is not there.
VOID, VOID_SHARE = 6, 0.2
MAX_PILOTS = 8
# Beyond this many events the posterior narrows, and calibration does more with fewer samples.
FEW_EVENTS = 70
# The model's tables cost about as much as this many rows, so fewer would save little.
LEAST_ROWS = 1500
# A subset is chosen among at most this many rows of an event and of the injections, since weighing
# each of millions would cost more than the fit. Its sums are still matched to those of all rows.
CANDIDATES = 1500, 150_000
RIDGE = 1e-3  # stops the calibration from chasing what the subset cannot represent
# A wall stops the chains where the subset adds this many times its usual variance to ln L, but
# never where it adds less than the second number.
ALLOWANCE, LEAST_ALLOWANCE = 3, 2
# Edges are sharpened, to at most 8 times, until their blur scatters ln L by no more than the first
# number, and voids no more than the second share of the draws. Needlessly sharp ones make NUTS
# diverge. The blur is judged at so many points.
BLUR_ERROR, BLUR_LOSS, SHARPEST, BLUR_POINTS = 0.6, 0.015, 8, 40
# With galaxies, an event's samples share a table in each of so many shells of distance. They are
# weighed at so many points, and this much is spread evenly over them besides.
SHELLS, HOST_POINTS, HOST_SPREAD = 6, 6, 0.02

# The proposal

# It is fitted to the posterior and, for a fifth of the jumps, to the prior times the root of the
# likelihood. That is wider, and keeps in sight a mode that a rough subset underrates.
HEATS, HEAT_SHARES = (1, 0.5), (0.8, 0.2)
# In effective points for each dimension: a component is added for each of the first number, and its
# correlations are its own beyond the second.
POINTS_PER_COMPONENT, PULL = 20, 5
# It starts with the first number of components, and is split into at most the second: more gained
# nothing on points that it had not seen. The rest are for places at which it proves too thin.
COMPONENTS, MAX_COMPONENTS, EM_STEPS = (3, 6), 20, 6
# It learns from this many of the latest sets of points, each thinned to this size.
MEMORY, CLOUD_POINTS = 10, 3000


def least_effective(dimensions: int) -> int:
    """The points without which a fit of the proposal is mostly noise."""
    return 60 + 25 * dimensions


# With fewer, it is widened by up to this share each time: else it would shrink before it arrived.
WIDENING = 0.1


# The search

PRIOR_DRAWS = 500  # for each of four chains
# So many scouts miss a basin that draws a tenth of the starts one time in twelve. They adapt their
# metric after each so many transitions, up to so many times.
SCOUTS, SCOUT_STEPS, SCOUT_WAVES = 24, 10, 6
# In standard deviations of ln p: they stop when the leaders gain less than the first, and one that
# lags them by the second is no sign of a mode.
SCOUT_GAIN, SCOUT_LAG = 2.5, 4
# Once there is a proposal, the scouts go on that lie beyond all but this share of the posterior.
# After each wave, the highest so many of them go on again.
FRINGE, SURVIVORS = 0.01, 0.7
# A mode does not matter if its ln Z is this much lower; nor, if it is narrower, if its ln p is.
NEGLIGIBLE = 5
# Each round of a climb proposes this many times the effective points that it needs. A round that
# gains less than this in ln Z has stalled. There are at most this many.
SURPLUS, LEAST_GAIN, MAX_ROUNDS = 4, 0.2, 16
# The stalled rounds that end the first pilot's climb, and the second's. They refine the proposal.
PATIENCE = 1, 3

# The chains

# Short blocks let the proposal learn soon of a place where a chain is stuck, and long ones start
# Stan less often. They grow from the first length to the second, and then by a share of the run.
BLOCKS, BLOCK_GROWTH = (40, 100), 0.2
# Costs are in values of the stand-in. A draw spends on proposals, and again on NUTS, this share of
# what correcting it will cost, within these limits.
EFFORT, EFFORT_LIMITS, VALUES_PER_GRADIENT = 0.7, (15, 80), 2.5
# That is if this share of the draws stay, and do not jump. It goes as the root of their share, by a
# factor within these limits. NUTS gets more still as jumps become rare.
USUAL_STAYS, EFFORT_FACTORS = 0.1, (0.35, 2.5)
# Proposals are counted as if for at least this rate of jumps. Else, if the rate were to rise, a
# block would need many times those that were planned.
LEAST_JUMP_RATE = 0.4
# The step size aims at these shares of refused and of divergent steps, and varies by this share
# from one transition to the next, so that a chain can leave a narrow place.
REFUSED, DIVERGED, JITTER = 0.25, 0.005, 0.3
# 1 would give the metric of the draws alone, and 0 that of the gradients alone.
DRAWS_SHARE = 0.6
