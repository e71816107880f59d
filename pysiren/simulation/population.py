"""Detected events from a model's population, whose density comes from its Stan program."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from pysiren.columns import COMPONENT_SPINS
from pysiren.cosmology import siren_distance
from pysiren.errors import PysirenError
from pysiren.models.model import Model
from pysiren.points import density
from pysiren.simulation.injections import found_binaries
from pysiren.simulation.rejection import rejection_sample
from pysiren.spins import Array

_BATCH = 50_000


def _redshifts(distance: Array, truths: Mapping[str, float]) -> tuple[Array, Array]:
    """z and dz/dd at these gravitational-wave distances."""
    grid = np.geomspace(1e-5, 1e3, 1000)
    on_grid, slope = siren_distance(grid, truths["H0"], truths)
    if not (slope > 0).all():
        raise PysirenError("With these true values, distance does not rise with redshift.")
    z = np.exp(CubicSpline(np.log(on_grid), np.log(grid))(np.log(distance)))
    return z, 1 / siren_distance(z, truths["H0"], truths)[1]


def detected_events(
    model: Model, truths: Mapping[str, float], count: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, float]:
    """`count` rows like those of `found_binaries`, and the sensitive volume in Gpc³."""
    volumes = []

    def propose() -> tuple[pd.DataFrame, Array]:
        binaries, generated = found_binaries(_BATCH, rng)
        z, dz_dd = _redshifts(binaries["distance"].to_numpy(), truths)
        sources = binaries[list(COMPONENT_SPINS)].assign(
            m1=binaries["m1_det"] / (1 + z), m2=binaries["m2_det"] / (1 + z), z=z
        )
        rate = density(model, truths, sources) * dz_dd / (1 + z) ** 2
        weights = rate * np.exp(-binaries["log_reference"].to_numpy())
        volumes.append(weights.sum() / generated)
        return binaries, weights

    return rejection_sample(propose, count, rng), float(np.mean(volumes))
