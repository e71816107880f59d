"""Priors, and the parameters that carry them."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtr

from pysiren.basics.errors import PysirenError

_FAMILIES = {"uniform": "uniform", "loguniform": "log-uniform", "normal": "normal"}


@dataclass(frozen=True)
class Prior:
    """`uniform(a, b)`, `log-uniform(a, b)`, or `normal(a, b)` with mean a and deviation b."""

    family: str
    a: float
    b: float

    def __str__(self) -> str:
        return f"{self.family}({self.a:.12g}, {self.b:.12g})"

    @classmethod
    def parse(cls, name: str, text: str) -> Prior:
        """Read the prior of the parameter `name`."""
        match = re.fullmatch(r"\s*([A-Za-z_ -]+)\(([^,]+),([^,]+)\)\s*", str(text))
        family = _FAMILIES.get(re.sub("[-_ ]", "", match[1].lower())) if match else None
        if not match or not family:
            raise PysirenError(
                f"Cannot read the prior of {name}, '{text}'. "
                "Write uniform(low, high), log-uniform(low, high) or normal(mean, deviation)."
            )
        prior = cls(family, *(finite_number(name, number) for number in match.groups()[1:]))
        if family == "normal" and prior.b <= 0:
            raise _impossible(name, prior, "its deviation must be positive")
        if family != "normal" and prior.a >= prior.b:
            raise _impossible(name, prior, "its lower end must be below its upper end")
        if family == "log-uniform" and prior.a <= 0:
            raise _impossible(name, prior, "both ends must be positive")
        return prior


@dataclass(frozen=True)
class Parameter:
    """One number in a model. It is sampled unless `fixed`; outside `limits` it has no meaning."""

    name: str
    prior: Prior | None = None
    fixed: float | None = None
    limits: tuple[float, float] = (-math.inf, math.inf)

    def __post_init__(self) -> None:
        low, high = self.limits
        allowed = f"{self.name} must lie between {low:g} and {high:g}"
        if self.fixed is None and self.prior is None:
            raise PysirenError(f"{self.name} needs a prior or a fixed value.")
        if self.fixed is not None and not low <= self.fixed <= high:
            raise PysirenError(f"Cannot fix {self.name} at {self.fixed:g}: {allowed}.")
        if prior := self.prior:
            if prior.family == "normal":
                possible = low - 5 * prior.b < prior.a < high + 5 * prior.b
            else:
                possible = low <= prior.a and prior.b <= high
            if not possible:
                raise _impossible(self.name, prior, allowed)

    def __str__(self) -> str:
        return str(self.prior) if self.fixed is None else f"fixed at {self.fixed:g}"

    @property
    def distribution(self) -> Any:
        """The prior as a SciPy distribution. A normal prior is truncated at the limits."""
        assert self.prior is not None
        a, b = self.prior.a, self.prior.b
        if self.prior.family == "uniform":
            return stats.uniform(a, b - a)
        if self.prior.family == "log-uniform":
            return stats.loguniform(a, b)
        return stats.truncnorm((self.limits[0] - a) / b, (self.limits[1] - a) / b, a, b)

    def value_at(self, x: np.ndarray) -> np.ndarray:
        """The value whose quantile in the prior is that of `x` in a standard normal."""
        assert self.prior is not None
        if self.prior.family != "normal":
            return self.distribution.ppf(ndtr(x))
        # Work from the nearer tail, as Stan does: there a quantile keeps its digits.
        side, (mean, width) = np.where(x > 0, -1, 1), (self.prior.a, self.prior.b)
        ends = np.sort([side * (limit - mean) / width for limit in self.limits], axis=0)
        return mean + side * width * stats.truncnorm.ppf(ndtr(np.maximum(side * x, -37)), *ends)


def finite_number(name: str, value: object) -> float:
    """`value` as a float, or an error that names what it was given for."""
    try:
        number = float(str(value).replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise PysirenError(f"{name} needs a finite number, not '{value}'.")
    return number


def _impossible(name: str, prior: Prior, reason: str) -> PysirenError:
    return PysirenError(f"The prior {prior} is impossible for {name}: {reason}.")
