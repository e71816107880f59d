"""A fit's population in the source frame, integrated by the model's own Stan program.

Each value of a variable is a group of samples over the other variables, which Stan sums. The
population's parameters belong to the source frame, so one cosmology serves every draw.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import qmc

from pysiren.basics.errors import PysirenError, unknown
from pysiren.catalogs.columns import COMPONENT_SPINS, SPINS
from pysiren.engine.densities import one_cosmology, source_samples
from pysiren.engine.evaluate import Evaluator
from pysiren.engine.inputs import EXACT
from pysiren.engine.processes import workspace
from pysiren.models.model import Model
from pysiren.models.options import reaching
from pysiren.physics import spin_draws
from pysiren.physics.cosmology import volume_time
from pysiren.physics.spins import Array, effective_spin, isotropic_chi_eff_density

MASSES = (0.3, 300.0)
NODES = {
    "m1": np.geomspace(*MASSES, 276),
    "m2": np.geomspace(*MASSES, 276),
    "q": np.linspace(0.02, 1, 50),
    "chi_eff": np.linspace(-0.99, 0.99, 100),
    **dict.fromkeys(("a_1", "a_2"), np.linspace(0.005, 0.995, 34)),
    **dict.fromkeys(("cos_tilt_1", "cos_tilt_2"), np.linspace(-1, 1, 21)),
}
_Columns = dict[str, Array]


def distribution(
    model: Model,
    points: pd.DataFrame,
    variable: str,
    z: float = 0.2,
    primaries: tuple[float, float] = MASSES,
) -> xr.Dataset:
    """The probability `density` of one variable at each of `points`, at the redshift `z`.

    `primaries` limits the primary mass. A model with the event averages `primary_in_2` and
    `secondary_in_2` also gives `second`: the part of the density in that subpopulation.
    """
    if variable not in NODES:
        raise unknown("variable", variable, NODES)
    if not (1e-3 <= z <= 100 and MASSES[0] <= primaries[0] < primaries[1] <= MASSES[1]):
        raise PysirenError(f"z must lie in 0.001 to 100, and primaries in {MASSES}, low to high.")
    primaries = max(primaries[0], model.lightest), primaries[1]
    nodes, spinning = NODES[variable], variable in SPINS
    body = "secondary_in_2" if variable in ("m2", "a_2", "cos_tilt_2") else "primary_in_2"
    averages = list(model.program.outline.event_averages)
    split = body in averages and variable not in ("q", "chi_eff")
    vectors = "a_1" in model.program.spin_columns

    def sums(count: int, with_spins: bool) -> tuple[Array, Array]:
        sources, volume = _sources(variable, nodes, count, primaries, with_spins, vectors)
        return _sums(model, points, sources | {"z": np.full(len(volume), z)}, volume, len(nodes))

    total, parts = sums(4096 if spinning and vectors else 512 if spinning else 128, spinning)
    with np.errstate(invalid="ignore"):
        density = np.nan_to_num(total / np.reshape(np.trapezoid(total, nodes), (-1, 1)))
        found = {"density": density}
        if split:
            # Membership depends on the spins, whose integral is noisier: it gives only the share.
            total, parts = (total, parts) if spinning else sums(1024, True)
            share = parts[:, averages.index(body)] / total
            found["second"] = density * np.clip(np.nan_to_num(share), 0, 1)
    return xr.Dataset({k: (("point", variable), v) for k, v in found.items()}, {variable: nodes})


def merger_rate(model: Model, points: pd.DataFrame, z: Array) -> xr.DataArray:
    """The comoving rate at each of `points`, over that at z = 0."""
    nodes = np.append(1e-3, np.maximum(z, 1e-3))
    sources, volume = _sources("z", nodes, 1024, (model.lightest, MASSES[1]), False, False)
    total = _sums(model, points, sources, volume, len(nodes))[0]
    cosmology = one_cosmology(model, points)
    rate = total / volume_time(nodes, cosmology[model.hubble_names[0]], cosmology)
    return xr.DataArray(rate[:, 1:] / rate[:, :1], {"z": z}, ("point", "z"))


def _sums(
    model: Model, points: pd.DataFrame, sources: Mapping[str, Array], volume: Array, groups: int
) -> tuple[Array, Array]:
    """By point and group; and by point, event average and group."""
    cosmology = one_cosmology(model, points)
    group = np.repeat(np.arange(groups), len(volume) // groups)
    samples = source_samples(model, cosmology, sources, group, volume)
    values = points.assign(**cosmology)[list(model.parameters)].to_numpy()
    with workspace() as space:
        found = Evaluator(space, reaching(model, values), samples, EXACT)(values)
    return np.maximum(found.sums, 0), found.weighted


def _sources(
    variable: str,
    nodes: Array,
    count: int,
    primaries: tuple[float, float],
    with_spins: bool,
    vectors: bool,
) -> tuple[_Columns, Array]:
    """`count` sources at each node, and the volume in the other variables that each stands for.

    Every node has the same quasi-random numbers, so that their error changes smoothly.
    `vectors` says that the model reads both spin vectors, and not only χ_eff.
    """
    u = np.tile(qmc.Sobol(6, rng=0).random(count).T, len(nodes))
    given = np.repeat(nodes, count)
    low, high = np.maximum(given, primaries[0]) if variable == "m2" else primaries[0], primaries[1]
    # Light primaries are the most common, and with m2 given, those just above it.
    span = np.log(np.maximum(high / low, 1))
    m1, volume = low * np.exp(span * u[0] ** 1.5), 1.5 * np.sqrt(u[0]) * span
    volume = volume * m1
    if variable == "m1":
        m1, volume = given, 1.0 * ((primaries[0] <= given) & (given <= primaries[1]))
    q = given if variable == "q" else given / m1 if variable == "m2" else 1 - u[1] ** 1.5
    if variable != "m2":
        volume = volume * m1 * (1 if variable == "q" else 1.5 * np.sqrt(u[1]))

    # A model integrates over spins that are NaN.
    spins = dict.fromkeys(SPINS, np.full(len(given), np.nan))
    if variable == "chi_eff" and not vectors:
        spins["chi_eff"], volume = given, volume * isotropic_chi_eff_density(given, q)
    elif variable == "chi_eff":
        aligned = spin_draws.aligned_at(given, q, u[2])
        spins = spin_draws.spin_columns(aligned, q, u[3:5])
        volume = volume * spin_draws.isotropic_weight(aligned, q)
    elif with_spins:
        spins = dict(zip(COMPONENT_SPINS, [u[2], u[3], 2 * u[4] - 1, 2 * u[5] - 1], strict=True))
        spins[variable] = given
        first, second = (spins[f"a_{i}"] * spins[f"cos_tilt_{i}"] for i in (1, 2))
        spins["chi_eff"] = effective_spin(first, second, q)
    return spins | {"z": given, "m1": m1, "m2": q * m1}, volume
