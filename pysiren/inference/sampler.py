"""Compress, sample, correct; and go on until the diagnostics are met or the budget is spent."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from pysiren.engine.inputs import SOFT, sampling_data, write_data
from pysiren.engine.nuts import Draws, Tuning, run_nuts
from pysiren.errors import PysirenError
from pysiren.inference.adaptation import Knowledge, from_starts, learn
from pysiren.inference.compress import Compressor
from pysiren.inference.correct import Correction, correct
from pysiren.inference.diagnostics import MAX_DIVERGENT, Diagnostics, diagnose
from pysiren.inference.likelihood import Exact, Likelihood
from pysiren.inference.stages import (
    MAX_TRIALS,
    PILOTS,
    TRIAL_DRAWS,
    Stage,
    main_stage,
    more_draws,
    next_step_size,
    revised,
)
from pysiren.inference.start import find_starts

logger = logging.getLogger(__name__)

_BAR = "{desc:12} {percentage:3.0f}%|{bar:20}| {elapsed}{postfix}"


@dataclass(frozen=True, eq=False)
class Run:
    """Draws on one subset, with the exact likelihood at each: every chain's first, and so on."""

    draws: Draws
    exact: Exact
    correction: Correction
    picks: np.ndarray  # (chain, draw): the equally weighted draws, by number within their chain
    diagnostics: Diagnostics

    @property
    def raw(self) -> Exact:
        """At the sampler's own draws, chain after chain."""
        return self._at(np.indices(self.picks.shape)[1])

    @property
    def final(self) -> Exact:
        """At the equally weighted draws, chain after chain."""
        return self._at(self.picks)

    def _at(self, numbers: np.ndarray) -> Exact:
        chains = len(numbers)
        return self.exact[(chains * numbers + np.arange(chains)[:, None]).ravel()]


