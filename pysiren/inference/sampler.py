"""Compress, sample, correct; and go on until the diagnostics are met or the budget is spent."""

import logging
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from pysiren.basics.errors import PysirenError
from pysiren.engine.compiled import compile_model
from pysiren.engine.inputs import Resolution, in_slots, posterior_options, program_data, write_data
from pysiren.engine.nuts import Draws, Tuning, run_nuts, starting_values
from pysiren.engine.prior import JointPrior
from pysiren.engine.samples import Samples
from pysiren.engine.warp import Warp
from pysiren.inference.adaptation import Knowledge, from_starts, learn, retuned, widened
from pysiren.inference.compress import Compressor
from pysiren.inference.diagnostics import MAX_DIVERGENT
from pysiren.inference.edges import sharp_enough
from pysiren.inference.likelihood import Likelihood
from pysiren.inference.run import Run
from pysiren.inference.stages import (
    ACCEPTANCE,
    EASY,
    MAX_TRIALS,
    PILOTS,
    TRIAL_DRAWS,
    Stage,
    is_easy,
    main_stage,
    more_draws,
    next_step_size,
    revised,
    step_size_after_trial,
    thinned,
)
from pysiren.inference.start import PRIOR_DRAWS, find_starts

logger = logging.getLogger(__name__)

_BAR = "{desc:12} {percentage:3.0f}%|{bar:20}| {elapsed}{postfix}"


@dataclass
class Progress:
    """All that a fit has done so far. Its next step depends on nothing else."""

    seed: int
    rng: np.random.Generator
    chains: int
    max_draws: int  # for each chain, after the pilots
    min_ess: int
    compress: bool
    prior_draws: np.ndarray = field(default_factory=lambda: np.empty(0))  # of the coordinates
    known: Knowledge | None = None
    pilots_done: int = 0
    stage: Stage = PILOTS[0]
    subset: Samples | None = None  # None stands for all the samples
    run: Run | None = None
    finished: bool = False
    gradients: int = 0
    seconds: float = 0
    drawn: int = 0

    @property
    def draws_left(self) -> int:
        return self.max_draws - self.drawn


