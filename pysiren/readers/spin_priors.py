"""Sampling priors on spins, each over that of isotropic spins uniform in magnitude."""

import re
from collections.abc import Callable

import numpy as np

from pysiren.basics.errors import PysirenError, unknown
from pysiren.physics.spins import Array, isotropic_chi_eff_density
from pysiren.readers.fields import Fields
from pysiren.readers.priors import Prior, shape, unknown_prior
from pysiren.readers.recorded import Priors, Recorded
from pysiren.readers.sample_columns import precessing

ISOTROPIC = Prior("isotropic", lambda x: 0.0)


def stated_spin_prior(text: str) -> Prior:
    """A prior by one of the names in the manual."""
    flat, square = Recorded("Uniform"), Recorded("PowerLaw", {"alpha": 2})
    choices = {
        "isotropic": ISOTROPIC,
        "flat-chi-eff": _of_chi_eff(flat),
        "ias": Prior("IAS", _ias),
        "aligned-flat": spin_prior({"chi_1": flat, "chi_2": flat}),
        "volumetric": spin_prior({"a_1": square, "a_2": square}),
    }
    if (prior := choices.get(text.strip().lower().replace("_", "-"))) is None:
        raise unknown("spin prior", text, choices)
    return prior


def spin_prior(priors: Priors) -> Prior | None:
    """The recorded prior, if there is one."""
    sampled = {name: prior for name, prior in priors.items() if prior.kind != "DeltaFunction"}
    # With priors on both spins or on their difference, χ_eff's own is not its whole prior.
    if "chi_eff" in sampled and not sampled.keys() & {"a_2", "chi_2", "chi_diff"}:
        return _of_chi_eff(sampled["chi_eff"])
    if odd := [name for name in sampled if re.match(r"spin_|xi|chi_(?![12]$)", name)]:
        raise unknown_prior(priors[odd[0]], odd[0])
    factors = [
        factor(priors[name], name, i)
        for i in "12"
        for name, factor in (
            (f"a_{i}", _magnitude),
            (f"tilt_{i}", _tilt),
            (f"cos_tilt_{i}", _tilt),
            (f"chi_{i}", _aligned),
        )
        if name in sampled
    ]
    if not factors:
        return None
    description = ", ".join(dict.fromkeys(factor.description for factor in factors))
    return Prior(description, lambda x: sum(factor.log_density(x) for factor in factors))


def _of_chi_eff(prior: Recorded) -> Prior:
    """It says nothing of the other spin variables, so those cannot be used."""
    words, log_shape = shape(prior, "chi_eff")

    def log_ratio(x: Fields) -> Array:
        chi, q = _column(x, "chi_eff"), x["m2_det"] / x["m1_det"]
        return log_shape(chi) - np.log(isotropic_chi_eff_density(chi, np.minimum(q, 1 / q)))

    return Prior(words, log_ratio, chi_eff_only=True)


def _ias(x: Fields) -> Array | float:
    """Flat in χ_eff, in s1z at that χ_eff, and in the disc that is left to each in-plane spin."""
    if "spin_1z" not in x:
        return _of_chi_eff(Recorded("Uniform")).log_density(x)
    aligned, q = np.array([x["spin_1z"], x["spin_2z"]]), x["m2_det"] / x["m1_det"]
    total = aligned[0] + q * aligned[1]
    density = q / (1 + q) / (np.minimum(total + q, 1) - np.maximum(total - q, -1))
    if precessing(x):
        return np.log(density * (x["a_1"] * x["a_2"]) ** 2 / np.prod(1 - aligned**2, axis=0))
    return np.log(density / np.prod(np.log(np.abs(aligned)), axis=0))


def _column(x: Fields, name: str) -> Array:
    if name not in x:
        raise PysirenError(f"missing column '{name}', on which the prior depends.")
    return x[name]


def _of_column(description: str, name: str, log_density: Callable[[Array], Array]) -> Prior:
    return Prior(description, lambda x: log_density(_column(x, name)))


def _magnitude(prior: Recorded, name: str, i: str) -> Prior:
    limit = prior.arguments.get("maximum")
    bound = f" < {limit:g}" if isinstance(limit, int | float) else ""
    words, log_shape = shape(prior, name, "a")
    if words != "a flat":
        return _of_column(f"{words}, a{bound}", name, log_shape)
    return Prior(f"flat a{bound}", ISOTROPIC.log_density)


def _tilt(prior: Recorded, name: str, i: str) -> Prior:
    if prior.kind == ("Uniform" if name.startswith("cos") else "Sine"):
        return ISOTROPIC
    if prior.kind != "Uniform":
        raise unknown_prior(prior, name)
    return _of_column("flat tilt", f"cos_tilt_{i}", lambda c: -0.5 * np.log1p(-(c**2)))


def _aligned(prior: Recorded, name: str, i: str) -> Prior:
    """Isotropic spins below A have aligned components of density ln(A/|s|)/(2A)."""
    if prior.kind == "Uniform":
        return _of_column("aligned, flat", f"spin_{i}z", lambda s: -np.log(-np.log(np.abs(s))))
    parts = [prior.arguments.get(key, Recorded("Uniform")) for key in ("a_prior", "z_prior")]
    if prior.kind != "AlignedSpin" or any(getattr(p, "kind", "") != "Uniform" for p in parts):
        raise unknown_prior(prior, name)
    limit = parts[0].number("maximum", "1") if parts[0].arguments else 1.0

    def log_ratio(s: Array) -> Array:
        # bilby tabulates this prior, so a sample can lie a hair beyond A.
        return np.log(np.maximum(1 - np.log(limit) / np.log(np.abs(s)), 1e-6))

    return _of_column(f"aligned, a < {limit:g}", f"spin_{i}z", log_ratio)
