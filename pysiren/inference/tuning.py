"""The metric and the step size of NUTS, from the draws that it has made."""

from dataclasses import replace

import numpy as np

from pysiren.engine.nuts import Draws, Tuning
from pysiren.engine.stand_in import StandIn
from pysiren.inference import settings


def effort(tuning: Tuning, exact_cost: float, jump_rate: float) -> tuple[float, Tuning]:
    """How many values to spend on each draw's jump, and how deep its NUTS may go."""
    values = np.clip(settings.EFFORT * exact_cost, *settings.EFFORT_LIMITS)
    values *= np.clip(np.sqrt((1 - jump_rate) / settings.USUAL_STAYS), *settings.EFFORT_FACTORS)
    steps = values / settings.VALUES_PER_GRADIENT / jump_rate
    across = 5 / tuning.step_size  # a longer trajectory would have crossed the posterior
    return values, replace(tuning, max_depth=round(np.log2(np.clip(min(steps, across), 3, 255))))


def first_tuning(target: StandIn, points: np.ndarray, rng: np.random.Generator) -> Tuning:
    """From short transitions at some of `points`, which are spread like the posterior."""
    tuning = Tuning(np.diag(points.var(axis=0)), 0.1, max_depth=2, jitter=settings.JITTER)
    for _ in range(5):
        starts = rng.choice(points, max(settings.SCOUTS, points.shape[1]))
        draws = target.moved(starts, tuning, 1, int(rng.integers(2**31)))
        tuning = retuned(tuning, draws, points)
    return replace(tuning, step_size=0.7 * tuning.step_size)  # longer ones meet more walls


def retuned(tuning: Tuning, draws: Draws, points: np.ndarray) -> Tuning:
    """`draws` were made with `tuning`, and `points` are spread like the posterior."""
    statistics = draws.statistics
    # Refusals go roughly as the square of the step, and divergences more steeply.
    refused = 1 - statistics["acceptance_rate"].mean()
    diverged = max(statistics["diverging"].sum() - 1, 0) / statistics["diverging"].size
    excess = max((refused / settings.REFUSED) ** 0.5, (diverged / settings.DIVERGED) ** 0.25)
    step_size = tuning.step_size / np.clip(excess, 0.85, 1.5)
    return replace(tuning, covariance=metric(points, draws.flat.scores), step_size=step_size)


def metric(points: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """A geometric mean of the points' covariance and the inverse of the gradients'.

    For a normal posterior it needs far fewer draws than either. Elsewhere the gradients shorten
    the steps across stiff walls, which the points alone do not show.
    """
    widths = points.std(axis=0)
    # A draw that is pressed against a wall must not decide alone.
    lengths = np.linalg.norm(gradients * widths, axis=1, keepdims=True)
    gradients = gradients / np.maximum(lengths / (3 * np.median(lengths) + 1e-100), 1)
    scale = widths / np.sqrt((gradients * widths).std(axis=0) + 1e-3)
    spread, stiffness = _covariance(points / scale), _covariance(gradients * scale)
    root, inverse_root = _power(stiffness, 0.5), _power(stiffness, -0.5)
    mean = inverse_root @ _power(root @ spread @ root, settings.DRAWS_SHARE) @ inverse_root
    return scale[:, None] * mean * scale


def _covariance(rows: np.ndarray) -> np.ndarray:
    full = np.atleast_2d(np.cov(rows.T))
    trust = len(rows) / (len(rows) + 0.3 * len(full))
    return trust * full + (1 - trust) * np.diag(np.diag(full) + 1e-3)


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * values**exponent) @ vectors.T