class Sampler:
    """Takes a fit forward, a step at a time."""

    def __init__(self, likelihood: Likelihood, progress: Progress, show: bool) -> None:
        self._exact, self._state, self._show = likelihood, progress, show
        self._compressor: Compressor | None = None
        self._prior = JointPrior(likelihood.space, likelihood.model)

    def step(self) -> None:
        """Run the next pilot, or the next block of the draws that count."""
        state = self._state
        if state.known is None:
            state.prior_draws = draws = self._prior.draw(PRIOR_DRAWS, state.rng)
            sharp = self._searching.at_resolution(self._exact.resolution)
            starts = find_starts(sharp, draws, state.rng)
            state.known = from_starts(self._searching, starts, draws, state.chains)
        if state.pilots_done < len(PILOTS):
            self._pilot(state.known)
        else:
            self._block(state.known)

    def _pilot(self, known: Knowledge) -> None:
        state = self._state
        with self._bar(f"Pilot {state.pilots_done + 1}") as bar:
            self._choose_subset(known)
            draws = self._draw(known.tuning, state.stage, bar)
            state.known = known = learn(self._searching, draws, known, state.rng)
            resolution = state.stage.resolution
            if state.pilots_done:  # the first pilot may not have found the posterior
                resolution = sharp_enough(self._exact, resolution, known.region)
            bar.update(1 - bar.n)
        logger.debug("The subset was out by %.2f. Next: %s", known.subset_error, resolution)
        # The last pilot must have the edges of the draws that count.
        changed = resolution != state.stage.resolution
        easy = is_easy(state.pilots_done, known.subset_error, draws)
        state.pilots_done = min(state.pilots_done + 1 + easy, len(PILOTS) - changed)
        if state.pilots_done < len(PILOTS):
            state.stage = replace(PILOTS[state.pilots_done], resolution=resolution)
            if changed:
                state.known = learn(self._soft, draws, known, state.rng)
            return
        guard, loads = self._exact.model.guard, known.region.guard_load
        if np.isneginf(guard.log_factor(loads)).all():
            raise PysirenError(
                f"The pilots found no population that passes the guard ({guard}): the best is "
                f"{loads.min():.2g} times over it. Use more samples and injections, "
                "a simpler model or a looser guard."
            )
        sizes, load = np.diff(self._exact.samples.starts), np.quantile(loads, 0.1)
        stage = EASY if easy else main_stage(known.subset_error, len(sizes) - 1)
        state.stage = replace(stage, resolution=resolution, guard_load=load)
        if state.compress:
            steps = draws.statistics["n_steps"].mean()
            state.stage = thinned(state.stage, sizes, steps, state.draws_left)

    def _block(self, known: Knowledge) -> None:
        """Draw on one subset, and then decide whether to stop, go on or start again."""
        state, stage, earlier = self._state, self._state.stage, self._state.run
        with self._bar("Sampling on" if earlier else "Sampling") as bar:
            if earlier:
                count = stage.thinning * more_draws(earlier.length, earlier.diagnostics)
                block = replace(stage, warmup=0, draws=min(count, state.draws_left))
                draws = self._draw(known.tuning, block, bar)
            else:
                self._choose_subset(known)
                block = replace(stage, draws=min(stage.draws, state.draws_left))
                draws = self._draw_after_trials(known, block, bar)
            state.run = run = self._corrected(draws.thinned(stage.thinning), earlier, bar)
        state.drawn += block.draws
        state.finished = not run.diagnostics.problems or state.draws_left < 2
        if state.finished:
            return
        # Starting again discards these draws, so it needs a budget that can replace them.
        better = revised(stage, run.diagnostics)
        if better and state.draws_left >= max(stage.draws, stage.thinning * run.length):
            state.stage, state.run = better, None
            state.known = learn(self._soft, run.draws, known, state.rng)
        else:
            tuning = replace(known.tuning, step_size=next_step_size(draws))
            state.known = replace(known, tuning=retuned(tuning, run.draws))

    @property
    def _soft(self) -> Likelihood:
        """All samples, with the edges and grids of the present stage."""
        return self._compressor_at(self._state.stage.resolution).likelihood

    @property
    def _searching(self) -> Likelihood:
        """Like `_soft`; but until the first pilot has ended, a share of the samples will do."""
        state = self._state
        if state.compress and not state.pilots_done:
            return self._compressor_at(state.stage.resolution).rough
        return self._soft

    @cached_property
    def _varying(self) -> list[str]:
        """The free parameters, but for those that their type holds still, as on a diagonal."""
        values = self._prior.at(self._state.prior_draws[0, :20])[0]
        moves = np.ptp(values, axis=0) > 1e-12 * np.abs(values).max(axis=0)
        return np.array(list(self._exact.model.parameters))[moves].tolist()

    def _compressor_at(self, resolution: Resolution) -> Compressor:
        if self._compressor is None or self._compressor.likelihood.resolution != resolution:
            self._compressor = Compressor(self._exact.at_resolution(resolution))
        return self._compressor

    def _bar(self, label: str) -> tqdm:
        return tqdm(desc=label, total=1, bar_format=_BAR, mininterval=1, disable=not self._show)

    def _choose_subset(self, known: Knowledge) -> None:
        state, stage = self._state, self._state.stage
        if state.compress:
            compress = self._compressor_at(stage.resolution)
            counting = state.pilots_done == len(PILOTS)
            region = widened(self._soft, known, state.rng) if counting else known.region
            state.subset = compress(region, stage.recipe, state.rng)

    def _write_data(self, warp: Warp) -> Path:
        exact, stage = self._exact, self._state.stage
        samples = self._state.subset or exact.samples
        target = replace(exact.target, guard_load=stage.guard_load)
        data = program_data(exact.model, samples, stage.resolution, target)
        options = posterior_options(exact.model, "sampling") | warp.stan_data
        return write_data(exact.space.new_path(".json"), data | options)

    def _draw(self, tuning: Tuning, stage: Stage, bar: tqdm, share: float = 0.8) -> Draws:
        """Adapt each chain's step size, then draw with the median: one may have got stuck."""
        space, model = self._exact.space, self._exact.model
        most = self._state.max_draws  # so that a quick look is quick
        stage = replace(stage, warmup=min(stage.warmup, most), draws=min(stage.draws, most))
        stride, stan, data = (
            np.ones(len(tuning.covariance)),
            compile_model(model),
            self._write_data(tuning.warp),
        )
        hubble = [p.name in model.free_hubble for p in in_slots(model, model.free)]
        stride[np.flatnonzero(hubble)] = stage.hubble_stride

        def run(tuning: Tuning, warmup: int, count: int) -> Draws:
            start, part = bar.n, share * (warmup + count) / (stage.warmup + stage.draws + 2)

            def advance_to(done: float) -> None:
                bar.update(start + part * done - bar.n)

            tuning = replace(
                tuning,
                covariance=stride[:, None] * tuning.covariance * stride,
                acceptance=ACCEPTANCE,
                max_depth=stage.depth(tuning.step_size),
            )
            seed = int(self._state.rng.integers(2**31))
            starts = starting_values(model, tuning, self._prior.at(tuning.starts)[0])
            draws = run_nuts(space, stan, data, starts, tuning, warmup, count, seed, advance_to)
            self._state.gradients += draws.gradients
            return draws

        if stage.warmup:
            tuning = tuning.after(run(tuning, stage.warmup, 2))  # cmdstanpy needs two draws
        draws = run(tuning, 0, stage.draws)
        logger.debug(
            "step size %.3f; by chain, acceptance %s, divergent %s, target %s",
            draws.step_size,
            *(draws.statistics[name].mean(1).round(3) for name in ("acceptance_rate", "diverging")),
            np.median(draws.log_density, axis=1).round(),
        )
        return draws

    def _draw_after_trials(self, known: Knowledge, stage: Stage, bar: tqdm) -> Draws:
        """Try again until few steps diverge. That is warm-up, so only the last trial is kept."""
        tuning = known.tuning
        if stage.draws < 2 * TRIAL_DRAWS:
            return self._draw(tuning, stage, bar)
        trial = replace(stage, draws=TRIAL_DRAWS)
        for trials_left in reversed(range(MAX_TRIALS)):
            bar.update(-bar.n)
            draws = self._draw(tuning, trial, bar, share=0.25)
            tuning = tuning.after(draws)
            if draws.divergent < MAX_DIVERGENT:
                break
            if trials_left:
                # The chains may have found a false, narrow mode between the subset's samples.
                # Shorter steps alone would take them deeper into it.
                known = learn(self._soft, draws, known, self._state.rng)
                self._choose_subset(known)
                tuning = known.tuning
            tuning = replace(tuning, step_size=step_size_after_trial(draws))
            trial = replace(trial, warmup=0)
        rest = replace(stage, warmup=0, draws=stage.draws - TRIAL_DRAWS)
        tuning = retuned(tuning, draws)
        return draws.followed_by(self._draw(tuning, rest, bar, share=0.55))

    def _corrected(self, draws: Draws, earlier: Run | None, bar: tqdm) -> Run:
        """Evaluate the exact likelihood, and judge the draws together with `earlier` ones."""
        model = self._exact.model
        points = np.concatenate(draws.coordinates.swapaxes(0, 1))
        exact = self._exact.at(points, lambda share: bar.update(0.199 * share))
        if earlier:
            draws, exact = earlier.draws.followed_by(draws), earlier.exact.followed_by(exact)
        run = Run.judged(model, self._varying, draws, exact, self._state.min_ess, self._state.rng)
        bar.set_postfix_str(str(run.diagnostics))
        bar.update(1 - bar.n)
        logger.debug("%d draws a chain: %s", run.length, run.diagnostics)
        return run