class Sampler:
    """One fit in progress."""

    def __init__(
        self, likelihood: Likelihood, rng: np.random.Generator, compress: bool, progress: bool
    ) -> None:
        self._exact, self._rng = likelihood, rng
        self._compress, self._progress = compress, progress
        self._model = likelihood.model
        self._soft = likelihood.at_resolution(SOFT)
        self._compressor = Compressor(self._soft)
        self.subset_size = 0
        self.gradients = 0

    def run(self, chains: int, max_draws: int) -> Run:
        """Sample until converged, or until each chain has made `max_draws` after the pilots."""
        known = from_starts(self._soft, find_starts(self._exact, self._rng), chains)
        for number, pilot in enumerate(PILOTS, start=1):
            with self._bar(f"Pilot {number}") as bar:
                draws = self._draw(self._prepare(pilot, known), known.tuning, pilot, bar)
                known = learn(self._soft, draws, known, self._rng)
                bar.update(1 - bar.n)
            logger.debug("%d samples were out by %.2f", self.subset_size, known.subset_error)

        guard, loads = self._model.guard, known.region.guard_load
        if np.isneginf(guard.log_factor(loads)).all():
            raise PysirenError(
                f"The pilots found no population that passes the guard ({guard}): the best is "
                f"{loads.min():.2g} times over it. Use more samples and injections, "
                "a simpler model or a looser guard."
            )
        stage, left = main_stage(known.subset_error, np.quantile(loads, 0.1)), max_draws
        while True:
            run, better = self._run_stage(stage, known, left)
            left -= run.picks.shape[1]
            if better is None:
                return run
            if better.resolution != stage.resolution:
                self._soft = self._exact.at_resolution(better.resolution)
                self._compressor = Compressor(self._soft)
            stage = better
            known = learn(self._soft, run.draws, known, self._rng)

    def _run_stage(self, stage: Stage, known: Knowledge, left: int) -> tuple[Run, Stage | None]:
        """Draw on one subset for as long as that helps. Also gives the next stage, if any."""
        data, tuning = self._prepare(stage, known), known.tuning
        run, block = None, replace(stage, draws=min(stage.draws, left))
        while True:
            with self._bar("Sampling on" if run else "Sampling") as bar:
                draw = self._draw if run else self._draw_after_trials
                draws = draw(data, tuning, block, bar)
                run = self._corrected(draws, run, bar)
            left -= block.draws
            found = run.diagnostics
            if not found.problems or left < 2:
                return run, None
            # Starting again discards these draws, so it needs a budget that can replace them.
            if (better := revised(stage, found)) and left >= max(stage.draws, run.picks.shape[1]):
                return run, better
            step_size = next_step_size(draws.step_size, draws.divergent)
            tuning = replace(tuning.after(draws), step_size=step_size)
            block = replace(stage, warmup=0, draws=min(more_draws(run.picks.shape[1], found), left))

    def _bar(self, label: str) -> tqdm:
        return tqdm(desc=label, total=1, bar_format=_BAR, disable=not self._progress)

    def _prepare(self, stage: Stage, known: Knowledge) -> Path:
        """Write the sampler's data, on a subset fitted to the known region."""
        samples = self._soft.samples
        if self._compress:
            samples = self._compressor(known.region, stage.recipe, self._rng)
        self.subset_size = len(samples)
        time = self._soft.catalog.observing_time
        data = sampling_data(
            self._model,
            samples,
            stage.resolution,
            self._soft.drawn,
            time,
            known.tuning.warp,
            stage.guard_load,
        )
        return write_data(self._soft.space.new_path(".json"), data)

    def _draw(
        self, data: Path, tuning: Tuning, stage: Stage, bar: tqdm, share: float = 0.8
    ) -> Draws:
        """Adapt each chain's step size, then draw with the median: one may have got stuck."""
        space, executable = self._soft.space, self._soft.executable

        def run(tuning: Tuning, warmup: int, count: int) -> Draws:
            start, part = bar.n, share * (warmup + count) / (stage.warmup + stage.draws + 2)

            def advance_to(done: float) -> None:
                bar.update(start + part * done - bar.n)

            depth = stage.depth(tuning.step_size)
            tuning = replace(tuning, acceptance=stage.acceptance, max_depth=depth)
            seed = int(self._rng.integers(2**31))
            draws = run_nuts(space, executable, data, tuning, warmup, count, seed, advance_to)
            self.gradients += draws.gradients
            return draws

        if stage.warmup:
            tuning = tuning.after(run(tuning, stage.warmup, 2))  # cmdstanpy needs two draws
        draws = run(tuning, 0, stage.draws)
        logger.debug(
            "step size %.3f; by chain, acceptance %s, divergent %s, target %s",
            draws.step_size,
            *(draws.statistics[name].mean(1).round(3) for name in ("acceptance_rate", "diverging")),
            np.median(draws.log_target, axis=1).round(),
        )
        return draws

    def _draw_after_trials(self, data: Path, tuning: Tuning, stage: Stage, bar: tqdm) -> Draws:
        """Shorten the steps until few diverge. That is warm-up, so only the last trial is kept."""
        if stage.draws < 2 * TRIAL_DRAWS:
            return self._draw(data, tuning, stage, bar)
        trial = replace(stage, draws=TRIAL_DRAWS)
        for _ in range(MAX_TRIALS):
            bar.update(-bar.n)
            draws = self._draw(data, tuning, trial, bar, share=0.25)
            if draws.divergent < MAX_DIVERGENT:
                break
            step_size = next_step_size(draws.step_size, draws.divergent)
            tuning, trial = (
                replace(tuning.after(draws), step_size=step_size),
                replace(trial, warmup=0),
            )
        rest = replace(stage, warmup=0, draws=stage.draws - TRIAL_DRAWS)
        return draws.followed_by(self._draw(data, tuning.after(draws), rest, bar, share=0.55))

    def _corrected(self, draws: Draws, earlier: Run | None, bar: tqdm) -> Run:
        """Evaluate the exact likelihood, and judge the draws together with `earlier` ones."""
        model = self._model
        points = draws.coordinates.swapaxes(0, 1).reshape(-1, len(model.free))
        exact = self._exact(model.values_at(points), lambda share: bar.update(0.199 * share))
        if earlier:
            draws, exact = earlier.draws.followed_by(draws), earlier.exact.followed_by(exact)
        log_target = exact.log_target.reshape(draws.log_target.T.shape).T
        correction = correct(log_target - draws.log_target)
        picks = correction.resample(self._rng)
        found = diagnose(model.free, model.hubble_names, draws, picks, correction)
        bar.set_postfix_str(str(found))
        bar.update(1 - bar.n)
        logger.debug("%d draws a chain: %s", picks.shape[1], found)
        return Run(draws, exact, correction, picks, found)
