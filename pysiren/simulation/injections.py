"""Detected binaries from a broad distribution in the detector frame, free of any cosmology.

They serve as the injections, and as the proposal from which the events are drawn, so that both
pass one detection rule.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from pysiren.basics.errors import PysirenError
from pysiren.physics import spin_draws
from pysiren.simulation.detectors import Network

M1_DET_RANGE = (1.0, 3000.0)
SNR_RANGE = (8.0, 1000.0)

# Distances reach to where even a projection of 1 would need this much noise to pass.
_NOISE_MARGIN = 4
_LOG_M1 = stats.truncnorm(*np.log(np.divide(M1_DET_RANGE, 38)), loc=np.log(38))
_MASS_RATIO = stats.powerlaw(1.7)
_FLAT_CHI_EFF_SHARE = 0.15
# For a population with neutron stars, this share of the binaries has two masses that are flat in
# the logarithm, from the lightest that the survey covers up to each of these.
_LIGHT_SHARE, _LIGHT_TOPS = 0.2, (8.0, 300.0)
# A typical binary is drawn within this distance, near z = 2, at least this often. Most mergers lie
# there, however far the detectors see.
_NEAR, _NEAR_SHARE = 16_000, 0.2
_CHUNK = 200_000


@dataclass(frozen=True)
class Survey:
    """Networks that observe in turn, and the SNR, noise included, that makes a detection.

    With `lightest`, it also covers binaries with neutron stars, from that detector-frame mass up.
    """

    networks: tuple[Network, ...]
    snr: float
    lightest: float | None = None

    def __post_init__(self) -> None:
        if not SNR_RANGE[0] <= self.snr <= SNR_RANGE[1]:
            low, high = SNR_RANGE
            raise PysirenError(f"snr must lie between {low:g} and {high:g}, not {self.snr:g}.")

    def __str__(self) -> str:
        return f"observed network SNR > {self.snr:g} ({'+'.join(n.name for n in self.networks)})"

    @property
    def _power(self) -> float:
        """A distance is within a fraction x of the binary's horizon with the chance x^this."""
        horizon = max(network.reach for network in self.networks) / (self.snr - _NOISE_MARGIN)
        near = _NEAR / horizon
        return 2 if near**2 > _NEAR_SHARE else np.log(_NEAR_SHARE) / np.log(near)

    def found_binaries(self, count: int, rng: np.random.Generator) -> tuple[pd.DataFrame, int]:
        """`count` detected binaries, and the number generated.

        The columns are a catalog's, with the observed `snr`, the number of the `network`, that of
        the `orientation`, its `projection`, and the distance as a `fraction` of the horizon.
        """
        time = np.array([network.years or 1 for network in self.networks])
        volume = time * [network.reach**3 for network in self.networks]
        chances = volume / volume.sum()
        binaries, generated = self._detections(count, chances, rng)
        sources, log_density = _sources(count, self.lightest, rng)

        run, horizon = binaries["network"].to_numpy(), np.empty(count)
        for number, network in enumerate(self.networks):
            own = (sources[name][run == number] for name in ("m1_det", "m2_det", "chi_eff"))
            horizon[run == number] = network.optimal_snr(*own) / (self.snr - _NOISE_MARGIN)
        fraction = binaries["fraction"].to_numpy()
        slope = self._power * fraction ** (self._power - 1)
        log_density += np.log(slope / horizon * (chances * time.sum() / time)[run])
        columns = sources | {"distance": fraction * horizon, "log_reference": log_density}
        return binaries.assign(**columns), generated

    def moved_out(self, binaries: pd.DataFrame, distance: np.ndarray) -> pd.DataFrame:
        """Those of the found `binaries` that are still found, in the same noise, this far away."""
        signal = (self.snr - _NOISE_MARGIN) * binaries["projection"] / binaries["fraction"]
        farther = distance / binaries["distance"]
        moved = binaries.assign(
            distance=distance,
            fraction=binaries["fraction"] * farther,
            snr=binaries["snr"] + signal * (1 / farther - 1),
            log_reference=binaries["log_reference"] - np.log(farther),
        )
        return moved[(moved["snr"] > self.snr) & (moved["fraction"] <= 1)]

    def _detections(
        self, count: int, chances: np.ndarray, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, int]:
        """`count` detections, and the number of trials that they took.

        Distance is drawn as a fraction x of the binary's own horizon. The SNR then
        does not depend on masses or spins, which need to be drawn only for the detections.
        """
        projections = np.array([network.projections for network in self.networks])
        parts: list[pd.DataFrame] = []
        found = 0
        while found < count:
            run = np.repeat(np.arange(len(chances)), rng.multinomial(_CHUNK, chances))
            trials: dict[str, np.ndarray] = {
                "network": rng.permutation(run) if len(chances) > 1 else run,
                "orientation": rng.integers(projections.shape[1], size=_CHUNK),
                "fraction": (1 - rng.random(_CHUNK)) ** (1 / self._power),
            }
            trials["projection"] = projections[trials["network"], trials["orientation"]]
            trials["snr"] = rng.standard_normal(_CHUNK)
            trials["snr"] += (self.snr - _NOISE_MARGIN) * trials["projection"] / trials["fraction"]
            rows = np.flatnonzero(trials["snr"] > self.snr)
            columns = {name: values[rows] for name, values in trials.items()}
            parts.append(pd.DataFrame(columns, rows + _CHUNK * len(parts)))
            found += len(rows)
        detections = pd.concat(parts).iloc[:count]
        return detections.reset_index(drop=True), int(detections.index[-1]) + 1


def _sources(
    count: int, lightest: float | None, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Masses and spins, and the log of their density, with spins measured against isotropic."""
    m1, q, log_density = _masses(count, lightest, rng)
    aligned = np.where(
        rng.random(count) < _FLAT_CHI_EFF_SHARE,
        spin_draws.aligned_at(rng.uniform(-1, 1, count), q, rng.random(count)),
        spin_draws.isotropic_aligned(count, rng),
    )
    flat_over_isotropic = 0.5 / spin_draws.isotropic_weight(aligned, q)
    log_density += np.log1p(_FLAT_CHI_EFF_SHARE * (flat_over_isotropic - 1))
    masses = {"m1_det": m1, "m2_det": q * m1}
    return masses | spin_draws.spin_columns(aligned, q, rng.random((2, count))), log_density


def _masses(
    count: int, lightest: float | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The primary masses, the mass ratios, and the log of the density in both masses."""

    def log_usual(m1: np.ndarray, q: np.ndarray) -> np.ndarray:
        return _LOG_M1.logpdf(np.log(m1)) + _MASS_RATIO.logpdf(q) - 2 * np.log(m1)

    log_m1, q = (law.ppf(1 - rng.random(count)) for law in (_LOG_M1, _MASS_RATIO))
    m1 = np.exp(log_m1)
    if lightest is None:
        return m1, q, log_usual(m1, q)
    star, partner = (stats.loguniform(lightest, top) for top in _LIGHT_TOPS)
    pair = np.sort([law.ppf(rng.random(count)) for law in (star, partner)], axis=0)
    m1, q = np.where(rng.random(count) < _LIGHT_SHARE, [pair[1], pair[0] / pair[1]], [m1, q])
    light = star.pdf(q * m1) * partner.pdf(m1) + star.pdf(m1) * partner.pdf(q * m1)
    return m1, q, np.log((1 - _LIGHT_SHARE) * np.exp(log_usual(m1, q)) + _LIGHT_SHARE * light)
