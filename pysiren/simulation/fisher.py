"""Posterior samples from a Fisher matrix of IMRPhenomXPHM (Pratten et al. 2021, arXiv:2004.06503).

A signal is its SNR ρ times a waveform of unit norm. The two are measured independently: ρ by the
observed SNR that detected the event, and the waveform's 14 parameters with the normal errors of
their Fisher matrix, about a point that noise has moved. Distance follows from both, unlinearised.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.linalg import cho_solve, solve_triangular
from scipy.special import logsumexp, softmax

from pysiren.errors import PysirenError
from pysiren.masses import chirp_mass
from pysiren.simulation.detectors import FREQUENCY, Network, antenna, orientations
from pysiren.simulation.measurement import with_distances
from pysiren.simulation.rejection import rejection_sample
from pysiren.simulation.waveforms import polarizations
from pysiren.spins import Array, effective_spin

# The parameters are ln Mc, ln q, the six spin components, inclination, latitude, longitude,
# polarization, phase and time. These steps find the size of each derivative.
_FIRST_STEPS = np.array([1e-6, *[1e-4] * 12, 1e-6])
# The precession angles are noisy at 10⁻⁶, so the final steps change the waveform by this much.
_CHANGE, _LONGEST_STEP = 0.03, 0.005
_SPINS = slice(2, 8)
_LOWEST_FREQUENCY = 10.0
_LOWEST_Q = 0.02
# Isotropic spins uniform in magnitude have the density 1/a², which is nearly a mixture of normals.
_SPIN_SCALES = np.geomspace(0.003, 0.55, 8)


def fisher_samples(
    binary: pd.Series, network: Network, count: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Independent draws from the event's approximate posterior, with a catalog's columns."""
    truth = _parameters(binary, rng)
    slopes = binary["snr"] * jacobian(truth, network)
    information, pull = slopes.T @ slopes, slopes.T @ rng.standard_normal(len(slopes))

    # Draws come from the likelihood times normal stand-ins for the prior, one for each pair of
    # spin scales. The last five are the priors of their angles and time; the rest are divided out.
    centre = np.concatenate([[truth[0], -0.7, *[0] * 6, np.pi / 2], truth[9:]])
    offset, pieces, evidences = centre - truth, [], []
    for first, second in product(_SPIN_SCALES, repeat=2):
        precision = np.array([1, 1.2, *[first] * 3, *[second] * 3, 1.2, 1, 1, 1, 2, 1]) ** -2.0
        factor = np.linalg.cholesky(information + np.diag(precision))
        shift = cho_solve((factor, True), pull + precision * offset)
        fit = shift @ (pull + precision * offset) - precision @ offset**2
        evidences.append(
            fit / 2 + np.log(np.sqrt(precision) / np.diag(factor)).sum() + np.log(first * second)
        )
        pieces.append((truth + shift, factor))

    def propose() -> tuple[pd.DataFrame, Array]:
        counts = rng.multinomial(max(20 * count, 20_000), softmax(evidences))
        x = np.concatenate(
            [
                mean + solve_triangular(factor.T, rng.standard_normal((len(mean), n))).T
                for (mean, factor), n in zip(pieces, counts, strict=True)
            ]
        )
        spins = x[:, _SPINS].reshape(-1, 2, 3)
        a = np.linalg.norm(spins, axis=-1)
        inside = (np.log(_LOWEST_Q) < x[:, 1]) & (x[:, 1] < 0) & (a.max(axis=1) < 1)
        inside &= (x[:, 8] > 0) & (x[:, 8] < np.pi)
        if not inside.any():
            raise _outside(binary)
        x, spins, a = x[inside].T, spins[inside].T, a[inside].T
        m1, m2 = _masses(x)
        chi_eff = effective_spin(spins[2, 0], spins[2, 1], m2 / m1)
        loudness = network.optimal_snr(m1, m2, chi_eff)
        loudness *= network.projection(np.array([*x[9:12], np.cos(x[8])]))
        rows = {"m1_det": m1, "m2_det": m2, "chi_eff": chi_eff, "loudness": loudness}
        for i in (0, 1):
            rows |= {f"a_{i + 1}": a[i], f"cos_tilt_{i + 1}": spins[2, i] / a[i]}
        prior = m1 * m2 * np.sin(x[8]) * loudness**3 / np.prod(a**2 + _SPIN_SCALES[0] ** 2, axis=0)
        stand_in = logsumexp(
            -0.5 * (a[..., None] / _SPIN_SCALES) ** 2, axis=-1, b=_SPIN_SCALES**-2
        ).sum(axis=0)
        stand_in -= 0.5 * ((x.T - centre)[:, [0, 1, 8]] ** 2 @ np.array([1, 1.2, 1.2]) ** -2.0)
        return pd.DataFrame(rows), prior * np.exp(-stand_in)

    return with_distances(rejection_sample(propose, count, rng), binary["snr"], rng)


