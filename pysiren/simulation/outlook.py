"""What a network will detect, and how finely a catalog of that must be simulated."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pysiren.basics.errors import PysirenError
from pysiren.compiler.declarations import split_name
from pysiren.engine.processes import workspace
from pysiren.models.guard import Guard
from pysiren.models.loading import ModelLike, load_model
from pysiren.models.model import Model
from pysiren.models.scaffold import with_one_h0
from pysiren.physics.cosmology import DEFAULT_COSMOLOGY
from pysiren.simulation.catalogs import pinned_model, survey_of, true_values
from pysiren.simulation.plans import PRESETS, Plan, make_plan
from pysiren.simulation.population import Population

# V grows as the number of events, and as its square for the injections, but most of it is the same
# throughout a narrow posterior. What moves that is the noise in ln L's slope, which is about
# 1/√samples of a standard deviation, and √(events / effective injections) (Essick & Farr 2022).
_EVENT_ROWS, _SAMPLES = 3_000_000, (300, 2000)
_INJECTIONS_PER_EVENT, _LEAST_INJECTION_VARIANCE = 50, 0.3
# So the guard only keeps a fit from populations that are this many times noisier than expected. An
# event adds about the second number, over its samples, to V.
_GUARD_ROOM, _EVENT_NOISE = 8, 4


@dataclass(frozen=True)
class Outlook:
    """The simulation of a network's catalog, and how many events it was chosen from."""

    plan: Plan
    years: float
    detected: float
    least_snr: float

    def __str__(self) -> str:
        plan, kept = self.plan, ""
        if plan.snr > self.least_snr:
            kept = f" The loudest {plan.events:,} are kept, with SNR over {plan.snr:g}."
        return (
            f"In {self.years:g} year{'s' * (self.years != 1)}, {plan.sensitivity} detects about "
            f"{self.detected:,.0f} mergers of {plan.model.name} with SNR over {self.least_snr:g}."
            f"{kept} Each has {plan.samples:,} samples."
        )

    @property
    def max_variance(self) -> float:
        plan = self.plan
        expected = plan.injection_variance + _EVENT_NOISE * plan.events / (plan.samples or np.inf)
        return max(round(_GUARD_ROOM * expected), Guard().max_variance)


def outlook(
    network: str,
    years: float,
    model: Model,
    population: ModelLike | None,
    truths: Mapping[str, float],
    most: int,
    settings: Mapping[str, Any],
    cores: int | None,
) -> Outlook:
    """The `settings` of a simulation, where they are not None, replace those that it chooses."""
    given = {name: value for name, value in settings.items() if value is not None}
    usual = {"snr": 10, "measurement": "quick", "samples": None, "injections": None}
    changes = usual | given | {"truths": dict(truths), "sensitivity": _together(network)}
    plan = make_plan(population or _like_a_preset(model, truths), changes)
    source, held, rate = pinned_model(plan)
    rng = np.random.default_rng(0)
    with workspace(cores) as space:
        values = true_values(space, source, held, rng)
        snr, volumes = Population(space, source, values, survey_of(plan, source)).volumes(rng)
    if (detected := rate * years * volumes[0]) < 1:
        raise PysirenError(f"In {years:g} years, {network} detects only {detected:.2g} mergers.")
    events = min(round(detected), most)
    chosen = {
        "model": source,
        "truths": {"R0": rate} | held,
        "events": events,
        "samples": given.get("samples", int(np.clip(_EVENT_ROWS // events, *_SAMPLES))),
        "injection_variance": max(events / _INJECTIONS_PER_EVENT, _LEAST_INJECTION_VARIANCE),
    }
    if events < round(detected):
        chosen["snr"] = round(float(np.interp(-events, -rate * years * volumes, snr)), 1)
    return Outlook(Plan.checked(dict(plan) | chosen), years, detected, plan.snr)


def _together(network: str) -> str:
    """In a simulation's `sensitivity`, a plus joins runs that follow one another."""
    return network.upper().replace("+", "-")


def _like_a_preset(model: Model, truths: Mapping[str, float]) -> Plan:
    """The model at the values of the first preset that, with `truths`, has all that it needs. If
    none has, the demo's population, with its spins only if the model reads any."""
    model = with_one_h0(model)
    needed = {split_name(name)[0] for name in model.free} - {*truths, *model.cosmology}
    for preset in ("demo", *PRESETS):
        if needed <= (known := make_plan(preset, {}).truths).keys():
            break
    else:
        return _like_a_preset(
            load_model("spin-transition" if model.program.spin_columns else "peak"), {}
        )
    known = {name: x for name, x in known.items() if name in needed or name == "R0"}
    usual = {name: DEFAULT_COSMOLOGY[name] for name in model.cosmology if name in model.free}
    return Plan.checked({"model": model, "truths": usual | known})
