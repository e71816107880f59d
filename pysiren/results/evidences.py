"""The evidence of a fit, and Bayes factors between fits."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike
from pysiren.engine.prior import JointPrior
from pysiren.engine.processes import workspace
from pysiren.inference.integrals import averaged, halves, prior_integral
from pysiren.inference.likelihood import Exact, Likelihood
from pysiren.models.guard import Guard
from pysiren.results.fits import Fit, as_fit
from pysiren.results.summaries import TOUCHED

logger = logging.getLogger(__name__)

POINTS = 4000
# The guard's threshold is moved by these factors, where at least this many draws are effective.
THRESHOLD_FACTORS = (0.25, 0.5, 2.0)
_MIN_EFFECTIVE = 50
# The draws alone say nothing of a looser guard if more than this share of them touch it.
_HELD_BACK = 0.01
_DRAWS_CHECKED, _UNCHANGED = 20, 0.1  # in ln L


@dataclass(frozen=True)
class Evidence:
    """ln Z = ln ∫ L × guard × prior, up to a constant that depends only on the catalog."""

    log_z: float
    error: float
    by_threshold: Mapping[float, float]  # ln Z with the guard's threshold times each key, or NaN


def evidence(
    fit: Fit | PathLike, *, points: int | None = None, seed: int = 0, cores: int | None = None
) -> Evidence:
    """The one that came with the fit. With `points`, or if it has none, a bridge between its draws
    and so many new evaluations of the exact likelihood."""
    fit = as_fit(fit)
    if points is not None and points < 100:
        raise PysirenError(f"The evidence needs at least 100 points, not {points}.")
    if not fit.converged:
        logger.warning(
            "The fit of %s has NOT CONVERGED: do not trust its evidence.", fit.model.name
        )
    if points or "evidence" not in fit.tree.children:
        return _bridged(fit, points or POINTS, np.random.default_rng(seed), cores)
    log_z, error = (float(fit.tree["evidence"][name]) for name in ("log_z", "error"))
    guard, loads = fit.model.guard, fit.statistic("guard_load")
    moved = _by_threshold(log_z, guard, -guard.log_factor(loads), loads)
    if np.mean(loads > TOUCHED) > _HELD_BACK:
        moved |= {factor: np.nan for factor in moved if factor > 1}
    return Evidence(log_z, error, moved)


def _bridged(fit: Fit, points: int, rng: np.random.Generator, cores: int | None) -> Evidence:
    guard = fit.model.guard
    x, picks = fit.coordinates, np.asarray(fit.tree["sample_stats/raw_draw"])
    load, log_target = (
        np.take_along_axis(fit.tree["raw_sample_stats"][name].values, picks, axis=1)
        for name in ("guard_load", "log_target")
    )
    estimates, moved = [], []
    with workspace(cores) as space:
        likelihood, prior = Likelihood(space, fit.catalog, fit.model), JointPrior(space, fit.model)
        _check_unchanged(fit, likelihood)
        at_draws = log_target + prior.at(np.concatenate(x))[1].reshape(load.shape)
        unguarded = at_draws - guard.log_factor(load)  # which is finite at every draw
        found: list[Exact] = []

        def log_posterior(new: np.ndarray) -> np.ndarray:
            found.append(likelihood.at(new))
            return found[-1].log_posterior

        for half, used in halves(x, at_draws, log_posterior, points, rng):
            estimates.append(half)
            exact = found[-1]
            log_weights = np.append(unguarded[:, used], exact.log_unguarded + exact.log_prior)
            log_weights -= half.log_mixture + np.log(2)
            moved.append((log_weights, np.append(load[:, used], exact.guard_load)))
        of_prior = prior_integral(prior, rng) or prior_integral(prior, rng, 16, max_rhat=1.05)
    if not of_prior:
        raise PysirenError(
            f"Draws from the prior of {fit.model.name} do not converge, so it cannot be "
            "normalised. Check that it is proper, and write a hierarchical prior in its "
            "non-centred form."
        )
    of_posterior = averaged(estimates)
    log_z, error = of_posterior[0] - of_prior[0], np.hypot(of_posterior[1], of_prior[1])
    log_weights, loads = (np.concatenate(each) for each in zip(*moved, strict=True))
    return Evidence(float(log_z), float(error), _by_threshold(log_z, guard, log_weights, loads))


def _by_threshold(
    log_z: float, guard: Guard, log_weights: np.ndarray, loads: np.ndarray
) -> dict[float, float]:
    """ln Z with the guard moved, from points whose weights are those of no guard."""
    found = dict.fromkeys(THRESHOLD_FACTORS, np.nan)
    for factor in found:
        now, then = (log_weights + guard.log_factor(loads / each) for each in (1, factor))
        enough = np.log(_MIN_EFFECTIVE)
        if np.isfinite(then).any() and 2 * logsumexp(then) - logsumexp(2 * then) > enough:
            found[factor] = float(log_z + logsumexp(then) - logsumexp(now))
    return found


def _check_unchanged(fit: Fit, likelihood: Likelihood) -> None:
    """The bridge joins stored values to new ones, so both must be of one posterior."""
    points = fit.points(_DRAWS_CHECKED)
    now = likelihood(points[list(fit.model.parameters)].to_numpy())
    log_factor = fit.model.guard.log_factor
    stored = fit.statistic("total_log_likelihood") + log_factor(fit.statistic("guard_load"))
    change = now.log_likelihood + log_factor(now.guard_load) - stored[points.index]
    if not np.mean(np.abs(change) < _UNCHANGED) > 0.8:
        raise PysirenError(
            f"The likelihood that the fit of {fit.model.name} has stored is not the one that this "
            "pysiren computes: see the changelog. Fit it again."
        )


def compare(
    fits: Iterable[Fit | PathLike], *, points: int | None = None, cores: int | None = None
) -> pd.DataFrame:
    """ln Z of each fit and its ln B over the first, also with the guard's threshold moved."""
    given = list(fits)
    loaded = [as_fit(each) for each in given]
    labels = [
        f"{i + 1}: {fit.model.name}" if each is fit else str(Path(each))  # type: ignore[arg-type]
        for i, (each, fit) in enumerate(zip(given, loaded, strict=True))
    ]
    if not loaded:
        raise PysirenError("There are no fits to compare.")
    for label, fit in zip(labels, loaded, strict=True):
        if what := difference(fit, loaded[0]):
            raise PysirenError(
                f"{label} and {labels[0]} have different {what}, so their evidences cannot be "
                "compared. Fit both with the same."
            )
    found = [evidence(fit, points=points, cores=cores) for fit in loaded]
    guard, base = loaded[0].model.guard, found[0]
    rows = [
        {
            "model": fit.model.name,
            "converged": fit.converged,
            "ln Z": each.log_z,
            "error": each.error,
            "ln B": each.log_z - base.log_z,
            "ln B error": 0 if each is base else np.hypot(each.error, base.error),
            **{
                f"ln B, {guard.moved(factor)}": value - base.by_threshold[factor]
                for factor, value in each.by_threshold.items()
            },
        }
        for fit, each in zip(loaded, found, strict=True)
    ]
    return pd.DataFrame(rows, labels)


_SHARED = ("catalogs", "guards", "bright sirens", "priors on the rate R0")


def difference(fit: Fit, other: Fit) -> str:
    """What keeps two evidences from being compared, if anything."""
    pairs = zip(_SHARED, _shared(fit), _shared(other), strict=True)
    return next((what for what, ours, theirs in pairs if ours != theirs), "")


def _shared(fit: Fit) -> tuple[object, ...]:
    # The 1/R0 prior cannot be normalised, so it cancels only against itself.
    model = fit.model
    return fit.tree.attrs["catalog_hash"], str(model.guard), model.bright_sirens, not model.max_rate
