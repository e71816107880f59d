"""Detected binaries from a broad distribution in the detector frame, free of any cosmology.

They serve as the injections, and as the proposal from which the events are drawn, so that both
pass one detection rule.
"""

import numpy as np
import pandas as pd
from scipy import stats

from pysiren.simulation import spin_draws
from pysiren.simulation.detectors import draw_projections, optimal_snr

SNR_THRESHOLD = 10.0
M1_DET_RANGE = (1.0, 3000.0)

# Distances reach to where even a projection of 1 would need 4σ of noise to pass.
_FAINTEST_SNR = SNR_THRESHOLD - 4
_LOG_M1 = stats.truncnorm(*np.log(np.divide(M1_DET_RANGE, 38)), loc=np.log(38))
_MASS_RATIO = stats.powerlaw(1.7)
_FLAT_CHI_EFF_SHARE = 0.15
_CHUNK = 100_000


def _detections(count: int, rng: np.random.Generator) -> tuple[pd.DataFrame, int]:
    """`count` detections, and the number of trials that they took.

    Distance is drawn as a fraction x of the binary's own horizon, with density 2x. The SNR then
    does not depend on masses or spins, which need to be drawn only for the detections.
    """
    parts: list[pd.DataFrame] = []
    found = 0
    while found < count:
        fraction, projection = np.sqrt(1 - rng.random(_CHUNK)), draw_projections(_CHUNK, rng)
        snr = rng.normal(_FAINTEST_SNR * projection / fraction)
        trials = pd.DataFrame({"fraction": fraction, "projection": projection, "snr": snr})
        trials.index += _CHUNK * len(parts)
        parts.append(trials[snr > SNR_THRESHOLD])
        found += len(parts[-1])
    detections = pd.concat(parts).iloc[:count]
    return detections.reset_index(drop=True), int(detections.index[-1]) + 1


def found_binaries(count: int, rng: np.random.Generator) -> tuple[pd.DataFrame, int]:
    """`count` detected binaries, and the number generated.

    The columns are a catalog's, with the true `projection` and the observed `snr`.
    """
    detections, generated = _detections(count, rng)
    log_m1, q = (law.rvs(size=count, random_state=rng) for law in (_LOG_M1, _MASS_RATIO))
    m1 = np.exp(log_m1)

    aligned = np.where(
        rng.random(count) < _FLAT_CHI_EFF_SHARE,
        spin_draws.aligned_at(rng.uniform(-1, 1, count), q, rng),
        spin_draws.isotropic_aligned(count, rng),
    )
    flat_over_isotropic = 0.5 / spin_draws.isotropic_weight(aligned, q)
    spin_ratio = 1 + _FLAT_CHI_EFF_SHARE * (flat_over_isotropic - 1)
    spins = spin_draws.spin_columns(aligned, q, rng)

    fraction = detections.pop("fraction")
    horizon = optimal_snr(m1, q * m1, spins["chi_eff"]) / _FAINTEST_SNR
    log_masses = _LOG_M1.logpdf(log_m1) + _MASS_RATIO.logpdf(q) - 2 * log_m1
    binaries = detections.assign(
        m1_det=m1,
        m2_det=q * m1,
        distance=fraction * horizon,
        log_reference=log_masses + np.log(spin_ratio * 2 * fraction / horizon),
        **spins,
    )
    return binaries, generated
