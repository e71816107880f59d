"""The densities of sampling priors on distance and masses, each up to a constant factor."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pysiren.basics.errors import PysirenError, unknown
from pysiren.physics.frames import PLANCK15, PLANCK15_LAL, FixedCosmology
from pysiren.physics.masses import MASS_VARIABLES, chirp_mass
from pysiren.physics.spins import Array
from pysiren.readers.cosmologies import fixed_cosmology
from pysiren.readers.fields import Fields
from pysiren.readers.recorded import Priors, Recorded, parse

_POWERS = {"Uniform": 0.0, "LogUniform": -1.0, "UniformInComponentsChirpMass": 1.0}
_VOLUMES = {"UniformSourceFrame": "source-frame", "UniformComovingVolume": "comoving-volume"}
_DISTANCE_POWERS = {"euclidean": 2.0, "uniform": 0.0, "log-uniform": -1.0}
_FLAT_IN = {"uniform-redshift": "redshift", "uniform-comoving-distance": "comoving_distance"}
_NORMALS = ("Gaussian", "Normal", "TruncatedGaussian", "TruncatedNormal")
_DISTANCES = ("luminosity_distance", "redshift", "comoving_distance", "comoving_volume")


@dataclass(frozen=True)
class Prior:
    """A factor of the sampling prior. Two are equal if their descriptions are."""

    description: str
    log_density: Callable[[Fields], Array | float] = field(compare=False, repr=False)
    chi_eff_only: bool = field(default=False, repr=False)  # whether other spins have no known prior


def unknown_prior(prior: Recorded, parameter: str) -> PysirenError:
    return PysirenError(f"the prior {prior.kind} on {parameter} is not one that pysiren knows")


def _power(prior: Recorded) -> float | None:
    return prior.number("alpha", "0") if prior.kind == "PowerLaw" else _POWERS.get(prior.kind)


def shape(
    prior: Recorded, parameter: str, symbol: str = ""
) -> tuple[str, Callable[[Array], Array]]:
    """A prior on one variable: in words, which call it `symbol`, and as a log density."""
    symbol = symbol or parameter
    if prior.kind in _NORMALS:
        mean, width = prior.number("mu", "0"), prior.number("sigma", "1")
        return f"{symbol} normal({mean:g} {width:g})", lambda v: -(((v - mean) / width) ** 2) / 2
    if (power := _power(prior)) is None:
        raise unknown_prior(prior, parameter)
    if power == 0:
        return f"{symbol} flat", np.zeros_like
    return f"{symbol}^{power:g}", lambda v: power * np.log(v)


def _distance_power(power: float) -> Prior:
    name = next((name for name, p in _DISTANCE_POWERS.items() if p == power), f"d^{power:g}")
    return Prior(name, lambda x: power * np.log(x["distance"]))


def _comoving_slope(distance: Array, z: Array, cosmology: FixedCosmology) -> Array:
    """dd_C/dd_L in a flat universe, where d_L = (1+z) d_C."""
    hubble = cosmology.model.efunc(z) / cosmology.model.hubble_distance.to_value("Mpc")
    return 1 / (1 + z + hubble * distance / (1 + z))


def _volume(name: str, cosmology: FixedCosmology) -> Prior:
    """π(d_L) ∝ (dV_c/dz)/D′, over 1 + z if uniform in source-frame time as well."""

    def log_density(x: Fields) -> Array:
        z = cosmology.redshift(x["distance"])
        volume = (x["distance"] / (1 + z)) ** 2 * _comoving_slope(x["distance"], z, cosmology)
        return np.log(volume) - (name == "source-frame") * np.log1p(z)

    return Prior(f"{name}:{cosmology.name}", log_density)


def _of_distance(prior: Recorded, parameter: str, cosmology: Callable[[], FixedCosmology]) -> Prior:
    """A prior on one of the measures of distance, as a density in d_L."""
    if prior.kind in _VOLUMES:
        own = prior.arguments.get("cosmology") or PLANCK15  # bilby's default
        return _volume(_VOLUMES[prior.kind], fixed_cosmology(own))
    words, log_shape = shape(prior, parameter)
    if parameter == "luminosity_distance":
        power = _power(prior)
        if power is None:
            return Prior(words, lambda x: log_shape(x["distance"]))
        return _distance_power(power)
    fixed = cosmology()
    if (parameter, _power(prior)) == ("comoving_distance", 2):
        return _volume("comoving-volume", fixed)

    def log_density(x: Fields) -> Array:
        z = fixed.redshift(x["distance"])
        if parameter == "redshift":
            return log_shape(z) - np.log(fixed.slope(z))
        per_distance = _comoving_slope(x["distance"], z, fixed)
        return log_shape(x["distance"] / (1 + z)) + np.log(per_distance)

    return Prior(f"{words}:{fixed.name}", log_density)


EUCLIDEAN = _distance_power(2)
SOURCE_FRAME = _volume("source-frame", PLANCK15_LAL)


def stated_distance_prior(text: str) -> Prior:
    """A prior by name, such as `euclidean` or `source-frame[:COSMOLOGY]`, or in bilby's form."""
    name, _, cosmology = text.strip().partition(":")
    name = name.lower().replace("_", "-")
    if name in _VOLUMES.values():
        return _volume(name, fixed_cosmology(cosmology or PLANCK15_LAL))
    if name in _DISTANCE_POWERS:
        return _distance_power(_DISTANCE_POWERS[name])
    if name in _FLAT_IN:
        own = fixed_cosmology(cosmology or PLANCK15_LAL)
        return _of_distance(Recorded("Uniform"), _FLAT_IN[name], lambda: own)
    if isinstance(described := parse(text), Recorded):
        parameter = str(described.arguments.get("name"))
        parameter = parameter if parameter in _FLAT_IN.values() else "luminosity_distance"
        return _of_distance(described, parameter, lambda: PLANCK15)
    raise unknown("distance prior", text, [*_DISTANCE_POWERS, *_VOLUMES.values(), *_FLAT_IN])


