"""What PyCBC Inference's HDF5 files record about their masses' frame and their priors."""

import configparser
import re
from collections.abc import Mapping

import h5py
import numpy as np

from pysiren.basics.errors import PysirenError
from pysiren.readers.fields import as_text, member, within_limit
from pysiren.readers.pickles import unpickled
from pysiren.readers.recorded import Priors, Recorded
from pysiren.readers.spellings import MASS_FRAMES, QUANTITIES, SKY, normalised

# PyCBC's distributions under bilby's names, and those that are powers of their variable.
_KINDS = {
    "mchirp_from_uniform_mass1_mass2": "UniformInComponentsChirpMass",
    "q_from_uniform_mass1_mass2": "UniformInComponentsMassRatio",
    "sin_angle": "Sine",
    "cos_angle": "Cosine",
    "uniform_solidangle": "Sine",
    "uniform_angle": "Uniform",
    "uniform": "Uniform",
}
_POWERS = {"uniform": 0.0, "uniform_log10": -1.0, "uniform_radius": 2.0}
# How the OGC catalogs sample, for files that name their variables and have lost their settings.
_OGC = {
    "srcmass1": "uniform",
    "srcmass2": "uniform",
    "srcmchirp": "mchirp_from_uniform_mass1_mass2",
    "q": "q_from_uniform_mass1_mass2",
    "comoving_volume": "uniform",
}


def _attribute(file: h5py.File, name: str) -> list[str]:
    return [normalised(as_text(each)) for each in np.ravel(file.attrs.get(name, []))]


def stated_frames(file: h5py.File) -> dict[str, str]:
    """The columns such as `mass1`, under names that say their frame where the file shows it."""
    remapped = _attribute(file, "remapped_params")
    formulas = {name: name for name in _attribute(file, "variable_params")}
    formulas |= dict(zip(remapped[1::2], remapped[::2], strict=False))
    frames = {}
    for name, formula in formulas.items():
        if MASS_FRAMES.get(quantity := QUANTITIES.get(name, "")) == "":
            # A factor of 1 + z takes a mass to the detector frame, and a divisor back.
            source = bool(re.search("src|source", formula))
            divided = bool(re.search(r"/[_(]*(1[._0]*\+_?)?redshift", formula))
            if "redshift" not in formula or source != divided:
                in_source = source != ("redshift" in formula)
                frames[quantity + ("_source" if in_source else "_det")] = name
    return frames


def recorded_priors(file: h5py.File) -> tuple[Priors, str]:
    """The priors, under bilby's names, and how they are known."""
    sections, basis = _settings(file), "recorded"
    if not sections:
        sampled = _attribute(file, "variable_params")
        if not any(name.startswith("src") for name in sampled):
            sampled = [name for name in sampled if name != "q"]
        sections, basis = {name: {"name": _OGC[name]} for name in sampled if name in _OGC}, "OGC"
    priors = {}
    for variables, options in sections.items():
        for name in variables.split("+"):
            if QUANTITIES.get(name) in SKY:  # whose bounds do not matter
                kind = options.get("name") or ""
                priors[QUANTITIES[name]] = Recorded(_KINDS.get(kind, kind))
            elif name in QUANTITIES or re.search("mass|chirp|chi_|xi[12]", name):
                quantity, prior = _prior(name, options)
                priors[quantity] = prior
    return priors, basis


def _settings(file: h5py.File) -> dict[str, dict[str, str]]:
    """The sections on priors of the last configuration, which is stored as a pickled text."""
    stored = member(file, "config_file")
    if not isinstance(stored, h5py.Group) or not len(stored):
        return {}
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    try:
        content = within_limit(stored[max(stored, key=int)])[()]
        parser.read_string(str.strip(unpickled(content.tobytes()).state[0]))
    except (configparser.Error, AttributeError, LookupError, TypeError, ValueError) as error:
        raise PysirenError(f"its config_file is damaged ({error}).") from None
    return {
        name.removeprefix("prior-").lower(): dict(parser[name])
        for name in parser
        if name.startswith("prior-")
    }


def _prior(name: str, options: Mapping[str, str]) -> tuple[str, Recorded]:
    kind, quantity = options.get("name") or "", QUANTITIES.get(name, name)
    ends = [float(options.get(f"{end}-{name}") or "nan") for end in ("min", "max")]
    power = _POWERS.get(kind)
    if kind == "uniform_power_law":
        power = float(options.get("dim") or "nan") - 1
    with np.errstate(divide="ignore"):
        if name == "q":  # which is m1/m2
            ends, power = (1 / np.array(ends[::-1])).tolist(), None if power is None else -power - 2
    if name == "comoving_volume" and power is not None:
        quantity, power = "comoving_distance", 3 * power + 2
        ends = np.cbrt(3 * np.array(ends) / (4 * np.pi)).tolist()
    bounds = dict(zip(("minimum", "maximum"), ends, strict=True))
    quantity = re.sub(r"^spin_(\d)z$", r"chi_\1", quantity)
    if power:
        return quantity, Recorded("PowerLaw", bounds | {"alpha": power})
    return quantity, Recorded("Uniform" if power == 0 else _KINDS.get(kind, kind), bounds)
