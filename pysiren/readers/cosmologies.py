"""Cosmologies, as users name them and files describe them."""

from astropy.cosmology import FLRW, FlatLambdaCDM, realizations

from pysiren.basics.errors import PysirenError, unknown
from pysiren.physics.frames import PLANCK15, PLANCK15_LAL, FixedCosmology
from pysiren.readers.recorded import Recorded, parse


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