def distance_prior(priors: Priors, cosmology: Callable[[], FixedCosmology]) -> Prior | None:
    """The recorded prior on distance, if there is one. Only some need the samples' `cosmology`."""
    for parameter in _DISTANCES:
        # Marginalising over distance can leave a fixed value in place of the prior.
        if (prior := priors.get(parameter)) and prior.kind != "DeltaFunction":
            return _of_distance(prior, parameter, cosmology)
    return None


FLAT_MASSES = Prior("components", lambda x: 0.0)

# The pairs of variables that are sampled, and |∂(pair)/∂(m1, m2)| as a function of m1 and q.
_MASS_JACOBIANS: dict[tuple[str, str], Callable[[Array, Array], Array]] = {
    ("chirp_mass", "mass_ratio"): lambda m1, q: chirp_mass(1, q) / m1,
    ("total_mass", "mass_ratio"): lambda m1, q: (1 + q) / m1,
    ("mass_1", "mass_ratio"): lambda m1, q: 1 / m1,
    ("mass_1", "mass_2"): lambda m1, q: np.ones_like(m1),
}


def stated_mass_prior(text: str) -> Prior:
    """Flat in the detector-frame `components`, the `source-frame` ones, or `chirp-mass` and q."""
    flat = Recorded("Uniform")
    choices = {
        "components": FLAT_MASSES,
        "source-frame": _of_source_masses(FLAT_MASSES),
        "chirp-mass": mass_prior({"chirp_mass": flat, "mass_ratio": flat}),
    }
    if (prior := choices.get(text.strip().lower().replace("_", "-"))) is None:
        raise unknown("mass prior", text, choices)
    return prior


def mass_prior(priors: Priors) -> Prior | None:
    """The recorded prior on masses, as a density in (m1_det, m2_det), if there is one."""
    sampled = [name for name in priors if "mass" in name or "chirp" in name]
    pair = next((pair for pair in _MASS_JACOBIANS if set(pair) <= set(sampled)), None)
    if pair is None and all(n.endswith(("_source", "_ratio")) for n in sampled):
        renamed = {name.removesuffix("_source"): priors[name] for name in sampled}
        if list(renamed) != sampled:
            return _of_source_masses(mass_prior(renamed) or FLAT_MASSES)
    if pair is None:
        # Half of a standard prior says nothing against it.
        standard = (priors[name].kind.startswith("UniformInComponents") for name in sampled)
        if all(standard) and not any(name.endswith("_source") for name in sampled):
            return None
        raise unknown_prior(priors[sampled[0]], " and ".join(sampled))
    kinds = tuple(priors[name].kind for name in pair)
    if kinds == ("UniformInComponentsChirpMass", "UniformInComponentsMassRatio") or (
        pair == ("mass_1", "mass_2") and kinds == ("Uniform", "Uniform")
    ):
        return FLAT_MASSES
    flat_q = kinds[1] == "UniformInComponentsMassRatio"
    shapes = {name: shape(priors[name], name) for name in (pair[:1] if flat_q else pair)}

    def log_density(x: Fields) -> Array:
        m1, q = x["m1_det"], x["m2_det"] / x["m1_det"]
        density = _MASS_JACOBIANS[pair](m1, q) * ((1 + q) ** 0.4 / q**1.2 if flat_q else 1)
        return np.log(density) + sum(
            log_shape(MASS_VARIABLES[name](m1, q)) for name, (_, log_shape) in shapes.items()
        )

    parts = [shapes[name][0] if name in shapes else "q of components" for name in pair]
    return Prior(", ".join(parts), log_density)


def _of_source_masses(prior: Prior) -> Prior:
    """Each source-frame mass is a detector-frame one over 1 + z."""

    def log_density(x: Fields) -> Array:
        if "redshift" not in x:
            raise PysirenError(
                "its prior is on source-frame masses, and it holds no redshifts. "
                "State its cosmology with --cosmology Planck15 or Planck15_LAL."
            )
        masses = {name: x[name] / (1 + x["redshift"]) for name in ("m1_det", "m2_det")}
        return prior.log_density(masses) - 2 * np.log1p(x["redshift"])

    return Prior(f"source-frame {prior.description}", log_density)


def without_bounds(prior: Prior) -> str:
    """The shape of a prior in words, which is the same for priors that differ only in range."""
    return ", ".join(sorted({part.partition(" < ")[0] for part in prior.description.split(", ")}))
