"""A fit's population in the source frame, integrated by the model's own Stan program.

Each value of a variable is a group of samples over the other variables, which Stan sums. The
population's parameters belong to the source frame, so one cosmology serves every draw.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy.interpolate import PchipInterpolator
from scipy.stats import qmc

from pysiren.basics.errors import PysirenError, unknown
from pysiren.catalogs.columns import COMPONENT_SPINS, SPINS
from pysiren.engine.densities import one_cosmology, source_samples
from pysiren.engine.evaluate import Evaluation, Evaluator
from pysiren.engine.inputs import EXACT
from pysiren.engine.processes import workspace
from pysiren.models.model import Model
from pysiren.models.options import reaching
from pysiren.physics import spin_draws
from pysiren.physics.cosmology import volume_time
from pysiren.physics.spins import Array, effective_spin, isotropic_chi_eff_density

MASSES = (0.3, 300.0)
NODES = {
    **dict.fromkeys(("m1", "m2", "m"), np.geomspace(*MASSES, 376)),
    "q": np.linspace(0.02, 1, 50),
    "chi_eff": np.linspace(-0.99, 0.99, 100),
    **dict.fromkeys(("a_1", "a_2", "a"), np.linspace(0.005, 0.995, 34)),
    **dict.fromkeys(("cos_tilt_1", "cos_tilt_2"), np.linspace(-1, 1, 21)),
}
_EITHER_BODY = {"m": ("m1", "m2"), "a": ("a_1", "a_2")}
_RESOLUTION = replace(EXACT, mass=0.004, distance=0.04)  # finer than the nodes
_DIMENSIONS = 6  # two masses and four spins
# Sources at each node. More are needed to resolve the masses' features, and with spin vectors to
# reach the rare binaries that have high spins; most of all, aligned ones.
_SOURCES = {"m1": 64, "m2": 64, "q": 256, "chi_eff": 128, "z": 512}
_WITH_VECTORS = {"a_1": 2048, "a_2": 2048, "chi_eff": 4096}
_OTHERWISE = 256
# A pilot finds where the population lies: its draws, nodes, least sources, and histograms' bins.
_PILOT_DRAWS, _PILOT_NODES, _PILOT_SOURCES, _PILOT_BINS = 8, 8, 512, 16
_EVENLY = 0.5  # the share of the sources that ignores the pilot, for what it missed
_Columns = dict[str, Array]


def distribution(
    model: Model,
    points: pd.DataFrame,
    variable: str,
    z: float = 0.2,
    primaries: tuple[float, float] = MASSES,
) -> xr.Dataset:
    """The probability `density` of one variable at each of `points`, at the redshift `z`.

    `m` and `a` are the mass and the spin magnitude of either body. `primaries` limits the primary
    mass. A model with the event averages `primary_in_2` and `secondary_in_2` also gives `second`:
    the part of the density in that subpopulation.
    """
    if variable not in NODES:
        raise unknown("variable", variable, NODES)
    if not (1e-3 <= z <= 100 and MASSES[0] <= primaries[0] < primaries[1] <= MASSES[1]):
        raise PysirenError(f"z must lie in 0.001 to 100, and primaries in {MASSES}, low to high.")
    if variable in _EITHER_BODY:
        first, second = (
            distribution(model, points, each, z, primaries).rename({each: variable})
            for each in _EITHER_BODY[variable]
        )
        return (first + second) / 2
    primaries = max(primaries[0], model.lightest), primaries[1]
    nodes, spinning = NODES[variable], variable in SPINS
    body = "secondary_in_2" if variable in ("m2", "a_2", "cos_tilt_2") else "primary_in_2"
    averages = list(model.program.outline.event_averages)
    split = body in averages and variable not in ("q", "chi_eff")
    integrals = _Integrals(model, points, variable, z, primaries, spinning)

    total, parts = integrals.at(nodes)
    with np.errstate(invalid="ignore"):
        density = np.nan_to_num(total / np.reshape(np.trapezoid(total, nodes), (-1, 1)))
        found = {"density": density}
        if split:
            # Membership depends on the spins, whose integral is noisier: it gives only the share.
            if not spinning:
                total, parts = replace(integrals, with_spins=True).at(nodes)
            share = parts[:, averages.index(body)] / total
            found["second"] = density * np.clip(np.nan_to_num(share), 0, 1)
    return xr.Dataset({k: (("point", variable), v) for k, v in found.items()}, {variable: nodes})


def merger_rate(model: Model, points: pd.DataFrame, z: Array) -> xr.DataArray:
    """The comoving rate at each of `points`, over that at z = 0."""
    nodes = np.append(1e-3, np.maximum(z, 1e-3))
    total = _Integrals(model, points, "z", 0, (model.lightest, MASSES[1]), False).at(nodes)[0]
    cosmology = one_cosmology(model, points)
    rate = total / volume_time(nodes, cosmology[model.hubble_names[0]], cosmology)
    return xr.DataArray(rate[:, 1:] / rate[:, :1], {"z": z}, ("point", "z"))


@dataclass(frozen=True, eq=False)
class _Integrals:
    """Of the population at each of `points`, over everything but `variable`.

    Every node has the same quasi-random numbers, so that their error changes smoothly.
    """

    model: Model
    points: pd.DataFrame
    variable: str
    z: float
    primaries: tuple[float, float]
    with_spins: bool

    def at(self, nodes: Array) -> tuple[Array, Array]:
        """By point and node; and by point, event average and node."""
        inside = np.ones(len(nodes), dtype=bool)
        if self.variable in ("m1", "m2"):
            inside = nodes >= self.model.lightest
        found = self._evaluate(self.points, nodes[inside], *self._placed(nodes[inside]))
        sums = np.zeros((len(self.points), 1 + found.weighted.shape[1], len(nodes)))
        sums[..., inside] = np.hstack([np.maximum(found.sums[:, None], 0), found.weighted])
        return sums[:, 0], sums[:, 1:]

    @property
    def _vectors(self) -> bool:
        return self.with_spins and "a_1" in self.model.program.spin_columns

    @property
    def _axes(self) -> list[int]:
        """Those of the unit cube that the population depends on."""
        names = ["m1", "q", *COMPONENT_SPINS * self._vectors]
        given = {"m2": "q", "chi_eff": "cos_tilt_2"}.get(self.variable, self.variable)
        return [axis for axis, name in enumerate(names) if name != given]

    def _placed(self, nodes: Array) -> tuple[Array, Array]:
        """Points of the unit cube that crowd where the population does, and each one's volume.

        Each axis is stretched by itself, as in VEGAS (Lepage 1978).
        """
        count = (_WITH_VECTORS if self._vectors else _SOURCES).get(self.variable, _OTHERWISE)
        tried = max(2 * count, _PILOT_SOURCES)
        u = (_cells(tried) + 0.5) / tried
        points = self.points.iloc[:: -(-len(self.points) // _PILOT_DRAWS)]
        nodes = nodes[:: -(-len(nodes) // _PILOT_NODES)]
        weights = self._evaluate(points, nodes, u, np.ones(tried), True).weights
        weights = weights.reshape(-1, tried) + 1e-300
        weights = np.mean(weights / weights.sum(axis=1, keepdims=True), axis=0)

        cells, edges = _cells(count), np.linspace(0, 1, _PILOT_BINS + 1)
        placed, volume = (cells + 0.5) / count, np.ones(count)
        for axis in self._axes:
            below = np.append(0, np.cumsum(np.histogram(u[axis], edges, weights=weights)[0]))
            stretch = PchipInterpolator(_EVENLY * edges + (1 - _EVENLY) * below, edges)
            low, high = stretch(cells[axis] / count), stretch((cells[axis] + 1) / count)
            placed[axis], volume = (low + high) / 2, volume * count * (high - low)
        return placed, volume

    def _evaluate(
        self, points: pd.DataFrame, nodes: Array, u: Array, volume: Array, weights: bool = False
    ) -> Evaluation:
        model, given = self.model, np.repeat(nodes, len(volume))
        cosmology, u = one_cosmology(model, points), np.tile(u, len(nodes))
        sources, jacobian = _sources(
            self.variable, given, u, self.primaries, self.with_spins, self._vectors
        )
        sources["z"] = given if self.variable == "z" else np.full(len(given), self.z)
        group = np.repeat(np.arange(len(nodes)), len(volume))
        samples = source_samples(
            model, cosmology, sources, group, jacobian * np.tile(volume, len(nodes))
        )
        values = points.assign(**cosmology)[list(model.parameters)].to_numpy()
        with workspace() as space:
            return Evaluator(space, reaching(model, values), samples, _RESOLUTION, weights)(values)


def _cells(count: int) -> np.ndarray:
    """Sobol points, by axis, as the numbers of their cells: each axis has one in every cell."""
    return np.floor(count * qmc.Sobol(_DIMENSIONS, rng=0).random(count).T)


def _sources(
    variable: str,
    given: Array,
    u: Array,
    primaries: tuple[float, float],
    with_spins: bool,
    vectors: bool,
) -> tuple[_Columns, Array]:
    """Sources with these values of `variable` and the others from the unit cube; and the Jacobian.

    `vectors` says that the model reads both spin vectors, and not only χ_eff.
    """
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
    return spins | {"m1": m1, "m2": q * m1}, volume
