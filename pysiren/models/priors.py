"""Priors, and the parameters that carry them."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pysiren.basics.errors import PysirenError

UNBOUNDED = (-math.inf, math.inf)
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
    limits: tuple[float, float] = UNBOUNDED
    bounds: tuple[float, float] = UNBOUNDED  # as declared, until an option gives another prior
    written: str = ""  # what the program says of it, if that is no `Prior`
    adjustable: bool = True  # whether options can change it

    def __post_init__(self) -> None:
        low, high = self.limits
        allowed = f"{self.name} must lie between {low:g} and {high:g}"
        if self.fixed is None and self.prior is None and not self.written:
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
        if self.fixed is not None:
            return f"fixed at {self.fixed:g}"
        if self.prior and self.prior.family == "normal" and self.support != UNBOUNDED:
            return "{} on [{:g}, {:g}]".format(self.prior, *self.support)
        return self.written or str(self.prior)

    @property
    def support(self) -> tuple[float, float]:
        """The range in which it is sampled."""
        if self.prior and self.prior.family != "normal":
            return self.prior.a, self.prior.b
        return max(self.limits[0], self.bounds[0]), min(self.limits[1], self.bounds[1])

    @property
    def distribution(self) -> Any:
        """The prior as a SciPy distribution. A normal prior is truncated to the support."""
        from scipy import stats  # slow to import, and a syntax error should not wait for it

        assert self.prior is not None
        a, b = self.prior.a, self.prior.b
        if self.prior.family == "uniform":
            return stats.uniform(a, b - a)
        if self.prior.family == "log-uniform":
            return stats.loguniform(a, b)
        return stats.truncnorm((self.support[0] - a) / b, (self.support[1] - a) / b, a, b)


def tilted(
    prior: Any, log_likelihood: Callable[[np.ndarray], np.ndarray], draws: int = 20_000
) -> np.ndarray:
    """Evenly spaced quantiles of a SciPy distribution times a likelihood."""
    shares = (np.arange(draws) + 0.5) / draws
    values = log_likelihood(grid := prior.ppf(shares))
    weights = np.exp(values - values.max())
    return np.interp(shares, (np.cumsum(weights) - weights / 2) / weights.sum(), grid)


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
