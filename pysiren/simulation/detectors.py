"""The signal-to-noise ratio of a binary in the two LIGO detectors and Virgo.

SNR = optimal_snr(m1_det, m2_det, chi_eff) × projection / distance
"""

import numpy as np
from numpy.typing import ArrayLike

from pysiren.spins import Array

# Latitude, longitude and the x arm's angle north of east, in degrees; O3 range in Mpc.
SITES = {
    "H1": (46.4551, -119.4077, 125.9994, 110.0),
    "L1": (30.5629, -90.7742, 197.7165, 135.0),
    "V1": (43.6314, 10.5045, 70.5674, 50.0),
}


def chirp_mass(m1: ArrayLike, m2: ArrayLike) -> Array:
    return np.multiply(m1, m2) ** 0.6 / np.add(m1, m2) ** 0.2


def optimal_snr(m1_det: ArrayLike, m2_det: ArrayLike, chi_eff: ArrayLike) -> Array:
    """The network SNR at 1 Mpc and projection 1.

    The inspiral's Mc^(5/6), less what heavy binaries lose below the band, plus what aligned spins
    gain by merging later. The constants follow the sensitive distance of the O1–O3 injections.
    """
    total = np.add(m1_det, m2_det)
    spin_gain = np.exp(0.4 * np.multiply(chi_eff, total) / (total + 40))
    return 1850 * chirp_mass(m1_det, m2_det) ** (5 / 6) * spin_gain / (1 + (total / 380) ** 2.5)


def _horizontal_axes(latitude: ArrayLike, longitude: ArrayLike, angle: ArrayLike) -> Array:
    """East and north on the unit sphere, turned anticlockwise by `angle`: shape (2, 3, ...)."""
    sin_lat, sin_lon, cos_lon = np.sin(latitude), np.sin(longitude), np.cos(longitude)
    east = np.array([-sin_lon, cos_lon, np.zeros_like(sin_lon)])
    north = np.array([-sin_lat * cos_lon, -sin_lat * sin_lon, np.cos(latitude)])
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([cos * east + sin * north, cos * north - sin * east])


def projection(
    latitude: Array, longitude: Array, polarization: Array, cos_inclination: Array
) -> Array:
    """The network's response, from 0 to 1, to sources overhead at these Earth-fixed angles.

    Θ² is the mean of F₊² (1 + cos²ι)²/4 + F×² cos²ι over the detectors, weighted by range², with
    the antenna patterns F = ½ (x x − y y) : e of Anderson et al. 2001 (arXiv:gr-qc/0008066).
    """
    wave_axes = _horizontal_axes(latitude, longitude, -polarization)
    cos_squared = cos_inclination**2
    power = np.zeros_like(cos_squared)
    for *angles, reach in SITES.values():
        (xu, yu), (xv, yv) = _horizontal_axes(*np.radians(angles)) @ wave_axes
        plus, cross = (xu**2 - xv**2 - yu**2 + yv**2) / 2, xu * xv - yu * yv
        power += reach**2 * ((plus * (1 + cos_squared) / 2) ** 2 + cross**2 * cos_squared)
    return np.sqrt(power / sum(reach**2 for *_, reach in SITES.values()))


def draw_projections(count: int, rng: np.random.Generator) -> Array:
    """The projections of sources with isotropic positions and orientations."""
    sin_latitude, longitude, polarization, cos_inclination = rng.uniform(-1, 1, (4, count))
    return projection(
        np.arcsin(sin_latitude), np.pi * longitude, np.pi * polarization, cos_inclination
    )
