"""How far each choice moves H0 from Li et al.'s 42 events, in `peak` with `Om` free.

    python studies/li_causes.py gwtc3.nc snr11.nc [CURVES]

The catalogs are those of `li-real.toml`. CURVES is a folder of measured noise curves with names
like H1_O3_strain.txt, as in the `data` folder of gwcosmo 3.1. Each row is a fit of its own.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq

import pysiren
from pysiren.physics.frames import PLANCK15_LAL
from pysiren.results.summaries import interval, quoted
from pysiren.simulation.catalogs import as_dataset
from pysiren.simulation.detectors import binned_noise
from pysiren.simulation.injections import Survey
from pysiren.simulation.sensitivities import networks, with_downtime

SNR, FLOOR = 11, 8  # noise cannot carry a signal from the floor to the cut
EARLY_ROWS = 5504  # the last injections of gwtc3-lite, from O1 and O2, have optimal SNRs above 10
# Close to the LVK's fit to GWTC-3. Volumes are compared for this population.
POPULATION = {"H0": 67.9, "alpha": 3.4, "beta": 1.1, "m_min": 5, "delta_m": 4.8, "m_max": 87}
POPULATION |= {"lambda_g": 0.04, "mu_g": 34, "sigma_g": 3.6, "gamma": 2.7, "kappa": 3, "z_p": 2}


def simulated(runs, count, fewest=2):
    """Injections above FLOOR, from runs whose detectors go down; with `fewest` None, never.

    `years` is the observing time that each row stands for.
    """
    parts = [p for run in runs for p in (with_downtime(run, fewest) if fewest else [run])]
    x, generated = Survey(tuple(parts), FLOOR).found_binaries(count, np.random.default_rng(1))
    for number, part in enumerate(parts):
        own = x[x["network"] == number]
        for name, spin in {"horizon": own["chi_eff"], "horizon_without_spin": 0}.items():
            x.loc[own.index, name] = part.optimal_snr(own["m1_det"], own["m2_det"], spin)
    return x.assign(
        years=sum(part.years for part in parts) / generated,
        optimal=x["horizon"] * x["projection"] / x["distance"],
        detectors=np.take([len(part.noise) for part in parts], x["network"]),
        run=np.take([part.name for part in parts], x["network"]),
    )


def measured(run, folder):
    """The run with measured curves, from 20 Hz."""
    noise = {}
    for site in run.noise:
        frequency, asd = np.loadtxt(Path(folder) / f"{site}_{run.name}_strain.txt").T
        noise[site] = binned_noise(frequency[frequency >= 20], asd[frequency >= 20] ** 2)
    return replace(run, noise=noise)


def loud(x, per_detector=0):
    """Those above the cut, where the SNR has noise in so many directions for each detector."""
    across = np.maximum(per_detector * x["detectors"] - 1, 0)
    return x[x["snr"] ** 2 + np.random.default_rng(2).gamma(across / 2, 2) > SNR**2]


def stretched(x, factor):
    """The injections of detectors that reach `factor` times as far."""
    return x.assign(
        distance=factor * x["distance"], log_reference=x["log_reference"] - np.log(factor)
    )


def detections(x):
    """The number that each row stands for, at a local rate of 1/Gpc³/yr."""
    z = PLANCK15_LAL.redshift(x["distance"].to_numpy())
    sources = pd.DataFrame({"m1": x["m1_det"] / (1 + z), "m2": x["m2_det"] / (1 + z), "z": z})
    rate = pysiren.density("peak", POPULATION, sources) / ((1 + z) ** 2 * PLANCK15_LAL.slope(z))
    return rate * x["years"] / np.exp(x["log_reference"])


def print_check(name, x, real, share):
    early = x[(x["run"] != "O3") & (x["optimal"] > 10)]
    (ours, far), (theirs, real_far) = (
        (n.sum(), np.average(each["distance"], weights=n))
        for each in (early, real.iloc[-EARLY_ROWS:])
        for n in [detections(each)]
    )
    expected = detections(loud(x)).sum() / detections(real).sum()
    print(
        f"{name}. O1 and O2, over the real injections: volume {ours / theirs:.2f}, mean distance "
        f"{far / real_far:.2f}. Share of loud events: {expected:.2f}, observed {share:.2f}."
    )


def print_fit(name, catalog, x=None, **options):
    if x is not None:
        injections = as_dataset(x.reset_index(drop=True), "injection")
        generated = catalog.observing_time / x["years"].iloc[0]
        catalog = replace(catalog, injections=injections, n_generated=generated)
    settings = {"free": ["Om"], "seed": 1, "min_ess": 1500, "cores": 1, "progress": False}
    fit = pysiren.fit(catalog, "peak", **settings | options)
    H0, gamma = (quoted(interval(fit.draws(p).ravel(), 0.683)) for p in ("H0", "gamma"))
    print(f"{name}: H0 = {H0}, gamma = {gamma}{'' if fit.converged else ', NOT CONVERGED'}")


def main(lite_path, loud_path, curves=None):
    lite, catalog = pysiren.load_catalog(lite_path), pysiren.load_catalog(loud_path)
    real = lite.injections.to_pandas().assign(years=lite.observing_time / lite.n_generated)
    share, runs = len(catalog.names) / len(lite.names), networks("O1+O2+O3")
    count = 3 * catalog.injections.sizes["injection"]
    x, steady, alone = (simulated(runs, count, fewest) for fewest in (2, None, 1))
    for name, each in {"Ours": x, "Always on": steady, "Single detectors too": alone}.items():
        print_check(name, each, real, share)
    wanted = share * detections(real).sum()
    factor = brentq(lambda f: detections(stretched(real, f)).sum() - wanted, 0.5, 1.1, xtol=0.002)

    ours = loud(x)
    selections = {
        "Ours": ours,
        "Always on": loud(steady),
        "Single detectors too": loud(alone),
        "Without spins": stretched(ours, ours["horizon_without_spin"] / ours["horizon"]),
        "Cut on optimal SNR": x[x["optimal"] > SNR],
        "Cut on SNR maximised over each detector's phase": loud(x, per_detector=2),
        f"Real injections, at {factor:.2f} of their distance": stretched(real, factor),
    }
    for name, selection in selections.items():
        print_fit(name, catalog, selection)
    print_fit("Their guard", catalog, ours, guard="effective-samples")
    print_fit("Uniform rate", catalog, ours, priors={"R0": "uniform(0, 100)"})
    print_fit("m_max below 100", catalog, ours, priors={"m_max": "uniform(50, 100)"})
    if curves:
        runs = [measured(run, curves) for run in runs]
        print_fit("Measured noise", catalog, loud(simulated(runs, count)))
        recipe = loud(simulated(runs, count, fewest=1), per_detector=1)
        print_fit("gwcosmo's whole recipe", catalog, recipe)


if __name__ == "__main__":
    main(*sys.argv[1:])
