"""From the many spellings of posterior samples to detector-frame masses, distance and spins."""

import numpy as np

from pysiren.catalogs.columns import COMPONENT_SPINS
from pysiren.errors import PysirenError
from pysiren.masses import MASS_VARIABLES
from pysiren.readers.fields import Fields, by_alias, check_positive, require
from pysiren.readers.frames import FixedCosmology
from pysiren.spins import effective_spin

CARTESIAN = tuple(f"spin_{i}{axis}" for i in "12" for axis in "xyz")
SPIN_ALIASES = {
    "chi_eff": ("chieff",),
    **{f"a_{i}": (f"a{i}", f"spin{i}", f"spin{i}_magnitude") for i in "12"},
    **{f"cos_tilt_{i}": (f"costilt{i}", f"cos_tilt{i}") for i in "12"},
    **{f"tilt_{i}": (f"tilt{i}", f"spin{i}_polar_angle") for i in "12"},
    **{f"spin_{i}{axis}": (f"spin{i}{axis}", f"s{i}{axis}") for i in "12" for axis in "xy"},
    **{f"spin_{i}z": (f"spin{i}z", f"s{i}z", f"chi_{i}", f"a{i}z") for i in "12"},
}
SAMPLE_ALIASES = {
    **{
        f"mass_{i}": (f"m{i}_det", f"mass_{i}_detector", f"m{i}_detector_frame_msun", f"m{i}")
        for i in "12"
    },
    **{f"mass_{i}_source": (f"m{i}_source", f"mass{i}_source") for i in "12"},
    "chirp_mass": ("mc", "mchirp"),
    "chirp_mass_source": ("mc_source",),
    "total_mass": ("mtotal",),
    "mass_ratio": ("q",),
    "luminosity_distance": ("luminosity_distance_mpc", "distance", "dist", "distmpc"),
    "logdistance": (),
    "redshift": ("z",),
    "log_reference": (),
    **SPIN_ALIASES,
}
# Only tables and arrays are searched for these.
TABLE_ALIASES = SAMPLE_ALIASES | {"weight": ("weights",)}

_MASS_PAIRS = (
    ("mass_1", "mass_2"),
    ("chirp_mass", "mass_ratio"),
    ("mass_1", "mass_ratio"),
    ("total_mass", "mass_ratio"),
    ("mass_1_source", "mass_2_source"),
    ("chirp_mass_source", "mass_ratio"),
    ("mass_1_source", "mass_ratio"),
)
_DISTANCES: tuple[str, ...] = ("luminosity_distance", "logdistance")
_SPIN_SETS = (
    COMPONENT_SPINS,
    ("a_1", "a_2", "tilt_1", "tilt_2"),
    CARTESIAN,
    ("spin_1z", "spin_2z"),
    ("chi_eff",),
)


def spin_columns(offered: dict[str, str]) -> tuple[str, ...]:
    """The most complete description of the spins among the columns on offer."""
    return next((names for names in _SPIN_SETS if offered.keys() >= set(names)), ())


def choose_samples(names: set[str]) -> dict[str, str]:
    """The fewest columns that give the masses, the distance and the spins."""
    offered = by_alias(SAMPLE_ALIASES, names)
    masses = next((pair for pair in _MASS_PAIRS if offered.keys() >= set(pair)), None)
    if masses is None:
        absent = " and ".join(repr(name) for name in _MASS_PAIRS[0] if name not in offered)
        raise PysirenError(
            f"missing column {absent}. The masses can be mass_1 and mass_2 (or m1 and m2), "
            "chirp_mass and mass_ratio, or mass_1_source and mass_2_source."
        )
    distance = [name for name in _DISTANCES if name in offered][:1]
    if masses[0].endswith("_source"):
        distance += ["redshift"] if "redshift" in offered else []
    elif "redshift" in offered and ("prior" in names or not distance):
        _check_frame(offered[masses[0]], offered)
    if not distance and "redshift" in offered:
        distance = ["redshift"]
    if not distance:
        raise PysirenError("missing column 'luminosity_distance' (or distance, dist or redshift).")
    needed = (*masses, *distance, *spin_columns(offered), "log_reference")
    return {name: offered[name] for name in needed if name in offered}


def _check_frame(mass: str, offered: dict[str, str]) -> None:
    """gwpopulation gives its source-frame masses the names that others give detector-frame ones."""
    if "det" not in mass and "mass_1_source" not in offered:
        raise PysirenError(
            f"'{mass}' beside a redshift could be in either frame. Name the masses m1_det and "
            "m2_det or mass_1_source and mass_2_source, or use pysiren.from_gwpopulation."
        )


def choose_table_samples(names: set[str]) -> dict[str, str]:
    """The same, with the weights of samples that are not equally weighted."""
    return choose_samples(names) | by_alias({"weight": TABLE_ALIASES["weight"]}, names)


def detector_frame(x: Fields, cosmology: FixedCosmology | None) -> Fields:
    """`m1_det`, `m2_det` and `distance`. `cosmology` is needed only if the columns fall short."""
    first, second = next(pair for pair in _MASS_PAIRS if x.keys() >= set(pair))
    check_positive(x, first, second, "luminosity_distance", "redshift")
    z = x.get("redshift")
    distance = np.exp(x["logdistance"]) if "logdistance" in x else x.get("luminosity_distance")
    if distance is None or (z is None and first.endswith("_source")):
        if cosmology is None:
            raise PysirenError(
                "redshifts and distances must be converted into each other, and the file does not "
                "say how. State its cosmology with --cosmology Planck15_LAL or Planck15."
            )
        if distance is None:
            distance = cosmology.distance(x["redshift"])
        else:
            z = cosmology.redshift(distance)
    if second == "mass_ratio":
        q = x[second]
        if np.any(q > 1):
            raise PysirenError(f"column 'mass_ratio' must be m2/m1 ≤ 1, but reaches {q.max():g}.")
        per_m1 = MASS_VARIABLES[first.removesuffix("_source")](np.ones_like(q), q)
        m1, m2 = x[first] / per_m1, q * x[first] / per_m1
    else:
        m1, m2 = x[first], x[second]
    stretch = 1 + z if z is not None and first.endswith("_source") else 1.0
    return {"m1_det": m1 * stretch, "m2_det": m2 * stretch, "distance": distance}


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
            a = np.sqrt(sum(x[f"spin_{i}{axis}"] ** 2 for axis in "xyz"))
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


def measured_spins(x: Fields) -> Fields:
    """The catalog's spin columns, without those that the analysis held fixed."""
    stored = [x[name] for name in ("chi_eff", "spin_1z", "spin_2z") if name in x]
    if not stored or any(np.isnan(values).all() or not values.any() for values in stored):
        return {}
    if "chi_eff" in x:
        return {"chi_eff": x["chi_eff"]}
    if "a_1" in x and not any(np.all(np.abs(x[f"cos_tilt_{i}"]) == 1) for i in "12"):
        return {name: x[name] for name in COMPONENT_SPINS}
    return {"chi_eff": effective_spin(x["spin_1z"], x["spin_2z"], x["m2_det"] / x["m1_det"])}
