"""Search, compress, sample and correct, until the diagnostics are met or the budget is spent."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pysiren.basics.errors import PysirenError
from pysiren.basics.progress import progress_bar
from pysiren.engine.nuts import Tuning
from pysiren.engine.prior import JointPrior
from pysiren.engine.stand_in import StandIn
from pysiren.inference import settings
from pysiren.inference.chains import Block, Walk
from pysiren.inference.compress import cost
from pysiren.inference.diagnostics import MAX_KHAT
from pysiren.inference.likelihood import Likelihood
from pysiren.inference.pilots import Design, Designer
from pysiren.inference.proposal import Cloud, Proposal, resampled
from pysiren.inference.run import Run, Stretch, after_warm_up
from pysiren.inference.search import Scouts, climbed, scouted, with_rival
from pysiren.inference.tuning import effort, first_tuning, retuned

logger = logging.getLogger(__name__)

_BAR = "{desc:12} {percentage:3.0f}%|{bar:20}| {elapsed}{postfix}"


@dataclass
class Progress:
    """All that a fit has done so far. Its next step depends on nothing else."""

    seed: int
    rng: np.random.Generator
    chains: int
    max_draws: int  # for each chain
    min_ess: int
    compress: bool

    prior_draws: np.ndarray = field(init=False)  # of the coordinates, by chain and draw
    design: Design = field(init=False)
    pilots: int = 0
    pilots_due: int = 2  # one more, if the scouts find another mode
    scouts: Scouts | None = None  # until they have had their second look
    clouds: list[Cloud] = field(default_factory=list)
    proposal: Proposal = field(init=False)
    tuning: Tuning = field(init=False)
    ends: np.ndarray = field(init=False)  # of the chains
    jump_rate: float = 0.8
    flawed: Stretch | None = None  # draws that call for another pilot

    run: Run | None = None
    finished: bool = False
    drawn: int = 0
    gradients: int = 0
    values: int = 0
    seconds: float = 0


class Sampler:
    """Takes a fit forward, a step at a time."""

    def __init__(self, likelihood: Likelihood, progress: Progress, show: bool) -> None:
        self._exact, self._state, self._show = likelihood, progress, show
        self._prior = JointPrior(likelihood.space, likelihood.model)
        # With few draws, all that comes before them is short too.
        self._rounds = min(settings.MAX_ROUNDS, progress.max_draws // 20)
        surveyed = min(settings.SURVEYED, progress.max_draws)
        self._designer = Designer(likelihood, progress.compress, surveyed, progress.rng)

    def step(self) -> None:
        state = self._state
        label, work = "Sampling", self._block
        if not state.clouds:
            label, work = "Searching", self._search
        elif state.pilots < state.pilots_due or state.flawed:
            label, work = f"Pilot {state.pilots + 1}", self._pilot
        elif state.scouts:
            label, work = "Other modes", self._look_again
        shown = {"total": 1, "bar_format": _BAR, "mininterval": 1, "disable": not self._show}
        with progress_bar(desc=label, **shown) as bar:
            target = work(lambda share: bar.update(share - bar.n))
            if state.run and work == self._block:
                bar.set_postfix_str(str(state.run.diagnostics), refresh=False)
            bar.update(1 - bar.n)
        state.gradients += target.gradients
        state.values += target.values

    def _search(self, advance_to: Callable[[float], object]) -> StandIn:
        state, rng = self._state, self._state.rng
        state.prior_draws = self._prior.draw(settings.PRIOR_DRAWS, rng)
        state.design, starts = self._designer.for_prior(state.prior_draws)
        advance_to(0.4)
        target = self._designer.stand_in(state.design)
        points = np.concatenate([starts, *state.prior_draws])
        cloud, state.scouts = scouted(target, points, min(self._rounds, settings.SCOUT_WAVES), rng)
        state.clouds = [cloud]
        state.proposal = Proposal.fitted(state.clouds, rng)
        return target

    def _look_again(self, advance_to: Callable[[float], object]) -> StandIn:
        state, rng = self._state, self._state.rng
        target, scouts, state.scouts = self._designer.stand_in(state.design), state.scouts, None
        assert scouts
        if found := with_rival(target, scouts, state.proposal, state.clouds, self._rounds, rng):
            state.clouds, state.pilots_due = found, state.pilots_due + 1
            state.proposal = Proposal.fitted(found, rng, state.proposal)
        return target

    def _pilot(self, advance_to: Callable[[float], object]) -> StandIn:
        """Make a stand-in for the posterior as it is now known, and learn to move in it."""
        state, rng, designer = self._state, self._state.rng, self._designer
        if state.flawed:
            design = designer.repaired(
                state.design, state.flawed.exact, state.flawed.void.T.ravel()
            )
        else:
            better = designer.for_posterior if state.pilots else designer.for_scouts
            design = better(state.design, state.clouds)
        advance_to(0.5)
        target = designer.stand_in(design)
        if design is not state.design:
            count = settings.CLOUD_POINTS / max(len(state.clouds), 2)
            state.clouds = [each.reweighed(target, count, rng) for each in state.clouds]
            state.proposal = Proposal.fitted(state.clouds, rng, state.proposal)
        if not state.flawed:
            patience = settings.PATIENCE[min(state.pilots, 1)]
            state.proposal, state.clouds = climbed(
                target, state.proposal, patience, self._rounds, rng
            )
        state.design, state.flawed, state.pilots = design, None, state.pilots + 1
        points = resampled(state.clouds, 1, settings.CLOUD_POINTS, rng)[0].allowed.points
        state.ends = rng.choice(points, state.chains)
        if state.pilots == state.pilots_due:
            state.tuning = first_tuning(target, points, rng)
        return target

    def _block(self, advance_to: Callable[[float], object]) -> StandIn:
        """Draw, correct the draws, learn from them, and decide what comes next."""
        state, target = self._state, self._designer.stand_in(self._state.design)
        so_far, (first, usual) = state.run.length if state.run else 0, settings.BLOCKS
        length = int(min(so_far + first, max(usual, settings.BLOCK_GROWTH * so_far)))
        if (left := state.max_draws - state.drawn) < length + first:
            length = left
        exact_cost = len(self._exact.samples) / cost(len(target))
        values, tuning = effort(state.tuning, exact_cost, state.jump_rate)
        walk = Walk(target, state.proposal, tuning, state.rng)
        block = walk(state.ends, length, values, state.jump_rate, lambda x: advance_to(0.6 * x))
        state.drawn += length

        exact = self._exact.at(np.concatenate(block.draws.coordinates.swapaxes(0, 1)))
        found = block.integral
        latest = Stretch(block.draws, block.jumped, exact, state.pilots, found.log_z, found.error)
        self._judge(latest)
        logger.debug(
            "%s, for %.0f values a draw and a depth of %d", latest, values, tuning.max_depth
        )
        if not state.finished and not state.flawed:
            self._learn(block)
        return target

    def _learn(self, block: Block) -> None:
        state, rng = self._state, self._state.rng
        state.ends = block.draws.coordinates[:, -1]
        state.jump_rate = max(block.jumped.mean(), 1 / block.jumped.shape[1])
        latest = block.cloud.thinned(settings.CLOUD_POINTS, rng)
        state.clouds = [*state.clouds, latest][-settings.MEMORY :]
        state.proposal = Proposal.fitted(state.clouds, rng, state.proposal)
        points = resampled(state.clouds, 1, settings.CLOUD_POINTS, rng)[0].points
        state.tuning = retuned(state.tuning, block.draws, points)

    def _judge(self, latest: Stretch) -> None:
        state, model = self._state, self._exact.model
        stretches = [*(state.run.stretches if state.run else ()), latest]
        left = state.max_draws - state.drawn
        can_repair = state.pilots < settings.MAX_PILOTS and left >= settings.BLOCKS[0]
        is_last_try = state.pilots > state.pilots_due or not can_repair
        if all(each.void.all() for each in stretches) and is_last_try:
            raise PysirenError(
                f"The pilots found no population that passes the guard ({model.guard}): the best "
                f"is {latest.exact.guard_load.min():.2g} times over it. Use more samples and "
                "injections, a simpler model or a looser guard."
            )
        if can_repair and latest.misled:
            state.flawed = latest
            return
        kept = after_warm_up(stretches)
        state.run = run = Run.judged(model, self._varying, kept, state.min_ess, state.rng)
        logger.debug("%d draws a chain: %s", run.length, run.diagnostics)
        found = run.diagnostics
        state.finished = not found.problems or not left
        # More draws would not lighten the weights' tail. Nor would a repair, if few are lost to it.
        only_tail = len(found.problems) == 1 and found.khat >= MAX_KHAT
        worth_it = found.efficiency < settings.GOOD_EFFICIENCY and left >= run.length
        if only_tail and worth_it and can_repair:
            state.run, state.flawed = None, latest

    @cached_property
    def _varying(self) -> list[str]:
        """The free parameters, but for those that their type holds still, as on a diagonal."""
        values = self._prior.at(self._state.prior_draws[0, :20])[0]
        moves = np.ptp(values, axis=0) > 1e-12 * np.abs(values).max(axis=0)
        return np.array(list(self._exact.model.parameters))[moves].tolist()
