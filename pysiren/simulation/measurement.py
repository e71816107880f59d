"""The quick noise model, after Fishbach, Farr & Holz 2020 (arXiv:1911.05882).

The data of an event are its observed SNR, which alone decided its detection, and noisy values of
ln Mc, ln q, χ_eff and the projection. Every width is a function of the data, never of the truth,
so the likelihood is a product of normals and the samples follow the exact posterior.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid
from scipy.special import ndtr, ndtri, softmax

from pysiren.physics import spin_draws
from pysiren.physics.masses import chirp_mass
from pysiren.physics.spins import Array
from pysiren.simulation.detectors import Network
from pysiren.simulation.rejection import rejection_sample

# From a row of `found_binaries` and its network to so many samples, with a catalog's columns.
Measurement = Callable[[pd.Series, Network, int, np.random.Generator], pd.DataFrame]


class Reading(NamedTuple):
    """A value observed with normal noise."""

    value: float
    width: float

    def draw(self, low: float, high: float, count: int, rng: np.random.Generator) -> Array:
        """True values under a flat prior on [low, high]."""
        # Many times faster than scipy.stats.truncnorm, whose far tails are never needed here.
        first, last = ndtr((np.array([low, high]) - self.value) / self.width)
        return self.value + self.width * ndtri(rng.uniform(first, last, count))


@dataclass(frozen=True)
class Observation:
    """All that the detectors say about one event."""

    snr: float
    log_chirp_mass: Reading
    log_q: Reading
    chi_eff: Reading
    projection: Reading


def observe(binary: pd.Series, rng: np.random.Generator) -> Observation:
    """Add noise to a row of `found_binaries`. The widths at SNR 10 are tuned to GWTC-3."""

    def read(truth: float, width_at_snr_10: float) -> Reading:
        width = width_at_snr_10 * 10 / binary["snr"]
        return Reading(rng.normal(truth, width), width)

    # The merger gives a rough mass. That sets how long the inspiral lasts, and so how much better
    # the inspiral measures the chirp mass and χ_eff. For neutron stars that stops at 0.1%.
    log_chirp_mass = float(np.log(chirp_mass(binary["m1_det"], binary["m2_det"])))
    merger = read(log_chirp_mass, 0.15)
    heaviness = np.exp(merger.value) / 10
    inspiral = read(log_chirp_mass, max(0.007 * heaviness**2.2, 0.001))
    precisions = np.array([merger.width, inspiral.width]) ** -2
    both = np.average([merger.value, inspiral.value], weights=precisions)
    return Observation(
        snr=binary["snr"],
        log_chirp_mass=Reading(float(both), precisions.sum() ** -0.5),
        log_q=read(np.log(binary["m2_det"] / binary["m1_det"]), 0.5),
        chi_eff=read(binary["chi_eff"], min(0.1 * heaviness**0.6, 0.3)),
        projection=read(binary["projection"], 0.3),
    )


def quick_samples(
    binary: pd.Series, network: Network, count: int, rng: np.random.Generator
) -> pd.DataFrame:
    return posterior_samples(observe(binary, rng), network, count, rng)


def exact_sample(
    binary: pd.Series, network: Network, count: int, rng: np.random.Generator
) -> pd.DataFrame:
    sample = binary.to_frame().T
    return sample.assign(log_reference=log_sampling_prior(sample["distance"]))


def log_sampling_prior(distance: pd.Series) -> pd.Series:
    """The LVK's usual prior: d², flat in detector-frame masses, with isotropic spins."""
    return 2 * np.log(distance)


def posterior_samples(
    seen: Observation, network: Network, count: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Independent draws from the event's posterior, with a catalog's columns.

    With d = A Θ/ρ for optimal SNR A, projection Θ and true SNR ρ, the prior d² dd is
    A³ Θ³ ρ⁻⁴ dρ. So the masses and spins, Θ and ρ are independent, and each is drawn by itself.
    """
    batch = max(8 * count, 2000)

    def masses_and_spins() -> tuple[pd.DataFrame, Array]:
        # The weight grows as Mc^4.5 in the inspiral. Shifting the normal takes that part out.
        centre, width = seen.log_chirp_mass
        chirp = np.exp(rng.normal(centre + 4.5 * width**2, width, batch))
        q = np.exp(seen.log_q.draw(-np.inf, 0, batch, rng))
        aligned = spin_draws.aligned_at(seen.chi_eff.draw(-1, 1, batch, rng), q, rng.random(batch))
        spins = spin_draws.spin_columns(aligned, q, rng.random((2, batch)))
        m1 = chirp / chirp_mass(1, q)
        loudness = network.optimal_snr(m1, q * m1, spins["chi_eff"])
        prior = m1**2 * q * loudness**3 * spin_draws.isotropic_weight(aligned, q)
        rows = pd.DataFrame({"m1_det": m1, "m2_det": q * m1, "loudness": loudness, **spins})
        return rows, prior / chirp**4.5

    samples = rejection_sample(masses_and_spins, count, rng)
    theta, (centre, width) = network.projections, seen.projection
    chance = softmax(3 * np.log(theta) - 0.5 * ((theta - centre) / width) ** 2)
    samples["loudness"] *= rng.choice(theta, count, p=chance)
    return with_distances(samples, seen.snr, rng)


def with_distances(samples: pd.DataFrame, snr: float, rng: np.random.Generator) -> pd.DataFrame:
    """Turn each sample's `loudness`, its SNR at 1 Mpc, into a distance, given the `snr` seen."""
    rho = snr + np.linspace(-6, 5, 2000)
    density = rho**-4 * np.exp(-0.5 * (rho - snr) ** 2)
    cumulative = cumulative_trapezoid(density, initial=0)
    true_snr = np.interp(cumulative[-1] * rng.random(len(samples)), cumulative, rho)
    distance = samples.pop("loudness") / true_snr
    return samples.assign(distance=distance, log_reference=log_sampling_prior(distance))
