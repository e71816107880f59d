"""`forecast`: what a future network will measure, from fits of simulated catalogs."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from pydantic import Field

from pysiren.basics.errors import PysirenError, printable
from pysiren.basics.files import PathLike, atomic_output
from pysiren.basics.settings import Settings
from pysiren.models.loading import ModelLike, load_model
from pysiren.models.options import ModelOptions
from pysiren.physics.cosmology import SHAPE_PARAMETERS, expansion_rate, siren_distance
from pysiren.results.fits import Fit, load_fit
from pysiren.results.summaries import GUARD_MATTERS, interval, rounded, touched
from pysiren.simulation.outlook import Outlook, outlook
from pysiren.simulation.plans import MAX_EVENTS
from pysiren.studies.cluster_settings import cluster_settings
from pysiren.studies.design import MAX_JOBS, fit_jobs, simulated_sources
from pysiren.studies.running import Study, run_jobs

logger = logging.getLogger(__name__)

REDSHIFTS = (0.5, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0)
_FREED = ("Om", "w0")
_ONE_SIGMA = 0.683
_COLUMNS = [
    "seed",
    "quantity",
    "truth",
    "median",
    "low",
    "high",
    "error",
    "pull",
    "width/prior",
    "noise",
]
# Monte-Carlo noise limits a forecast if it moves H0 by this share of its standard deviation, which
# widens the whole error by 4%.
_NOISY = 0.3
_UNINFORMED = 0.7  # of the prior's width: the prior then sets much of the precision


class _Request(Settings):
    years: float = Field(gt=0, le=100)
    catalogs: int = Field(ge=1, le=MAX_JOBS)
    events: int = Field(ge=1, le=MAX_EVENTS)
    seed: int = Field(ge=0, lt=2**62)


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """`fits` has a row for each catalog and quantity, and `precision` one for each quantity."""

    outlook: Outlook
    study: Study
    fits: pd.DataFrame

    @property
    def precision(self) -> pd.DataFrame:
        """Half the width of the 68% interval: its mean over the catalogs, that as a percentage of
        the truth, and its scatter. `pull` is the mean of (median − truth) over that half width."""
        each = self.fits.groupby("quantity", sort=False)
        error, truth = each["error"].mean(), each["truth"].first()
        columns = {"truth": truth, "error": error, "%": 100 * error / truth.abs()}
        columns |= {"scatter": each["error"].std(), "pull": each["pull"].mean()}
        return pd.DataFrame(columns).rename_axis(None)

    @property
    def limits(self) -> list[str]:
        """Why the figures may not be those of the network alone."""
        each, found = self.fits.groupby("quantity", sort=False), []
        if not self.study.converged:
            found.append(f"Some fits failed or have NOT CONVERGED: see {self.study.path}.")
        if (noise := each["noise"].mean()).max() > _NOISY:
            found.append(
                f"Limited by the finite samples and injections, which move {noise.idxmax()} by "
                f"{noise.max():.2g} of its error. Raise --samples and --injections."
            )
        if (guarded := self.fits["guarded"].mean()) > GUARD_MATTERS:
            found.append(
                f"Limited by the finite samples and injections: the guard touches {guarded:.0%} of "
                "the posteriors, and may narrow them. Raise --samples and --injections."
            )
        if len(wide := (widths := each["width/prior"].mean()).index[widths > _UNINFORMED]):
            found.append(f"The prior sets most of the error of {', '.join(wide)}.")
        return found

    def __str__(self) -> str:
        table = self.precision.to_string(float_format=rounded, na_rep="")
        count = self.fits["seed"].nunique()
        heading = f"Half widths of 68% intervals, over {count} catalog{'s' * (count > 1)}:"
        limits = [f"- {line}" for line in self.limits]
        return printable("\n".join([str(self.outlook), heading, table, *limits]))

    __repr__ = __str__


def forecast(
    network: str,
    years: float,
    model: ModelLike,
    output: PathLike = "forecast",
    *,
    population: ModelLike | None = None,
    truths: Mapping[str, float] | None = None,
    catalogs: int = 4,
    events: int = 10_000,
    snr: float | None = None,
    samples: int | None = None,
    injections: int | None = None,
    seed: int = 1,
    scheduler: str | None = None,
    cores: int | None = None,
    **options: Unpack[ModelOptions],
) -> Forecast:
    """Simulate so many `catalogs` of what `network` detects in `years`, and fit `model` to each.

    `Om` and `w0` are free unless they are fixed here. If more than `events` pass `snr`, the loudest
    are kept. The `population` is a preset or a simulation's file; by default it is the model itself
    at a preset's values. `truths` changes those. The files go in the folder `output`, as a study's
    do, so that a second call goes on from the first.
    """
    _Request.checked({"years": years, "catalogs": catalogs, "events": events, "seed": seed})
    model = load_model(model, **options)
    if model.galaxies or model.bright_sirens:
        raise PysirenError("A forecast simulates its own data, and takes no galaxies or sirens.")
    held = options.get("fix", {})
    freed = [name for name in _FREED if name not in held and model.parameters[name].adjustable]
    if not ({*model.hubble_names, *model.cosmology} & {*model.free, *freed}):
        raise PysirenError("The whole cosmology is fixed, so there is nothing to forecast.")
    sizes = {"snr": snr, "samples": samples, "injections": injections}
    expected = outlook(network, years, model, population, truths or {}, events, sizes, cores)
    logger.info("%s", expected)
    model = load_model(model, free=freed)
    if not options.keys() & {"guard", "max_variance"}:
        model = load_model(model, max_variance=expected.max_variance)

    folder, seeds = Path(output), range(seed, seed + catalogs)
    sources = simulated_sources(
        str(expected.plan.sensitivity), expected.plan, seeds, folder.resolve()
    )
    jobs = fit_jobs([sources], [(model, False)], seeds, {}, False, folder.resolve())
    study = run_jobs(jobs, cluster_settings({}), scheduler, cores, folder)
    if not (done := [job.path for job in jobs if job.path.exists()]):
        raise PysirenError(f"Every fit failed: {study.failures['message'].iloc[0]}")
    table = pd.concat([_errors(load_fit(path)) for path in done], ignore_index=True)
    with atomic_output(folder / "forecast.csv", overwrite=True) as scratch:
        table.to_csv(scratch, index=False, float_format="%.7g")
    return Forecast(expected, study, table)


def _errors(fit: Fit) -> pd.DataFrame:
    """A row for each parameter of the cosmology, and for H(z) as far out as there are events."""
    model, truths, summary = fit.model, fit.truths, fit.summary(_ONE_SIGMA)
    names = [name for name in (*model.hubble_names, *model.cosmology) if name in model.free]
    draws = {name: fit.draws(name) for name in names}
    shape = [truths[name] for name in SHAPE_PARAMETERS]
    distances = siren_distance(np.array(REDSHIFTS), truths["H0"], truths)[0]
    for z in np.array(REDSHIFTS)[distances < fit.catalog.events["true_distance"].values.max()]:
        draws[name := f"H(z={z:g})"] = fit.hubble_parameter([z], model.hubble_of("mass")).values
        truths[name] = truths["H0"] * float(expansion_rate(z, *shape))
    rows: list[dict[str, Any]] = []
    for name, values in draws.items():
        span = interval(values.ravel(), _ONE_SIGMA)
        error = (span["high"] - span["low"]) / 2
        row = {"seed": fit.tree.attrs["seed"], "quantity": name, "truth": truths[name], **span}
        row |= {"error": error, "pull": (span["median"] - truths[name]) / error}
        if name in model.free:
            row["width/prior"] = 2 * error / np.ptp(fit.prior(name).interval(_ONE_SIGMA))
        if name in summary.hubble.index:
            row["noise"] = summary.hubble.loc[name, "±median"] / error
        rows.append(row)
    return pd.DataFrame(rows, columns=_COLUMNS).assign(guarded=touched(fit))
