"""Making the stand-in that the chains sample: a subset of the samples, and a blur of the edges."""

import logging
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import stats

from pysiren.engine.inputs import SOFT, Resolution
from pysiren.engine.samples import Samples
from pysiren.engine.stand_in import StandIn
from pysiren.inference import settings
from pysiren.inference.compress import Compressor
from pysiren.inference.coverage import ALLOWED_GAIN
from pysiren.inference.likelihood import Exact, Likelihood
from pysiren.inference.proposal import Cloud, resampled
from pysiren.inference.start import find_starts
from pysiren.inference.weights import correct
from pysiren.models.outline import LIBRARY

logger = logging.getLogger(__name__)

_COVERAGE = f"{LIBRARY}functions/coverage.stan"


@dataclass(frozen=True, eq=False)
class Design:
    """What a stand-in is made from."""

    subset: Samples | None = None  # None stands for all the samples
    resolution: Resolution = SOFT
    lenient: bool = True  # of the guard
    probed: bool = False  # whether it has the rows that stand for injections which were not made
    size: float = settings.CLIMBING.size
    region: Exact | None = None  # the points that it was matched at
    suspects: Exact | None = None  # points that an earlier one overrated


class Designer:
    """Each method gives a design that is better informed than the one before."""

    def __init__(
        self, exact: Likelihood, compress: bool, surveyed: int, rng: np.random.Generator
    ) -> None:
        self._exact, self._compress, self._surveyed, self._rng = exact, compress, surveyed, rng
        self._compressor = lru_cache(1)(lambda each: Compressor(exact.at_resolution(each)))

    def stand_in(self, design: Design) -> StandIn:
        exact = self._exact
        samples, target = design.subset or exact.samples, exact.target
        # A stored program may have a library that cannot take the probes.
        if (
            design.probed
            and _COVERAGE in exact.model.program.sources
            and (beyond := exact.beyond())
        ):
            samples = samples.followed_by(beyond)
        target = replace(target, lenient=design.lenient)
        return StandIn(exact.space, exact.model, samples, design.resolution, target)

    def for_prior(self, prior_draws: np.ndarray) -> tuple[Design, np.ndarray]:
        """And some points at which the likelihood is not zero."""
        rough = self._compressor(SOFT).rough
        starts = find_starts(rough.at_resolution(self._exact.resolution), prior_draws, self._rng)
        return self._matched(Design(), rough.at(starts), settings.SEARCHING), starts

    def for_scouts(self, design: Design, clouds: list[Cloud]) -> Design:
        region, _ = self._survey(clouds, 1, self._surveyed)
        return self._matched(self._sharpened(design, region, 0), region, settings.CLIMBING)

    def for_posterior(self, design: Design, clouds: list[Cloud]) -> Design:
        """`design` itself, if it is good enough at points that it was not matched at."""
        region, log_ratio = self._survey(clouds, 1, self._surveyed)
        if correct(log_ratio[None]).efficiency > settings.GOOD_EFFICIENCY:
            return design
        size = settings.SIZE_PER_ERROR * _scatter(log_ratio)
        size = np.clip(size, settings.CLIMBING.size, settings.SAMPLING.size)
        # A posterior that lies beyond a smooth guard's threshold needs the guard itself.
        beyond = self._exact.model.guard.kind == "smooth" and np.mean(region.guard_load > 1) > 0.75
        design = replace(design, size=size, lenient=not beyond)
        overrated = log_ratio < np.median(log_ratio) - settings.VOID / 2
        design = self._sharpened(design, region, self._blur_loss(design, region, overrated))
        for heat, share in zip(settings.HEATS, settings.HEAT_SHARES, strict=True):
            if self._compress:
                more, _ = self._survey(clouds, heat, 2 * share * self._surveyed)
                region = region.followed_by(more)
        return self._matched(design, region, replace(settings.SAMPLING, size=size))

    def repaired(self, design: Design, draws: Exact, void: np.ndarray) -> Design:
        """After `design` has led to these `draws`. It grows, unless its blur is what overrates the
        `void` ones, or it is the first that misled a chain: keeping the samples that are heavy at
        those may then be enough."""
        order = self._rng.permutation(len(void))
        draws, void = draws[order], void[order]
        lost = self._blur_loss(design, draws, void)
        misled = void.mean() >= settings.VOID_SHARE / 4
        grows = not misled or (design.suspects is not None and lost < void.mean() / 2)
        if void.any():
            worst = draws[np.flatnonzero(void & np.isfinite(draws.log_likelihood))[:4]]
            suspects = design.suspects.followed_by(worst) if design.suspects else worst
            design = replace(design, suspects=suspects)
        if grows:
            design = replace(design, size=settings.GROWTH * design.size)
        design = self._sharpened(design, draws, lost, 0.5)
        region = draws.followed_by(design.region) if design.region else draws
        return self._matched(design, region, replace(settings.SAMPLING, size=design.size))

    def _survey(self, clouds: list[Cloud], heat: float, count: float) -> tuple[Exact, np.ndarray]:
        """The exact likelihood at some points, and ln of the exact posterior over the stand-in."""
        cloud = resampled(clouds, heat, count, self._rng)[0].allowed
        exact = self._exact.at(cloud.points)
        return exact, exact.log_posterior - cloud.log_density

    def _blur_error(self, design: Design, points: Exact) -> np.ndarray:
        """The exact ln L, less that of all the samples with the design's blur."""
        blurred = self._compressor(design.resolution).likelihood(points.values).log_likelihood
        return points.log_likelihood - blurred.clip(-1e9)

    def _blur_loss(self, design: Design, region: Exact, overrated: np.ndarray) -> float:
        """The share of the points that are `overrated` because of the blur. They lie where it lets
        an event past an edge, which the scatter of the bulk does not show."""
        if not len(rows := np.flatnonzero(overrated)[: settings.BLUR_POINTS // 2]):
            return 0
        blamed = self._blur_error(design, region[rows]) < -settings.VOID / 2
        return overrated.mean() * blamed.mean()

    def _sharpened(self, design: Design, region: Exact, lost: float, share: float = 1) -> Design:
        """Until the blur's error is this share of the usual limit, and few draws are `lost` to it.
        That loss, and the variance that it adds to ln L, go as its width."""
        points = region[np.arange(len(region.values))[: settings.BLUR_POINTS]]
        excess = _scatter(self._blur_error(design, points)) / settings.BLUR_ERROR / share
        resolution = design.resolution
        most = settings.SHARPEST * resolution.softness / SOFT.softness
        factor = min(max(excess**2, lost / settings.BLUR_LOSS), most)
        return replace(design, resolution=resolution.sharpened(factor)) if factor > 1.3 else design

    def _matched(self, design: Design, region: Exact, recipe: settings.Recipe) -> Design:
        usable = np.flatnonzero(np.isfinite(region.log_likelihood))[: recipe.matched or None]
        design = replace(design, probed=bool(any(region.uncovered_gain[usable] > ALLOWED_GAIN)))
        if not self._compress or not len(usable):
            return design
        region, compress = region[usable], self._compressor(design.resolution)
        subset = compress(region, recipe, self._rng, design.suspects)
        logger.debug("%s rows, blur %.3g", subset and len(subset), design.resolution.softness)
        return replace(design, subset=subset, region=region)


def _scatter(log_ratio: np.ndarray) -> float:
    """Of the bulk: among so few points, a rare spike would decide alone."""
    return float(stats.iqr(log_ratio.clip(-1e6 * (1 + np.arange(len(log_ratio)))), scale="normal"))
