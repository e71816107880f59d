"""`simulate`: a catalog with known true values."""

import secrets
from collections.abc import Mapping
from numbers import Integral

import numpy as np
import pandas as pd
import xarray as xr

from pysiren.catalog import Catalog
from pysiren.columns import REQUIRED, SPINS
from pysiren.errors import PysirenError, unknown
from pysiren.models.loading import ModelLike, load_model
from pysiren.models.model import Model
from pysiren.models.priors import finite_number
from pysiren.simulation.injections import SNR_THRESHOLD, found_binaries
from pysiren.simulation.measurement import log_sampling_prior, observe, posterior_samples
from pysiren.simulation.population import detected_events
from pysiren.simulation.presets import PRESETS, Preset

MEASUREMENTS = ("quick", "none")
DEFAULT_EVENTS = 69
DEFAULT_RATE = 17.0  # Gpc⁻³ yr⁻¹
MAX_EVENTS = 5000
MAX_SAMPLES = 20_000
MAX_ROWS = 20_000_000


def simulate(
    population: ModelLike,
    truths: Mapping[str, float] | None = None,
    *,
    events: int | None = None,
    seed: int | None = None,
    measurement: str = "quick",
    samples: int = 1000,
    injections: int | None = None,
) -> Catalog:
    """Simulate detected events, their posterior samples and matching injections.

    `population` is a preset, some of whose values `truths` may replace; or a model, with a value
    in `truths` for each free parameter. The local rate `R0` sets only the observing time.
    `measurement="none"` gives each event one exact sample. `injections` counts the found ones.
    """
    preset = _preset(population, truths)
    model, values = _true_model(preset)
    events = _count("events", preset.events if events is None else events, 1, MAX_EVENTS)
    _count("samples", samples, 2, min(MAX_SAMPLES, MAX_ROWS // events))
    if injections is None:
        # About an eighth of them are effective, so they add about 0.25 to the variance of ln L.
        injections = min(max(30 * events**2, 20_000), 3_000_000)
    _count("injections", injections, 1, MAX_ROWS)
    seed = _count("seed", secrets.randbits(32) if seed is None else seed, 0, 2**63)
    if measurement not in MEASUREMENTS:
        raise unknown("measurement", measurement, MEASUREMENTS)

    # Separate streams, so that a seed has the same events however they are measured.
    event_rng, noise_rng, injection_rng = np.random.default_rng(seed).spawn(3)
    rate = values.pop("R0")
    binaries, volume = detected_events(model, values, events, event_rng)
    if measurement == "none":
        samples = 1
        measured = binaries.assign(log_reference=log_sampling_prior(binaries["distance"]))
    else:
        measured = pd.concat(
            posterior_samples(observe(binary, rng), samples, rng)
            for (_, binary), rng in zip(binaries.iterrows(), noise_rng.spawn(events), strict=True)
        )
    found, generated = found_binaries(injections, injection_rng)
    return Catalog(
        events=_event_table(binaries, samples),
        samples=_columns(measured, "sample"),
        injections=_columns(found, "injection"),
        n_generated=generated,
        observing_time=events / (rate * volume),
        threshold=f"observed network SNR > {SNR_THRESHOLD:g}",
        provenance={"simulated": model.name, "measurement": measurement, "seed": seed},
        truths=values | {"R0": rate},
    )


def _preset(population: ModelLike, truths: Mapping[str, float] | None) -> Preset:
    if isinstance(population, str) and population in PRESETS:
        preset = PRESETS[population]
        return preset._replace(truths={**preset.truths, **(truths or {})})
    if isinstance(population, str) and truths is None:
        raise unknown("preset", population, PRESETS)
    return Preset(population, truths or {}, DEFAULT_EVENTS)


def _true_model(preset: Preset) -> tuple[Model, dict[str, float]]:
    """The model, and the true value of `R0` and of every parameter, fixed ones included."""
    model = load_model(preset.model)
    if model.hubble_names != ["H0"]:
        raise PysirenError(
            f"A simulated universe has one H0, but {model.name} has "
            f"{', '.join(model.hubble_names)}. Split H0 in the fit instead."
        )
    given = dict(preset.truths)
    rate = finite_number("R0", given.pop("R0", DEFAULT_RATE))
    if rate <= 0:
        raise PysirenError(f"R0 must be positive, not {rate:g}.")
    pinned = load_model(model, fix=given)
    if pinned.free:
        raise PysirenError(
            f"Simulating {model.name} needs true values of {', '.join(pinned.free)}."
        )
    values = {name: p.fixed for name, p in pinned.parameters.items() if p.fixed is not None}
    return model, values | {"R0": rate}


def _count(name: str, value: int, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= value <= most:
        raise PysirenError(f"{name} must be a whole number from {least} to {most:,}, not {value}.")
    return int(value)


def _columns(table: pd.DataFrame, dim: str) -> xr.Dataset:
    return xr.Dataset({name: (dim, table[name].to_numpy()) for name in (*REQUIRED, *SPINS)})


def _event_table(binaries: pd.DataFrame, samples: int) -> xr.Dataset:
    """Each event's observed SNR, and its true parameters as `true_m1_det` and so on."""
    truth = _columns(binaries, "event").drop_vars("log_reference")
    table = truth.rename({name: f"true_{name}" for name in truth})
    count = len(binaries)
    return table.assign(
        n_samples=("event", np.full(count, samples)), snr=("event", binaries["snr"].to_numpy())
    ).assign_coords(event=[f"S{i + 1:04d}" for i in range(count)])
