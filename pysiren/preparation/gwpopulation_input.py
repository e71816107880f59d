"""The data frames and injection dictionaries that gwpopulation's users hold."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pysiren.basics.errors import PysirenError, unknown
from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.columns import COMPONENT_SPINS, SPINS
from pysiren.physics.frames import FixedCosmology
from pysiren.preparation.user_files import prepare
from pysiren.readers.cosmologies import fixed_cosmology
from pysiren.readers.draw_densities import detector_density, log_isotropic
from pysiren.readers.fields import Columns, Fields, column_names, reading, require
from pysiren.readers.spellings import QUANTITIES, SKY, normalised
from pysiren.readers.weights import weight_columns

_SPINS = {"components": COMPONENT_SPINS, "chi_eff": ("chi_eff",), "none": ()}
_SOURCE = ("mass_1", "mass_ratio", "redshift")
_DETECTOR = ("mass_1_detector", "mass_ratio", "luminosity_distance")
_FRAMED = {"mass_1": "mass_1_source", "mass_1_detector": "mass_1_det"}
_OF_INJECTIONS = ("gps_time", "run", "total_generated", "analysis_time")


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
            events[name] = catalog_columns(posterior, of_events, prior_spins) | _sky(posterior)
    with reading("The injections"):
        found: dict[str, Any] = _selected(injections, of_injections, prior_spins)
        for name in weight_columns(found):
            raise PysirenError(
                f"gwpopulation does not read '{name}', so 'prior' may allow for it already. "
                "Divide 'prior' by the weights if it does not, and remove the column."
            )
    found |= {key: injections[key] for key in _OF_INJECTIONS if key in injections}
    options.setdefault("preselected", True)
    return prepare(events, found, injection_cosmology=of_injections, **options)


def catalog_columns(table: Any, cosmology: FixedCosmology | None, spins: str | None) -> Fields:
    """The catalog's columns for one table in gwpopulation's conventions."""
    x = _selected(table, cosmology, spins)
    columns, log_jacobian, _ = detector_density(x, cosmology)
    log_reference = np.log(x["prior"]) + log_jacobian - log_isotropic(x, columns)
    kept = {name: x[name] for name in (*SPINS, *weight_columns(x)) if name in x}
    return kept | columns | {"log_reference": log_reference}


def _sky(table: Any) -> dict[str, Any]:
    """Its columns of sky positions as they are, for `prepare` to judge."""
    names = column_names(table)
    return {name: table[name] for name in names if QUANTITIES.get(normalised(name)) in SKY}


def _selected(table: Any, cosmology: FixedCosmology | None, spins: str | None) -> Fields:
    """`prior`, any weights, and the variables that it is in, under names that say their frame."""
    columns = Columns(table)
    names = columns.names
    if names >= {"mass_1", "redshift", "mass_1_detector", "luminosity_distance"}:
        raise PysirenError(
            "'prior' could be a density in either frame. Drop mass_1 and redshift, or "
            "mass_1_detector and luminosity_distance."
        )
    variables = _DETECTOR if names >= {"mass_1_detector", "luminosity_distance"} else _SOURCE
    require(names, *variables, "prior")
    if variables == _SOURCE and cosmology is None:
        raise PysirenError("state the cosmology of the redshifts, such as 'Planck15_LAL'.")
    present = [kind for kind, own in _SPINS.items() if own and names >= set(own)]
    if spins is None and (len(present) > 1 or 0 < len(names & {*COMPONENT_SPINS}) < 4):
        raise PysirenError(
            "'prior' could be a density in the component spins, in chi_eff or in neither. "
            "Say which with prior_spins='components', 'chi_eff' or 'none'."
        )
    # The density of any other spin column is unknown, so a model must not use it.
    kept = _SPINS[spins or next(iter(present), "none")]
    require(names, *kept)
    chosen = {_FRAMED.get(name, name): name for name in (*variables, *kept, "prior")}
    return columns.read(chosen | weight_columns(names), [key for key in chosen if key not in kept])
