"""Build `pysiren/simulation/detectors.npz` from LALSuite: `python data_prep/detector_table.py`.

The table holds spectra, not signal-to-noise ratios, so that it serves any noise curve. A binary's
spectrum depends on its total mass M only through M f, which leaves q and χ_eff to tabulate.
"""

import lal
import lalsimulation
import numpy as np

from pysiren.simulation.detectors import (
    CHI_EFF,
    FREQUENCY_EDGES,
    LOG_Q,
    MASS_FREQUENCY,
    TABLE,
    binned_noise,
)
from pysiren.simulation.waveforms import polarizations

SITES = ("H1", "L1", "V1", "E1", "E2", "E3")
# The shapes of the LIGO-Virgo-KAGRA observing scenarios (LIGO-P1200087, T1800545 and T1800042).
CURVES = {
    "LIGO early": lalsimulation.SimNoisePSDaLIGOEarlyHighSensitivityP1200087,
    "LIGO mid": lalsimulation.SimNoisePSDaLIGOMidLowSensitivityP1200087,
    "LIGO O3": lalsimulation.SimNoisePSDaLIGOaLIGOO3LowT1800545,
    "LIGO O4": lalsimulation.SimNoisePSDaLIGOaLIGO175MpcT1800545,
    "LIGO A+": lalsimulation.SimNoisePSDaLIGOAPlusDesignSensitivityT1800042,
    "Virgo early": lalsimulation.SimNoisePSDAdVEarlyLowSensitivityP1200087,
    "Virgo O3": lalsimulation.SimNoisePSDAdVO3LowT1800545,
    "Virgo O4": lalsimulation.SimNoisePSDAdVO4T1800545,
}
LOWEST_FREQUENCY = 10.0
# The next generation (LIGO-P1600143), each with its own lowest frequency. The Einstein Telescope's
# curve is for one right-angled interferometer: the sites' responses hold the triangle's angles.
FUTURE_CURVES = {
    "Einstein Telescope": (lalsimulation.SimNoisePSDEinsteinTelescopeP1600143, 2.0),
    "Cosmic Explorer": (lalsimulation.SimNoisePSDCosmicExplorerP1600143, 5.0),
}
TOTAL_MASS = 50.0


def amplitude(q: float, chi_eff: float) -> np.ndarray:
    """|h| / (M² η^½ (M f)^−7/6), face on at 1 Mpc, with both spins aligned and equal."""
    m1 = TOTAL_MASS / (1 + q)
    spins = (0, 0, chi_eff) * 2
    plus, _ = polarizations("IMRPhenomXAS", MASS_FREQUENCY / TOTAL_MASS, m1, q * m1, spins, 0, 0)
    return np.abs(plus) * MASS_FREQUENCY ** (7 / 6) * (1 + q) / np.sqrt(q) / TOTAL_MASS**2


def noise(fill, lowest: float = LOWEST_FREQUENCY) -> np.ndarray:
    step = 1 / 32
    series = lal.CreateREAL8FrequencySeries(
        "", 0, 0, step, lal.SecondUnit, int(FREQUENCY_EDGES[-1] / step)
    )
    fill(series, lowest)
    known = np.flatnonzero(series.data.data > 0)
    return binned_noise(step * known, series.data.data[known])


if __name__ == "__main__":
    amplitudes = np.array([[amplitude(np.exp(x), chi) for chi in CHI_EFF] for x in LOG_Q])
    scale = amplitudes[-1, len(CHI_EFF) // 2, 0]
    sites = [lal.cached_detector_by_prefix[name] for name in SITES]
    np.savez_compressed(
        TABLE,
        amplitude=(amplitudes / scale).astype(np.float16),
        amplitude_scale=scale,
        sites=SITES,
        response=[site.response for site in sites],
        light_seconds=[site.location / lal.C_SI for site in sites],
        **{name: noise(fill) for name, fill in CURVES.items()},
        **{name: noise(*curve) for name, curve in FUTURE_CURVES.items()},
    )
