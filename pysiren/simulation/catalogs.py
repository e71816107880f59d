"""`simulate`: a catalog with known true values."""

import secrets
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pysiren.basics.errors import PysirenError, listing
from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.columns import REQUIRED, SKY, SPINS
from pysiren.compiler.declarations import split_name
from pysiren.engine.inputs import mass_range
from pysiren.engine.prior import JointPrior
from pysiren.engine.processes import Workspace, workspace
from pysiren.models.loading import ModelLike, load_model
from pysiren.models.model import BLACK_HOLE_MASS, Model
from pysiren.models.options import paired_values
from pysiren.models.priors import finite_number
from pysiren.models.variables import LIMITS
from pysiren.simulation.galaxies import Universe
from pysiren.simulation.hosts import Hosts
from pysiren.simulation.injections import Survey
from pysiren.simulation.measurement import Measurement, exact_sample, quick_samples
from pysiren.simulation.plans import MAX_ROWS, MAX_SAMPLES, Plan, make_plan
from pysiren.simulation.population import Population
from pysiren.simulation.sensitivities import networks
from pysiren.simulation.sky import sky_samples

DEFAULT_RATE = 17.0  # Gpc⁻³ yr⁻¹
_PRIOR_DRAWS = 200


def simulate(
    population: ModelLike | Plan,
    truths: Mapping[str, float] | None = None,
    *,
    cores: int | None = None,
    **settings: Any,
) -> Catalog:
    """Simulate detected events, their posterior samples and matching injections.

    `population` is a preset or a simulation's TOML file, some of whose values `truths` may replace;
    or a model, with a value in `truths` for each free parameter. The local rate `R0` sets only the
    observing time. The `settings` are `events`, `seed`, `measurement`, `sensitivity`, `snr`,
    `samples`, `injections`, `injection_variance`, `injection_seed`, `draw_truths` and `galaxies`.
    """
    given = settings | {"truths": dict(truths) if truths else None}
    plan = make_plan(population, {key: value for key, value in given.items() if value is not None})
    model, held, rate = pinned_model(plan)
    survey = survey_of(plan, model)
    measure, samples = _measurement(plan)
    seed = secrets.randbits(32) if plan.seed is None else plan.seed

    # Separate streams, so that a seed has the same events however they are measured.
    event_rng, noise_rng, injection_rng, truth_rng, sky_rng = np.random.default_rng(seed).spawn(5)
    if plan.injection_seed is not None:
        injection_rng = np.random.default_rng(plan.injection_seed)
    with workspace(cores) as space:
        values = true_values(space, model, held, truth_rng)
        point = dict(zip(model.parameters, values.tolist(), strict=True))
        universe = Universe(plan.galaxy_plan, point, seed) if plan.galaxy_plan else None
        hosts = Hosts.of(universe) if universe else None
        source = Population(space, model, values, survey)
        binaries, volume = source.events(plan.events, event_rng, hosts)
        if plan.injections is None:
            effective = plan.events**2 / plan.injection_variance
            found, generated = source.injections(effective, injection_rng)
        else:
            found, generated = survey.found_binaries(plan.injections, injection_rng)
        pairs = zip(binaries.iterrows(), noise_rng.spawn(plan.events), strict=True)
        tasks = [
            partial(measure, binary, survey.networks[int(binary["network"])], samples, rng)
            for (_, binary), rng in pairs
        ]
        measured = pd.concat(space.run(tasks))
    provenance = {"simulated": model.name, "measurement": plan.measurement, "seed": seed}
    if universe:
        provenance |= universe.provenance
        if plan.measurement != "none":
            ra, dec = sky_samples(binaries, universe.plan.sky_area, samples, sky_rng)
            measured = measured.assign(ra=ra, dec=dec)
    return Catalog(
        events=_event_table(binaries, samples),
        samples=as_dataset(measured, "sample"),
        injections=as_dataset(found, "injection"),
        n_generated=generated,
        observing_time=plan.events / (rate * volume),
        threshold=str(survey),
        provenance=provenance,
        truths=point | {"R0": rate},
    )


