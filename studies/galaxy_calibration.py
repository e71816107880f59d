"""Test the ranks of H0 over simulated universes whose galaxy catalogs are incomplete.

    python studies/galaxy_calibration.py [--universes N] [-o DIR]

Each universe has its own galaxies and its own H0, drawn from the prior. The population is held at
its truth, so a posterior is a curve of ln L. The ranks must be uniform with the right prior on
hosts and with none, and not with one that takes the table to be complete. That last has no
posterior at all if an event has no listed galaxy at any H0. A second run continues the first.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.integrate import cumulative_trapezoid, trapezoid
from scipy.interpolate import Akima1DInterpolator

import pysiren
from pysiren.basics.files import atomic_output
from pysiren.simulation.plans import make_plan

PRIOR = 50.0, 100.0
# Each event's ln L is smooth over 2% in H0, which is the width of the priors' kernel.
GRID = np.geomspace(*PRIOR, 50)
PRESET = make_plan("dark-sirens", {})
# Two magnitudes shallower than the preset's, so that the table lacks about half of the hosts.
GALAXIES = {"sky_area": 100, "magnitude_limit": 15}
SIZE = {"events": 15, "samples": 4000, "injections": 20_000, "injection_seed": 0}
# The changes to the options that describe the table.
ANALYSES = {"galaxies": {}, "taken as complete": {"magnitude_limit": 99}, "no galaxies": None}


def curves(seed: int, cores: int | None = None) -> pd.DataFrame:
    """ln L and its variance on the grid, for each analysis of one universe."""
    model = pysiren.load_model("peak")
    truths = {name: PRESET.truths[name] for name in model.free}
    truths["H0"] = np.random.default_rng(seed).uniform(*PRIOR)
    settings = SIZE | {"snr": PRESET.snr, "galaxies": GALAXIES, "seed": seed}
    catalog = pysiren.simulate(model, truths, cores=cores, **settings)
    table = pysiren.simulated_galaxies(catalog)
    listed = np.isin(catalog.events["true_ra"], table["ra"]).mean()
    parts = []
    for name, changes in ANALYSES.items():
        prior = None
        if changes is not None:
            options = catalog.provenance["galaxy_options"] | changes
            prior = pysiren.galaxies(table, progress=False, **options)
        found = pysiren.loglike(catalog, model, truths | {"H0": GRID}, galaxies=prior, cores=cores)
        parts.append(found.assign(analysis=name, H0=GRID))
    return pd.concat(parts).assign(seed=seed, truth=truths["H0"], hosts_listed=listed)


def posterior(curve: pd.DataFrame) -> pd.Series:
    """The truth's rank, the width, and V at the peak. All are NaN if no H0 is possible."""
    log_likelihood, truth = curve["log_likelihood"].to_numpy(), curve["truth"].iloc[0]
    if not np.isfinite(top := log_likelihood.max()):
        return pd.Series(np.nan, ["rank", "width", "V"])
    fine = np.linspace(*PRIOR, 5001)
    log_density = np.maximum(log_likelihood - top, -100)
    density = np.exp(Akima1DInterpolator(curve["H0"], log_density, extrapolate=True)(fine))
    density /= trapezoid(density, fine)
    mean = trapezoid(density * fine, fine)
    rank = np.interp(truth, fine, cumulative_trapezoid(density, fine, initial=0))
    width = np.sqrt(trapezoid(density * (fine - mean) ** 2, fine))
    variance = curve["variance"].iloc[log_likelihood.argmax()]
    return pd.Series({"rank": rank, "width": width, "V": variance})


def verdict(universes: pd.DataFrame) -> pd.Series:
    ranks = universes["rank"].dropna()
    return pd.Series(
        {
            "posteriors": len(ranks),
            "KS p-value": stats.kstest(ranks, "uniform").pvalue,
            "mean rank": ranks.mean(),
            "in 90% interval": ranks.between(0.05, 0.95).mean(),
            "mean sd of H0": universes["width"].mean(),
            "median V": universes["V"].median(),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--universes", type=int, default=50)
    parser.add_argument("-o", "--output", type=Path, default=Path("galaxy-calibration"))
    parser.add_argument("--cores", type=int)
    args = parser.parse_args()

    args.output.mkdir(parents=True, exist_ok=True)
    paths = {seed: args.output / f"{seed}.csv" for seed in range(1, args.universes + 1)}
    for seed, path in paths.items():
        if not path.exists():
            with atomic_output(path) as scratch:
                curves(seed, args.cores).to_csv(scratch, index=False)
    table = pd.concat(map(pd.read_csv, paths.values()))
    posteriors = table.groupby(["analysis", "seed"]).apply(posterior)
    print(f"The tables list {table['hosts_listed'].mean():.0%} of the hosts.")
    print(posteriors.groupby("analysis").apply(verdict).to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
