"""The signal-to-noise ratio of a binary in a network of detectors.

    SNR = optimal_snr(m1_det, m2_det, chi_eff) × projection(orientation) / distance

The spectra, antenna tensors and noise curves come from LALSuite, by `data_prep/detector_table.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import make_interp_spline
from scipy.ndimage import map_coordinates
from scipy.stats import qmc

from pysiren.physics.spins import Array, Numbers

TABLE = Path(__file__).with_name("detectors.npz")
FREQUENCY_EDGES = np.geomspace(2, 4096, 601)
FREQUENCY = np.sqrt(FREQUENCY_EDGES[1:] * FREQUENCY_EDGES[:-1])
# The axes of the table. Below the first M f, in solar masses times Hz, the inspiral is Newtonian.
MASS_FREQUENCY = np.geomspace(20, 6e4, 240)
LOG_Q = np.linspace(np.log(0.01), 0, 25)
CHI_EFF = np.linspace(-0.99, 0.99, 23)
_LOG_MASS = np.linspace(0, np.log(6000), 240)
# The detectors' shares of the SNR vary a little with mass. They are held at those of this binary.
_TYPICAL_MASS = 30.0


@cache
def table() -> dict[str, np.ndarray]:
    with np.load(TABLE) as stored:
        return dict(stored)


@cache
def orientations() -> Array:
    """Rows of latitude, longitude, polarization and cos(inclination) that stand for isotropy.

    The angles are those of the point on Earth that has the source overhead.
    """
    sin_latitude, longitude, polarization, cos_inclination = (
        2 * qmc.Sobol(4, rng=0).random(2**16).T - 1
    )
    angles = np.arcsin(sin_latitude), np.pi * longitude, np.pi * polarization
    return np.array([*angles, cos_inclination])


def binned_noise(frequency: Array, psd: Array) -> Array:
    """4 ∫ df / PSD over each bin of FREQUENCY_EDGES; zero where the curve has no values."""
    total = cumulative_trapezoid(4 / psd, frequency, initial=0)
    return np.diff(np.interp(FREQUENCY_EDGES, frequency, total))


def snr_squared(noise: Array, total_mass: Array) -> Array:
    """At 1 Mpc, overhead and face on, over the symmetric mass ratio: by mass, LOG_Q and CHI_EFF."""
    x = total_mass[:, None] * FREQUENCY
    basis = make_interp_spline(np.log(MASS_FREQUENCY), np.eye(len(MASS_FREQUENCY)), k=1)
    kernel = noise * total_mass[:, None] ** 4 * x ** (-7 / 3) * (x < MASS_FREQUENCY[-1])
    at_nodes = [
        row @ basis(np.log(np.clip(each, *MASS_FREQUENCY[[0, -1]])))
        for row, each in zip(kernel, x, strict=True)
    ]
    power = (table()["amplitude"].astype(float) * table()["amplitude_scale"]) ** 2
    return np.moveaxis(power @ np.transpose(at_nodes), -1, 0)


def equal_mass_snr(noise: Array, mass: float) -> float:
    """Of two such masses without spin at 1 Mpc, overhead and face on."""
    return float(np.sqrt(snr_squared(noise, np.array([2 * mass]))[0, -1, len(CHI_EFF) // 2] / 4))


def antenna(
    site: str, latitude: Numbers, longitude: Numbers, polarization: Numbers
) -> tuple[Array, Array, Array]:
    """F₊, F× (Anderson et al. 2001, gr-qc/0008066) and the delay in seconds from Earth's centre."""
    number = list(table()["sites"]).index(site)
    sin_lat, sin_lon, cos_lon = np.sin(latitude), np.sin(longitude), np.cos(longitude)
    east = np.array([-sin_lon, cos_lon, np.zeros_like(sin_lon)])
    north = np.array([-sin_lat * cos_lon, -sin_lat * sin_lon, np.cos(latitude)])
    cos, sin = np.cos(polarization), np.sin(polarization)
    x, y = sin * north - cos * east, cos * north + sin * east
    response_x, response_y = table()["response"][number] @ x, table()["response"][number] @ y
    plus, cross = np.sum(x * response_x - y * response_y, 0), 2 * np.sum(x * response_y, 0)
    return plus, cross, -table()["light_seconds"][number] @ np.cross(east, north, axis=0)


@dataclass(frozen=True, eq=False)
class Network:
    """Detectors that observe together, each with its `binned_noise`."""

    name: str
    noise: Mapping[str, Array]
    years: float | None = None

    def optimal_snr(self, m1_det: Numbers, m2_det: Numbers, chi_eff: Numbers) -> Array:
        """The network SNR at 1 Mpc and projection 1."""
        total, q = np.add(m1_det, m2_det), np.divide(m2_det, m1_det)
        places = np.broadcast_arrays(np.log(total), np.log(q), chi_eff)
        cells = [
            (place - axis[0]) / (axis[1] - axis[0])
            for place, axis in zip(places, (_LOG_MASS, LOG_Q, CHI_EFF), strict=True)
        ]
        log_snr = map_coordinates(
            self._log_snr, np.reshape(cells, (3, -1)), order=1, mode="nearest"
        )
        return np.exp(log_snr).reshape(places[0].shape) * np.sqrt(q) / (1 + q)

    def projection(self, orientation: Array) -> Array:
        """The network's response, from 0 to 1, for rows like those of `orientations`."""
        *angles, cos_inclination = orientation
        power = np.zeros_like(cos_inclination)
        for site, share in self._shares.items():
            plus, cross, _ = antenna(site, *angles)
            power += share * ((plus * (1 + cos_inclination**2) / 2) ** 2)
            power += share * (cross * cos_inclination) ** 2
        return np.sqrt(power)

    @cached_property
    def projections(self) -> Array:
        """At each of `orientations`."""
        return self.projection(orientations())

    @cached_property
    def reach(self) -> float:
        """The optimal SNR of a typical binary."""
        return equal_mass_snr(np.sum(list(self.noise.values()), axis=0), _TYPICAL_MASS)

    @cached_property
    def _shares(self) -> dict[str, float]:
        return {
            site: (equal_mass_snr(noise, _TYPICAL_MASS) / self.reach) ** 2
            for site, noise in self.noise.items()
        }

    @cached_property
    def _log_snr(self) -> Array:
        squared = snr_squared(np.sum(list(self.noise.values()), axis=0), np.exp(_LOG_MASS))
        # The floor keeps a horizon above zero for a binary that merges below the band.
        return np.log(np.maximum(squared, 1e-6 * self.reach**2)) / 2
