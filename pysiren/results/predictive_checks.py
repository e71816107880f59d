"""Whether the observed events look like the detections that a fit predicts."""

import logging

import numpy as np
import pandas as pd

from pysiren.basics.files import PathLike
from pysiren.catalogs.columns import SPINS
from pysiren.engine.processes import workspace
from pysiren.inference.weights import effective
from pysiren.results.fits import Fit, as_fit
from pysiren.results.predictions import reweighted

logger = logging.getLogger(__name__)

CHECKED = ("m1_det", "m2_det", "q", "distance", *SPINS)
SUSPECT = 0.05
_QUANTILES = {"10%": 0.1, "50%": 0.5, "90%": 0.9}
_OBSERVED_SETS, _PREDICTED_SETS = 10, 4000  # for each posterior draw, and for all
_SETTLED = 100  # events, beyond which the statistic's distribution no longer changes


def predictive(fit: Fit | PathLike, cores: int | None = None) -> pd.DataFrame:
    """For each observable, quantiles of the observed and the predicted detections, and a test.

    `p` is the posterior probability that a predicted catalog lies further from the predicted
    distribution than the observed one, by the Anderson–Darling statistic. The fit has seen the
    events, so `p` is conservative. Spins that some events or the injections lack are left out.
    """
    fit, rng = as_fit(fit), np.random.default_rng(0)
    if not fit.converged:
        logger.warning("The fit has NOT CONVERGED: do not trust its predictive checks.")
    with workspace(cores):
        weighted = reweighted(fit)
    sets = [weighted.replicates(rng) for _ in range(_OBSERVED_SETS)]
    observed, predicted = (np.stack(each, axis=1) for each in zip(*sets, strict=True))
    events, first = observed.shape[-1], weighted.starts[-2]
    by_chance = np.sort(_anderson_darling(rng.random((_PREDICTED_SETS, min(events, _SETTLED)))))
    rows = {}
    for name, column in weighted.rows.reindex(columns=CHECKED).dropna(axis=1).items():
        values = column.to_numpy()
        order = first + np.argsort(values[first:])
        distances = [
            _distance(values[order], weights[order], values[picks])
            for weights, picks in zip(weighted.weights, observed, strict=True)
        ]
        further = len(by_chance) - np.searchsorted(by_chance, distances)
        rows[name] = {
            f"{kind} {label}": np.quantile(values[picks], share)
            for label, share in _QUANTILES.items()
            for kind, picks in (("observed", observed), ("predicted", predicted))
        } | {"p": (further.mean() + 1) / (len(by_chance) + 1)}
    table = pd.DataFrame.from_dict(rows, orient="index")
    return table.assign(suspect=table["p"] < SUSPECT)


def _distance(injected: np.ndarray, weights: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Of each set of `observed` values from sorted, weighted injections. Those are a sample too,
    so it is scaled as for two samples."""
    count = effective(weights := weights + 1e-150)
    shares = np.interp(observed, injected, (np.cumsum(weights) - weights / 2) / weights.sum())
    shares = (count * shares + 0.5) / (count + 1)
    return _anderson_darling(shares) / (1 + observed.shape[-1] / count)


def _anderson_darling(shares: np.ndarray) -> np.ndarray:
    """How far the numbers on the last axis are from uniform."""
    ranked, count = np.sort(shares), shares.shape[-1]
    terms = np.arange(1, 2 * count, 2) * (np.log(ranked) + np.log1p(-ranked[..., ::-1]))
    return -count - terms.mean(axis=-1)
