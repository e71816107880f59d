"""Cosmologies, as users name them and files describe them."""

import numpy as np
from astropy.cosmology import FLRW, FlatLambdaCDM, Planck18, realizations
from scipy.interpolate import CubicSpline

from pysiren.basics.errors import PysirenError, unknown
from pysiren.physics.frames import PLANCK15, PLANCK15_LAL, FixedCosmology
from pysiren.physics.spins import Array
from pysiren.readers.recorded import Recorded, parse

# The defaults of the LVK; of bilby, PESummary, PyCBC and RIFT; and of cogwheel.
_USUAL = (PLANCK15_LAL, PLANCK15, FixedCosmology("Planck18", Planck18))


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
    for known in _USUAL:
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


def fitting_cosmology(
    z: Array, distance: Array, stated: FixedCosmology | None, option: str
) -> FixedCosmology:
    """The cosmology that turns a file's redshifts into its distances: as stated, or a usual one."""
    candidates = [stated, *_USUAL] if stated else _USUAL
    errors = [np.median(np.abs(c.distance(z[:1000]) / distance[:1000] - 1)) for c in candidates]
    if not min(errors) < 5e-4:
        raise PysirenError(
            f"the distances and redshifts do not follow {' or '.join(c.name for c in candidates)}. "
            f"State the cosmology, as in {option} 'FlatLambdaCDM(H0=70, Om0=0.3)'."
        )
    return candidates[int(np.argmin(errors))]


def comoving_redshift(comoving_distance: Array, cosmology: FixedCosmology) -> Array:
    """The redshift at a comoving distance in Mpc."""
    z = np.geomspace(1e-7, 200, 600)
    curve = CubicSpline(np.log(cosmology.distance(z) / (1 + z)), np.log(z), extrapolate=False)
    return np.exp(curve(np.log(comoving_distance)))
