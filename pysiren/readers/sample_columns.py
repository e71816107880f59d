"""From the many spellings of posterior samples to detector-frame masses, distance and spins."""

import numpy as np

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.columns import COMPONENT_SPINS
from pysiren.physics.frames import FixedCosmology
from pysiren.physics.masses import MASS_VARIABLES
from pysiren.physics.spins import effective_spin
from pysiren.readers.fields import Fields, by_alias, check_positive, normalised, require
from pysiren.readers.weights import may_be_weight, weight_columns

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
        f"mass_{i}": (
            *(f"m{i}_det", f"mass_{i}_det", f"mass_{i}_detector", f"m{i}_detector_frame_msun"),
            f"m{i}",
        )
        for i in "12"
    },
    **{f"mass_{i}_source": (f"m{i}_source", f"mass{i}_source") for i in "12"},
    "chirp_mass": ("chirp_mass_det", "chirp_mass_detector", "mc", "mchirp"),
    "chirp_mass_source": ("mc_source",),
    "total_mass": ("mtotal",),
    "total_mass_source": ("mtotal_source",),
    "mass_ratio": ("q",),
    "luminosity_distance": ("luminosity_distance_mpc", "distance", "dist", "distmpc"),
    "logdistance": (),
    "redshift": ("z",),
    "log_reference": (),
    **SPIN_ALIASES,
}
_NAMES = {"prior", *SAMPLE_ALIASES, *(a for more in SAMPLE_ALIASES.values() for a in more)}

_MASS_PAIRS = (
    ("mass_1", "mass_2"),
    ("chirp_mass", "mass_ratio"),
    ("mass_1", "mass_ratio"),
    ("total_mass", "mass_ratio"),
    ("mass_1_source", "mass_2_source"),
    ("chirp_mass_source", "mass_ratio"),
    ("mass_1_source", "mass_ratio"),
    ("total_mass_source", "mass_ratio"),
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


def is_sample_column(name: str) -> bool:
    """Whether a column of this name may be needed."""
    return normalised(name) in _NAMES or may_be_weight(normalised(name))


def choose_samples(names: set[str]) -> dict[str, str]:
    """The fewest columns that give the masses, the distance, the spins and the weights."""
    offered = by_alias(SAMPLE_ALIASES, names)
    masses = _mass_columns(names)
    distance = [name for name in _DISTANCES if name in offered][:1]
    if "redshift" in offered and (not distance or next(iter(masses)).endswith("_source")):
        distance.append("redshift")
    if not distance:
        raise PysirenError("missing column 'luminosity_distance' (or distance, dist or redshift).")
    if "prior" in names and "redshift" in offered and frame_doubts(names):
        raise PysirenError(
            "its masses beside a redshift and a 'prior' could be in either frame. If this is "
            "gwpopulation's table, use pysiren.from_gwpopulation."
        )
    needed = (*distance, *spin_columns(offered), "log_reference")
    return masses | {n: offered[n] for n in needed if n in offered} | weight_columns(names)


def _mass_columns(names: set[str]) -> dict[str, str]:
    """Names that say `det` come first: beside them, `mass_1` may be a source-frame mass."""
    stated = {name for name in names if "_det" in name or name in ("mass_ratio", "q")}
    for offered in (by_alias(SAMPLE_ALIASES, stated), by_alias(SAMPLE_ALIASES, names)):
        for pair in _MASS_PAIRS:
            if offered.keys() >= set(pair):
                return {name: offered[name] for name in pair}
    absent = " and ".join(repr(name) for name in _MASS_PAIRS[0] if name not in offered)
    raise PysirenError(
        f"missing column {absent}. The masses can be mass_1 and mass_2 (or m1 and m2), "
        "chirp_mass and mass_ratio, or mass_1_source and mass_2_source."
    )


def frame_doubts(names: set[str]) -> dict[str, str]:
    """For the check `mass-frame`. gwpopulation's `mass_1` is in the source frame, and bilby's is
    not. A table is in bilby's convention if it has no redshift, or has source-frame masses too."""
    names = names & _NAMES
    plain = [
        name
        for key, name in _mass_columns(names).items()
        if key != "mass_ratio" and "_det" not in name and "_source" not in name
    ]
    either = by_alias(SAMPLE_ALIASES, names).get("redshift") and not any(
        "_source" in name for name in names
    )
    if plain and (either or any("_det" in name for name in names)):
        return {
            "mass-frame": f"'{plain[0]}' could be a mass in either frame. Name the masses m1_det "
            "and m2_det, or mass_1_source and mass_2_source."
        }
    return {}


def detector_frame(x: Fields, cosmology: FixedCosmology | None) -> Fields:
    """`m1_det`, `m2_det`, `distance` and, if it is known, `redshift`.

    `cosmology` is needed only if the columns fall short.
    """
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
    if z is None and cosmology:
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
    columns = {"m1_det": m1 * stretch, "m2_det": m2 * stretch, "distance": distance}
    return columns if z is None else columns | {"redshift": z}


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
