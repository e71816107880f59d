"""Each model as a mass density, a spin density and the rate's evolution."""

import numpy as np

from plain import fullpop, masses, spins
from plain.cosmology import Redshifts, universe

# Name: the mass density, the spin density, and a column without which spins are marginalised.
MODELS = {
    "peak": (masses.peak, None, None),
    "multi-peak": (masses.multi_peak, None, None),
    "broken-power-law-two-peaks": (masses.broken_power_law_two_peaks, None, None),
    "fullpop": (fullpop.fullpop, None, None),
    "gaussian-process": (masses.gaussian_process, None, None),
    "spin-magnitude-transition": (masses.peak, spins.magnitude_transition, "a_1"),
    "no-spin": (masses.two_subpopulations, None, None),
    "spin-transition": (masses.peak, spins.transition, "chi_eff"),
    "two-spin": (masses.two_subpopulations, spins.by_subpopulation, "a_1"),
    "two-spin-table1": (masses.two_subpopulations, spins.by_subpopulation, "a_1"),
    "peak-default-spin": (masses.peak, spins.default, "a_1"),
    "spline-default-spin": (masses.power_law_spline, spins.default, "a_1"),
}


class Columns(dict):
    """Arrays by name. The isotropic density of `chi_eff` is worked out on first use."""

    def __missing__(self, name):
        if name != "isotropic_chi_eff":
            raise KeyError(name)
        self[name] = spins.isotropic_chi_eff(self["chi_eff"], self["m2_det"] / self["m1_det"])
        return self[name]


def rate_evolution(z, p):
    """ψ(z) of Madau & Dickinson 2014 (arXiv:1403.0007), with ψ(0) = 1."""
    steepness = p["gamma"] + p["kappa"]
    at_zero = 1 + (1 + p["z_p"]) ** -steepness
    return at_zero * (1 + z) ** p["gamma"] / (1 + ((1 + z) / (1 + p["z_p"])) ** steepness)


def detector_frame_density(model, point, x):
    """Mergers per unit local rate, observer's time, m1_det, m2_det and Mpc of distance."""
    mass_density, spin_density, spin_column = MODELS[model]
    z = Redshifts(x["distance"], point)
    redshift = z["redshift"]
    volume, d_distance = z.universe.derivatives(x["distance"], redshift, z.H0("redshift"))
    rate = volume * rate_evolution(redshift, point) / ((1 + redshift) * d_distance)
    spin = spin_density(x, z, point) if spin_column in x else 1.0
    return mass_density(x, z, point) * spin * rate


def density(model, point, sources):
    """The same per unit source-frame m1, m2 and z, at the rows of a DataFrame; one shared H0."""
    x = Columns({name: np.asarray(values, dtype=float) for name, values in sources.items()})
    z, q, cosmos = x["z"], x["m2"] / x["m1"], universe(point)
    x.update(m1_det=x["m1"] * (1 + z), m2_det=x["m2"] * (1 + z))
    x["distance"] = cosmos.distance(z, point["H0"])
    if "a_1" in x:
        x["chi_eff"] = (x["a_1"] * x["cos_tilt_1"] + q * x["a_2"] * x["cos_tilt_2"]) / (1 + q)
    _, d_distance = cosmos.derivatives(x["distance"], z, point["H0"])
    return detector_frame_density(model, point, x) * (1 + z) ** 2 * d_distance
