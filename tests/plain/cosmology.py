"""Flat cosmologies without radiation, by quadrature."""

from functools import lru_cache

import numpy as np
from scipy.integrate import cumulative_simpson
from scipy.interpolate import CubicSpline

SPEED_OF_LIGHT = 299792.458  # km/s
DEFAULTS = {"Om": 0.3065, "w0": -1.0, "wa": 0.0, "Xi0": 1.0, "n": 1.0, "c_M": 0.0}
DEFAULTS |= {"D": 4.0, "log10_R_c": 3.0, "n_D": 1.0}


class Universe:
    """For w(z) = w0 + wa z/(1+z), and three laws of propagation."""

    def __init__(self, Om, w0, wa, Xi0, n, c_M, D, log10_R_c, n_D):
        self.Om, self.w0, self.wa, self.Xi0, self.n = Om, w0, wa, Xi0, n
        self.D, self.R_c, self.n_D = D, 10**log10_R_c, n_D
        self._z = z = np.geomspace(1e-8, 1e4, 4001)
        comoving = cumulative_simpson(z / self.expansion(z), x=np.log(z), initial=z[0])
        self._log_comoving = CubicSpline(np.log(z), np.log(comoving))
        running = c_M * self._dark_energy(z) / self.expansion(z) ** 2
        integral = cumulative_simpson(running * z / (1 + z), x=np.log(z), initial=0)
        self._log_running = CubicSpline(np.log(z), integral / 2)

    def _dark_energy(self, z):
        return (1 + z) ** (3 * (1 + self.w0 + self.wa)) * np.exp(-3 * self.wa * z / (1 + z))

    def expansion(self, z):
        """E(z) = H(z)/H0."""
        return np.sqrt(self.Om * (1 + z) ** 3 + (1 - self.Om) * self._dark_energy(z))

    def _comoving(self, z, H0):
        return np.exp(self._log_comoving(np.log(z))) * SPEED_OF_LIGHT / H0

    def distance(self, z, H0):
        """The gravitational-wave distance in Mpc."""
        comoving, n_D = self._comoving(z, H0), self.n_D
        friction = self.Xi0 + (1 - self.Xi0) / (1 + z) ** self.n
        leakage = (1 + (comoving / self.R_c) ** n_D) ** ((self.D - 4) / (2 * n_D))
        return comoving * (1 + z) * friction * np.exp(self._log_running(np.log(z))) * leakage

    def _inverse(self, H0):
        """ln z against ln d."""
        return CubicSpline(np.log(self.distance(self._z, H0)), np.log(self._z), extrapolate=False)

    def redshift(self, distance, H0):
        return np.exp(self._inverse(H0)(np.log(distance)))

    def derivatives(self, distance, z, H0):
        """dVc/dz in Gpc³ and dd/dz in Mpc, at matching distances and redshifts."""
        d_comoving = SPEED_OF_LIGHT / (H0 * self.expansion(z))
        d_distance = distance / (z * self._inverse(H0)(np.log(distance), 1))
        return 4e-9 * np.pi * self._comoving(z, H0) ** 2 * d_comoving, d_distance


_universe = lru_cache(maxsize=8)(Universe)


def universe(point):
    return _universe(*(float(point.get(name, value)) for name, value in DEFAULTS.items()))


class Redshifts:
    """The redshift of some distances as each part of a model sees it: `z["spin"]`, `z["peak"]`."""

    def __init__(self, distance, point):
        self.distance, self.point, self.universe = distance, point, universe(point)
        self._by_H0 = {}

    def H0(self, part):
        """The part's own H0, else `H0_mass` for a mass feature, else the shared `H0`."""
        names = [f"H0_{part}", "H0"]
        if part not in ("spin", "redshift"):
            names.insert(1, "H0_mass")
        for name in names:
            if name in self.point:
                return self.point[name]
        raise KeyError(names)

    def __getitem__(self, part):
        H0 = self.H0(part)
        if H0 not in self._by_H0:
            self._by_H0[H0] = self.universe.redshift(self.distance, H0)
        return self._by_H0[H0]