def jacobian(x: Array, network: Network) -> Array:
    """The derivatives of the whitened waveform of unit norm, with a column for each parameter."""
    # LALSimulation swaps the bodies at q = 1, and refuses spins above 1.
    x = x.copy()
    x[1] = min(x[1], -2 * _LONGEST_STEP)
    for spin in x[_SPINS].reshape(2, 3):
        spin /= max(np.linalg.norm(spin) / (1 - 2 * _LONGEST_STEP), 1)
    here = _signal(x, network)
    changes = [np.linalg.norm(_signal(x + step, network) - here) for step in np.diag(_FIRST_STEPS)]
    steps = np.minimum(_FIRST_STEPS * _CHANGE / np.add(changes, 1e-12), _LONGEST_STEP)
    differences = [
        _signal(x + step, network) - _signal(x - step, network) for step in np.diag(steps)
    ]
    return np.transpose(differences) / (2 * steps)


def _signal(x: Array, network: Network) -> Array:
    band = np.any(list(network.noise.values()), axis=0) & (FREQUENCY > _LOWEST_FREQUENCY)
    f = FREQUENCY[band]
    m1, m2 = map(float, _masses(x))
    plus, cross = polarizations("IMRPhenomXPHM", f, m1, m2, x[_SPINS], x[8], x[12])
    parts = []
    for site, noise in network.noise.items():
        f_plus, f_cross, delay = antenna(site, *x[9:12])
        arrival = np.exp(-2j * np.pi * f * (x[13] + delay))
        parts.append((f_plus * plus + f_cross * cross) * arrival * np.sqrt(noise[band]))
    whitened = np.concatenate(parts).view(float)
    return whitened / np.linalg.norm(whitened)


def _parameters(binary: pd.Series, rng: np.random.Generator) -> Array:
    """The truth, with the angles that detection does not depend on drawn now."""
    m1, m2 = binary["m1_det"], binary["m2_det"]
    *azimuths, phase = rng.uniform(0, 2 * np.pi, 3)
    spins = []
    for i, azimuth in enumerate(azimuths, start=1):
        a, cos_tilt = binary[f"a_{i}"], binary[f"cos_tilt_{i}"]
        in_plane = a * np.sqrt(1 - cos_tilt**2)
        spins += [in_plane * np.cos(azimuth), in_plane * np.sin(azimuth), a * cos_tilt]
    *sky, cos_inclination = orientations()[:, int(binary["orientation"])]
    masses = np.log([chirp_mass(m1, m2), m2 / m1])
    return np.array([*masses, *spins, np.arccos(cos_inclination), *sky, phase, 0])


def _masses(x: Array) -> tuple[Array, Array]:
    q = np.exp(x[1])
    m1 = np.exp(x[0]) / chirp_mass(1, q)
    return m1, q * m1


def _outside(binary: pd.Series) -> PysirenError:
    return PysirenError(
        f"The Fisher posterior of a binary of {binary['m1_det']:.3g} + {binary['m2_det']:.3g} "
        f"lies outside the prior, which needs q > {_LOWEST_Q}. Use the quick measurement."
    )
