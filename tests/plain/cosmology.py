"""Flat cosmologies without radiation, by quadrature."""

from functools import lru_cache

import numpy as np
from scipy.integrate import cumulative_simpson
from scipy.interpolate import CubicSpline

SPEED_OF_LIGHT = 299792.458  # km/s
DEFAULTS = {"Om": 0.3065, "w0": -1.0, "wa": 0.0, "Xi0": 1.0, "n": 1.0}


class Universe:
    """Distances in units of c/H0, for w(z) = w0 + wa z/(1+z) and d = d_L [Ξ0 + (1−Ξ0)/(1+z)ⁿ]."""

    def __init__(self, Om, w0, wa, Xi0, n):
        self.Om, self.w0, self.wa, self.Xi0, self.n = Om, w0, wa, Xi0, n
        z = np.geomspace(1e-8, 1e4, 4001)
        comoving = cumulative_simpson(z / self.expansion(z), x=np.log(z), initial=z[0])
        self._log_comoving = CubicSpline(np.log(z), np.log(comoving), extrapolate=False)
        distance = comoving * (1 + z) * self.friction(z)
        self._log_redshift = CubicSpline(np.log(distance), np.log(z), extrapolate=False)

    def expansion(self, z):
        """E(z) = H(z)/H0."""
        x = 1 + z
        dark_energy = x ** (3 * (1 + self.w0 + self.wa)) * np.exp(-3 * self.wa * z / x)
        return np.sqrt(self.Om * x * x * x + (1 - self.Om) * dark_energy)

    def friction(self, z):
        """The gravitational-wave distance over the luminosity distance."""
        return self.Xi0 + (1 - self.Xi0) / (1 + z) ** self.n

    def distance(self, z, H0):
        """The gravitational-wave distance in Mpc."""
        comoving = np.exp(self._log_comoving(np.log(z)))
        return comoving * (1 + z) * self.friction(z) * SPEED_OF_LIGHT / H0

    def redshift(self, distance, H0):
        return np.exp(self._log_redshift(np.log(distance * H0 / SPEED_OF_LIGHT)))

    def derivatives(self, distance, z, H0):
        """dVc/dz in Gpc³ and dd/dz in Mpc, at matching distances and redshifts."""
        friction = self.friction(z)
        comoving = distance / ((1 + z) * friction)
        d_comoving = SPEED_OF_LIGHT / (H0 * self.expansion(z))
        d_friction = -self.n * (friction - self.Xi0) / (1 + z)
        d_distance = distance * (d_comoving / comoving + 1 / (1 + z) + d_friction / friction)
        return 4e-9 * np.pi * comoving**2 * d_comoving, d_distance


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
