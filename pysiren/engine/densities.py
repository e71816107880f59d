"""A model's density in the source frame, from its Stan program."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import qmc

from pysiren.basics.errors import PysirenError
from pysiren.basics.tables import numeric_column
from pysiren.catalogs.columns import COMPONENT_SPINS, RULES, check_column
from pysiren.engine.evaluate import Evaluator
from pysiren.engine.inputs import EXACT, FINEST, Resolution, mass_range
from pysiren.engine.processes import Workspace
from pysiren.engine.samples import Samples, make_samples
from pysiren.models.model import Model
from pysiren.physics.cosmology import siren_distance, volume_time
from pysiren.physics.spins import effective_spin

_MASS_OR_REDSHIFT = (lambda x: (x > 0) & (x < 1e4), "between 0 and 10,000")


def rate_density(
    space: Workspace,
    model: Model,
    values: np.ndarray,
    sources: Mapping[str, ArrayLike],
    resolution: Resolution = FINEST,
) -> np.ndarray:
    """See `pysiren.density`. `values` holds every parameter of the model."""
    point = dict(zip(model.parameters, values, strict=True))
    if len({point[name] for name in model.hubble_names}) > 1:
        raise PysirenError("There is no single source frame while the Hubble constants differ.")
    table = _source_columns(model, sources)
    samples = source_samples(model, point, table, np.zeros(len(table["z"]), dtype=int))
    return Evaluator(space, model, samples, resolution, weights=True)(values[None]).weights[0]


def _source_columns(model: Model, sources: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
    """The columns that the model reads, with `chi_eff` made from the components if it is absent."""
    needed = ["m1", "m2", "z", *model.program.spin_columns]
    derived = "chi_eff" in needed and "chi_eff" not in sources
    if derived and any(name in sources for name in COMPONENT_SPINS):
        needed = [name for name in dict.fromkeys([*needed, *COMPONENT_SPINS]) if name != "chi_eff"]
    if missing := [name for name in needed if name not in sources]:
        raise PysirenError(
            f"The sources lack {', '.join(missing)}, which the density of {model.name} depends on."
        )
    frame = pd.DataFrame({name: sources[name] for name in needed})
    table = {name: numeric_column(frame, name) for name in needed}
    for name, values in table.items():
        check_column(name, values, RULES.get(name, _MASS_OR_REDSHIFT))
    if derived:
        first, second = (table[f"a_{i}"] * table[f"cos_tilt_{i}"] for i in (1, 2))
        table["chi_eff"] = effective_spin(first, second, table["m2"] / table["m1"])
    return table


def one_cosmology(model: Model, points: pd.DataFrame) -> dict[str, float]:
    """The first point's, with one H0. A population belongs to the source frame, so any will do."""
    first = points.iloc[0]
    shape = {name: float(first[name]) for name in model.cosmology}
    return shape | dict.fromkeys(model.hubble_names, float(first[model.hubble_names[0]]))


def source_samples(
    model: Model,
    cosmology: Mapping[str, float],
    sources: Mapping[str, np.ndarray],
    group: np.ndarray,
    volume: np.ndarray | float = 1,
) -> Samples:
    """Samples whose weights, in this cosmology, are `volume` times the source-frame density."""
    m1, m2, stretch = sources["m1"], sources["m2"], 1 + sources["z"]
    distance, slope = siren_distance(sources["z"], cosmology[model.hubble_names[0]], cosmology)
    columns = {"m1_det": m1 * stretch, "m2_det": np.minimum(m1, m2) * stretch, "distance": distance}
    columns |= {name: sources[name] for name in model.program.spin_columns}
    return make_samples(columns, group, np.where(m2 <= m1, volume * stretch**2 * slope, 0))


def population_integral(
    space: Workspace, model: Model, values: np.ndarray, z: float, points: int = 2**16
) -> tuple[float, float]:
    """The integral of p_mass × p_spin × psi over masses and spins, by quasi-Monte Carlo; and
    the error that plain Monte Carlo would have, which is larger."""
    u = qmc.Sobol(6, rng=0).random(points).T
    low, high = mass_range(model)
    span = np.log(high / low)
    m1 = low * np.exp(span * u[0])
    sources = {"m1": m1, "m2": m1 * (1 - u[1]), "z": np.full(points, z), "a_1": u[2], "a_2": u[3]}
    sources |= {"cos_tilt_1": 2 * u[4] - 1, "cos_tilt_2": 2 * u[5] - 1}
    point = dict(zip(model.parameters, values, strict=True))
    volume = volume_time(z, point[model.hubble_names[0]], point)
    terms = rate_density(space, model, values, sources, EXACT) * span * m1**2 / volume
    return terms.mean(), terms.std() / np.sqrt(points)
