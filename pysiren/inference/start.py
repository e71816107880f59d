"""Searching the prior for places from which the chains can start."""

import numpy as np

from pysiren.basics.errors import PysirenError
from pysiren.inference.likelihood import Exact, Likelihood

# Batches of prior draws, each tried only if those before found too few starts. Wider ones reach
# the corners of the prior, so that an event is not refused for being unusual.
SEARCHES = ((96, 1.0), (400, 1.0), (1500, 1.5))
STARTS = 12


def find_starts(
    likelihood: Likelihood, prior_draws: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The coordinates of the best few of some prior draws, best first."""
    pool = rng.permutation(np.concatenate(prior_draws))
    centre, coordinates = np.median(pool, axis=0), pool[:0]
    tried: Exact | None = None
    for count, width in SEARCHES:
        batch = centre + width * (np.roll(pool, -len(coordinates), axis=0)[:count] - centre)
        coordinates = np.concatenate([coordinates, batch])
        found = likelihood.at(batch)
        tried = tried.followed_by(found) if tried else found
        _refuse_nan(likelihood, tried)
        usable = np.flatnonzero(np.isfinite(tried.log_likelihood + tried.log_prior))
        if len(usable) >= STARTS:
            break
    assert tried is not None
    if not len(usable):
        raise _no_weight(likelihood, tried)
    return coordinates[usable[np.argsort(-merit(tried)[usable])][:STARTS]]


def merit(found: Exact) -> np.ndarray:
    """ln L with a gentle form of the guard, which can be zero over wide areas."""
    penalty = 10 * np.log(np.maximum(found.guard_load, 1))
    return np.nan_to_num(found.log_likelihood - penalty, nan=-np.inf, neginf=-np.inf)


def _refuse_nan(likelihood: Likelihood, tried: Exact) -> None:
    broken = ~np.isfinite(tried.sums).all(axis=1) & np.isfinite(tried.log_prior)
    if broken.any():
        model = likelihood.model
        point = dict(zip(model.parameters, tried.values[np.argmax(broken)], strict=True))
        raise PysirenError(
            f"The density of {model.name} is NaN or infinite for some samples at "
            f"{', '.join(f'{name}={point[name]:.4g}' for name in model.free)}. "
            "Look for a division by zero, or a prior that allows a value with no meaning."
        )


def _no_weight(likelihood: Likelihood, tried: Exact) -> PysirenError:
    names = np.array([*likelihood.catalog.names, "the injections"])
    weighed = tried.sums > 0
    advice = "Check the masses and distances, widen the priors, or leave the event out."
    model = likelihood.model.name
    if (never := ~weighed.any(axis=0)).any():
        return PysirenError(
            f"{model} gives no weight to {', '.join(names[never])} at any of "
            f"{len(weighed):,} points drawn from its priors. {advice}"
        )
    left_out = names[~weighed[np.argmax(weighed.sum(axis=1))]]
    return PysirenError(
        f"At none of {len(weighed):,} points drawn from its priors does {model} give weight to "
        f"every event at once. The best gives none to {', '.join(left_out)}. {advice}"
    )
