"""Which events drive a result."""

from functools import lru_cache, partial

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from pysiren.basics.errors import unknown
from pysiren.basics.files import PathLike
from pysiren.engine.processes import workspace
from pysiren.engine.samples import samples_drawn
from pysiren.inference.likelihood import Likelihood
from pysiren.inference.weights import correct
from pysiren.results.fits import Fit, as_fit
from pysiren.results.summaries import central

# From here on the weights have no finite variance, so a standard error says nothing.
MAX_KHAT = 0.5
MAX_ERROR = 0.05  # in standard deviations: that of the mean itself, with 400 effective draws
# An event walls the posterior in if it alone blocks this share of some short steps from the draws.
_STEPS, _BLOCKED = 1000, 0.01
_RULED_OUT = -1000  # stands for ln 0, so that it can be taken out of a sum again


def influence(
    fit: Fit | PathLike, parameter: str | None = None, probability: float = 0.9
) -> pd.DataFrame:
    """For each event, the change that leaving it out makes to a parameter; the largest first.

    `shift` is that of the posterior mean, with the standard `error` that the finite draws leave.
    `sigma` is the shift in standard deviations, and `width` the new one over the old. `low` and
    `high` are the shifts of the ends of the central interval that holds `probability`. The draws
    are reweighted, which is not `reliable` if the posterior without the event reaches where they
    are few: fit again with `exclude` for such an event.
    """
    fit = as_fit(fit)
    name = parameter or fit.model.headline
    if name not in fit.model.free:
        raise unknown("free parameter", name, fit.model.free)
    values, ends = fit.draws(name), central(probability)[::2]
    log_factors, neff = (each.reshape(values.size, -1) for each in _event_terms(fit))
    whole, rest = _log_targets(fit, log_factors, neff, fit.statistic("injection_neff"))
    log_ratios, walls = (rest - whole).T.reshape(-1, *values.shape), _walls(fit, whole, rest)
    rows = {}
    for event, log_ratio, wall in zip(fit.catalog.names, log_ratios, walls, strict=True):
        without = correct(log_ratio)
        mean = np.sum(without.weights * values)
        # Each draw's part in the shift. The error allows for neighbours in a chain being alike.
        parts = values.size * without.weights * (values - mean) - (values - values.mean())
        error = float(np.nan_to_num(array_stats.mcse(parts)))
        rows[event] = {
            "shift": mean - values.mean(),
            "error": error,
            "sigma": (mean - values.mean()) / values.std(),
            "width": np.sqrt(np.sum(without.weights * (values - mean) ** 2)) / values.std(),
            **_end_shifts(values, without.weights, ends),
            "khat": without.khat,
            "reliable": without.khat < MAX_KHAT and error < MAX_ERROR * values.std() and not wall,
        }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(columns=name)
    return table.sort_values("shift", key=np.abs, ascending=False)


def _end_shifts(values: np.ndarray, weights: np.ndarray, ends: np.ndarray) -> dict[str, float]:
    """How the weights move the quantiles at these two probabilities, with standard errors."""
    order = np.argsort(values, axis=None)
    ranked, heavy = values.ravel()[order], weights.ravel()[order]
    quantile = partial(np.interp, xp=np.cumsum(heavy) - heavy / 2, fp=ranked)
    found: dict[str, float] = {}
    for label, share in zip(("low", "high"), ends, strict=True):
        old, new = np.quantile(ranked, share, method="hazen"), quantile(share)
        parts = values.size * weights * ((values < new) - share) - ((values < old) - share)
        scatter = np.nan_to_num(array_stats.mcse(parts))  # of the share below
        error = (quantile(share + scatter) - quantile(share - scatter)) / 2
        found |= {label: new - old, f"{label} error": error}
    return found


@lru_cache(maxsize=1)  # a report's table and figure ask in turn
def _event_terms(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """ln of each event's factor in L, and its effective samples, at each draw."""
    if {"log_likelihood", "event_stats"} <= fit.tree.children.keys():
        log_factor, neff = fit.tree["log_likelihood/events"], fit.tree["event_stats/neff"]
        return np.asarray(log_factor, dtype=float), np.asarray(neff, dtype=float)
    with workspace() as space:  # format 1 does not require those groups
        values = fit.points()[list(fit.model.parameters)].to_numpy()
        found = Likelihood(space, fit.catalog, fit.model)(values)
    return found.event_log_likelihood, found.neff[:, :-1]


def _log_targets(
    fit: Fit, log_factors: np.ndarray, neff: np.ndarray, injection_neff: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """ln(L × guard) with every event, and without each: by point and event."""
    guard, events = fit.model.guard, neff.shape[1]
    log_factors, neff = np.fmax(log_factors, _RULED_OUT), np.fmax(neff, 1)
    variances = np.maximum(1 / neff - 1 / samples_drawn(fit.catalog.distinct)[:-1], 0)
    total, variance = (each.sum(axis=1, keepdims=True) for each in (log_factors, variances))
    padded = np.pad(neff, ((0, 0), (0, 1)), constant_values=np.inf)
    least, second = np.partition(padded, 1, axis=1)[:, :2, None].swapaxes(0, 1)

    def log_guard(variance: np.ndarray, least: np.ndarray, events: int) -> np.ndarray:
        found = injection_neff[:, None]
        load = guard.load(variance + events**2 / found, least, found, events)
        return np.fmax(guard.log_factor(load), _RULED_OUT)

    without = log_guard(variance - variances, np.where(neff == least, second, least), events - 1)
    return total + log_guard(variance, least, events), total - log_factors + without


def _walls(fit: Fit, whole: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Whether each event cuts the posterior off sharply. No weight can show what lies beyond.

    An event that is known exactly can, at an edge of the population; and any, at a hard guard.
    """
    model, catalog = fit.model, fit.catalog
    if model.guard.kind == "smooth" and samples_drawn(catalog.distinct).min() > 1:
        return np.zeros(len(catalog.names), dtype=bool)
    x = np.concatenate(fit.coordinates)
    start, ahead, behind = np.random.default_rng(0).choice(x, (3, _STEPS))
    with workspace() as space:
        steps = start + (ahead - behind) / np.sqrt(x.shape[1])
        exact = Likelihood(space, catalog, model).at(steps)
    exact = exact[np.isfinite(exact.log_prior) & (exact.sums[:, -1] > 0)]
    terms = exact.event_log_likelihood, exact.neff[:, :-1], exact.neff[:, -1]
    new_whole, new_rest = _log_targets(fit, *terms)
    heavier_than_any_draw = new_rest - new_whole > np.max(rest - whole, axis=0) + 1
    good_otherwise = new_rest > np.quantile(rest, 0.01, axis=0)
    return np.sum(heavier_than_any_draw & good_otherwise, axis=0) > _BLOCKED * _STEPS
