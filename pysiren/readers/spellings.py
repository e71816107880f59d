"""The one table of column names: each quantity, and what the pipelines call it."""

import re
from collections.abc import Iterable, Mapping, Set

from pysiren.basics.errors import PysirenError, unknown
from pysiren.readers.significance import FAR

# A mass says its frame by one of these endings, or leaves it open. In order of preference.
FRAMES = ("_det", "", "_source")
_FRAME_SPELLINGS = {
    "_det": ("{}_det", "{}_detector", "{}_detector_frame", "{}_detector_frame_msun"),
    "": ("{}",),
    "_source": ("{}_source", "src{}", "{}_src", "{}_source_frame", "{}_source_frame_msun"),
}
_MASSES = {
    "mass_1": ("m1", "mass1"),
    "mass_2": ("m2", "mass2"),
    "chirp_mass": ("mc", "mchirp", "chirpmass"),
    "total_mass": ("mtotal", "mtot"),
}
MASS_FRAMES = {mass + frame: frame for mass in _MASSES for frame in FRAMES}
RATIOS = ("mass_ratio", "inverse_mass_ratio", "symmetric_mass_ratio")
CARTESIAN = tuple(f"spin_{i}{axis}" for i in "12" for axis in "xyz")
_SPIN_SPELLINGS = {
    "a_#": ("a#", "spin#", "spin#_magnitude", "spin#_a", "a_spin#"),
    "cos_tilt_#": ("costilt#", "cos_tilt#"),
    "tilt_#": ("tilt#", "spin#_polar_angle", "spin#_polar", "tilt_spin#"),
    "spin_#x": ("spin#x", "s#x", "a#x", "s#x_n"),
    "spin_#y": ("spin#y", "s#y", "a#y", "s#y_n"),
    "spin_#z": ("spin#z", "s#z", "a#z", "chi_#"),
}
SPINS = {"chi_eff": ("chieff",)} | {
    key.replace("#", i): tuple(name.replace("#", i) for name in names)
    for key, names in _SPIN_SPELLINGS.items()
    for i in "12"
}
# What both samples and injections have. Each quantity goes by its own name too, and first.
SOURCES: dict[str, tuple[str, ...]] = {
    **{
        mass + frame: tuple(form.format(name) for form in forms for name in (mass, *names))
        for mass, names in _MASSES.items()
        for frame, forms in _FRAME_SPELLINGS.items()
    },
    "mass_ratio": ("q",),
    "inverse_mass_ratio": ("inverted_mass_ratio",),
    "symmetric_mass_ratio": ("eta",),
    "luminosity_distance": (
        *("luminosity_distance_mpc", "distance", "dist", "distmpc", "d_luminosity", "dl", "d_l"),
    ),
    "logdistance": ("log_luminosity_distance",),
    "redshift": ("z",),
    "comoving_distance": ("d_comoving",),
    "comoving_volume": (),
    "log_reference": (),
    "prior": (),
    **SPINS,
}
SKY: dict[str, tuple[str, ...]] = {
    "ra": ("right_ascension", "rightascension", "ra_rad"),
    "dec": ("declination", "dec_rad"),
}

_DRAWN = "lnpdraw_mass1_source_mass2_source_redshift_"
_POLAR = [
    f"spin{i}_{part}" for i in "12" for part in ("magnitude", "polar_angle", "azimuthal_angle")
]
# The logarithms whose sum is the draw density in GWTC-4's files of one observing run.
FACTORS = tuple(
    f"lnpdraw_{name}" for name in ("mass1_source", "mass2_source_given_mass1_source", "z", *_POLAR)
)
DRAW_DENSITIES: dict[str, tuple[str, ...]] = {
    "ln_cartesian": (_DRAWN + "_".join(name.replace("_", "") for name in CARTESIAN),),
    "ln_polar": (_DRAWN + "_".join(_POLAR),),
    **dict.fromkeys(("sampling_pdf", "log_draw_density", "draw_density", *FACTORS), ()),
    "lnpdraw_z": ("lnpdraw_redshift",),
}
# What only injections have.
INJECTIONS: dict[str, tuple[str, ...]] = {
    **DRAW_DENSITIES,
    "found": ("detected",),
    "slope": ("dluminosity_distance_dredshift",),
    "gps_time": ("time_geocenter", "geocent_time", "geocenter_time", "gps"),
    "snr": (
        *("observed_phase_maximized_snr_net", "observed_snr_net"),
        *("optimal_snr_net", "estimated_optimal_snr_net", "snr_net"),
    ),
    "semianalytic_snr": ("semianalytic_observed_phase_maximized_snr_net",),
    "n_generated": ("total_generated",),
    "observing_time": ("analysis_time",),
    "name": (),
    "run": (),
}
WEIGHT = re.compile(
    r"(?!w$)(?:(ln|log|log10)_?)?(?:(?:importance|sample|posterior|mixture)_?)?(?:weights?|wts?|w)"
)
QUANTITIES = {
    name: key for key, names in (SOURCES | SKY | INJECTIONS).items() for name in (key, *names)
}


def normalised(name: object) -> str:
    """A column's name without the differences of letter case and of spaces for underscores."""
    return "_".join(str(name).lower().split())


def by_alias(aliases: Mapping[str, Iterable[str]], names: Set[str]) -> dict[str, str]:
    """For each key of `aliases` that is on offer, the first of its spellings among `names`."""
    return {
        key: next(name for name in (key, *others) if name in names)
        for key, others in aliases.items()
        if key in names or not names.isdisjoint(others)
    }


def checked_mapping(columns: Mapping[str, object] | None) -> dict[str, str]:
    """From names that pysiren knows to the user's own; to nothing, for a column to ignore."""
    mapping = {normalised(ours): normalised(own or "") for ours, own in (columns or {}).items()}
    for ours, own in mapping.items():
        if own and (twins := [name for name in mapping if mapping[name] == own]) != [ours]:
            raise PysirenError(f"The column '{own}' is given as both {' and '.join(twins)}.")
        if own and not _family(ours):
            usual = [*SOURCES, *SKY, *list(INJECTIONS)[len(DRAW_DENSITIES) :]]
            raise unknown("quantity", ours, [*usual, "weight", "log_weight", "draw_density", "far"])
    return mapping


def displaced(name: str, mapping: Mapping[str, str]) -> bool:
    """Whether a mapping ignores the column of this name, renames it, or takes its place."""
    return name in mapping.values() or any(
        _replaces(ours, name) if own else QUANTITIES.get(ours, ours) == QUANTITIES.get(name, name)
        for ours, own in mapping.items()
    )


def _replaces(mapped: str, other: str) -> bool:
    frames = [MASS_FRAMES.get(QUANTITIES.get(name, "")) for name in (mapped, other)]
    if frames[0] is not None and frames[1] is not None and frames[0] != frames[1]:
        return FRAMES.index(frames[1]) < FRAMES.index(frames[0])
    return _family(mapped) == _family(other)


def _family(name: str) -> str:
    """The same for all the columns that can stand in for each other; empty for unknown ones."""
    quantity = QUANTITIES.get(name, "far" if FAR.fullmatch(name) else "")
    for family in (RATIOS, ("luminosity_distance", "logdistance"), ("prior", *DRAW_DENSITIES)):
        if quantity in family:
            return family[0]
    return "weight" if WEIGHT.fullmatch(name) else quantity
