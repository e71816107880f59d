"""The combinations of a binary's masses that analyses sample."""

from collections.abc import Callable

import numpy as np

from pysiren.physics.spins import Array, Numbers


def chirp_mass(m1: Numbers, m2: Numbers) -> Array:
    return np.multiply(m1, m2) ** 0.6 / np.add(m1, m2) ** 0.2


# Under bilby's names, as functions of m1 and q.
MASS_VARIABLES: dict[str, Callable[[Array, Array], Array]] = {
    "chirp_mass": lambda m1, q: m1 * chirp_mass(1, q),
    "total_mass": lambda m1, q: m1 * (1 + q),
    "mass_1": lambda m1, q: m1,
    "mass_2": lambda m1, q: m1 * q,
    "mass_ratio": lambda m1, q: q,
}
