"""A plain, sharp-edged NumPy likelihood that shares no code with the Stan library.

A point is a dictionary of parameters under their public names. Options are switched on by the
presence of their parameters: `xi_z`, the split H0s, spline values, and those of the cosmology.
"""

from plain.likelihood import Likelihood, log_guard, log_likelihood, sensitive_volume_time
from plain.models import MODELS, density

__all__ = [
    "MODELS",
    "Likelihood",
    "density",
    "log_guard",
    "log_likelihood",
    "sensitive_volume_time",
]
