"""From named columns to detector-frame masses, distance and spins."""

from collections.abc import Collection, Mapping

import numpy as np

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.columns import COMPONENT_SPINS, check_column
from pysiren.physics.frames import FixedCosmology
from pysiren.physics.masses import MASS_VARIABLES
from pysiren.physics.spins import Array, effective_spin
from pysiren.readers.cosmologies import comoving_redshift
from pysiren.readers.fields import Columns, Fields, check_positive, require
from pysiren.readers.spellings import (
    CARTESIAN,
    FRAMES,
    MASS_FRAMES,
    QUANTITIES,
    RATIOS,
    SKY,
    SOURCES,
    by_alias,
)
from pysiren.readers.weights import may_be_weight, weight_columns

_MASS_PAIRS = [
    pair
    for frame in FRAMES
    for pair in (
        (f"mass_1{frame}", f"mass_2{frame}"),
        *((m + frame, q) for q in RATIOS for m in ("chirp_mass", "mass_1", "total_mass")),
        *([("mass_1_det", "mass_2"), ("mass_1", "mass_2_det")] if frame == "" else []),
    )
]
_DISTANCES = (
    "luminosity_distance",
    "logdistance",
    "redshift",
    "comoving_distance",
    "comoving_volume",
)
_SPIN_SETS = (
    COMPONENT_SPINS,
    ("a_1", "a_2", "tilt_1", "tilt_2"),
    CARTESIAN,
    ("spin_1z", "spin_2z"),
    ("chi_eff",),
)


def spin_columns(offered: Collection[str]) -> tuple[str, ...]:
    """The most complete description of the spins among the quantities on offer."""
    return next((names for names in _SPIN_SETS if set(names) <= set(offered)), ())


def mass_pair(offered: Collection[str]) -> tuple[str, ...]:
    """The two quantities that give the masses best, or none."""
    return next((pair for pair in _MASS_PAIRS if pair[0] in offered and pair[1] in offered), ())


def is_sample_column(name: str, with_sky: bool) -> bool:
    """Whether a column of this normalised name may be needed."""
    quantity = QUANTITIES.get(name)
    return quantity in SOURCES or (with_sky and quantity in SKY) or may_be_weight(name)


def choose_samples(columns: Columns, with_redshift: bool) -> dict[str, str]:
    """The fewest columns that give the masses, the distance, the spins and the weights."""
    offered = by_alias(SOURCES, columns.names)
    if not (masses := mass_pair(offered)):
        absent = [m for m in ("mass_1", "mass_2") if not any(m + f in offered for f in FRAMES)]
        raise columns.missing(
            f"{' and '.join(map(repr, absent or ['mass_2']))}. The masses can be m1_det and "
            "m2_det, mass_1_source and mass_2_source, or chirp_mass and mass_ratio",
            "--column",
        )
    distance = [name for name in _DISTANCES if name in offered][:1]
    if not distance:
        raise columns.missing("'luminosity_distance' (or distance, dist or redshift)", "--column")
    if with_redshift or masses[0].endswith("_source"):
        distance.append("redshift")
    needed = (*masses, *distance, *spin_columns(offered), "log_reference")
    return {n: offered[n] for n in needed if n in offered} | weight_columns(columns.names)


def open_frame(offered: Mapping[str, str]) -> str:
    """A mass that could be in either frame, or nothing.

    gwpopulation's `mass_1` is in the source frame, and bilby's is not. A table is in bilby's
    convention if it has no redshift, or has source-frame masses too.
    """
    frames = {MASS_FRAMES.get(name) for name in offered}
    if "_det" in frames or ("redshift" in offered and "_source" not in frames):
        return next((name for name in mass_pair(offered) if MASS_FRAMES.get(name) == ""), "")
    return ""


