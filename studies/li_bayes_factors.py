"""How far the data's own errors move Bayes factors: `python studies/li_bayes_factors.py FIT...`.

The fits are of one catalog. Each change is made by reweighting their draws, and is printed as the
change in ln B of the first fit over each other one.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logsumexp

import pysiren
from pysiren.catalogs.columns import SPINS
from pysiren.catalogs.thinning import Thinning

DRAWS, HALVES = 200, 6


def changes(fit):
    """In ln Z, by cause."""
    catalog, points = fit.catalog, fit.points(DRAWS)

    def log_weights(catalog, guarded=True):
        found = pysiren.loglike(catalog, fit.model, points, cores=1)
        guard = fit.model.guard.log_factor(found["variance"] / fit.model.guard.max_variance)
        return found["log_likelihood"] + guarded * guard

    def change(new, old):
        return logsumexp(new - old) - np.log(len(points))

    spinless = replace(catalog, injections=catalog.injections.drop_vars(SPINS))
    found = {"injections without spins": change(log_weights(spinless), log_weights(catalog))}
    # The injections cancel from here on, so a few will do.
    few = replace(spinless, injections=spinless.injections.isel(injection=slice(1000)))
    whole, half = log_weights(few, False), int(catalog.events["n_samples"].min()) // 2
    for seed in range(HALVES):
        thinned = Thinning(samples=half, seed=seed).of(few)
        found[f"half {seed}"] = change(log_weights(thinned, False), whole)
    return found


if __name__ == "__main__":
    fits = [pysiren.load_fit(path) for path in sys.argv[1:]]
    log_z = pd.DataFrame([changes(fit) for fit in fits], [fit.model.name for fit in fits])
    log_b = (log_z.iloc[0] - log_z.iloc[1:]).T
    # A random half differs from the whole by as much as the whole does from endless samples.
    halves = log_b.filter(like="half", axis=0)
    log_b.loc["error from the finite samples"] = np.sqrt((halves**2).mean())
    print(log_b.drop(halves.index).round(2))
