"""Which variables a stored density is in, and carrying it over to the catalog's."""

from collections.abc import Mapping

import numpy as np

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.columns import COMPONENT_SPINS
from pysiren.physics.frames import PLANCK15_LAL, FixedCosmology
from pysiren.physics.spins import Array, isotropic_chi_eff_density
from pysiren.readers.cosmologies import fitting_cosmology
from pysiren.readers.fields import Columns, Fields
from pysiren.readers.sample_columns import spin_columns
from pysiren.readers.spellings import CARTESIAN, FACTORS, SPINS

OPTION = "--injection-column"
_SOURCE = ("mass_1_source", "mass_2_source", "redshift")
_DETECTOR = ("mass_1_det", "mass_2_det", "luminosity_distance")
_POLAR = ("a_1", "a_2", "tilt_1", "tilt_2")
_AZIMUTHS = {name for name in FACTORS if "azimuthal" in name}
# The LVK's densities, in order of preference, and their variables.
LVK_DENSITIES = {
    "ln_cartesian": (*_SOURCE, *CARTESIAN),
    "ln_polar": (*_SOURCE, *_POLAR),
    "sampling_pdf": (*_SOURCE, *CARTESIAN),
    FACTORS[0]: (*_SOURCE, *_POLAR),
}
# These are densities in the columns beside them.
DENSITIES = (*LVK_DENSITIES, "log_reference", "log_draw_density", "draw_density", "prior")


def density_columns(columns: Columns, offered: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """Among the quantities on offer, those that hold the density and those that it is in."""
    density = next((name for name in DENSITIES if name in offered), None)
    if density is None:
        raise columns.missing(
            "with the draw density: 'draw_density' in a plain table, 'prior' in gwpopulation's, "
            "'sampling_pdf' or 'lnpdraw_...' in the LVK's",
            OPTION,
        )
    factors = [density]
    if density == FACTORS[0]:
        factors = [name for name in FACTORS if name in offered or name not in _AZIMUTHS]
    variables = LVK_DENSITIES.get(density) or (
        *_place(density, offered),
        *_spins(density, columns, offered),
    )
    # The LVK writes the Cartesian spins without an underscore.
    if absent := [name for name in (*factors, *variables) if name not in offered]:
        names = [name.replace("_", "") if name in CARTESIAN else name for name in absent]
        raise columns.missing(", ".join(map(repr, names)), OPTION)
    return factors, list(variables)


def _place(density: str, offered: Mapping[str, str]) -> tuple[str, ...]:
    """The masses and the distance."""
    with_ratio = [(first, "mass_ratio", last) for first, _, last in (_DETECTOR, _SOURCE)]
    complete = [names for names in (_DETECTOR, _SOURCE, *with_ratio) if offered.keys() >= {*names}]
    if density == "log_reference" or (density != "prior" and _DETECTOR in complete):
        return _DETECTOR
    if len(complete) > 1:
        options = " or in ".join(f"({', '.join(offered[n] for n in names)})" for names in complete)
        raise PysirenError(
            f"'{offered[density]}' could be a density in {options}. "
            f"Leave out what it is not in, as in {OPTION} {complete[-1][1]}=."
        )
    if not complete and "mass_1" in offered:
        raise PysirenError(
            f"'{offered['mass_1']}' could be a mass in either frame. Say which with {OPTION} "
            f"mass_1_det={offered['mass_1']} (beside a distance) or mass_1_source="
            f"{offered['mass_1']} (beside a redshift), and likewise for a second mass."
        )
    return complete[0] if complete else _DETECTOR


def _spins(density: str, columns: Columns, offered: Mapping[str, str]) -> tuple[str, ...]:
    spins, given = spin_columns(offered), [name for name in SPINS if name in offered]
    # gwpopulation's prior is in whatever the model reads, and so may be in chi_eff or chi_p.
    given += ["chi_p"] * (density == "prior" and "chi_p" in columns.names)
    unclear = density == "prior" and "chi_eff" in given and len(given) > 1
    if unclear or spins in (_POLAR, ("spin_1z", "spin_2z")) or len(given) > len(spins) < 4:
        raise PysirenError(
            f"the spin columns {', '.join(given)} leave open what the draw density is a density "
            "in. Give a_1, a_2, cos_tilt_1 and cos_tilt_2; or all six components; or chi_eff "
            f"alone. {OPTION} {given[0]}= leaves a column out."
        )
    return spins


def detector_density(x: Fields, stated: FixedCosmology | None) -> tuple[Fields, Array, str]:
    """`m1_det`, `m2_det` and `distance`; the log of the factor that carries a density in the
    masses and the distance of `x` over to those; and in words, the cosmology that this took."""
    first, second, _ = _SOURCE if "mass_1_source" in x else _DETECTOR
    m1 = x[first]
    m2 = x[second] if second in x else m1 * x["mass_ratio"]
    log_factor = np.zeros_like(m1) if second in x else -np.log(m1)
    if first in _SOURCE:
        z, distance, slope = x["redshift"], x.get("luminosity_distance"), x.get("slope")
        words = "its own distances"
        if distance is None or slope is None:
            cosmology = stated or PLANCK15_LAL
            if distance is not None:
                cosmology = fitting_cosmology(z, distance, stated, "--injection-cosmology")
            distance, slope, words = cosmology.distance(z), cosmology.slope(z), cosmology.name
        m1, m2 = m1 * (1 + z), m2 * (1 + z)
        log_factor -= 2 * np.log1p(z) + np.log(slope)
    else:
        distance, words = x["luminosity_distance"], ""
    return {"m1_det": m1, "m2_det": m2, "distance": distance}, log_factor, words


def log_stored(x: Fields) -> Array:
    """The log of the density that the columns hold, azimuths and all."""
    density = next(name for name in DENSITIES if name in x)
    if density == FACTORS[0]:
        uniform = np.log(2 * np.pi) * len(_AZIMUTHS - x.keys())
        return np.sum([x[name] for name in FACTORS if name in x], axis=0) - uniform
    return x[density] if density.startswith(("ln_", "log_")) else np.log(x[density])


def log_isotropic(x: Fields, columns: Fields) -> Array | float:
    """The density of isotropic spins uniform in magnitude, in the spin variables of `x`."""
    if "spin_1x" in x:
        if np.any((x["spin_1x"] == 0) & (x["spin_1y"] == 0)):
            raise PysirenError("some spins are exactly aligned, so they have no density in 3D.")
        return -2 * np.log(4 * np.pi * columns["a_1"] * columns["a_2"])
    if "tilt_1" in x:
        return np.log(np.sin(x["tilt_1"]) * np.sin(x["tilt_2"]) / (4 * np.pi) ** 2)
    if x.keys() >= {*COMPONENT_SPINS}:
        return -np.log(4)
    if "chi_eff" in x:
        q = columns["m2_det"] / columns["m1_det"]
        return np.log(isotropic_chi_eff_density(x["chi_eff"], q))
    return 0.0
