"""Posterior samples from a Fisher matrix of IMRPhenomXPHM (Pratten et al. 2021, arXiv:2004.06503).

A signal is its SNR ρ times a waveform of unit norm. The two are measured independently: ρ by the
observed SNR that detected the event, and the waveform's 14 parameters with the normal errors of
their Fisher matrix, about a point that noise has moved. Distance follows from both, unlinearised.

The matrix is taken where a rough first reading points. At the truth, its widths would tell more
about the truth than the likelihood lets on, and the samples would not be calibrated.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.linalg import cho_solve, solve_triangular
from scipy.special import logsumexp, softmax

from pysiren.basics.errors import PysirenError
from pysiren.physics.masses import chirp_mass
from pysiren.physics.spins import Array, effective_spin
from pysiren.simulation.detectors import FREQUENCY, Network, antenna, orientations
from pysiren.simulation.measurement import with_distances
from pysiren.simulation.rejection import rejection_sample
from pysiren.simulation.waveforms import polarizations

# The parameters are ln Mc, ln q, the six spin components, inclination, latitude, longitude,
# polarization, phase and time. These steps find the size of each derivative.
_FIRST_STEPS = np.array([1e-6, *[1e-4] * 12, 1e-6])
# The precession angles are noisy at 10⁻⁶, so the final steps change the waveform by this much.
_CHANGE, _LONGEST_STEP = 0.03, 0.005
_SPINS = slice(2, 8)
# The errors of the first reading, which counts in the likelihood. Beside the waveform's, and the
# width of the prior, they are too large to narrow a posterior much.
_ROUGH = np.array([0.2, 0.8, *[1.0] * 6, 0.8, 0.8, 1.0, 1.0, 2.0, 1.0])
_CANDIDATES = 2000
_LOWEST_FREQUENCY = 10.0
_LOWEST_Q = 0.02
# Isotropic spins uniform in magnitude have the density 1/a², which is nearly a mixture of normals.
_SPIN_SCALES = np.geomspace(0.003, 0.55, 8)


def fisher_samples(
    binary: pd.Series, network: Network, count: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Independent draws from the event's approximate posterior, with a catalog's columns."""
    truth = _parameters(binary, rng)
    rough = rng.normal(truth, _ROUGH)
    slopes = binary["snr"] * jacobian(_suggested(rough, network, rng), network)
    information = slopes.T @ slopes + np.diag(_ROUGH**-2)
    pull = slopes.T @ rng.standard_normal(len(slopes)) + (rough - truth) / _ROUGH**2

    # Draws come from the likelihood times a normal stand-in for the spins' prior, one for each pair
    # of scales, which is then divided out.
    pieces, evidences = [], []
    for first, second in product(_SPIN_SCALES, repeat=2):
        precision = np.zeros(len(truth))
        precision[_SPINS] = np.repeat([first, second], 3) ** -2.0
        factor = np.linalg.cholesky(information + np.diag(precision))
        shift = cho_solve((factor, True), pull - precision * truth)
        fit = shift @ (pull - precision * truth) - precision @ truth**2
        evidences.append(fit / 2 - np.log(np.diag(factor)).sum() - 2 * np.log(first * second))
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
        inside &= (x[:, 8] > 0) & (x[:, 8] < np.pi) & (np.abs(x[:, 9]) < np.pi / 2)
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
        prior = m1 * m2 * np.sin(x[8]) * np.cos(x[9]) * loudness**3
        prior /= np.prod(a**2 + _SPIN_SCALES[0] ** 2, axis=0)
        stand_in = logsumexp(
            -0.5 * (a[..., None] / _SPIN_SCALES) ** 2, axis=-1, b=_SPIN_SCALES**-2
        ).sum(axis=0)
        return pd.DataFrame(rows), prior * np.exp(-stand_in)

    return with_distances(rejection_sample(propose, count, rng), binary["snr"], rng)


def _suggested(rough: Array, network: Network, rng: np.random.Generator) -> Array:
    """A binary that is drawn from typical detections, by how well each fits a rough reading."""
    chosen = rng.choice(len(network.projections), _CANDIDATES)
    *sky, cos_inclination = orientations()[:, chosen]
    spins = rng.standard_normal((2, 3, _CANDIDATES))
    spins *= rng.random((2, 1, _CANDIDATES)) / np.linalg.norm(spins, axis=1, keepdims=True)
    x = np.tile(rough, (_CANDIDATES, 1))
    log_q = np.log(np.maximum(rng.power(3, _CANDIDATES), _LOWEST_Q))
    x[:, 1:12] = np.transpose([log_q, *spins.reshape(6, -1), np.arccos(cos_inclination), *sky])
    errors = x - rough
    errors[:, 10:12] = 2 * np.sin(errors[:, 10:12] / 2)  # longitude and polarization go round
    fit = 3 * np.log(network.projections[chosen]) - np.sum((errors / _ROUGH) ** 2, axis=1) / 2
    return x[rng.choice(_CANDIDATES, p=softmax(fit))]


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
