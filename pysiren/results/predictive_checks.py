"""Whether the observed events look like the detections that a fit predicts.

If the model is right, the events' posteriors add up to the predicted distribution but for chance.
That chance is judged from how the events differ among themselves. To compare one sample of each
with a predicted catalog would add the noise of those samples, which hides most faults.
"""

import numpy as np
import pandas as pd

from pysiren.basics.files import PathLike
from pysiren.catalogs.columns import SPINS
from pysiren.engine.processes import workspace
from pysiren.results.fits import Fit, as_fit
from pysiren.results.predictions import reweighted

CHECKED = ("m1_det", "m2_det", "q", "distance", *SPINS)
SUSPECT = 0.01  # nine right distributions then raise a false alarm in under a tenth of the fits
_QUOTED = {"10%": 0.1, "50%": 0.5, "90%": 0.9}
_COMPARED = np.arange(1, 20) / 20  # the predicted quantiles at which the two are compared
_REPLICATES = 1999


def predictive(fit: Fit | PathLike, cores: int | None = None) -> pd.DataFrame:
    """For each observable, quantiles of the observed and the predicted detections, and a test.

    `p` is the chance that a right model leaves the two cumulative distributions so far apart. The
    fit has seen the events, so `p` is conservative. Spins that some events or the injections lack
    are left out.
    """
    fit, rng = as_fit(fit), np.random.default_rng(0)
    with workspace(cores):
        weighted = reweighted(fit)
    group = np.repeat(np.arange(len(weighted.starts) - 1), np.diff(weighted.starts))
    weights, rows = weighted.shares(), {}
    kinds = {"observed": group < group[-1], "predicted": group == group[-1]}
    for name, column in weighted.rows.reindex(columns=CHECKED).dropna(axis=1).items():
        values = column.to_numpy()
        rows[name] = {
            f"{kind} {label}": _quantile(values[chosen], weights[chosen], share)
            for label, share in _QUOTED.items()
            for kind, chosen in kinds.items()
        } | {"p": _p_value(values, weights, group, rng)}
    table = pd.DataFrame.from_dict(rows, orient="index").astype(float)
    return table.assign(suspect=table["p"] < SUSPECT)


def _quantile(values: np.ndarray, weights: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    return np.quantile(values, share, weights=weights, method="inverted_cdf")


def _p_value(
    values: np.ndarray, weights: np.ndarray, group: np.ndarray, rng: np.random.Generator
) -> float:
    """Of the squared gap between the distributions, weighted as by Anderson and Darling.

    Each replicate gives every event's part of the gap a random sign, and adds the error of the
    finite injections, which are the last group.
    """
    injected = group == group[-1]
    cell = np.searchsorted(_quantile(values[injected], weights[injected], _COMPARED), values)
    shares, squares = np.zeros((2, group[-1] + 1, len(_COMPARED) + 1))
    np.add.at(shares, (group, cell), weights)
    np.add.at(squares, (group, cell), weights**2)
    below = np.cumsum(shares, axis=1)[:, :-1]
    parts = below[:-1] - below[-1]

    noise = np.cumsum(rng.normal(0, np.sqrt(squares[-1]), (_REPLICATES, shares.shape[1])), axis=1)
    noise = noise[:, :-1] - below[-1] * noise[:, -1:]
    signs = rng.choice(np.int8([-1, 1]), (_REPLICATES, len(parts)))
    gaps = np.vstack([parts.sum(axis=0), signs @ parts + len(parts) * noise])
    distances = gaps**2 @ (1 / (_COMPARED * (1 - _COMPARED)))
    return float(np.mean(distances >= distances[0]))
