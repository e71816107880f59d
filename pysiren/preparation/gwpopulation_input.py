"""The data frames and injection dictionaries that gwpopulation's users hold."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pysiren.basics.errors import PysirenError, unknown
from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.columns import COMPONENT_SPINS
from pysiren.physics.frames import FixedCosmology
from pysiren.physics.spins import isotropic_chi_eff_density
from pysiren.preparation.user_files import prepare
from pysiren.readers.cosmologies import fixed_cosmology
from pysiren.readers.fields import Fields, check_positive, read_fields, reading, require
from pysiren.readers.weights import weight_columns

_SPINS = {"components": COMPONENT_SPINS, "chi_eff": ("chi_eff",), "none": ()}
_SOURCE = ("mass_1", "mass_ratio", "redshift")
_DETECTOR = ("mass_1_detector", "mass_ratio", "luminosity_distance")
_READ = {*_SOURCE, *_DETECTOR, *COMPONENT_SPINS, "chi_eff", "prior"}


def from_gwpopulation(
    posteriors: Sequence[Any] | Mapping[str, Any],
    injections: Mapping[str, Any],
    *,
    cosmology: Any = None,
    injection_cosmology: Any = None,
    prior_spins: str | None = None,
    **options: Any,
) -> Catalog:
    """Build a catalog from gwpopulation's posteriors and found injections.

    Each `prior` column is a density in (`mass_1`, `mass_ratio`, `redshift`), where `mass_1` is in
    the source frame of `cosmology` (of `injection_cosmology` for the injections, if it differs),
    or in (`mass_1_detector`, `mass_ratio`, `luminosity_distance`). `prior_spins` says which spins
    it is a density in as well: `components`, `chi_eff` or `none`. It is needed only if a table has
    both kinds. The injections also hold `total_generated`, and `analysis_time` in years. Other
    options are those of `prepare`. The events are `preselected`, as gwpopulation takes them to be.
    """
    if prior_spins is not None and prior_spins not in _SPINS:
        raise unknown("prior_spins", prior_spins, _SPINS)
    of_events, of_injections = (
        None if value is None else fixed_cosmology(value)
        for value in (cosmology, cosmology if injection_cosmology is None else injection_cosmology)
    )
    if not isinstance(posteriors, Mapping):
        posteriors = {f"event-{i}": posterior for i, posterior in enumerate(posteriors, 1)}
    events = {}
    for name, posterior in posteriors.items():
        with reading(f"Event {name}"):
            events[name] = catalog_columns(posterior, of_events, prior_spins)
    with reading("The injections"):
        found: dict[str, Any] = catalog_columns(injections, of_injections, prior_spins)
        for name in weight_columns(found):
            raise PysirenError(
                f"gwpopulation does not read '{name}', so 'prior' may allow for it already. "
                "Divide 'prior' by the weights if it does not, and remove the column."
            )
        found |= {key: injections[key] for key in ("gps_time", "run") if key in injections}
    totals = {"n_generated": "total_generated", "observing_time": "analysis_time"}
    found |= {ours: injections[theirs] for ours, theirs in totals.items() if theirs in injections}
    options.setdefault("preselected", True)
    return prepare(events, found, **options)


def catalog_columns(table: Any, cosmology: FixedCosmology | None, spins: str | None) -> Fields:
    """The catalog's columns for one table in gwpopulation's conventions."""
    x = read_fields(table, lambda names: {n: n for n in names & _READ} | weight_columns(names))
    weights = {name: x[name] for name in weight_columns(x)}
    if {"mass_1", "redshift", "mass_1_detector", "luminosity_distance"} <= x.keys():
        raise PysirenError(
            "'prior' could be a density in either frame. Drop mass_1 and redshift, or "
            "mass_1_detector and luminosity_distance."
        )
    variables = _DETECTOR if "mass_1_detector" in x and "luminosity_distance" in x else _SOURCE
    require(x, *variables, "prior")
    check_positive(x, *variables, "prior")
    m1, q, distance = (x[name] for name in variables)
    density = x["prior"] / m1
    if variables == _SOURCE:
        if cosmology is None:
            raise PysirenError("state the cosmology of the redshifts, such as 'Planck15_LAL'.")
        z = x["redshift"]
        m1, distance = m1 * (1 + z), cosmology.distance(z)
        density = density / ((1 + z) ** 2 * cosmology.slope(z))

    present = [kind for kind, names in _SPINS.items() if names and x.keys() >= set(names)]
    if spins is None and (len(present) > 1 or 0 < len(x.keys() & {*COMPONENT_SPINS}) < 4):
        raise PysirenError(
            "'prior' could be a density in the component spins, in chi_eff or in neither. "
            "Say which with prior_spins='components', 'chi_eff' or 'none'."
        )
    spins = spins or next(iter(present), "none")
    require(x, *_SPINS[spins])
    if spins == "components":
        density = 4 * density
    elif spins == "chi_eff":
        density = density / isotropic_chi_eff_density(x["chi_eff"], q)
    # The density of any other spin column is unknown, so a model must not use it.
    kept = {name: x[name] for name in _SPINS[spins]}
    return {
        **kept,
        **weights,
        "m1_det": m1,
        "m2_det": q * m1,
        "distance": distance,
        "log_reference": np.log(density),
    }
