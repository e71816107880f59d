"""Simulated injections for real events that were cut on SNR."""

import secrets
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike
from pysiren.catalogs.catalog import Catalog, as_catalog
from pysiren.catalogs.checks import MIN_MASS, Names, checked
from pysiren.catalogs.columns import COMPONENT_SPINS, REQUIRED
from pysiren.catalogs.regions import detections
from pysiren.catalogs.runs import runs_named
from pysiren.catalogs.thresholds import SEMIANALYTIC_SNR, Threshold
from pysiren.models.model import LEAST_MASS
from pysiren.simulation.catalogs import as_dataset
from pysiren.simulation.injections import Survey
from pysiren.simulation.plans import Plan
from pysiren.simulation.sensitivities import Sensitivity, networks, with_downtime

DEFAULT_INJECTIONS = 100_000
CAVEAT = "Approximate: the injections are simulated, with steady Gaussian noise and a cut on SNR."


def simulate_injections(
    sensitivity: Sensitivity,
    snr: float,
    *,
    injections: int = DEFAULT_INJECTIONS,
    observing_time: float | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Found injections, as the plain table that `prepare` reads.

    `observing_time` is in years, and is known for O1 to O3.
    """
    found, generated, years, _ = _campaign(sensitivity, snr, injections, observing_time, seed)
    run = ["run"] * bool(found["run"].notna().all())
    return found[[*REQUIRED, *COMPONENT_SPINS, "snr", *run]].assign(
        n_generated=generated,
        observing_time=years,
    )


def with_simulated_injections(
    catalog: Catalog | PathLike,
    sensitivity: Sensitivity,
    snr: float,
    *,
    injections: int | None = None,
    observing_time: float | None = None,
    seed: int | None = None,
    accept: Names = (),
) -> Catalog:
    """The catalog's events of at least this SNR, with simulated injections in place of its own."""
    catalog = as_catalog(catalog)
    loudness = catalog.events["snr"].to_series()
    if loudness.isna().any():
        raise PysirenError(
            f"The catalog has no SNR for {', '.join(loudness.index[loudness.isna()])}. "
            "Prepare it with a table of them, in --events."
        )
    own = Threshold.parse(catalog.threshold)
    complete = max(own.snr or 0, SEMIANALYTIC_SNR if own.far else 0)
    if snr < complete:
        raise PysirenError(
            f"The catalog ({catalog.threshold}) lacks events below SNR {complete:g}, so a cut at "
            f"{snr:g} would bias a fit."
        )
    if not (loudness >= snr).any():
        raise PysirenError(f"No event has an SNR of {snr:g}. The loudest has {loudness.max():g}.")
    kept = catalog.select_events(loudness.index[loudness >= snr])
    injections = injections or min(max(DEFAULT_INJECTIONS, 30 * len(kept.names) ** 2), 3_000_000)
    # A model for events with neutron stars may reach to any mass.
    secondaries = np.split(kept.samples["m2_det"].values, kept.offsets[1:-1])
    lightest = LEAST_MASS if min(map(np.median, secondaries)) < MIN_MASS else None
    steady = "simulated" in catalog.provenance  # the simulator's detectors never go down
    found, generated, years, record = _campaign(
        sensitivity, snr, injections, observing_time, seed, steady, lightest
    )
    quiet = {name: f"SNR {x:g} is below {snr:g}" for name, x in loudness[loudness < snr].items()}
    left_out = {**catalog.record.left_out, **quiet}
    columns = {name: found[name].to_numpy() for name in REQUIRED}
    summary = detections(columns, {"snr": found["snr"].to_numpy()}, pd.Categorical(found["run"]))
    simulated = replace(
        kept,
        injections=as_dataset(found, "injection"),
        n_generated=generated,
        observing_time=years,
        threshold=record["survey"],
        coverage={},
        provenance={
            **catalog.provenance,
            **{"injections": record, "left_out": left_out, "caveat": CAVEAT, "found": summary},
        },
    )
    return checked(simulated, accept)


def _campaign(
    sensitivity: Sensitivity,
    snr: float,
    count: int,
    years: float | None,
    seed: int | None,
    steady: bool = False,
    lightest: float | None = None,
) -> tuple[pd.DataFrame, int, float, dict[str, Any]]:
    seed = secrets.randbits(32) if seed is None else seed
    Plan.checked({"model": None, "injections": count, "seed": seed})
    survey = Survey(networks(sensitivity), snr, lightest)
    years = sum(network.years or np.nan for network in survey.networks) if years is None else years
    if not 0 < years < np.inf:
        raise PysirenError("Give the years of observing, above zero, with --observing-time.")
    parts = [part for run in survey.networks for part in ([run] if steady else with_downtime(run))]
    rng = np.random.default_rng(seed)
    found, generated = replace(survey, networks=tuple(parts)).found_binaries(count, rng)
    runs = [runs_named(part.name) or None for part in parts]
    found["run"] = np.array(runs, dtype=object)[found["network"]]
    return found, generated, years, {"survey": str(survey), "seed": seed}
