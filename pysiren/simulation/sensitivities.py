"""The networks of runs O1 to O5, of the next generation, or of the user's noise curves."""

from collections.abc import Mapping
from functools import cache
from itertools import combinations
from math import prod

import numpy as np

from pysiren.basics.errors import PysirenError, blame, unknown
from pysiren.basics.files import PathLike
from pysiren.basics.tables import numeric_column, read_table
from pysiren.models.priors import finite_number
from pysiren.physics.spins import Array
from pysiren.simulation.detectors import Network, binned_noise, equal_mass_snr, table

Sensitivity = str | Mapping[str, PathLike]

# For each detector, the shape of its noise and its range for binary neutron stars in Mpc; or None,
# for the curve as it is.
_TRIANGLE = dict.fromkeys(("E1", "E2", "E3"), ("Einstein Telescope", None))
_EXPLORER = {"H1": ("Cosmic Explorer", None)}
RUNS: dict[str, Mapping[str, tuple[str, float | None]]] = {
    "O1": {"H1": ("LIGO early", 76), "L1": ("LIGO early", 66)},
    "O2": {"H1": ("LIGO mid", 80), "L1": ("LIGO mid", 96), "V1": ("Virgo early", 28)},
    "O3": {"H1": ("LIGO O3", 110), "L1": ("LIGO O3", 135), "V1": ("Virgo O3", 50)},
    "O4": {"H1": ("LIGO O4", 160), "L1": ("LIGO O4", 160), "V1": ("Virgo O3", 55)},
    "O5": {"H1": ("LIGO A+", 330), "L1": ("LIGO A+", 330), "V1": ("Virgo O4", 150)},
    "ET": _TRIANGLE,
    "CE": _EXPLORER,
    "ET-CE": _TRIANGLE | _EXPLORER,
}
# The time with at least two detectors observing.
_YEARS = {"O1": 48.6 / 365.25, "O2": 118 / 365.25, "O3": 275 / 365.25}
# The share of a run for which each detector observed, as in the injections of gwcosmo 3.1.
DUTY = {
    "O1": {"H1": 0.646, "L1": 0.574},
    "O2": {"H1": 0.653, "L1": 0.618, "V1": 0.078},
    "O3": {"H1": 0.746, "L1": 0.770, "V1": 0.760},
}
# A range is the distance of SNR 8 for two masses of 1.4, averaged over orientations by volume.
_SNR_PER_RANGE = 8 * 2.264


def networks(sensitivity: Sensitivity) -> tuple[Network, ...]:
    """From runs such as "O3" or "O1+O2+O3+O4=0.5", with years after "="; or from each detector's
    file of frequencies and noise."""
    if not isinstance(sensitivity, str):
        return (_from_files(sensitivity),)
    found = []
    for part in sensitivity.upper().replace(",", "+").split("+"):
        name, _, years = (word.strip() for word in part.partition("="))
        if name not in RUNS:
            raise unknown("observing run", name, RUNS)
        found.append(_run(name, finite_number(name, years) if years else _YEARS.get(name)))
    for network in found:
        if network.years is None and len(found) > 1:
            raise PysirenError(f"Give the years that {network.name} lasts, as {network.name}=1.5.")
        if network.years is not None and network.years <= 0:
            raise PysirenError(f"{network.name} must last longer than {network.years:g} years.")
    return tuple(found)


def with_downtime(run: Network, fewest: int = 2) -> tuple[Network, ...]:
    """A run as it was observed: each set of at least `fewest` detectors, for the time that just
    those were on. They go down independently. A run whose duty is unknown stays as it is."""
    if run.name not in DUTY or run.years is None:
        return (run,)
    duty = DUTY[run.name]
    chances = {
        on: prod(share if site in on else 1 - share for site, share in duty.items())
        for count in range(len(duty), 0, -1)
        for on in combinations(duty, count)
    }
    calendar = run.years / sum(chance for on, chance in chances.items() if len(on) >= 2)
    return tuple(
        Network(run.name, {site: run.noise[site] for site in on}, calendar * chance)
        for on, chance in chances.items()
        if len(on) >= fewest
    )


@cache
def _run(name: str, years: float | None) -> Network:
    def scaled(noise: Array, mpc: float | None) -> Array:
        return noise * (_SNR_PER_RANGE * mpc / equal_mass_snr(noise, 1.4)) ** 2 if mpc else noise

    noise = {site: scaled(table()[shape], mpc) for site, (shape, mpc) in RUNS[name].items()}
    return Network(name, noise, years)


def _from_files(files: Mapping[str, PathLike]) -> Network:
    sites = table()["sites"].tolist()
    if not files:
        raise PysirenError(f"Give a noise curve for at least one of {', '.join(sites)}.")
    for site in files:
        if site.upper() not in sites:
            raise unknown("detector", site, sites)
    noise = {site.upper(): _read_curve(path) for site, path in files.items()}
    return Network(f"own curves for {', '.join(noise)}", noise)


def _read_curve(path: PathLike) -> Array:
    columns = read_table(path, named=False)
    with blame(path):
        if columns.shape[1] != 2:
            raise PysirenError(
                f"a noise curve has two columns, frequency and ASD or PSD, not {columns.shape[1]}."
            )
        # Strain noise is some 20 orders of magnitude below frequency, and its square 20 more.
        strain, frequency = sorted((numeric_column(columns, c) for c in columns), key=np.nanmedian)
        if not (np.all(frequency >= 0) and np.isfinite(frequency).all() and np.all(strain >= 0)):
            raise PysirenError("a frequency or a noise value is missing, negative or not finite.")
        known = np.argsort(frequency)
        known = known[(strain[known] > 0) & np.isfinite(strain[known])]
        if len(known) < 2 or not 1e-60 < strain[known].min() < 1e-15:
            raise PysirenError("the noise must be in strain per √Hz (about 1e-23), or its square.")
        psd = strain[known] ** (2 if strain[known].min() > 1e-35 else 1)
        # A curve given at a few frequencies runs straight between them on logarithmic axes.
        frequency = frequency[known] + 1e-9
        fine = np.union1d(frequency, np.geomspace(frequency[0], frequency[-1], 20_000))
        noise = binned_noise(fine, np.exp(np.interp(np.log(fine), np.log(frequency), np.log(psd))))
        if not noise.any():
            raise PysirenError("the curve has no values between 2 and 4,096 Hz.")
    return noise
