"""The fixed cosmologies in which data files state redshifts and priors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from astropy.cosmology import FLRW, FlatLambdaCDM, Planck15, realizations
from scipy.interpolate import CubicSpline

from pysiren.errors import PysirenError, unknown
from pysiren.readers.recorded import Recorded, parse
from pysiren.spins import Array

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


def fixed_cosmology(value: object) -> FixedCosmology:
    """A cosmology from its name, its astropy object, or a description with `H0` and `Om0`."""
    if isinstance(value, FixedCosmology):
        return value
    if isinstance(value, FLRW):
        return FixedCosmology(value.name or f"H0={value.H0.value:g}, Om={value.Om0:g}", value)
    described = parse(value) if isinstance(value, str) else value
    if isinstance(described, Recorded):
        return _from_numbers(described)
    name = str(described)
    for known in (PLANCK15, PLANCK15_LAL):
        if name.lower() == known.name.lower():
            return known
    if name not in realizations.available:
        raise unknown("cosmology", name, [PLANCK15_LAL.name, *realizations.available])
    return FixedCosmology(name, getattr(realizations, name))


def _from_numbers(described: Recorded) -> FixedCosmology:
    h0, om = described.number("H0", "0"), described.number("Om0", "Om", "1")
    dark_energy = described.arguments.get("Ode0", 1 - om)
    if not (h0 > 0 and 0 <= om <= 1 and isinstance(dark_energy, int | float)):
        raise PysirenError(f"the cosmology with H0={h0:g} and Om0={om:g} is impossible.")
    if abs(1 - om - dark_energy) > 0.005 or described.arguments.get("w0", -1) != -1:
        raise PysirenError("the recorded cosmology is not flat ΛCDM.")
    # Files print these numbers to as few as three digits.
    for known in (PLANCK15, PLANCK15_LAL):
        if abs(h0 - known.model.H0.value) < 0.05 and abs(om - known.model.Om0) < 0.00051:
            return known
    return fixed_cosmology(FlatLambdaCDM(H0=h0, Om0=om))
