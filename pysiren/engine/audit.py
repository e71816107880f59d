"""The integrals of a model's p_mass and p_spin, taken apart, by quasi-Monte Carlo."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import qmc

from pysiren.engine.calls import generate, write_points
from pysiren.engine.compiled import compile_model
from pysiren.engine.densities import one_cosmology, source_samples
from pysiren.engine.inputs import EXACT, mass_range, point_options, program_data, write_data
from pysiren.engine.processes import Workspace
from pysiren.engine.samples import Samples
from pysiren.models.model import Model
from pysiren.physics.spins import effective_spin, isotropic_chi_eff_density

REDSHIFTS = (1e-4, 0.5, 1.5)
# The spins are integrated at these primary masses and mass ratios.
SITES = ((10, 0.9), (25, 0.6), (45, 0.9), (80, 0.6))
_REPEATS, _MASS_POINTS, _SPIN_POINTS = 8, 4096, 1024
_NEAR_END = 1e-12


@dataclass(frozen=True, eq=False)
class Audit:
    """By point and redshift, then by site, and last by independent repeat. Every redshift and site
    has the same random numbers, so their differences are the more precise."""

    mass: np.ndarray
    spin: np.ndarray
    populated: np.ndarray  # by site: whether any merger has those masses
    has_pole: np.ndarray  # by point: whether spins pile up at 0 or 1 too steeply to integrate
    negative_mass: np.ndarray  # the integral of the part below zero
    negative_spin: np.ndarray
    psi_nearby: np.ndarray  # by point
    least_psi: np.ndarray


def audit(space: Workspace, model: Model, points: pd.DataFrame) -> Audit:
    cosmology, stan = one_cosmology(model, points), compile_model(model)
    table = write_points(space, model, points.assign(**cosmology)[[*model.parameters]].to_numpy())

    def at(z: float) -> np.ndarray:
        data = program_data(model, _samples(model, cosmology, z), EXACT)
        data |= point_options(model, "summing", "auditing")
        output = generate(space, stan, write_data(space.new_path(".json"), data), table, 9)
        return output.variable("pysiren_audit")

    found = np.stack(space.run([partial(at, z) for z in REDSHIFTS]), axis=1)
    by_group = found[..., :-2].reshape(len(points), len(REDSHIFTS), 4, -1)
    sums = by_group[..., :-1].reshape(*by_group.shape[:-1], 1 + len(SITES), _REPEATS)
    mass, spin, mass_size, spin_size = np.moveaxis(sums, 2, 0)
    return Audit(
        mass=mass[:, :, 0],
        spin=spin[:, :, 1:],
        populated=mass[:, :, 1:, 0] > 1e-12,
        has_pole=by_group[:, 0, 1, -1] > 1 / _NEAR_END,
        negative_mass=(mass_size - mass)[:, :, 0].mean(axis=-1) / 2,
        negative_spin=(spin_size - spin)[:, :, 1:].mean(axis=-1) / 2,
        psi_nearby=found[:, 0, -2],
        least_psi=found[..., -1].min(axis=1),
    )


def _samples(model: Model, cosmology: dict[str, float], z: float) -> Samples:
    """Groups over the masses, then over the spins at each site, then one at extreme spins.
    `factor` is each row's volume."""
    parts = [_over_masses(*mass_range(model), repeat) for repeat in range(_REPEATS)]
    parts += [_over_spins(model, *site, repeat) for site in SITES for repeat in range(_REPEATS)]
    ends = {"a_1": [_NEAR_END, 1 - _NEAR_END], "a_2": [_NEAR_END, 1 - _NEAR_END]}
    parts.append(pd.DataFrame(ends | {"m1": 30.0, "m2": 20.0, "volume": 1.0}))
    rows = pd.concat(parts).fillna(0.1).assign(z=z)
    sources = {str(name): column.to_numpy() for name, column in rows.items()}
    group = np.repeat(np.arange(len(parts)), [len(each) for each in parts])
    return replace(source_samples(model, cosmology, sources, group), factor=sources["volume"])


def _over_masses(low: float, high: float, repeat: int) -> pd.DataFrame:
    """Denser at equal masses, where a steep pairing puts them all."""
    u, v = qmc.Sobol(2, rng=repeat).random(_MASS_POINTS).T
    span = np.log(high / low)
    m1 = low * np.exp(span * u)
    volume = span * m1**2 * 3 * v**2 / _MASS_POINTS
    return pd.DataFrame({"m1": m1, "m2": m1 * (1 - v**3), "volume": volume})


def _over_spins(model: Model, m1: float, q: float, repeat: int) -> pd.DataFrame:
    """Denser at the ends of each range, where a density may have a pole or a narrow peak."""
    if "a_1" not in model.program.spin_columns:
        chi = 2 * qmc.Sobol(1, rng=repeat).random(_SPIN_POINTS)[:, 0] - 1
        spins, volume = {"chi_eff": chi}, 2 * isotropic_chi_eff_density(chi, np.full(len(chi), q))
    else:
        angles = np.pi / 2 * qmc.Sobol(4, rng=repeat).random(_SPIN_POINTS).T
        a_1, a_2, *tilts = np.sin(angles) ** 2
        spins = {"a_1": a_1, "a_2": a_2, "cos_tilt_1": 2 * tilts[0] - 1}
        spins["cos_tilt_2"] = 2 * tilts[1] - 1
        spins["chi_eff"] = effective_spin(a_1 * spins["cos_tilt_1"], a_2 * spins["cos_tilt_2"], q)
        volume = np.prod(np.pi / 2 * np.sin(2 * angles), axis=0)
    return pd.DataFrame(spins | {"m1": m1, "m2": q * m1, "volume": volume / _SPIN_POINTS})
