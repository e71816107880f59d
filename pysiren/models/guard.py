"""The guard, which keeps a fit away from populations that the samples cannot resolve."""

from dataclasses import dataclass

import numpy as np

from pysiren.basics.errors import PysirenError, unknown

# The rules in the code of Li et al. (arXiv:2406.11607), and in the LVK's GWTC-4.0 cosmology
# analysis (arXiv:2509.04348). They ask the same of the injections.
MIN_EVENT_NEFF = {"effective-samples": 20, "lvk": 10}
MIN_INJECTION_NEFF_PER_EVENT = 4
KINDS = ("smooth", "cut", *MIN_EVENT_NEFF)
# The power and the curvature of the smooth guard, and of the nearest to a cut that NUTS can follow.
_SMOOTH, _STEEPEST = (10, 16), (60, 0)
_LENIENT = (15, 0)


@dataclass(frozen=True)
class Guard:
    """A factor between 0 and 1 on the likelihood, from the Monte-Carlo variance V of ln L.

    - `smooth`: exp(−16 max(x−1, 0)²) / (1 + x¹⁰), with x = V / max_variance.
    - `cut`: 1 where V < max_variance, else 0.
    - `effective-samples`: 1 where the injections have over 4 effective samples for each event
      and every event has over 20, else 0.
    - `lvk`: the same, with over 10 for every event.
    """

    kind: str = "smooth"
    max_variance: float = 4.0

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise unknown("guard", self.kind, KINDS)
        if not self.max_variance > 0:
            raise PysirenError(f"max_variance must be positive, not {self.max_variance:g}.")

    @property
    def counts(self) -> bool:
        """Whether it counts effective samples, and so has no use for `max_variance`."""
        return self.kind in MIN_EVENT_NEFF

    def __str__(self) -> str:
        if self.counts:
            return self.kind
        return f"{self.kind}, at V = {self.max_variance:g}"

    def moved(self, factor: float) -> str:
        """A name for this guard with its threshold on the load multiplied by `factor`."""
        if self.counts:
            return f"counts × {1 / factor:g}"
        return f"V = {factor * self.max_variance:g}"

    def load(
        self, variance: np.ndarray, least_neff: np.ndarray, injection_neff: np.ndarray, events: int
    ) -> np.ndarray:
        """How near each point is to the threshold, which lies at 1.

        `least_neff` is that of the event with the fewest. One known exactly has infinitely many.
        """
        if not self.counts:
            return variance / self.max_variance
        needed = MIN_INJECTION_NEFF_PER_EVENT * events
        with np.errstate(divide="ignore"):
            return np.maximum(MIN_EVENT_NEFF[self.kind] / least_neff, needed / injection_neff)

    def log_factor(self, load: np.ndarray) -> np.ndarray:
        """ln of the guard."""
        if self.kind == "smooth":
            return -_SMOOTH[1] * np.maximum(load - 1, 0) ** 2 - np.log1p(load ** _SMOOTH[0])
        return np.where(load < 1, 0.0, -np.inf)

    def walls(self, events: int, lenient: bool) -> tuple[list[float], list[float]]:
        """The `limits` and `shape` of `log_guard` in Stan. A `lenient` wall rises more gently far
        out, where NUTS would diverge, and stands a little outside a hard guard."""
        limits = np.array([1 / self.max_variance, 0, 0])
        if self.counts:
            needed = MIN_INJECTION_NEFF_PER_EVENT * events
            limits = np.array([0.0, MIN_EVENT_NEFF[self.kind], needed])
        smooth = self.kind == "smooth"
        if lenient:
            return (limits / (1 if smooth else 1.05)).tolist(), list(_LENIENT)
        return limits.tolist(), list(_SMOOTH if smooth else _STEEPEST)
