"""One event's samples, with their reference density worked out."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.columns import check_values
from pysiren.physics.frames import PLANCK15_LAL, FixedCosmology
from pysiren.readers.bounds import cut_off, low_spin_limit
from pysiren.readers.fields import Fields
from pysiren.readers.labels import is_low_spin
from pysiren.readers.pipelines import TABLE
from pysiren.readers.priors import Prior, mass_prior, without_bounds
from pysiren.readers.recorded import Priors
from pysiren.readers.releases import (
    is_release,
    related_labels,
    related_priors,
    settled_distance_prior,
)
from pysiren.readers.sample_columns import (
    check_units,
    chi_eff,
    detector_frame,
    mass_pair,
    measured_spins,
    precessing,
    spin_components,
)
from pysiren.readers.sample_files import Analysis, read_analysis
from pysiren.readers.sky import sky_positions
from pysiren.readers.spin_priors import spin_prior

DESCRIPTIONS = (
    "file",
    "label",
    "distance_prior",
    "prior_source",
    "mass_prior",
    "spin_prior",
    "format",
    "masses",
    "no_sky",
)
_ESCAPE = "give the prior's logarithm in a column log_reference"


@dataclass(frozen=True)
class Stated:
    """A prior that the user states: for files that do not settle it, or for one event outright."""

    prior: Prior | None = None
    overrides: bool = False


@dataclass(frozen=True)
class EventOptions:
    """What the user says about one event's file."""

    labels: tuple[str, ...] = ()
    distance: Stated = Stated()
    mass: Stated = Stated()
    cosmology: FixedCosmology | None = None
    spin: Stated = Stated()
    columns: Mapping[str, str] = field(default_factory=dict)


@np.errstate(all="ignore")  # impossible values are refused by name
def read_event(source: Any, options: EventOptions) -> xr.Dataset:
    """The catalog's columns for one event.

    The attributes are `DESCRIPTIONS`, the median source-frame `lighter_mass`, and as JSON the
    `mapped` columns and what the checks need: `cut_off` and `doubts`.
    """
    analysis = read_analysis(source, options.labels, options.columns, bool(options.mass.prior))
    file_name = source.name if isinstance(source, Path) else ""
    x = detector_frame(analysis.fields, _cosmology(analysis, options))
    x |= spin_components(analysis.fields)
    spins = measured_spins(x)
    if "log_reference" in analysis.fields:
        log_reference = analysis.fields["log_reference"]
        described = ["column", "log_reference", "column", "column"]
    else:
        _check_sampled(analysis, x)
        distance, basis = _distance_prior(analysis, file_name, options)
        mass = _mass_prior(analysis, options.mass)
        spin = _spin_prior(analysis, options.spin, x, bool(spins))
        if spin and spin.chi_eff_only and "a_1" in spins:
            spins = {"chi_eff": chi_eff(x)}
        x |= spins
        log_reference = np.asarray(sum(p.log_density(x) for p in (distance, mass, spin) if p))
        described = [distance.description, basis, _describe(mass), _describe(spin, "isotropic")]
    if "a_1" not in spins:
        described[-1] = f"χ_eff only: {described[-1]}" if spins else "no spins"
    columns = {name: x[name] for name in ("m1_det", "m2_det", "distance")} | spins
    columns = _heavier_first(columns) | {"log_reference": log_reference}
    check_values(columns)
    check_units(columns)
    weight = analysis.fields.get("weight", np.ones_like(x["distance"]))
    columns["log_reference"] = columns["log_reference"] - np.log(weight)
    columns["log_reference"] = _on_standard_scale(columns)
    labels = related_labels(analysis)
    recorded = [each[label] for each in (analysis.priors, analysis.constraints) for label in labels]
    doubts = dict(analysis.doubts)
    if (limit := low_spin_limit(x, recorded)) or is_low_spin(analysis.label):
        described[-1] = f"low spin, a < {limit:.2g}" if limit else "low spin"
        doubts["low-spin"] = (
            "the prior allows only small spins, which narrows the masses too. "
            "Use the high-spin analysis, with --label if the file has one."
        )
    read_as = analysis.pipeline.name + ", weighted" * ("weight" in analysis.fields)
    sky_priors = [analysis.sky_priors.get(label, {}) for label in (analysis.label, *labels)]
    sky, no_sky = sky_positions(analysis.fields, sky_priors)
    no_sky = analysis.unread_sky or no_sky
    described = [file_name, analysis.label, *described, read_as, analysis.masses, no_sky]
    return xr.Dataset(
        {name: ("sample", values) for name, values in (columns | sky).items()},
        attrs={
            **dict(zip(DESCRIPTIONS, described, strict=True)),
            "lighter_mass": lighter_mass(columns, weight),
            "mapped": json.dumps(analysis.mapped),
            "cut_off": json.dumps(cut_off(x | {"weight": weight}, recorded)),
            "doubts": json.dumps(doubts),
        },
    )


