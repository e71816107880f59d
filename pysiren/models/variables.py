"""A program's parameters, and the priors that its `model` block gives them."""

import math
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from pysiren.compiler.declarations import BOUNDED, Declaration, Element, Type, arguments, enclosed
from pysiren.compiler.source import Span
from pysiren.models.priors import UNBOUNDED, Parameter, Prior

_KNOWN = tomllib.loads(Path(__file__).with_name("parameters.toml").read_text(encoding="utf-8"))
LIMITS: dict[str, tuple[float, float]] = {
    name: (float(each["range"][0]), float(each["range"][1]))
    for each in _KNOWN["limits"]
    for name in each["names"]
}
_NUMBER = r"[-+]? ?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_FAMILIES = {"normal": "normal", "uniform": "uniform", "log_uniform": "log-uniform"}


@dataclass(frozen=True)
class Sampling:
    """A statement `subject ~ family(arguments)`, or the same written with `target +=`."""

    subject: str
    family: str
    arguments: str
    statement: Span

    @classmethod
    def read(cls, statement: Span) -> Sampling | None:
        code = re.sub(r"^(for ?\([^()]*\) ?)*", "", statement.code)
        if found := re.fullmatch(r"(?!(?:if|else|while|for)\b)([^;{]*?) ?~ ?(\w+) ?(\(.*);", code):
            subject, family, (inside, rest) = found[1], found[2], enclosed(found[3])
            return cls(subject, family, inside + rest, statement)  # which may be a truncation
        if found := re.fullmatch(r"target ?\+= ?(\w+)_lu?pdf ?(\(.*);", code):
            inside, rest = enclosed(found[2])
            subject, _, given = inside.partition("|")
            return None if rest else cls(subject.strip(), found[1], given, statement)
        return None


@dataclass(frozen=True)
class Variable:
    """A parameter of the program, or a constant that options may turn into one."""

    declaration: Declaration
    elements: tuple[Element, ...]
    priors: tuple[Sampling, ...]  # the statements that are about it alone
    entangled: tuple[Span, ...]  # the others that may add to its prior
    needed_as_declared: bool  # by something that comes before `transformed parameters`

    @property
    def name(self) -> str:
        return self.declaration.name

    @property
    def constant(self) -> float | None:
        """The value of all its elements, if it is declared with one that is a number."""
        value = self.declaration.value
        if re.fullmatch(r"zeros_(vector|array) ?\(.*\)", value):
            return 0.0
        repeated = re.fullmatch(r"rep_(?:vector|array) ?\(([^,]*),.*\)", value)
        return number(repeated[1] if repeated else value)

    @property
    def bounds(self) -> tuple[float, float] | None:
        """None unless it is made of numbers that are free between bounds which are numbers."""
        kind = self.declaration.type
        low, high = (
            number(kind.constraints[key]) if key in kind.constraints else end
            for key, end in zip(("lower", "upper"), UNBOUNDED, strict=True)
        )
        plain = (kind.kind, len(kind.array)) in (("real", 0), ("real", 1), ("vector", 0))
        if low is None or high is None or not plain or kind.constraints.keys() - {"lower", "upper"}:
            return None
        return low, high

    @property
    def adjustable(self) -> bool:
        """Whether its prior or value can be passed as data, which options then change."""
        return bool(self.bounds and self.elements) and not self.needed_as_declared

    @property
    def standard_prior(self) -> Prior | None:
        """The prior, if an option could have given it."""
        if not self.adjustable or not self.bounds or self.entangled or len(self.priors) > 1:
            return None
        low, high = self.bounds
        if not self.priors:
            return Prior("uniform", low, high) if math.isfinite(high - low) else None
        (written,) = self.priors
        family, texts = written.family, arguments(written.arguments)
        family, texts = ("normal", ["0", "1"]) if family == "std_normal" else (family, texts)
        numbers = [x for x in map(number, texts) if x is not None]
        if written.subject != self.name or family not in _FAMILIES or len(numbers) != 2:
            return None
        if not written.statement.code.startswith((self.name, "target")):  # it is repeated
            return None
        a, b = numbers if family == "normal" else (max(numbers[0], low), min(numbers[1], high))
        return Prior.parse(self.name, f"{_FAMILIES[family]}({a!r}, {b!r})")

    @property
    def lacks_a_prior(self) -> bool:
        declaration = self.declaration
        return not (declaration.value or self.priors or self.entangled or _flat(declaration.type))

    def parameters(self) -> list[Parameter]:
        """One for each element, as the program has it."""
        low, high = bounds = self.bounds or UNBOUNDED
        known = LIMITS.get(self.name, bounds) if self.adjustable else bounds
        fixed, prior, written = self.constant, self.standard_prior, ""
        if fixed is not None:
            usual = _KNOWN["priors"].get(self.name)
            prior, bounds = usual and Prior.parse(self.name, usual), UNBOUNDED
            low = high = fixed
        elif prior is None:
            statements = [each.statement for each in self.priors] + list(self.entangled)
            written = " ".join([str(self.declaration), *(each.code for each in statements)])
        limits = min(known[0], low), max(known[1], high)
        return [
            Parameter(each.name, prior, fixed, limits, bounds, written, self.adjustable)
            for each in self.elements
        ]


def number(text: str) -> float | None:
    return float(text.replace(" ", "")) if re.fullmatch(_NUMBER, text.strip()) else None


def _flat(kind: Type) -> bool:
    """Whether a flat prior on this type is proper."""
    bounded = kind.kind in BOUNDED or kind.constraints.keys() == {"lower", "upper"}
    return all(map(_flat, kind.members)) if kind.members else bounded
