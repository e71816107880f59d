"""Waveforms from LALSimulation, which is an optional dependency."""

from collections.abc import Iterable

from numpy.typing import NDArray

from pysiren.basics.extras import from_extra
from pysiren.physics.spins import Array

with from_extra("fisher"):
    import lal
    import lalsimulation

REFERENCE_FREQUENCY = 20.0


def polarizations(
    approximant: str,
    frequencies: Array,
    m1_det: float,
    m2_det: float,
    spins: Iterable[float],
    inclination: float,
    phase: float,
) -> tuple[NDArray, NDArray]:  # type: ignore[type-arg]
    """h₊ and h× at 1 Mpc. `spins` are the six Cartesian components, with z along the orbit."""
    sequence = lal.CreateREAL8Vector(len(frequencies))
    sequence.data = frequencies
    plus, cross = lalsimulation.SimInspiralChooseFDWaveformSequence(
        float(phase),
        float(m1_det) * lal.MSUN_SI,
        float(m2_det) * lal.MSUN_SI,
        *map(float, spins),
        REFERENCE_FREQUENCY,
        1e6 * lal.PC_SI,
        float(inclination),
        lal.CreateDict(),
        lalsimulation.GetApproximantFromString(approximant),
        sequence,
    )
    return plus.data.data.copy(), cross.data.data.copy()
