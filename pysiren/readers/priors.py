"""The densities of sampling priors, each up to a constant factor."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from pysiren.basics.errors import PysirenError, unknown
from pysiren.physics.frames import PLANCK15, PLANCK15_LAL, FixedCosmology
from pysiren.physics.masses import MASS_VARIABLES, chirp_mass
from pysiren.physics.spins import Array
from pysiren.readers.cosmologies import fixed_cosmology
from pysiren.readers.fields import Fields
from pysiren.readers.recorded import Recorded, parse

Priors = Mapping[str, Recorded]  # by parameter, without constraints

_POWERS = {"Uniform": 0.0, "LogUniform": -1.0, "UniformInComponentsChirpMass": 1.0}
_VOLUMES = {"UniformSourceFrame": "source-frame", "UniformComovingVolume": "comoving-volume"}
_DISTANCE_POWERS = {"euclidean": 2.0, "uniform": 0.0, "log-uniform": -1.0}


@dataclass(frozen=True)
class Prior:
    """A factor of the sampling prior. Two are equal if their descriptions are."""

    description: str
    log_density: Callable[[Fields], Array | float] = field(compare=False, repr=False)


def _unknown(prior: Recorded, parameter: str) -> PysirenError:
    return PysirenError(f"the prior {prior.kind} on {parameter} is not one that pysiren knows")


def _power(prior: Recorded, parameter: str) -> float:
    if prior.kind == "PowerLaw":
        return prior.number("alpha", "0")
    if prior.kind not in _POWERS:
        raise _unknown(prior, parameter)
    return _POWERS[prior.kind]


def _distance_power(power: float) -> Prior:
    name = next((name for name, p in _DISTANCE_POWERS.items() if p == power), f"d^{power:g}")
    return Prior(name, lambda x: power * np.log(x["distance"]))


def _volume(name: str, cosmology: FixedCosmology) -> Prior:
    """π(d_L) ∝ (dV_c/dz)/D′, over 1 + z if uniform in source-frame time as well."""

    def log_density(x: Fields) -> Array:
        z = cosmology.redshift(x["distance"])
        volume = (x["distance"] / (1 + z)) ** 2 * cosmology.model.inv_efunc(z)
        return np.log(volume / cosmology.slope(z)) - (name == "source-frame") * np.log1p(z)

    return Prior(f"{name}:{cosmology.name}", log_density)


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
    described = parse(text)
    if isinstance(described, Recorded) and (
        prior := distance_prior({"luminosity_distance": described})
    ):
        return prior
    raise unknown("distance prior", text, [*_DISTANCE_POWERS, *_VOLUMES.values()])


def distance_prior(priors: Priors) -> Prior | None:
    """The recorded prior on distance, if there is one."""
    for parameter in ("luminosity_distance", "redshift", "comoving_distance"):
        prior = priors.get(parameter)
        # Marginalising over distance can leave a fixed value in place of the prior.
        if prior is None or prior.kind == "DeltaFunction":
            continue
        if prior.kind in _VOLUMES:
            cosmology = prior.arguments.get("cosmology") or PLANCK15  # bilby's default
            return _volume(_VOLUMES[prior.kind], fixed_cosmology(cosmology))
        if parameter != "luminosity_distance":
            raise _unknown(prior, parameter)
        return _distance_power(_power(prior, parameter))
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
    """`components` is flat in the detector-frame masses, `chirp-mass` in chirp mass and q."""
    flat = Recorded("Uniform")
    choices = {
        "components": FLAT_MASSES,
        "chirp-mass": mass_prior({"chirp_mass": flat, "mass_ratio": flat}),
    }
    if (prior := choices.get(text.strip().lower().replace("_", "-"))) is None:
        raise unknown("mass prior", text, choices)
    return prior


def mass_prior(priors: Priors) -> Prior | None:
    """The recorded prior on masses, as a density in (m1_det, m2_det), if there is one."""
    sampled = [name for name in priors if "mass" in name]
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
        raise _unknown(priors[sampled[0]], " and ".join(sampled))
    kinds = tuple(priors[name].kind for name in pair)
    if kinds == ("UniformInComponentsChirpMass", "UniformInComponentsMassRatio") or (
        pair == ("mass_1", "mass_2") and kinds == ("Uniform", "Uniform")
    ):
        return FLAT_MASSES
    flat_q = kinds[1] == "UniformInComponentsMassRatio"
    powers = {name: _power(priors[name], name) for name in (pair[:1] if flat_q else pair)}

    def log_density(x: Fields) -> Array:
        m1, q = x["m1_det"], x["m2_det"] / x["m1_det"]
        density = _MASS_JACOBIANS[pair](m1, q) * ((1 + q) ** 0.4 / q**1.2 if flat_q else 1)
        return np.log(density) + sum(
            power * np.log(MASS_VARIABLES[name](m1, q)) for name, power in powers.items()
        )

    parts = [f"{name}^{powers[name]:g}" if name in powers else "q of components" for name in pair]
    return Prior(", ".join(parts).replace("^0", " flat"), log_density)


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


ISOTROPIC = Prior("isotropic", lambda x: 0.0)


def spin_prior(priors: Priors) -> Prior | None:
    """The recorded prior on spins over that of isotropic spins uniform in magnitude, if any."""
    factors = [
        factor(priors[name], name, i)
        for i in "12"
        for name, factor in (
            (f"a_{i}", _magnitude),
            (f"tilt_{i}", _tilt),
            (f"cos_tilt_{i}", _tilt),
            (f"chi_{i}", _aligned),
        )
        if name in priors and priors[name].kind != "DeltaFunction"
    ]
    if odd := [name for name in priors if name.startswith(("spin_", "chi_eff", "chi_1_in_plane"))]:
        raise _unknown(priors[odd[0]], odd[0])
    if not factors:
        return None
    description = ", ".join(dict.fromkeys(factor.description for factor in factors))
    return Prior(description, lambda x: sum(factor.log_density(x) for factor in factors))


def _of_column(description: str, column: str, log_density: Callable[[Array], Array]) -> Prior:
    def evaluate(x: Fields) -> Array:
        if column not in x:
            raise PysirenError(f"missing column '{column}', on which the prior depends.")
        return log_density(x[column])

    return Prior(description, evaluate)


def _magnitude(prior: Recorded, name: str, i: str) -> Prior:
    limit = prior.arguments.get("maximum")
    bound = f" < {limit:g}" if isinstance(limit, int | float) else ""
    if power := _power(prior, name):
        return _of_column(f"a^{power:g}, a{bound}", name, lambda a: power * np.log(a))
    return Prior(f"flat a{bound}", ISOTROPIC.log_density)


def _tilt(prior: Recorded, name: str, i: str) -> Prior:
    if prior.kind == ("Uniform" if name.startswith("cos") else "Sine"):
        return ISOTROPIC
    if prior.kind != "Uniform":
        raise _unknown(prior, name)
    return _of_column("flat tilt", f"cos_tilt_{i}", lambda c: -0.5 * np.log1p(-(c**2)))


def _aligned(prior: Recorded, name: str, i: str) -> Prior:
    """Isotropic spins below A have aligned components of density ln(A/|s|)/(2A)."""
    if prior.kind == "Uniform":
        return _of_column("aligned, flat", f"spin_{i}z", lambda s: -np.log(-np.log(np.abs(s))))
    parts = [prior.arguments.get(key, Recorded("Uniform")) for key in ("a_prior", "z_prior")]
    if prior.kind != "AlignedSpin" or any(getattr(p, "kind", "") != "Uniform" for p in parts):
        raise _unknown(prior, name)
    limit = parts[0].number("maximum", "1") if parts[0].arguments else 1.0

    def log_ratio(s: Array) -> Array:
        # bilby tabulates this prior, so a sample can lie a hair beyond A.
        return np.log(np.maximum(1 - np.log(limit) / np.log(np.abs(s)), 1e-6))

    return _of_column(f"aligned, a < {limit:g}", f"spin_{i}z", log_ratio)


def without_bounds(prior: Prior) -> str:
    """The shape of a prior in words, which is the same for priors that differ only in range."""
    return ", ".join(sorted({part.partition(" < ")[0] for part in prior.description.split(", ")}))