def detector_frame(x: Fields, cosmology: FixedCosmology | None) -> Fields:
    """`m1_det`, `m2_det`, `distance` and, if it is known, `redshift`.

    `cosmology` is needed only if the columns fall short.
    """
    first, second = mass_pair(x)
    check_positive(x, first, second, *(name for name in _DISTANCES if name != "logdistance"))
    z = x.get("redshift")
    distance = np.exp(x["logdistance"]) if "logdistance" in x else x.get("luminosity_distance")
    if cosmology is None and (distance is None or (z is None and first.endswith("_source"))):
        raise PysirenError(
            "redshifts and distances must be converted into each other, and the file does not "
            "say how. State its cosmology with --cosmology Planck15_LAL or Planck15."
        )
    if cosmology and z is None:
        z = _redshift(x, cosmology) if distance is None else cosmology.redshift(distance)
    if distance is None:
        distance = cosmology.distance(z)  # type: ignore[union-attr, arg-type]
    if second in RATIOS:
        q = _mass_ratio(second, x[second])
        m1 = x[first] / MASS_VARIABLES[first.removesuffix(MASS_FRAMES[first])](np.ones_like(q), q)
        m2 = q * m1
    else:
        m1, m2 = x[first], x[second]
    stretch = 1 + z if z is not None and first.endswith("_source") else 1.0
    columns = {"m1_det": m1 * stretch, "m2_det": m2 * stretch, "distance": distance}
    return columns if z is None else columns | {"redshift": z}


def _redshift(x: Fields, cosmology: FixedCosmology) -> Array:
    if "comoving_distance" in x:
        return comoving_redshift(x["comoving_distance"], cosmology)
    return comoving_redshift(np.cbrt(3 * x["comoving_volume"] / (4 * np.pi)), cosmology)


def _mass_ratio(name: str, values: Array) -> Array:
    """m2/m1."""
    if name == "inverse_mass_ratio":
        return 1 / values
    if name == "symmetric_mass_ratio":
        check_column(name, values, (lambda eta: eta < 0.25 + 1e-6, "at most 0.25"))
        return np.minimum(4 * values / (1 + np.sqrt(np.maximum(1 - 4 * values, 0))) ** 2, 1)
    if np.any(values > 1):
        raise PysirenError(
            f"column 'mass_ratio' must be m2/m1 ≤ 1, but reaches {values.max():g}. "
            "If it is m1/m2, say so with --column inverse_mass_ratio=COLUMN."
        )
    return values


def check_units(x: Fields) -> None:
    """Refuse masses and distances that only other units, such as kg or Gpc, can explain."""
    for name, low, high, unit in (
        ("m1_det", 0.01, 1e9, "solar masses"),
        ("distance", 10, 1e7, "Mpc"),
    ):
        if not low < (median := np.median(x[name])) < high:
            raise PysirenError(f"the median of '{name}' is {median:.3g}. It must be in {unit}.")


def spin_components(x: Fields) -> Fields:
    """Magnitudes, tilt cosines and aligned components, as far as the columns give them."""
    spins = {"chi_eff": x["chi_eff"]} if "chi_eff" in x else {}
    for i in "12":
        if f"spin_{i}x" in x:
            require(x, *CARTESIAN)
            a = np.sqrt(np.sum([x[f"spin_{i}{axis}"] ** 2 for axis in "xyz"], axis=0))
            cosine = np.divide(x[f"spin_{i}z"], a, out=np.ones_like(a), where=a != 0)
        elif f"a_{i}" in x:
            a = x[f"a_{i}"]
            cosine = x[f"cos_tilt_{i}"] if f"cos_tilt_{i}" in x else np.cos(x[f"tilt_{i}"])
        else:
            spins |= {f"spin_{i}z": x[f"spin_{i}z"]} if f"spin_{i}z" in x else {}
            continue
        spins |= {f"a_{i}": _rounded_in(a), f"cos_tilt_{i}": _rounded_in(cosine)}
        spins[f"spin_{i}z"] = a * cosine
    return spins


def _rounded_in(x: np.ndarray) -> np.ndarray:
    """Single precision can leave a cosine or a magnitude just beyond 1."""
    return np.where(np.abs(x) < 1 + 1e-6, np.clip(x, -1, 1), x)


def precessing(x: Fields) -> bool:
    """Whether the tilts were sampled."""
    return "a_1" in x and not any(np.all(np.abs(x[f"cos_tilt_{i}"]) == 1) for i in "12")


def measured_spins(x: Fields) -> Fields:
    """The catalog's spin columns, without those that the analysis held fixed."""
    stored = [x[name] for name in ("chi_eff", "spin_1z", "spin_2z") if name in x]
    if not stored or any(np.isnan(values).all() or not values.any() for values in stored):
        return {}
    if "chi_eff" in x:
        return {"chi_eff": x["chi_eff"]}
    if precessing(x):
        return {name: x[name] for name in COMPONENT_SPINS}
    return {"chi_eff": chi_eff(x)}


def chi_eff(x: Fields) -> Array:
    return effective_spin(x["spin_1z"], x["spin_2z"], x["m2_det"] / x["m1_det"])