def lighter_mass(x: Fields, weights: np.ndarray) -> float:
    """The median of the lighter mass, in the source frame of the LVK's cosmology."""
    masses = x["m2_det"] / (1 + PLANCK15_LAL.redshift(x["distance"]))
    uneven = weights if np.ptp(weights) else None  # which saves sorting
    return float(np.quantile(masses, 0.5, weights=uneven, method="inverted_cdf"))


def _cosmology(analysis: Analysis, options: EventOptions) -> FixedCosmology | None:
    """A pipeline's default holds for its own files, and not for a table with its names."""
    return options.cosmology or (analysis.pipeline.cosmology if analysis.priors else None)


def _check_sampled(analysis: Analysis, x: Fields) -> None:
    """RIFT's samples, for one, have a stand-in for the distance until its last stage."""
    by_sampler = analysis.pipeline is not TABLE and not related_labels(analysis)
    if by_sampler and np.ptp(x["distance"]) == 0 < np.ptp(x["m1_det"]):
        raise PysirenError(
            f"the distance is {x['distance'][0]:g} in every row, so it was not sampled. "
            "Use the samples that have the extrinsic parameters too."
        )


def _distance_prior(analysis: Analysis, file_name: str, options: EventOptions) -> tuple[Prior, str]:
    stated = options.distance
    if stated.prior and stated.overrides:
        return stated.prior, "stated"
    try:
        prior, basis = settled_distance_prior(analysis, file_name, options.cosmology)
    except PysirenError as error:
        raise PysirenError(
            f"{str(error).rstrip('.')}. Or state the prior with --distance-prior EVENT=PRIOR, "
            f"or {_ESCAPE}."
        ) from None
    if prior:
        return prior, basis
    if stated.prior:
        return stated.prior, "stated"
    raise PysirenError(f"{basis}. State it with --distance-prior [EVENT=]euclidean|source-frame.")


def _mass_prior(analysis: Analysis, stated: Stated) -> Prior | None:
    prior = _settled(analysis, mass_prior, stated, "leave the event out")
    other = mass_pair(analysis.fields)[0] not in ("mass_1", "mass_1_det")
    if not prior and other and "other masses" in analysis.pipeline.varies:
        raise PysirenError(
            "it does not record its mass prior. State it with --mass-prior [EVENT=]source-frame "
            "(flat in the source-frame masses, as in the OGC catalogs), components or chirp-mass."
        )
    return prior


def _spin_prior(analysis: Analysis, stated: Stated, x: Fields, measured: bool) -> Prior | None:
    varies = analysis.pipeline.varies
    aligned = measured and "spin_1z" in x and not precessing(x)
    needed = "spins" in varies or (aligned and "aligned spins" in varies)
    option = "--spin-prior EVENT=ias|flat-chi-eff|aligned-flat|volumetric|isotropic"
    advice = f"state it with {option} if it is one of those"
    applies = measured or needed or stated.overrides
    prior = _settled(analysis, spin_prior, stated if applies else Stated(), advice)
    if needed and not prior:
        raise PysirenError(
            f"it does not record its spin prior, and that varies ({analysis.pipeline.name}). "
            f"State it with {option.replace('EVENT=', '[EVENT=]')}."
        )
    return prior


def _settled(
    analysis: Analysis, read: Callable[[Priors], Prior | None], stated: Stated, advice: str
) -> Prior | None:
    """The prior that the analysis, or the siblings that it mixes, record; or the user's."""
    if stated.overrides:
        return stated.prior
    try:
        found = [prior for group in related_priors(analysis) if (prior := read(group))]
    except PysirenError as error:
        raise PysirenError(f"{str(error).rstrip('.')}: {advice}, or {_ESCAPE}.") from None
    # Siblings may differ in their bounds alone, or be aligned-spin runs that no mixture holds.
    found = [prior for prior in found if "aligned" not in prior.description] or found
    shapes = {without_bounds(prior) for prior in found}
    if len(shapes) > 1:
        raise PysirenError(
            f"{analysis.label} records no prior, and its siblings disagree "
            f"({'; '.join(sorted(shapes))}). Choose one of them with --label."
        )
    otherwise = None if is_release(analysis) else stated.prior
    return max(found, key=lambda prior: prior.description, default=otherwise)


def _describe(prior: Prior | None, standard: str = "components") -> str:
    return prior.description if prior else f"{standard} (standard)"


def _heavier_first(x: Fields) -> Fields:
    swap = x["m2_det"] > x["m1_det"]
    if not swap.any():
        return x
    pairs = {"m1_det": "m2_det", "a_1": "a_2", "cos_tilt_1": "cos_tilt_2"}
    partner = pairs | {second: first for first, second in pairs.items()}
    return {name: np.where(swap, x[partner.get(name, name)], x[name]) for name in x}


def _on_standard_scale(x: Fields) -> np.ndarray:
    """Fix the prior's free constant so that ln L does not depend on which prior was sampled.

    The mean of d_L²/π over the samples is the ratio of the event's evidences under the two priors.
    """
    ratios = 2 * np.log(x["distance"]) - x["log_reference"]
    return x["log_reference"] + (logsumexp(ratios) - np.log(ratios.size))
