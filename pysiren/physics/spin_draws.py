"""Component spins with a chosen χ_eff. Isotropic draws alone almost never reach |χ_eff| > 0.7.

Isotropic spins uniform in magnitude have aligned components s = a cos t of density −ln|s|/2,
and magnitudes of density ∝ 1/a on [|s|, 1] given s.
"""

import numpy as np

from pysiren.physics.spins import Array, effective_spin


def _range_of_second(chi_eff: Array, q: Array) -> tuple[Array, Array]:
    """The aligned components of the second spin that leave the first within ±1."""
    total = (1 + q) * chi_eff
    return np.maximum(-1, (total - 1) / q), np.minimum(1, (total + 1) / q)


def isotropic_aligned(count: int, rng: np.random.Generator) -> Array:
    """Both aligned components of `count` binaries with isotropic spins: shape (2, count)."""
    return rng.random((2, count)) * rng.uniform(-1, 1, (2, count))


def aligned_at(chi_eff: Array, q: Array, uniform: Array) -> Array:
    """Both aligned components, at the places `uniform` from 0 to 1 along the line of this χ_eff."""
    low, high = _range_of_second(chi_eff, q)
    second = low + (high - low) * uniform
    return np.array([(1 + q) * chi_eff - q * second, second])


def isotropic_weight(aligned: Array, q: Array) -> Array:
    """The isotropic density over that of `aligned_at`, per unit density of the chosen χ_eff."""
    low, high = _range_of_second(effective_spin(aligned[0], aligned[1], q), q)
    return (1 + q) * (high - low) * np.log(np.abs(aligned)).prod(axis=0) / 4


def spin_columns(aligned: Array, q: Array, uniform: Array) -> dict[str, Array]:
    """A catalog's five spin columns. `uniform`, shaped like `aligned`, picks the magnitudes."""
    magnitude = np.abs(aligned) ** uniform
    cos_tilt = aligned / magnitude
    return {
        "chi_eff": effective_spin(aligned[0], aligned[1], q),
        "a_1": magnitude[0],
        "a_2": magnitude[1],
        "cos_tilt_1": cos_tilt[0],
        "cos_tilt_2": cos_tilt[1],
    }
