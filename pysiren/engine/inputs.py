"""The data block of `stan/blocks/inputs.stan`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from pysiren.catalogs.columns import COMPONENT_SPINS
from pysiren.engine.samples import Samples
from pysiren.engine.warp import Warp
from pysiren.models.guard import MIN_EVENT_NEFF, MIN_INJECTION_NEFF_PER_EVENT
from pysiren.models.model import Model
from pysiren.models.priors import Parameter, Prior
from pysiren.models.sirens import TABLE_NODES
from pysiren.physics.cosmology import SHAPE_PARAMETERS, distance_table

MASS_RANGE = (0.8, 1000.0)


@dataclass(frozen=True)
class Resolution:
    """The softness of edges, and the spacing of each grid in the logarithm."""

    softness: float
    mass: float
    distance: float
    redshift: float

    def sharpened(self, factor: float) -> Resolution:
        """The grids gain less than the edges: even at 8, an edge rises over two or three cells."""
        spacings = (value / factor**0.5 for value in (self.mass, self.distance, self.redshift))
        return Resolution(self.softness / factor, *spacings)


SOFT = Resolution(softness=0.02, mass=0.0125, distance=0.1, redshift=0.2)
# Between nodes a table is a straight line, so an edge is a ramp one cell wide.
EXACT = Resolution(softness=1e-12, mass=1e-3, distance=0.015, redshift=0.02)
FINEST = Resolution(softness=1e-12, mass=5e-5, distance=0.002, redshift=0.004)


def evaluation_data(
    model: Model, samples: Samples, resolution: Resolution, weights: bool
) -> dict[str, Any]:
    """For evaluating at given values: every parameter is free, and equal to its coordinate."""
    identity = [Parameter(name, Prior("normal", 0, 1)) for name in model.parameters]
    return {
        **_common(model, samples, resolution),
        **_priors(model, identity),
        **Warp.identity(len(identity)).stan_data,
        **_target(model, np.ones(1), 0, 0),
        "reporting": 1,
        "reporting_weights": int(weights),
        "noise_factor": [],
    }


def sampling_data(
    model: Model,
    samples: Samples,
    resolution: Resolution,
    samples_drawn: np.ndarray,
    observing_time: float,
    warp: Warp,
    guard_load: float = 0,
) -> dict[str, Any]:
    """For sampling, with one group for each event and one for the injections."""
    return {
        **_common(model, samples, resolution),
        **_priors(model, [model.parameters[name] for name in model.free]),
        **warp.stan_data,
        **_target(model, samples_drawn, observing_time, guard_load),
        "reporting": 0,
        "reporting_weights": 0,
        "noise_factor": samples.noise_factor,
    }


def write_data(path: Path, data: Mapping[str, Any]) -> Path:
    """Write Stan's JSON, several times faster than cmdstanpy does."""
    path.write_bytes(
        orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY, default=np.ascontiguousarray)
    )
    return path


def _common(model: Model, samples: Samples, resolution: Resolution) -> dict[str, Any]:
    columns = samples.columns
    masses = _grid(MASS_RANGE[0], max(MASS_RANGE[1], columns["m1_det"].max()), resolution.mass)
    distances = _grid(columns["distance"].min(), columns["distance"].max(), resolution.distance)
    # Stan integrates the distance itself wherever the cosmology differs from the table's.
    fixed = [model.parameters[name].fixed for name in SHAPE_PARAMETERS]
    shape = (0.3, -1, 0) if None in fixed else fixed
    table_z, table_log_distance = distance_table(resolution.redshift, *shape)
    siren_h0 = model.siren_h0 or model.hubble_names[0]
    return {
        "N": len(samples),
        "n_groups": len(samples.starts) - 1,
        "group_start": samples.starts + 1,
        **{name: [] for name in ("chi_eff", "isotropic_chi_eff", *COMPONENT_SPINS)},
        **columns,
        "sum_factor": samples.factor,
        "square_factor": samples.square_factor,
        "n_with_spins": int(samples.has_spins.sum()),
        "uses_chi_eff": int("chi_eff" in columns),
        "uses_spin_vectors": int(COMPONENT_SPINS[0] in columns),
        "G": len(masses),
        "m": masses,
        "B": len(distances),
        "node_distance": distances,
        "softness": resolution.softness,
        "n_table": len(table_z),
        "table_z": table_z,
        "table_log_distance": table_log_distance,
        "table_cosmology": shape,
        "n_sirens": len(model.bright_sirens),
        "siren_variable": list(model.variables.values()).index(siren_h0) + 1,
        "n_siren_nodes": TABLE_NODES,
        "siren_log_distance": [siren.table[0] for siren in model.bright_sirens],
        "siren_log_likelihood": [siren.table[1] for siren in model.bright_sirens],
        "siren_z": [siren.redshift for siren in model.bright_sirens],
        "n_derived": len(model.program.derived),
        "n_averages": len(model.program.event_averages),
    }


def _grid(low: float, high: float, spacing: float) -> np.ndarray:
    """Nodes on whole multiples of `spacing` in the logarithm, with one to spare at each end."""
    first, last = np.floor(np.log([low, high]) / spacing)
    return np.exp(spacing * np.arange(first - 1, last + 3))


def _priors(model: Model, free: list[Parameter]) -> dict[str, Any]:
    number = {parameter.name: i for i, parameter in enumerate(free, start=1)}
    priors = [parameter.prior for parameter in free if parameter.prior]
    is_normal = [prior.family == "normal" for prior in priors]
    ends = [
        parameter.limits if normal else (prior.a, prior.b)
        for parameter, prior, normal in zip(free, priors, is_normal, strict=True)
    ]
    # JSON has no infinity, and Stan reads it from a string.
    spelled = {np.inf: "Inf", -np.inf: "-Inf"}
    return {
        "n_variables": len(model.variables),
        "variable_source": [number.get(name, 0) for name in model.variables.values()],
        "fixed_value": [model.parameters[name].fixed or 0 for name in model.variables.values()],
        "n_free": len(free),
        "prior_is_log": [int(prior.family == "log-uniform") for prior in priors],
        "prior_is_normal": [int(normal) for normal in is_normal],
        "prior_low": [spelled.get(low, low) for low, _ in ends],
        "prior_high": [spelled.get(high, high) for _, high in ends],
        "prior_mu": [prior.a for prior in priors],
        "prior_sigma": [prior.b for prior in priors],
    }


def _target(
    model: Model, samples_drawn: np.ndarray, observing_time: float, guard_load: float
) -> dict[str, Any]:
    """The sampler's walls stand a little outside a hard guard, which the weights then apply."""
    guard = model.guard
    events = len(samples_drawn) - 1
    leeway = 1.0 if guard.kind == "smooth" else 1.05
    by_count = guard.kind == "effective-samples"
    return {
        "E": events,
        "samples_drawn": samples_drawn,
        "inverse_max_variance": 0 if by_count else 1 / (leeway * guard.max_variance),
        "min_event_neff": by_count * MIN_EVENT_NEFF / leeway,
        "min_injection_neff": by_count * MIN_INJECTION_NEFF_PER_EVENT * events / leeway,
        "guard_steepness": guard.steepness(guard_load),
        "max_rate": model.max_rate or 0,
        "observing_time": observing_time,
    }
