"""Compress, sample, correct; and go on until the diagnostics are met or the budget is spent."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from pysiren.engine.inputs import SOFT, sampling_data, write_data
from pysiren.engine.nuts import Draws, Tuning, run_nuts
from pysiren.inference.compress import Compressor
from pysiren.inference.correct import Correction, correct
from pysiren.inference.diagnostics import Diagnostics, diagnose
from pysiren.inference.likelihood import Exact, Likelihood
from pysiren.inference.stages import MAIN, PILOTS, Stage, more_draws, revised
from pysiren.inference.start import find_starts, merit

logger = logging.getLogger(__name__)

_BAR = "{desc:12} {percentage:3.0f}%|{bar:20}| {elapsed}{postfix}"
_REGION_DRAWS = 600


@dataclass(frozen=True, eq=False)
class Run:
    """Draws on one subset, with the exact likelihood at each: every chain's first, and so on."""

    draws: Draws
    exact: Exact
    correction: Correction
    picks: np.ndarray  # (chain, draw): the equally weighted draws, by number within their chain
    diagnostics: Diagnostics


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
        starts = find_starts(self._exact, self._rng)
        region = self._soft(self._model.values_at(starts))
        dimensions = starts.shape[1]
        tuning = Tuning(np.resize(starts, (chains, dimensions)), 0.2 * np.eye(dimensions))
        for number, pilot in enumerate(PILOTS, start=1):
            with self._bar(f"Pilot {number}") as bar:
                draws = self._draw(self._prepare(pilot, region), tuning, pilot, bar)
                region, tuning = self._learn(draws, region, tuning)
                bar.update(1 - bar.n)

        stage, left = MAIN, max_draws
        while True:
            run, better = self._run_stage(stage, region, tuning, left)
            left -= run.picks.shape[1]
            if better is None:
                return run
            if better.resolution != stage.resolution:
                self._soft = self._exact.at_resolution(better.resolution)
                self._compressor = Compressor(self._soft)
            stage = better
            region, tuning = self._learn(run.draws, region, tuning)

    def _run_stage(
        self, stage: Stage, region: Exact, tuning: Tuning, left: int
    ) -> tuple[Run, Stage | None]:
        """Draw on one subset for as long as that helps. Also gives the stage to try next, if any."""
        data = self._prepare(stage, region)
        run, block = None, replace(stage, draws=min(stage.draws, left))
        while True:
            with self._bar("Sampling on" if run else "Sampling") as bar:
                draws = self._draw(data, tuning, block, bar)
                run = self._corrected(draws, run, bar)
            left -= block.draws
            found = run.diagnostics
            if not found.problems or not left:
                return run, None
            # Starting again discards these draws, so it needs a budget that can replace them.
            if (better := revised(stage, found)) and left >= max(stage.draws, run.picks.shape[1]):
                return run, better
            tuning = replace(tuning, starts=draws.coordinates[:, -1], step_size=draws.step_size)
            block = replace(stage, warmup=0, draws=min(more_draws(run.picks.shape[1], found), left))

    def _bar(self, label: str) -> tqdm:
        return tqdm(desc=label, total=1, bar_format=_BAR, disable=not self._progress)

    def _prepare(self, stage: Stage, region: Exact) -> Path:
        """Write the sampler's data, on a subset fitted to `region`."""
        samples = self._soft.samples
        if self._compress:
            samples = self._compressor(region, stage.recipe, self._rng)
        self.subset_size = len(samples)
        time = self._soft.catalog.observing_time
        data = sampling_data(self._model, samples, stage.resolution, self._soft.drawn, time)
        return write_data(self._soft.space.new_path(".json"), data)

    def _draw(self, data: Path, tuning: Tuning, stage: Stage, bar: tqdm) -> Draws:
        """Adapt each chain's step size, then draw with the median: one may have got stuck."""
        tuning = replace(tuning, acceptance=stage.acceptance, max_depth=stage.max_depth)
        for warmup, count in [(stage.warmup, 2)] * bool(stage.warmup) + [(0, stage.draws)]:
            start, part = bar.n, 0.85 * (warmup + count) / (stage.warmup + stage.draws + 2)
            seed = int(self._rng.integers(2**31))
            draws = run_nuts(
                self._soft.space, self._soft.executable, data, tuning, warmup, count, seed,
                lambda share, start=start, part=part: bar.update(start + part * share - bar.n),
            )  # fmt: skip
            self.gradients += draws.gradients
            tuning = replace(tuning, starts=draws.coordinates[:, -1], step_size=draws.step_size)
        logger.debug("%s", _debug(draws))
        return draws

    def _corrected(self, draws: Draws, earlier: Run | None, bar: tqdm) -> Run:
        """Evaluate the exact likelihood, and judge the draws together with `earlier` ones."""
        model = self._model
        points = draws.coordinates.swapaxes(0, 1).reshape(-1, len(model.free))
        exact = self._exact(model.values_at(points), lambda share: bar.update(0.149 * share))
        if earlier:
            draws, exact = earlier.draws.followed_by(draws), earlier.exact.followed_by(exact)
        log_target = exact.log_target.reshape(draws.log_target.T.shape).T
        correction = correct(log_target - draws.log_target)
        picks = correction.resample(self._rng)
        found = diagnose(model.free, model.hubble_names, draws, picks, correction)
        bar.set_postfix_str(
            f"R-hat {found.worst_rhat[1]:.3f}, ESS {found.least_ess[1]:.0f}, "
            f"k-hat {found.khat:.2f}, efficiency {found.efficiency:.0%}"
        )
        bar.update(1 - bar.n)
        logger.debug("%s", _debug2(found, picks))
        return Run(draws, exact, correction, picks, found)

    def _learn(self, draws: Draws, region: Exact, tuning: Tuning) -> tuple[Exact, Tuning]:
        """The region and the tuning for the next stage, from the draws that all samples accept."""
        chains, length, dimensions = draws.coordinates.shape
        x = draws.coordinates[:, :: -(-chains * length // _REGION_DRAWS)]
        points = x.reshape(-1, dimensions)
        found = self._soft(self._model.values_at(points))
        score = merit(found) - 0.5 * np.sum(points**2, axis=1)
        good = score > np.quantile(score, 0.75, method="higher") - 8 - 2 * np.sqrt(dimensions)
        if good.sum() < 10:
            return region, tuning
        covariance = np.atleast_2d(np.cov(points[good].T))
        trust = good.sum() / (good.sum() + 3 * dimensions)
        covariance = trust * covariance + (1 - trust) * np.diag(np.diag(covariance) + 1e-6)
        # Each chain goes on from its own last good draw, unless it has none.
        starts = [
            own[keep][-1] if keep.any() else self._rng.choice(points[good])
            for own, keep in zip(x, good.reshape(chains, -1), strict=True)
        ]
        return found[good], Tuning(np.array(starts), covariance, draws.step_size)


def _debug(d):
    s = d.statistics
    return f"  steps {s['n_steps'].mean(1).round()} eps {d.step_size:.3f} div {s['diverging'].mean(1).round(3)} acc {s['acceptance_rate'].mean(1).round(2)} lnL {np.median(d.log_target, 1).round()}"


def _debug2(f, p):
    t = f.table.to_dataframe().sort_values("ess_bulk").head(4)
    return f"n={p.shape[1]} ESS {f.least_ess[1]:.0f} k {f.khat:.2f} eff {f.efficiency:.2f} imb {f.chain_imbalance:.2f} {f.worst_rhat[0]} {f.worst_rhat[1]:.3f} {t.ess_bulk.round().to_dict()}"