def survey_of(plan: Plan, model: Model) -> Survey:
    lightest = mass_range(model)[0] if model.lightest < BLACK_HOLE_MASS else None
    return Survey(networks(plan.sensitivity), plan.snr, lightest)


def as_dataset(table: pd.DataFrame, dim: str) -> xr.Dataset:
    names = [*REQUIRED, *SPINS, *(name for name in SKY if name in table)]
    return xr.Dataset({name: (dim, table[name].to_numpy()) for name in names})


def pinned_model(plan: Plan) -> tuple[Model, dict[str, float], float]:
    """The plan's model with its true values fixed, those that no option can fix, and `R0`."""
    model = load_model(plan.model)
    if model.hubble_names != ["H0"]:
        raise PysirenError(
            f"A simulated universe has one H0, but {model.name} has "
            f"{', '.join(model.hubble_names)}. Split H0 in the fit instead."
        )
    if model.galaxies:
        raise PysirenError(
            "A simulation makes its own galaxies, from the setting `galaxies`. Give the model "
            "without a prior on hosts."
        )
    given = dict(plan.truths)
    rate = finite_number("R0", given.pop("R0", DEFAULT_RATE))
    if rate <= 0:
        raise PysirenError(f"R0 must be positive, not {rate:g}.")
    # A copy of a model lacks the parts that it left at zero, such as xi_z, but takes its truths.
    absent = LIMITS.keys() - {split_name(name)[0] for name in model.parameters}
    given = {name: x for name, x in given.items() if name not in absent or np.any(x)}
    pairs = [pair for name, value in given.items() for pair in paired_values(model, name, value)]
    held = {p.name: value for p, value in pairs if not p.adjustable and p.fixed is None}
    model = load_model(model, fix={p.name: value for p, value in pairs if p.name not in held})
    if (missing := [name for name in model.free if name not in held]) and not plan.draw_truths:
        raise PysirenError(f"Simulating {model.name} needs true values of {', '.join(missing)}.")
    if missing and held:
        raise PysirenError(
            f"The prior of {model.name} cannot be drawn from with {listing(held)} held. Give "
            "every true value, or leave those to be drawn too."
        )
    return model, held, rate


def true_values(
    space: Workspace, model: Model, held: Mapping[str, float], rng: np.random.Generator
) -> np.ndarray:
    """Every parameter, with the free ones drawn from the prior unless they are `held`."""
    prior = JointPrior(space, model)
    if len(held) < len(model.free):
        return prior.at(prior.draw(_PRIOR_DRAWS, rng)[0, -1:])[0][0]
    values = np.array([held.get(name, p.fixed) for name, p in model.parameters.items()])
    if not prior.allows(values):
        raise PysirenError(
            f"The true values break a constraint of {model.name}, or make a distance that does "
            "not rise with redshift."
        )
    return values


def _measurement(plan: Plan) -> tuple[Measurement, int]:
    """How each event is measured, and with how many samples."""
    if plan.measurement == "none":
        return exact_sample, 1
    most = min(MAX_SAMPLES, MAX_ROWS // plan.events)
    # An event adds about 4/samples to the variance of ln L.
    samples = plan.samples or min(max(1000, 8 * plan.events), most)
    if samples > most:
        raise PysirenError(f"{plan.events:,} events may have at most {most:,} samples each.")
    if plan.measurement == "quick":
        return quick_samples, samples
    from pysiren.simulation.fisher import fisher_samples  # needs LALSuite

    return fisher_samples, samples


def _event_table(binaries: pd.DataFrame, samples: int) -> xr.Dataset:
    """Each event's observed SNR, and its true parameters as `true_m1_det` and so on."""
    truth = as_dataset(binaries, "event").drop_vars("log_reference")
    table = truth.rename({name: f"true_{name}" for name in truth})
    count = len(binaries)
    return table.assign(
        n_samples=("event", np.full(count, samples)), snr=("event", binaries["snr"].to_numpy())
    ).assign_coords(event=[f"S{i + 1:04d}" for i in range(count)])
