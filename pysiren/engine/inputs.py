"""The data that `stan/pysiren/data.stan` and `stan/pysiren/engine/data.stan` declare."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from pysiren.catalogs.columns import COMPONENT_SPINS
from pysiren.compiler.declarations import split_name
from pysiren.engine.derive import slots
from pysiren.engine.samples import Samples
from pysiren.engine.sight import sight_data
from pysiren.models.model import LEAST_MASS, Model
from pysiren.models.outline import LIBRARY
from pysiren.models.priors import UNBOUNDED, Parameter, Prior
from pysiren.models.sirens import TABLE_NODES
from pysiren.physics.cosmology import SHAPE_PARAMETERS, distance_table

_TASKS = ("sampling", "summing", "weighing", "auditing", "finishing", "generating")
_SLICED = {f"{LIBRARY}evolving.stan", f"{LIBRARY}both_masses.stan"}
_TURNING_DISTANCE = 1500  # Mpc: ln(1 + d / this) goes roughly as ln(1+z)


@dataclass(frozen=True)
class Resolution:
    """The softness of edges, and the spacing of each grid in the logarithm."""

    softness: float
    mass: float
    distance: float
    redshift: float
    slice_mass: float  # of the slices on which an evolving density is normalised
    slices: float

    def sharpened(self, factor: float) -> Resolution:
        """The grids gain less than the edges: even at 8, an edge rises over two or three cells."""
        softness, *spacings = astuple(self)
        return Resolution(softness / factor, *(value / factor**0.5 for value in spacings))


SOFT = Resolution(0.02, mass=0.0125, distance=0.1, redshift=0.2, slice_mass=0.025, slices=0.35)
# Between nodes a table is a straight line, so an edge is a ramp one cell wide.
EXACT = Resolution(1e-12, mass=1e-3, distance=0.015, redshift=0.02, slice_mass=0.005, slices=0.08)
FINEST = Resolution(1e-12, mass=5e-5, distance=0.002, redshift=0.004, slice_mass=1e-3, slices=0.02)


@dataclass(frozen=True, eq=False)
class Target:
    """What turns sums over the events and the injections into a posterior."""

    samples_drawn: np.ndarray
    observing_time: float
    lenient: bool = False  # the guard itself is then left to the weights


_NO_TARGET = Target(np.ones(1), 0)


def mass_range(model: Model) -> tuple[float, float]:
    """Of the mass grid. It starts below any value that can be given to a low edge."""
    edges = [parameter.limits[0] for parameter in model.low_edges]
    return 0.8 * max(min([1, *edges]), LEAST_MASS), 1000.0


def program_data(
    model: Model, samples: Samples, resolution: Resolution, target: Target = _NO_TARGET
) -> dict[str, Any]:
    """What a plain program needs."""
    columns, (lightest, heaviest) = samples.columns, mass_range(model)
    masses = _grid(lightest, max(heaviest, columns["m1_det"].max()), resolution.mass)
    distances = _grid(columns["distance"].min(), columns["distance"].max(), resolution.distance)
    # Stan integrates the distance itself wherever the cosmology differs from the table's.
    fixed = [model.parameters[name].fixed for name in SHAPE_PARAMETERS]
    shape = (0.3, -1, 0) if None in fixed else fixed
    table_z, table_log_distance = distance_table(resolution.redshift, *shape)
    evolving = _SLICED & model.program.sources.keys()
    slice_nodes = _slice_nodes(distances, resolution.slices) if evolving else []
    noise = samples.noise_factor if samples.noise_factor.any() else np.empty(0)
    events = len(target.samples_drawn) - 1
    limits, wall = model.guard.walls(events, target.lenient)
    return {
        "N": len(samples),
        "E": events,
        "n_groups": len(samples.starts) - 1,
        "group_start": samples.starts + 1,
        **{name: [] for name in ("chi_eff", "isotropic_chi_eff", *COMPONENT_SPINS)},
        **columns,
        "sum_factor": samples.factor,
        "square_factor": samples.square_factor,
        "n_noisy": len(noise),
        "noise_factor": noise,
        "samples_drawn": target.samples_drawn,
        "n_with_spins": int(samples.has_spins.sum()),
        "uses_chi_eff": int("chi_eff" in columns),
        "uses_spin_vectors": int(COMPONENT_SPINS[0] in columns),
        "G": len(masses),
        "m": masses,
        "B": len(distances),
        "node_distance": distances,
        "softness": resolution.softness,
        "n_slices": len(slice_nodes),
        "slice_node": slice_nodes,
        "slice_stride": round(resolution.slice_mass / resolution.mass),
        "n_table": len(table_z),
        "table_z": table_z,
        "table_log_distance": table_log_distance,
        "table_cosmology": shape,
        "guard_limits": limits,
        "guard_shape": wall,
        "max_rate": model.max_rate or 0,
        "observing_time": target.observing_time,
        "n_sirens": len(model.bright_sirens),
        "n_siren_nodes": TABLE_NODES,
        "siren_log_distance": [siren.table[0] for siren in model.bright_sirens],
        "siren_log_likelihood": [siren.table[1] for siren in model.bright_sirens],
        "siren_z": [siren.redshift for siren in model.bright_sirens],
        **sight_data(samples.sight, model),
    }


def posterior_options(model: Model, *tasks: str, probes: int = 0) -> dict[str, Any]:
    """The engine's data, with the model's priors and fixed values."""
    return _options(model, in_slots(model, model.free), tasks, probes)


def point_options(model: Model, *tasks: str) -> dict[str, Any]:
    """The engine's data for evaluating at given values: no parameter is fixed or has a prior."""
    unbound = [Parameter(p.name, written="flat") for p in in_slots(model, model.parameters)]
    data = _options(model, unbound, tasks, 0)
    return data | {"pysiren_as_written": [0] * data["pysiren_n_slots"]}


