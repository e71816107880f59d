"""One model under two priors: their ratio, and what draws under the old one cannot have seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pysiren.engine.prior import JointPrior
from pysiren.inference.likelihood import Exact, Likelihood
from pysiren.results.coordinates import with_values

# A posterior's density at a bound is measured over this many of its standard deviations.
EDGE = 0.25
_PROBES = 300  # each costs a value of the likelihood


@dataclass(frozen=True, eq=False)
class PriorChange:
    """The two models differ only in priors that options gave."""

    old: JointPrior
    new: JointPrior

    @cached_property
    def names(self) -> list[str]:
        """The parameters whose priors differ."""
        old, new = self.old.model, self.new.model
        return [name for name in new.free if new.parameters[name] != old.parameters[name]]

    def log_ratio(self, coordinates: np.ndarray, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """ln(new / old) up to a constant, at rows of either's coordinates with these `values` of
        the parameters that differ: +∞ where only the new one reaches."""
        new, old = (_log_density(prior, coordinates, values) for prior in (self.new, self.old))
        with np.errstate(invalid="ignore"):
            return np.where(np.isfinite(new), new - old, -np.inf)

    def beyond_bounds(self, name: str, draws: np.ndarray) -> float:
        """The new posterior beyond the old bounds over that within, whose `draws` these are, if
        the likelihood keeps its level at each bound for one more standard deviation."""
        cdf, spread, found = self.new.model.parameters[name].distribution.cdf, draws.std(), 0.0
        for bound, outwards in zip(self.old.model.parameters[name].support, (-1, 1), strict=True):
            if near := np.mean(np.abs(draws - bound) < EDGE * spread):
                inner, outer = np.abs(np.diff(cdf(bound + outwards * spread * np.r_[-EDGE, 0, 1])))
                found += near * outer / inner
        return found

    def unvisited(
        self,
        likelihood: Likelihood,
        coordinates: np.ndarray,
        exact: Exact,
        rng: np.random.Generator,
    ) -> dict[str, float]:
        """By parameter, the new posterior where a weight would exceed that of any draw, over the
        rest. `coordinates` and `exact` are those of its draws.

        Each draw is moved along that parameter to a place from its new prior, so this finds what
        lies far off, unless the other parameters must move too.
        """
        model, count = self.new.model, len(coordinates)
        values = dict(zip(model.parameters, exact.values.T, strict=True))
        heaviest = self.log_ratio(coordinates, values).max()
        moves, unseen = {}, {}
        for name in self.names:
            shares = (rng.permutation(count) + 0.5) / count
            moves[name] = values | {name: model.parameters[name].distribution.ppf(shares)}
            unseen[name] = np.flatnonzero(self.log_ratio(coordinates, moves[name]) > heaviest + 1)
        kept = min(_PROBES / max(sum(map(len, unseen.values())), 1), 1)
        at_draws = exact.log_target + _log_density(self.new, coordinates, values)
        found = dict.fromkeys(self.names, 0.0)
        for name in (name for name in self.names if len(unseen[name])):
            rows = rng.choice(unseen[name], int(np.ceil(kept * len(unseen[name]))), replace=False)
            moved = {key: column[rows] for key, column in moves[name].items()}
            there = likelihood.at(with_values(model, coordinates[rows], moved)[0]).log_target
            there += _log_density(self.new, coordinates[rows], moved)
            there -= model.parameters[name].distribution.logpdf(moved[name])
            # Any density of where a move starts makes the mean unbiased (Gelfand & Dey 1994).
            low, high = np.quantile(values[name], [0.05, 0.95])
            start = ((low <= values[name]) & (values[name] <= high))[rows] / (high - low)
            ratios = np.exp(np.minimum(np.nan_to_num(there - at_draws[rows], nan=-np.inf), 50))
            found[name] = float(np.mean(start * ratios)) * len(unseen[name]) / count
        return found


def _log_density(
    prior: JointPrior, coordinates: np.ndarray, values: Mapping[str, np.ndarray]
) -> np.ndarray:
    coordinates, inside = with_values(prior.model, coordinates, values)
    found = np.full(len(inside), -np.inf)
    if inside.any():
        found[inside] = prior.at(coordinates[inside], jacobian=False)[1]
    return found
