"""Directions on the sky, and how well an event's is measured."""

import numpy as np
import pandas as pd
from scipy.stats import vonmises_fisher

from pysiren.physics.spins import Array


def angles(vectors: Array) -> tuple[Array, Array]:
    """The `ra` and `dec` of each row, in radians."""
    x, y, z = vectors.T
    return np.arctan2(y, x) % (2 * np.pi), np.arctan2(z, np.hypot(x, y))


def sky_samples(
    binaries: pd.DataFrame, area: float, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """`count` directions for each binary in turn, whose 90% region is `area` deg² at SNR 10.

    The reading has von Mises-Fisher noise, whose width depends on the observed SNR alone. Under an
    isotropic prior the posterior is then exactly that same law about the reading.
    """
    ra, dec, snr = binaries[["ra", "dec", "snr"]].to_numpy().T
    truths = np.transpose([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
    concentrations = 2 * np.pi * np.log(10) / (area * np.radians(1) ** 2) * (snr / 10) ** 2
    draws = []
    for truth, concentration in zip(truths, concentrations, strict=True):
        (reading,) = vonmises_fisher.rvs(truth, concentration, 1, rng)
        draws.append(vonmises_fisher.rvs(reading, concentration, count, rng))
    return angles(np.concatenate(draws))
