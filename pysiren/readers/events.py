"""One event's samples, with their reference density worked out."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.columns import check_values
from pysiren.physics.frames import PLANCK15_LAL, FixedCosmology
from pysiren.readers import priors
from pysiren.readers.bounds import cut_off, low_spin_limit
from pysiren.readers.fields import Fields
from pysiren.readers.labels import is_low_spin
from pysiren.readers.priors import Prior, Priors
from pysiren.readers.releases import related_labels, related_priors, settled_distance_prior
from pysiren.readers.sample_columns import (
    check_units,
    detector_frame,
    measured_spins,
    spin_components,
)
from pysiren.readers.sample_files import Analysis, read_analysis

DESCRIPTIONS = ("file", "label", "distance_prior", "prior_source", "mass_prior", "spin_prior")
_ESCAPE = "or give the samples as a table with a log_reference column"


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


def read_event(source: Any, options: EventOptions) -> xr.Dataset:
    """The catalog's columns for one event.

    The attributes are `DESCRIPTIONS`, the median source-frame `lighter_mass`, and as JSON what the
    checks need: `cut_off` and `doubts`.
    """
    analysis = read_analysis(source, options.labels)
    file_name = source.name if isinstance(source, Path) else ""
    x = detector_frame(analysis.fields, options.cosmology) | spin_components(analysis.fields)
    spins = measured_spins(x)
    if "log_reference" in analysis.fields:
        log_reference = analysis.fields["log_reference"]
        described = ["column", "log_reference", "column", "column"]
    else:
        distance, basis = _distance_prior(analysis, file_name, options.distance)
        mass = _mass_prior(analysis, options.mass)
        spin = _recorded(analysis, priors.spin_prior, f"leave the event out, {_ESCAPE}")
        with np.errstate(all="ignore"):  # impossible values are refused by name below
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
    lighter = columns["m2_det"] / (1 + PLANCK15_LAL.redshift(columns["distance"]))
    labels = related_labels(analysis)
    recorded = [each[label] for each in (analysis.priors, analysis.constraints) for label in labels]
    doubts = dict(analysis.doubts)
    if (limit := low_spin_limit(x, recorded)) or is_low_spin(analysis.label):
        described[-1] = f"low spin, a < {limit:.2g}" if limit else "low spin"
        doubts["low-spin"] = (
            "the prior allows only small spins, which narrows the masses too. "
            "Use the high-spin analysis, with --label if the file has one."
        )
    return xr.Dataset(
        {name: ("sample", values) for name, values in columns.items()},
        attrs={
            **dict(zip(DESCRIPTIONS, [file_name, analysis.label, *described], strict=True)),
            "lighter_mass": np.quantile(lighter, 0.5, weights=weight, method="inverted_cdf"),
            "cut_off": json.dumps(cut_off(x | {"weight": weight}, recorded)),
            "doubts": json.dumps(doubts),
        },
    )


def _distance_prior(analysis: Analysis, file_name: str, stated: Stated) -> tuple[Prior, str]:
    if stated.prior and stated.overrides:
        return stated.prior, "stated"
    try:
        prior, basis = settled_distance_prior(analysis, file_name)
    except PysirenError as error:
        raise PysirenError(
            f"{str(error).rstrip('.')}. State it with --distance-prior EVENT=PRIOR, {_ESCAPE}."
        ) from None
    if prior:
        return prior, basis
    if stated.prior:
        return stated.prior, "stated"
    raise PysirenError(f"{basis}. State it with --distance-prior [EVENT=]euclidean|source-frame.")


def _mass_prior(analysis: Analysis, stated: Stated) -> Prior | None:
    if stated.overrides:
        return stated.prior
    advice = f"state it with --mass-prior EVENT=PRIOR, {_ESCAPE}"
    recorded = _recorded(analysis, priors.mass_prior, advice)
    return recorded or (stated.prior if analysis.layout != "GWTC-1" else None)


def _recorded(
    analysis: Analysis, read: Callable[[Priors], Prior | None], advice: str
) -> Prior | None:
    """The prior that the analysis, or the siblings that it mixes, record."""
    try:
        found = [prior for group in related_priors(analysis) if (prior := read(group))]
    except PysirenError as error:
        raise PysirenError(f"{str(error).rstrip('.')}: {advice}.") from None
    # Siblings may differ in their bounds alone, or be aligned-spin runs that no mixture holds.
    precessing = [prior for prior in found if "aligned" not in prior.description]
    found = precessing or found
    shapes = {priors.without_bounds(prior) for prior in found}
    if len(shapes) > 1:
        raise PysirenError(
            f"{analysis.label} records no prior, and its siblings disagree "
            f"({'; '.join(sorted(shapes))}). Choose one of them with --label."
        )
    return max(found, key=lambda prior: prior.description, default=None)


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
