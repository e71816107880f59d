"""Add GW170817 to a finished fit by reweighting: `python studies/with_gw170817.py FIT`.

This saves a second long fit, at the price of effective draws. `--bright-siren` is the better way.
"""

import sys

import numpy as np
from scipy.special import softmax

import pysiren
from pysiren.results.summaries import interval, quoted

if __name__ == "__main__":
    H0 = np.sort(pysiren.load_fit(sys.argv[1]).draws("H0").ravel())
    siren = softmax(pysiren.bright_siren("GW170817").log_likelihood(H0))
    priors = {"uniform": 1, "log-uniform(20, 140)": ((H0 > 20) & (H0 < 140)) / H0}
    for name, prior in priors.items():
        weights = siren * prior / np.sum(siren * prior)
        draws = H0[np.searchsorted(np.cumsum(weights), (np.arange(400) + 0.5) / 400)]
        share = 1 / (len(H0) * np.sum(weights**2))
        print(f"{name}: {quoted(interval(draws, 0.683, hdi=True))}, from {share:.0%} of the draws")
