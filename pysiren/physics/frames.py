"""The fixed cosmologies in which data files state redshifts and priors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from astropy.cosmology import FLRW, FlatLambdaCDM, Planck15
from scipy.interpolate import CubicSpline

from pysiren.physics.spins import Array

_LN_Z = np.linspace(np.log(1e-7), np.log(200), 600)


@dataclass(frozen=True, eq=False)
class FixedCosmology:
    """An astropy cosmology, tabulated so that millions of samples convert quickly."""

    name: str
    model: FLRW

    @cached_property
    def _ln_distance(self) -> CubicSpline:
        return CubicSpline(_LN_Z, np.log(self.model.luminosity_distance(np.exp(_LN_Z)).value))

    def distance(self, z: Array) -> Array:
        """The luminosity distance in Mpc."""
        return np.exp(self._ln_distance(np.log(z)))

    def slope(self, z: Array) -> Array:
        """D′ = dd_L/dz."""
        return self._ln_distance(np.log(z), 1) * self.distance(z) / z

    def redshift(self, distance: Array) -> Array:
        """The redshift at a luminosity distance in Mpc."""
        return np.exp(CubicSpline(self._ln_distance(_LN_Z), _LN_Z)(np.log(distance)))


PLANCK15 = FixedCosmology("Planck15", Planck15)
PLANCK15_LAL = FixedCosmology("Planck15_LAL", FlatLambdaCDM(H0=67.90, Om0=0.3065))
