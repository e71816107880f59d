"""The found injections, with their draw density carried to the catalog's variables."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.columns import COMPONENT_SPINS, check_values
from pysiren.catalogs.regions import covered_region, detections
from pysiren.catalogs.thresholds import Threshold
from pysiren.physics.frames import PLANCK15_LAL, FixedCosmology
from pysiren.readers.detection import found_rows
from pysiren.readers.draw_densities import detector_density, log_isotropic, log_stored
from pysiren.readers.fields import Fields, check_positive
from pysiren.readers.injection_files import read_campaign
from pysiren.readers.neutron_stars import log_spin_factor
from pysiren.readers.sample_columns import check_units, spin_components


@np.errstate(all="ignore")  # impossible values are refused by name
def read_injections(
    source: Any,
    threshold: Threshold,
    cosmology: FixedCosmology | None = None,
    totals: dict[str, float | None] | None = None,
    label: str | None = None,
    mapping: Mapping[str, str] | None = None,
) -> xr.Dataset:
    """The catalog's columns for the injections that pass `threshold`.

    `label` is the table's path in its file, and `mapping` the user's names for its columns.

    The attributes are `n_generated` and `observing_time` (from the file, or else from `totals`),
    the threshold as applied (`far`, `snr`, and `threshold` in words), `read_as`, and as JSON
    `coverage` and what the checks need: `found` and `doubts`.
    """
    campaign = read_campaign(source, label, mapping or {})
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
    if campaign.layout == "icarogw" and "redshift" in x and not (campaign.cosmology or cosmology):
        raise PysirenError(
            "its cosmology cannot be read. "
            "State it, as in --injection-cosmology 'FlatLambdaCDM(H0=67.7, Om0=0.308)'."
        )
    columns, log_jacobian, converted = detector_density(x, campaign.cosmology or cosmology)
    # Semi-analytic injections can reach further than those of the more sensitive, searched runs.
    searched = ~(x["semianalytic_snr"] > 0) if "semianalytic_snr" in x else np.ones_like(found)
    drawn = searched if searched.any() else ~searched
    coverage = covered_region(_rows(columns, drawn))

    if "log_weight" in x:
        found = found & (x["log_weight"] > -np.inf)
    for name in x.keys() & {"sampling_pdf", "draw_density", "prior"}:
        check_positive({name: np.where(found, x[name], 1)}, name)
    x, columns = _rows(x, found), _rows(columns, found)
    spins = spin_components(x)
    columns |= {name: spins[name] for name in (*COMPONENT_SPINS, "chi_eff") if name in spins}
    columns["log_reference"] = log_stored(x) - x.get("log_weight", 0.0) + log_jacobian[found]
    if "log_reference" not in x:
        columns["log_reference"] -= log_isotropic(x, columns)
    check_values(columns)
    if "log_reference" not in x:
        z = x.get("redshift")
        z = (cosmology or PLANCK15_LAL).redshift(columns["distance"]) if z is None else z
        columns["log_reference"] -= log_spin_factor(columns, z)
    found[found] = possible = columns["log_reference"] < np.inf
    x, columns = _rows(x, possible), _rows(columns, possible)
    if not found.any():
        raise PysirenError("every found injection has a weight of zero.")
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
        "read_as": f"{campaign.layout}, with a density in {', '.join(campaign.variables)}"
        + f"; redshifts by {converted}" * bool(converted),
        "coverage": json.dumps(coverage),
        "found": json.dumps(summary),
        "doubts": json.dumps(campaign.doubts),
    }
    return xr.Dataset({name: ("injection", v) for name, v in columns.items()}, attrs=attributes)


def _rows(x: Fields, kept: np.ndarray) -> Fields:
    return x if kept.all() else {name: values[kept] for name, values in x.items()}
