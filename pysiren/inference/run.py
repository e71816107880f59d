"""The draws that count, corrected and judged."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property, reduce

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from pysiren.engine.nuts import Draws
from pysiren.inference import settings
from pysiren.inference.diagnostics import MAX_DIVERGENT, Diagnostics, diagnose
from pysiren.inference.likelihood import Exact
from pysiren.inference.weights import Correction, correct
from pysiren.models.model import Model


@dataclass(frozen=True, eq=False)
class Stretch:
    """A block of draws, with the exact likelihood at each: every chain's first, and so on."""

    draws: Draws
    jumped: np.ndarray
    exact: Exact
    pilot: int  # the number of the one that made its stand-in
    log_integral: float  # of the stand-in
    integral_error: float

    def __str__(self) -> str:
        jumps = np.flatnonzero(np.pad(self.jumped, ((0, 0), (0, 1)), constant_values=True))
        statistics = self.draws.statistics
        return (
            f"{self.jumped.shape[1]} draws: {self.jumped.mean():.0%} jumps, longest tour "
            f"{np.diff(jumps, prepend=0).max()}, step {statistics['step_size'].mean():.2f}, "
            f"{statistics['diverging'].sum():.0f} divergent, {self.void.sum()} void, "
            f"ln Z {self.log_integral:.2f}"
        )

    @cached_property
    def log_ratio(self) -> np.ndarray:
        """The exact posterior over the stand-in, by chain and draw."""
        exact = np.nan_to_num(self.exact.log_posterior, nan=-np.inf, neginf=-np.inf)
        return exact.reshape(-1, len(self.draws)).T - self.draws.log_density

    @cached_property
    def void(self) -> np.ndarray:
        """The draws that the stand-in overrates so far that they have next to no weight."""
        usual = np.quantile(self.log_ratio, 0.9, method="higher")
        return ~(self.log_ratio > usual - settings.VOID)

    @property
    def misled(self) -> bool:
        """Whether the stand-in is too rough, or has held a chain in a mode that is not there."""
        stayed = (self.void & ~self.jumped).mean(axis=1).max()
        rough = correct(self.log_ratio).efficiency < settings.MIN_EFFICIENCY
        return bool(rough or self.void.all() or stayed > settings.VOID_SHARE)


def after_warm_up(stretches: list[Stretch]) -> list[Stretch]:
    """Without the first few, if the rest are worth more than all. They were drawn while the
    proposal and the step size were still being learned."""

    def worth(first: int) -> float:
        draws = reduce(Draws.followed_by, (each.draws for each in stretches[first:]))
        effective = np.nan_to_num(array_stats.ess(np.moveaxis(draws.coordinates, -1, 0))).min()
        return effective / max(draws.statistics["diverging"].mean() / MAX_DIVERGENT, 1) ** 4

    # A verdict on a short end would be mostly noise.
    lengths = np.cumsum([each.jumped.shape[1] for each in stretches])
    return stretches[max(range(np.sum(lengths <= 0.7 * lengths[-1]) + 1), key=worth) :]


@dataclass(frozen=True, eq=False)
class Run:
    """Stretches, one after another."""

    stretches: Sequence[Stretch]
    correction: Correction
    picks: np.ndarray  # (chain, draw): the equally weighted draws, by number within their chain
    diagnostics: Diagnostics

    @classmethod
    def judged(
        cls,
        model: Model,
        names: list[str],
        stretches: Sequence[Stretch],
        min_ess: int,
        rng: np.random.Generator,
    ) -> Run:
        """By the parameters of these `names`."""
        pairs = zip(stretches, _log_mean_ratios(stretches), strict=True)
        correction = correct(np.hstack([each.log_ratio - mean for each, mean in pairs]))
        picks = correction.resample(rng)
        table = np.concatenate([each.exact.values for each in stretches])
        columns = dict(zip(model.parameters, table.T, strict=True))
        values = {name: columns[name].reshape(-1, len(picks)).T for name in names}
        divergent = np.hstack([each.draws.statistics["diverging"] for each in stretches]).mean()
        found = diagnose(values, model.hubble_names, divergent, picks, correction, min_ess)
        return cls(stretches, correction, picks, found)

    @property
    def length(self) -> int:
        """The draws in each chain."""
        return self.picks.shape[1]

    @property
    def draws(self) -> Draws:
        return reduce(Draws.followed_by, (each.draws for each in self.stretches))

    @property
    def jumped(self) -> np.ndarray:
        return np.hstack([each.jumped for each in self.stretches])

    @property
    def raw(self) -> Exact:
        """At the sampler's own draws, chain after chain."""
        return self._at(np.broadcast_to(np.arange(self.length), self.picks.shape))

    @cached_property
    def final(self) -> Exact:
        """At the equally weighted draws, chain after chain."""
        return self._at(self.picks)

    @property
    def integral(self) -> tuple[float, float]:
        """ln of the exact posterior's, and its error: the stand-in's times the mean weight."""
        logs, errors = np.transpose([(x.log_integral, x.integral_error) for x in self.stretches])
        shares = np.array([each.jumped.shape[1] for each in self.stretches]) / self.length
        weights = self.correction.weights / self.correction.weights.mean()
        variance = np.sum((shares * errors) ** 2) + array_stats.mcse(weights) ** 2
        return shares @ (logs + _log_mean_ratios(self.stretches)), np.sqrt(variance)

    def _at(self, numbers: np.ndarray) -> Exact:
        """Stretch by stretch, since a copy of them all can take gigabytes."""
        chains = len(numbers)
        rows = (chains * numbers + np.arange(chains)[:, None]).ravel()
        found, start = self.stretches[0].exact[np.zeros_like(rows)], 0
        for each in self.stretches:
            own = np.flatnonzero((start <= rows) & (rows < start + each.jumped.size))
            for field in fields(found):
                getattr(found, field.name)[own] = getattr(each.exact, field.name)[rows[own] - start]
            start += each.jumped.size
        return found


def _log_mean_ratios(stretches: Sequence[Stretch]) -> np.ndarray:
    """For each stretch, over all that share its stand-in."""
    means = {}
    for pilot in {each.pilot for each in stretches}:
        ratios = np.hstack([each.log_ratio for each in stretches if each.pilot == pilot])
        means[pilot] = np.nan_to_num(logsumexp(ratios) - np.log(ratios.size), neginf=0)
    return np.array([means[each.pilot] for each in stretches])
