"""The catalog: event samples and found injections in the detector frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import xarray as xr


@dataclass(frozen=True, eq=False)
class Catalog:
    """Everything that the likelihood needs to know about the observations.

    `samples` (dimension `sample`, event after event) and `injections` (dimension `injection`)
    hold `m1_det` ≥ `m2_det`, `distance` in Mpc and `log_reference`; and, where known, `chi_eff`
    and `a_1`, `a_2`, `cos_tilt_1`, `cos_tilt_2`.

    `log_reference` is the log of the sampling prior (or of the draw density over the mixture
    weight) in (m1_det, m2_det, distance), times the ratio of its spin density to that of
    isotropic spins uniform in magnitude on [0, 1]. So a model without spins divides by it as it is.
    """

    events: xr.Dataset  # dimension `event` (names): n_samples, snr, far (NaN where unknown)
    samples: xr.Dataset
    injections: xr.Dataset
    n_generated: float
    observing_time: float  # years
    threshold: str = ""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    truths: Mapping[str, float] = field(default_factory=dict)
