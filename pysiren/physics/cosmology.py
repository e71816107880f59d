"""A model's cosmology, from astropy."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from astropy.cosmology import FlatLambdaCDM, Flatw0waCDM
from scipy.interpolate import CubicSpline
from scipy.special import expit

from pysiren.physics.spins import Numbers

SPEED_OF_LIGHT = 299_792.458  # km/s
SHAPE_PARAMETERS = ("Om", "w0", "wa")
GENERAL_RELATIVITY = {"Xi0": 1.0, "n": 2.0, "c_M": 0.0, "D": 4.0, "log10_R_c": 3.0, "n_D": 1.0}
DEFAULT_COSMOLOGY = {"Om": 0.3065, "w0": -1.0, "wa": 0.0} | GENERAL_RELATIVITY


def universe(H0: float, Om: float, w0: float = -1, wa: float = 0) -> FlatLambdaCDM | Flatw0waCDM:
    """Flat and without radiation."""
    if (w0, wa) == (-1, 0):
        return FlatLambdaCDM(H0=H0, Om0=Om)  # which has closed forms
    return Flatw0waCDM(H0=H0, Om0=Om, w0=w0, wa=wa)


@lru_cache(maxsize=64)
def distance_table(
    spacing: float, Om: float, w0: float, wa: float
) -> tuple[np.ndarray, np.ndarray]:
    """Redshifts from 10⁻⁴ to 10³, `spacing` apart in ln z, and ln(H0 d_L / c) at each.

    Stan extends the table as a power law, which is what it tends to at both ends.
    """
    z = np.exp(np.arange(np.log(1e-4), np.log(1e3), spacing))
    cosmology = universe(100, Om, w0, wa)
    return z, np.log((cosmology.luminosity_distance(z) / cosmology.hubble_distance).to_value(""))


def log_scaled_distance(z: np.ndarray, point: Mapping[str, float]) -> np.ndarray:
    """ln(H0 d_L / c) at these redshifts."""
    table_z, log_light = distance_table(0.02, *(point[name] for name in SHAPE_PARAMETERS))
    return CubicSpline(np.log(table_z), log_light, bc_type="natural")(np.log(z))


def redshift_at(log_scaled: np.ndarray, point: Mapping[str, float]) -> np.ndarray:
    """The inverse of `log_scaled_distance`."""
    table_z, log_light = distance_table(0.02, *(point[name] for name in SHAPE_PARAMETERS))
    return np.exp(CubicSpline(log_light, np.log(table_z), bc_type="natural")(log_scaled))


def siren_distance(
    z: np.ndarray, H0: Numbers, point: Mapping[str, float]
) -> tuple[np.ndarray, np.ndarray]:
    """The gravitational-wave distance in Mpc, and its derivative by z. The laws are those of
    `stan/pysiren/functions/cosmology.stan`, and any that `point` omits have no effect."""
    shape, law = [point[name] for name in SHAPE_PARAMETERS], GENERAL_RELATIVITY | dict(point)
    table_z, log_light = distance_table(0.02, *shape)
    cosmology, log_z = universe(100, *shape), np.log(table_z)
    running = law["c_M"] * cosmology.de_density_scale(table_z) / cosmology.efunc(table_z) ** 2
    friction = CubicSpline(np.log1p(table_z), running / 2).antiderivative()
    log_waves = log_light + friction(np.log1p(table_z)) - friction(0)
    log_waves += np.log(law["Xi0"] + (1 - law["Xi0"]) * (1 + table_z) ** -law["n"])
    curves = CubicSpline(log_z, [log_waves, log_light - np.log1p(table_z)], 1, "natural")
    (waves, comoving), (slope, comoving_slope) = curves(np.log(z)), curves(np.log(z), 1)

    unit = cosmology.hubble_distance.to_value("Mpc") * 100 / H0
    leak = (law["D"] - 4) / 2
    beyond = law["n_D"] * (comoving + np.log(unit) - np.log(10) * law["log10_R_c"])
    distance = unit * np.exp(waves + leak * np.logaddexp(0, beyond) / law["n_D"])
    return distance, distance / z * (slope + leak * expit(beyond) * comoving_slope)


def volume_time(z: Numbers, H0: float, point: Mapping[str, float]) -> np.ndarray:
    """(dVc/dz) / (1+z) in Gpc³, which turns a comoving rate into one for each unit of redshift."""
    cosmology = universe(H0, *(point[name] for name in SHAPE_PARAMETERS))
    return 4 * np.pi * cosmology.differential_comoving_volume(z).to_value("Gpc3/sr") / (1 + z)


def expansion_rate(z: Numbers, Om: Numbers, w0: Numbers, wa: Numbers) -> np.ndarray:
    """E(z) = H(z)/H0, with the axes of `z` after those of the cosmologies."""
    matter, *laws = np.broadcast_arrays(Om, w0, wa)
    distinct, which = np.unique(np.reshape(laws, (2, -1)).T, axis=0, return_inverse=True)
    # astropy makes one cosmology at a time, slowly. E² is linear in Om, so its two ends will do.
    empty = np.array([universe(100, 0, *each).efunc(z) ** 2 for each in distinct])
    empty, full = empty[which.reshape(matter.shape)], universe(100, 1).efunc(z) ** 2
    matter = matter.reshape(matter.shape + (1,) * np.ndim(z))
    return np.sqrt(matter * full + (1 - matter) * empty)
