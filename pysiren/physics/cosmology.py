"""A model's cosmology, from astropy."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from astropy.cosmology import FlatLambdaCDM, Flatw0waCDM
from scipy.interpolate import CubicSpline

from pysiren.physics.spins import Numbers

SHAPE_PARAMETERS = ("Om", "w0", "wa")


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


def siren_distance(
    z: np.ndarray, H0: float, point: Mapping[str, float]
) -> tuple[np.ndarray, np.ndarray]:
    """The gravitational-wave distance in Mpc, and its derivative by z."""
    table_z, log_distance = distance_table(0.02, *(point[name] for name in SHAPE_PARAMETERS))
    propagation = point["Xi0"] + (1 - point["Xi0"]) * (1 + table_z) ** -point["n"]
    curve = CubicSpline(np.log(table_z), log_distance + np.log(propagation), bc_type="natural")
    distance = universe(H0, 0).hubble_distance.to_value("Mpc") * np.exp(curve(np.log(z)))
    return distance, distance / z * curve(np.log(z), 1)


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
