"""Where the chains jump to, and how that is learned from points at which the posterior is known."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from pysiren.engine.stand_in import StandIn
from pysiren.inference import settings
from pysiren.inference.mixture import Mixture
from pysiren.inference.weights import chances, effective


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points, with ln of three densities at each, up to constants."""

    points: np.ndarray
    log_prior: np.ndarray
    log_density: np.ndarray  # of the stand-in for the posterior
    log_source: np.ndarray  # of what they were drawn from

    def __getitem__(self, rows: np.ndarray) -> Cloud:
        return Cloud(*(getattr(self, each.name)[rows] for each in fields(self)))

    @classmethod
    def joined(cls, clouds: Sequence[Cloud]) -> Cloud:
        names = [each.name for each in fields(cls)]
        return cls(*(np.concatenate([getattr(each, name) for each in clouds]) for name in names))

    @property
    def allowed(self) -> Cloud:
        return self[np.isfinite(self.log_density)]

    @property
    def log_weights(self) -> np.ndarray:
        return self.log_density - self.log_source

    @np.errstate(invalid="ignore")
    def log_ratio(self, heat: float, log_source: np.ndarray) -> np.ndarray:
        """The prior times the likelihood to the power `heat`, over a source. Where that is zero it
        is only very low, so that a few allowed points do not shrink a proposal to nothing."""
        found = heat * self.log_density + (1 - heat) * self.log_prior - log_source
        finite = found[allowed := np.isfinite(found)]
        lowest = finite.min() - 10 * np.ptp(finite) - 100 if allowed.any() else 0
        return np.where(allowed, found, lowest)

    def thinned(self, count: float, rng: np.random.Generator) -> Cloud:
        """About `count` of the points that matter most, standing for all."""
        chance = chances(
            np.sum([weighed([self], heat)[0] for heat in settings.HEATS], axis=0), count
        )
        kept = rng.random(len(chance)) < chance
        return replace(self[kept], log_source=self.log_source[kept] + np.log(chance[kept]))

    def reweighed(self, target: StandIn, count: float, rng: np.random.Generator) -> Cloud:
        """Thinned, for another stand-in."""
        cloud = self.thinned(count, rng)
        return Cloud(cloud.points, *target.at(cloud.points), cloud.log_source)


def weighed(clouds: Sequence[Cloud], heat: float) -> tuple[np.ndarray, float]:
    """Weights that sum in each cloud to its effective number; and the power, under 1 if all have
    too few to learn from, that they were raised to (Korba & Portier 2022, arXiv:2110.15590)."""
    log_weights = [each.log_ratio(heat, each.log_source) for each in clouds]
    usually = settings.least_effective(clouds[0].points.shape[1])
    needed = min(usually, sum(map(len, log_weights)) / 2)

    def at(log_power: float) -> np.ndarray:
        shares = (softmax(np.exp(log_power) * each) for each in log_weights)
        return np.concatenate([each * effective(each) for each in shares])

    def surplus(log_power: float) -> float:
        return at(log_power).sum() - needed

    log_power = 0 if surplus(0) >= 0 else brentq(surplus, -740, 0, xtol=0.02)
    return at(log_power), np.exp(log_power)


def resampled(
    clouds: Sequence[Cloud], heat: float, count: float, rng: np.random.Generator
) -> tuple[Cloud, np.ndarray]:
    """`count` distinct points, or twice the effective number if less; and the weights left."""
    return _picked(clouds, weighed(clouds, heat)[0], count, rng)


def _picked(
    clouds: Sequence[Cloud], weights: np.ndarray, count: float, rng: np.random.Generator
) -> tuple[Cloud, np.ndarray]:
    chance = chances(weights, min(count, 2 * weights.sum()))
    order = rng.permutation(len(chance))
    kept = order[np.diff(np.floor(np.cumsum(chance[order]) + rng.random()), prepend=0) > 0]
    return Cloud.joined(clouds)[kept], weights[kept] / chance[kept]


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mixture for each of `settings.HEATS`."""

    mixtures: Sequence[Mixture]

    @classmethod
    def fitted(
        cls, clouds: Sequence[Cloud], rng: np.random.Generator, earlier: Proposal | None = None
    ) -> Proposal:
        """It starts from the `earlier` components, so as not to lose a mode; and from a new one
        for the points at which they were far too thin."""
        mixtures = []
        for k, heat in enumerate(settings.HEATS):
            of_all, power = weighed(clouds, heat)
            cloud, weights = _picked(clouds, of_all, 2 * settings.CLOUD_POINTS, rng)
            parts = np.ones((1, len(weights)))
            if earlier:
                misfit = cloud.log_ratio(heat, earlier.mixtures[k].log_density(cloud.points))
                low, high = np.quantile(
                    misfit, [0.25, 0.75], weights=weights, method="inverted_cdf"
                )
                missed = misfit > high + 1.5 * (high - low) + 1  # Tukey's fence
                parts = np.vstack([earlier.mixtures[k].parts(cloud.points) * ~missed, missed])
            found = Mixture.fitted(cloud.points, weights, rng, parts)
            widening = 1 + settings.WIDENING * (1 - power)
            mixtures.append(replace(found, roots=widening * found.roots))
        return cls(mixtures)

    @property
    def dimensions(self) -> int:
        return self.mixtures[0].means.shape[1]

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        counts = zip(self.mixtures, rng.multinomial(count, settings.HEAT_SHARES), strict=True)
        return rng.permutation(np.concatenate([each.draw(int(own), rng) for each, own in counts]))

    def log_density(self, points: np.ndarray) -> np.ndarray:
        parts = np.array([each.log_density(points) for each in self.mixtures])
        return np.logaddexp.reduce(parts + np.log(settings.HEAT_SHARES)[:, None])