def in_slots(model: Model, names: Iterable[str]) -> list[Parameter]:
    """Those of these parameters that Stan knows by their slots, and not by their names."""
    return [model.parameters[name] for name in names if model.parameters[name].adjustable]


def as_declared(model: Model) -> dict[str, str]:
    """The other free parameters, each with its column in CmdStan's tables, in their order."""
    variables = model.program.outline.variables.values()
    declared = [each for each in variables if not each.adjustable and each.constant is None]
    return {element.name: element.column for each in declared for element in each.elements}


def stan_columns(model: Model, names: Iterable[str]) -> dict[str, str]:
    """The column of each of these parameters that Stan takes, in Stan's order."""
    numbered = enumerate(in_slots(model, names), start=1)
    return {p.name: f"pysiren_position.{i}" for i, p in numbered} | as_declared(model)


def to_json(data: object) -> bytes:
    """Stan's JSON, several times faster than cmdstanpy writes it."""
    return orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY, default=np.ascontiguousarray)


def write_data(path: Path, data: Mapping[str, Any]) -> Path:
    path.write_bytes(to_json(data))
    return path


def _grid(low: float, high: float, spacing: float) -> np.ndarray:
    """Nodes on whole multiples of `spacing` in the logarithm, with one to spare at each end."""
    first, last = np.floor(np.log([low, high]) / spacing)
    return np.exp(spacing * np.arange(first - 1, last + 3))


def _slice_nodes(distances: np.ndarray, spacing: float) -> list[int]:
    """Numbers of distance nodes, from the first to the last but one, about evenly in ln(1+z)."""
    steps = np.floor(np.log1p(distances[:-1] / _TURNING_DISTANCE) / spacing)
    return sorted({*(np.unique(steps, return_index=True)[1] + 1).tolist(), len(steps)})


def _options(
    model: Model, free: list[Parameter], tasks: Sequence[str], probes: int
) -> dict[str, Any]:
    number = {parameter.name: i for i, parameter in enumerate(free, start=1)}
    filled = [_supplier(model, slot) for slot in slots(model.program.outline)]
    written = {split_name(p.name)[0] for p in free if p.written}
    priors = [p.prior or Prior("uniform", *UNBOUNDED) for p in free]
    # JSON has no infinity, and Stan reads it from a string.
    spelled = {np.inf: "Inf", -np.inf: "-Inf"}
    return {
        "pysiren_n_slots": len(filled),
        "pysiren_source": [number.get(p.name, 0) for p in filled],
        "pysiren_fixed": [p.fixed or 0 for p in filled],
        "pysiren_n_free": len(free),
        "pysiren_low": [spelled.get(p.support[0], p.support[0]) for p in free],
        "pysiren_high": [spelled.get(p.support[1], p.support[1]) for p in free],
        "pysiren_is_log": [int(each.family == "log-uniform") for each in priors],
        "pysiren_mean": [each.a if each.family == "normal" else 0 for each in priors],
        "pysiren_precision": [1 / each.b if each.family == "normal" else 0 for each in priors],
        "pysiren_as_written": [int(split_name(p.name)[0] in written) for p in filled],
        "pysiren_n_nodes": 0,  # the engine that some stored fits hold declares tables of this size
        **{f"pysiren_{task}": int(task in tasks) for task in _TASKS},
        "pysiren_n_probes": probes,
    }


def _supplier(model: Model, slot: str) -> Parameter:
    if slot.startswith("H0 "):
        return model.parameters[model.hubble_of(slot.removeprefix("H0 "))]
    if slot == "H0" and slot not in model.parameters:  # every feature has its own
        return model.parameters[model.hubble_names[0]]
    return model.parameter(slot)
