"""How much a result owes to its priors."""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import softmax

from pysiren.basics.files import PathLike
from pysiren.compiler.declarations import split_name
from pysiren.engine.prior import JointPrior
from pysiren.engine.processes import workspace
from pysiren.models.variables import LIMITS
from pysiren.results.fits import Fit, as_fit
from pysiren.results.prior_changes import EDGE

# The powers, and the sensitivity that matters, of Kallioinen et al. 2024 (arXiv:2107.14054).
_POWERS, SENSITIVE = (0.99, 1.01), 0.05
CUT_OFF = 0.2  # of its peak density: a normal posterior has 4% beyond such a bound
_SIDES = ("low", "high")


def sensitivity(fit: Fit | PathLike) -> pd.DataFrame:
    """For each free parameter, how the priors shape its posterior.

    `prior` and `likelihood` say how fast it changes as the whole prior, or the likelihood, is
    raised to a power. No power changes a uniform prior, which acts through its bounds: `low` and
    `high` are the posterior's density at each, over its peak. `shift` is the change in the mean of
    H0, in standard deviations, if a bound moves inwards by one of the parameter's own; the larger
    of the two. A bound beyond which the parameter has no meaning is left out.
    """
    fit = as_fit(fit)
    model = fit.model
    draws = np.array([fit.draws(name) for name in model.free])
    parts = {"prior": _log_prior(fit), "likelihood": fit.statistic("total_log_likelihood")}
    table = pd.DataFrame({key: _power_scaled(draws, x) for key, x in parts.items()}, model.free)
    table = table.join(pd.DataFrame([_at_bounds(fit, name) for name in model.free], model.free))
    table["verdict"] = [_verdict(row) for _, row in table.iterrows()]
    return table.rename_axis(columns=model.headline)


def _log_prior(fit: Fit) -> np.ndarray:
    """At each draw. Stan is run only for a prior that a program spells out."""
    free = [fit.model.parameters[name] for name in fit.model.free]
    if all(each.prior for each in free):
        return np.sum([p.distribution.logpdf(fit.draws(p.name).ravel()) for p in free], axis=0)
    with workspace() as space:
        return JointPrior(space, fit.model).at(np.concatenate(fit.coordinates), jacobian=False)[1]


def _power_scaled(draws: np.ndarray, log_factor: np.ndarray) -> np.ndarray:
    """Powers so near 1 give weights that need no smoothing."""
    lower, upper = (softmax((x - 1) * log_factor).reshape(draws.shape[1:]) for x in _POWERS)
    with np.errstate(invalid="ignore"):  # for a constant, such as a corner of a correlation matrix
        found = [array_stats.power_scale_sense(each, lower, upper, *_POWERS) for each in draws]
    return np.nan_to_num(np.array(found, dtype=float))


def _at_bounds(fit: Fit, name: str) -> dict[str, float]:
    values, headline = fit.draws(name).ravel(), fit.draws(fit.model.headline).ravel()
    ranked, width = np.sort(values), EDGE * values.std()
    peak = np.max(np.searchsorted(ranked, ranked + width, "right") - np.arange(len(ranked)))
    found, shifts = dict.fromkeys(_SIDES, np.nan), []
    for side, bound in zip(_SIDES, fit.model.parameters[name].support, strict=True):
        if np.isfinite(bound) and bound not in LIMITS.get(split_name(name)[0], ()):
            found[side] = np.sum(np.abs(values - bound) < width) / peak
            if (kept := np.abs(values - bound) > values.std()).any():
                shifts.append((headline[kept].mean() - headline.mean()) / headline.std())
    return found | {"shift": max(shifts, key=abs, default=np.nan)}


def _verdict(row: pd.Series) -> str:
    found = []
    if row["prior"] >= SENSITIVE:
        found.append("prior and data" if row["likelihood"] >= SENSITIVE else "mostly prior")
    if sides := [side for side in _SIDES if row[side] >= CUT_OFF]:
        found.append("cut off at both bounds" if sides[1:] else f"cut off at the {sides[0]} bound")
    return "; ".join(found)
