"""Rejection sampling with no bound known in advance."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pysiren.basics.errors import PysirenError
from pysiren.physics.spins import Array

MAX_BATCHES = 200

Proposal = Callable[[], tuple[pd.DataFrame, Array]]


def rejection_sample(propose: Proposal, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """`count` equally weighted, distinct rows from batches of proposed rows and their weights.

    A row of weight w passes the bound B if w/u > B, with u uniform. So the rows with the largest
    w/u are a rejection sample as soon as the least of them exceeds every weight seen (priority
    sampling; Duffield, Lund & Thorup 2007, J. ACM 54, 32).
    """
    kept: list[pd.DataFrame] = []
    heaviest = 0.0
    for _ in range(MAX_BATCHES):
        rows, weights = propose()
        heaviest = max(heaviest, weights.max())
        if not 0 < heaviest < np.inf or np.isnan(weights).any():
            raise PysirenError(
                "The density is zero for every detectable binary, or is not finite. "
                "Check the true values."
            )
        priority = weights / (1 - rng.random(len(rows)))
        passing = priority >= heaviest
        kept.append(rows[passing].assign(priority=priority[passing]))
        if sum(np.count_nonzero(part["priority"] >= heaviest) for part in kept) >= count:
            best = pd.concat(kept).nlargest(count, "priority").drop(columns="priority")
            return best.sample(frac=1, random_state=rng, ignore_index=True)
    raise PysirenError(
        f"{MAX_BATCHES * len(rows):,} proposals gave fewer than {count} draws: the density is too "
        "narrow. Widen its narrowest feature, or ask for fewer."
    )
