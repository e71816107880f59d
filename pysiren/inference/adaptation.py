"""What the draws of one stage teach the next."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from pysiren.engine.inputs import in_slots
from pysiren.engine.nuts import Draws, Tuning
from pysiren.engine.warp import Warp
from pysiren.inference.compress import sparseness
from pysiren.inference.likelihood import Exact, Likelihood
from pysiren.inference.start import merit

_REGION_DRAWS = 600
_WARP_DRAWS = 150
_FAR_POINTS = 24
# 1 would give the metric of the draws alone, and 0 that of the gradients alone.
_DRAWS_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Knowledge:
    """Where the posterior is, and how to move in it."""

    points: np.ndarray  # coordinates in the posterior
    region: Exact  # the soft likelihood there, on all samples
    tuning: Tuning
    subset_error: float = np.inf  # the scatter of the last subset's error in ln L


def from_starts(
    soft: Likelihood, starts: np.ndarray, prior_draws: np.ndarray, chains: int
) -> Knowledge:
    widths = stats.iqr(prior_draws, axis=(0, 1), scale="normal")
    warp = Warp.identity(len(in_slots(soft.model, soft.model.free)))
    tuning = Tuning(np.resize(starts, (chains, len(widths))), warp, np.diag(0.2 * widths**2))
    return Knowledge(starts, soft.at(starts), tuning)


def learn(soft: Likelihood, draws: Draws, known: Knowledge, rng: np.random.Generator) -> Knowledge:
    """Learn from those draws that the full set of samples also finds plausible."""
    chains, length, dimensions = draws.coordinates.shape
    thin = -(-chains * length // _REGION_DRAWS)
    x = draws.coordinates[:, ::thin]
    points = x.reshape(-1, dimensions)
    found = soft.at(points)
    score = merit(found) + found.log_prior
    good = score > np.quantile(score, 0.75, method="higher") - 8 - 2 * np.sqrt(dimensions)
    if good.sum() < 10:
        return Knowledge(known.points, known.region, known.tuning.after(draws))

    scores = draws.scores[:, ::thin].reshape(-1, dimensions)
    tuning = _shaped(known.tuning, points[good], scores[good])
    # Each chain goes on from its own last good draw, unless it has none.
    starts = [
        own[keep][-1] if keep.any() else rng.choice(points[good])
        for own, keep in zip(x, good.reshape(chains, -1), strict=True)
    ]
    tuning = replace(tuning, starts=np.array(starts), step_size=draws.step_size)
    error = _subset_error(found, draws.log_density[:, ::thin])
    return Knowledge(points[good], found[good], tuning, error)


def widened(soft: Likelihood, known: Knowledge, rng: np.random.Generator) -> Exact:
    """The region; and with many events, some points as far out as a small catalog's would lie.

    A subset that is fitted to a narrow posterior alone is so wrong just outside it that chains
    escape there.
    """
    stretch = sparseness(len(soft.catalog.names)) ** -0.5
    if stretch < 1.4:
        return known.region
    centre = known.points.mean(axis=0)
    far = centre + stretch * (rng.choice(known.points, _FAR_POINTS) - centre)
    found = soft.at(far)
    return known.region.followed_by(found[np.isfinite(found.log_likelihood + found.log_prior)])


def retuned(tuning: Tuning, draws: Draws) -> Tuning:
    """To go on from where `draws` ended, with a warp and a metric from all of them."""
    points, scores = (np.concatenate(each) for each in (draws.coordinates, draws.scores))
    return _shaped(replace(tuning, starts=draws.coordinates[:, -1]), points, scores)


def _shaped(tuning: Tuning, points: np.ndarray, scores: np.ndarray) -> Tuning:
    warp = tuning.warp.fitted(points) if len(points) >= _WARP_DRAWS else tuning.warp
    positions = warp.positions(points)
    _, slopes, bends = warp.at(positions)
    # In units of the last metric, so that what is added to keep it regular suits any scale.
    old_slopes = tuning.warp.at(tuning.warp.positions(points))[1]
    unit = np.sqrt(np.diag(tuning.covariance)) * np.median(old_slopes / slopes, axis=0)
    found = metric(positions / unit, (scores * slopes + bends) * unit)
    return replace(tuning, warp=warp, covariance=unit[:, None] * found * unit)


def metric(positions: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """A geometric mean of the positions' covariance and the inverse of the gradients'.

    For a normal posterior it needs far fewer draws than either. Elsewhere the gradients shorten
    the steps across stiff walls, which the draws alone do not show.
    """
    scale = np.sqrt((positions.std(axis=0) + 1e-3) / (gradients.std(axis=0) + 1e-3))
    spread, stiffness = _covariance(positions / scale), _covariance(gradients * scale)
    root, inverse_root = _power(stiffness, 0.5), _power(stiffness, -0.5)
    mean = inverse_root @ _power(root @ spread @ root, _DRAWS_SHARE) @ inverse_root
    return scale[:, None] * mean * scale


def _covariance(rows: np.ndarray) -> np.ndarray:
    full = np.atleast_2d(np.cov(rows.T))
    trust = len(rows) / (len(rows) + 0.3 * len(full))
    return trust * full + (1 - trust) * np.diag(np.diag(full) + 1e-3)


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * values**exponent) @ vectors.T


def _subset_error(found: Exact, stand_in: np.ndarray) -> float:
    """In a middling chain: one that strayed says nothing about a subset fitted to where it went."""
    errors = found.log_posterior.reshape(stand_in.shape) - stand_in
    usable = np.isfinite(errors) & (found.guard_load < 1).reshape(stand_in.shape)
    scatters = [
        own[keep].std() if keep.sum() > 5 else np.inf
        for own, keep in zip(errors, usable, strict=True)
    ]
    return sorted(scatters)[(len(scatters) - 1) // 2]
