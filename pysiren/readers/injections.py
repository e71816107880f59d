"""The found injections, with their draw density carried to the catalog's variables."""

import json
from typing import Any

import numpy as np
import xarray as xr

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.columns import COMPONENT_SPINS, check_values
from pysiren.catalogs.regions import covered_region, detections
from pysiren.catalogs.thresholds import Threshold
from pysiren.physics.frames import PLANCK15, PLANCK15_LAL, FixedCosmology
from pysiren.physics.spins import Array, isotropic_chi_eff_density
from pysiren.readers.detection import found_rows
from pysiren.readers.fields import Fields, check_positive
from pysiren.readers.injection_files import read_campaign
from pysiren.readers.neutron_stars import log_spin_factor
from pysiren.readers.sample_columns import check_units, spin_components


def read_injections(
    source: Any,
    threshold: Threshold,
    cosmology: FixedCosmology | None = None,
    totals: dict[str, float | None] | None = None,
) -> xr.Dataset:
    """The catalog's columns for the injections that pass `threshold`.

    The attributes are `n_generated` and `observing_time` (from the file, or else from `totals`),
    the threshold as applied (`far`, `snr`, and `threshold` in words), and as JSON `coverage` and
    what the checks need: `found` and `doubts`.
    """
    campaign = read_campaign(source)
    attributes: dict[str, Any] = dict(campaign.totals)
    for name in ("n_generated", "observing_time"):
        stated = (totals or {}).get(name)
        if stated is None and name not in attributes:
            raise PysirenError(
                f"missing {name}: state it with --{name.replace('_', '-')}, or in a column."
            )
        if stated is not None and not np.isclose(attributes.setdefault(name, stated), stated):
            raise PysirenError(f"the file has {name} = {attributes[name]:g}, not {stated:g}.")
    found, applied, words = found_rows(campaign, threshold)

    x = campaign.fields
    check_positive(x, "mass1_source", "mass2_source", "redshift", "m1_det", "m2_det", "distance")
    columns, log_jacobian = _detector_frame(x, cosmology)
    # Semi-analytic injections can reach further than those of the more sensitive, searched runs.
    searched = ~(x["semianalytic_snr"] > 0) if "semianalytic_snr" in x else np.ones_like(found)
    drawn = searched if searched.any() else ~searched
    coverage = covered_region({name: values[drawn] for name, values in columns.items()})

    if "log_weight" in x:
        found = found & (x["log_weight"] > -np.inf)
    for name in x.keys() & {"sampling_pdf", "draw_density"}:
        check_positive({name: np.where(found, x[name], 1)}, name)
    x = {name: values[found] for name, values in x.items()}
    columns = {name: values[found] for name, values in columns.items()}
    spins = spin_components(x)
    columns |= {name: spins[name] for name in (*COMPONENT_SPINS, "chi_eff") if name in spins}
    with np.errstate(all="ignore"):  # impossible values are refused by name below
        log_density = _log_density(x, columns) - x.get("log_weight", 0.0)
    columns["log_reference"] = log_density + log_jacobian[found]
    check_values(columns)
    if "log_reference" not in x:
        z = (
            x["redshift"]
            if "redshift" in x
            else (cosmology or PLANCK15_LAL).redshift(x["distance"])
        )
        columns["log_reference"] -= log_spin_factor(columns, z)
        found[found] = possible = columns["log_reference"] < np.inf
        x, columns = ({name: v[possible] for name, v in each.items()} for each in (x, columns))
    check_units(columns)
    for name in columns.keys() & {*COMPONENT_SPINS, "chi_eff"}:
        if len(columns[name]) > 1 and np.ptp(columns[name]) == 0:
            raise PysirenError(
                f"'{name}' is {columns[name][0]:g} for every injection, so the spins have no "
                "density. Leave out the spin columns, and their factor in the draw density."
            )
    if "a_1" in columns:
        coverage["spin_max"] = covered_region(columns)["spin_max"]
    loudness: Fields = {name: x[name] for name in ("snr", "far") if name in x}
    summary = detections(columns, loudness, campaign.runs[found]) | {
        "optimal": campaign.optimal_snr
    }
    attributes |= {
        "far": applied.far or np.nan,
        "snr": applied.snr or np.nan,
        "threshold": words,
        "coverage": json.dumps(coverage),
        "found": json.dumps(summary),
        "doubts": json.dumps(campaign.doubts),
    }
    return xr.Dataset({name: ("injection", v) for name, v in columns.items()}, attrs=attributes)


def _detector_frame(x: Fields, stated: FixedCosmology | None) -> tuple[Fields, Array]:
    """Masses and distance, and the log of the factor 1/[(1+z)² D′] that a density picks up."""
    if "redshift" not in x:
        columns = {name: x[name] for name in ("m1_det", "m2_det", "distance")}
        return columns, np.zeros_like(x["distance"])
    z = x["redshift"]
    if "distance" in x and "slope" in x:
        distance, slope = x["distance"], x["slope"]
    else:
        cosmology = _own_cosmology(x, stated)
        distance, slope = cosmology.distance(z), cosmology.slope(z)
    check_positive({"dluminosity_distance_dredshift": slope}, "dluminosity_distance_dredshift")
    columns = {f"m{i}_det": x[f"mass{i}_source"] * (1 + z) for i in "12"} | {"distance": distance}
    return columns, -2 * np.log1p(z) - np.log(slope)


def _own_cosmology(x: Fields, stated: FixedCosmology | None) -> FixedCosmology:
    """The cosmology that reproduces the stored distances; without those, the LVK's."""
    candidates = [stated] if stated else [PLANCK15_LAL, PLANCK15]
    if "distance" not in x:
        return candidates[0]
    z, distance = x["redshift"][:1000], x["distance"][:1000]
    errors = [np.median(np.abs(c.distance(z) / distance - 1)) for c in candidates]
    if min(errors) > 5e-4:
        raise PysirenError(
            f"the distances and redshifts do not follow {' or '.join(c.name for c in candidates)}. "
            "State the cosmology, as in --injection-cosmology 'FlatLambdaCDM(H0=70, Om0=0.3)'."
        )
    return candidates[int(np.argmin(errors))]


def _log_density(x: Fields, columns: Fields) -> Array:
    """The stored density with its spin part divided by that of isotropic spins."""
    if "log_reference" in x:
        return x["log_reference"]
    name = next(name for name in x if name.startswith("ln_") or name.endswith(("pdf", "density")))
    stored = x[name] if name.startswith(("ln_", "log_")) else np.log(x[name])
    if "spin_1x" in x:
        if np.any((x["spin_1x"] == 0) & (x["spin_1y"] == 0)):
            raise PysirenError("some spins are exactly aligned, so they have no density in 3D.")
        return stored + 2 * np.log(4 * np.pi * columns["a_1"] * columns["a_2"])
    if "tilt_1" in x:
        return stored + np.log((4 * np.pi) ** 2 / (np.sin(x["tilt_1"]) * np.sin(x["tilt_2"])))
    if "a_1" in x:
        return stored + np.log(4)
    if "chi_eff" in x:
        q = columns["m2_det"] / columns["m1_det"]
        return stored - np.log(isotropic_chi_eff_density(x["chi_eff"], q))
    return stored
