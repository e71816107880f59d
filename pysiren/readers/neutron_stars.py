"""The spins of injected neutron stars."""

import numpy as np

from pysiren.physics.spins import Array, isotropic_chi_eff_density
from pysiren.readers.fields import Fields

# The LVK's injections spin no faster than this below this source-frame mass.
MAX_MASS, MAX_SPIN = 2.0, 0.4


def log_spin_factor(x: Fields, redshift: Array) -> Array:
    """For injections, the log of the population's spin density over the standard one.

    Spins uniform on [0, 1] would lose 60% of the detections for each neutron star, where nothing
    is injected. So a neutron star's are uniform on [0, 0.4], and the factor is 2.5 or 0.
    """
    # Single precision can put a black hole of exactly 2 solar masses just below that.
    light = [x[f"m{i}_det"] / (1 + redshift) < MAX_MASS * (1 - 1e-6) for i in "12"]
    limits = [np.where(each, MAX_SPIN, 1.0) for each in light]
    factor = np.ones_like(redshift)
    if "a_1" in x:
        for i, limit, each in zip("12", limits, light, strict=True):
            factor *= ~(each & (x[f"a_{i}"] > limit)) / limit
    elif "chi_eff" in x:
        rows = light[0] | light[1]
        chi, q = x["chi_eff"][rows], (x["m2_det"] / x["m1_det"])[rows]
        # χ_eff is then that of two spins below 1 at another mass ratio, times a constant.
        smaller, larger = np.sort([limits[0][rows], q * limits[1][rows]], axis=0)
        reach = (smaller + larger) / (1 + q)
        restricted = isotropic_chi_eff_density(chi / reach, smaller / larger) / reach
        factor[rows] = restricted / isotropic_chi_eff_density(chi, q)
    with np.errstate(divide="ignore"):
        return np.log(factor)
