"""bilby's descriptions of priors and cosmologies. They are parsed as text and never evaluated."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pysiren.basics.errors import PysirenError
from pysiren.readers.fields import as_text

_MAX_LENGTH = 20_000
# The priors on masses, distance and spins; calibration alone can have hundreds of others.
_RELEVANT = re.compile(r".*mass.*|.*_distance|redshift|(a|tilt|cos_tilt|chi|spin)_(\d|eff|diff).*")
# The angles that place an event on the sky, each with its prior if that is isotropic.
SKY_ANGLES = {"ra": "Uniform", "dec": "Cosine", "azimuth": "Uniform", "zenith": "Sine"}
_CALL = re.compile(r"(?:\w+\.)*(\w+)\((.*)\)", re.DOTALL)
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[][(){},]|[^][(){},'"]+|.""")
_NUMBER = re.compile(
    r"(?:<Quantity |np\.float\d+\()?([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"(?:\)|>| [A-Za-z].*)?"
)


@dataclass(frozen=True)
class Recorded:
    """A constructor call: the class's name, and its arguments by keyword or by position."""

    kind: str
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def number(self, *keys: str) -> float:
        """The first of these arguments that is present, which must be a plain number."""
        value = next((self.arguments[key] for key in keys if key in self.arguments), None)
        if not isinstance(value, int | float):
            raise PysirenError(f"the recorded {self.kind} has no plain number for '{keys[0]}'.")
        return float(value)


type Priors = Mapping[str, Recorded]  # by parameter


@lru_cache(maxsize=256)  # the events of a release share their priors
def parse(text: str, depth: int = 0) -> Any:
    """A `Recorded` for a call, a float for a number, None, or else the text without its quotes."""
    text = text.strip()
    if len(text) > _MAX_LENGTH or depth > 4:
        return text[:80]
    if number := _NUMBER.fullmatch(text):
        return float(number[1])
    if not (call := _CALL.fullmatch(text)):
        return None if text == "None" else text.strip("'\"")
    arguments = {}
    for position, argument in enumerate(_arguments(call[2])):
        keyword = re.match(r"\s*(\w+)\s*=", argument)
        value = argument[keyword.end() :] if keyword else argument
        arguments[keyword[1] if keyword else str(position)] = parse(value, depth + 1)
    return Recorded(call[1], arguments)


def _arguments(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    arguments, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += token
    return [argument for argument in arguments if argument.strip()]


def from_texts(texts: Any) -> Priors:
    """From constructor calls by parameter, as PESummary and Dingo keep them."""
    return _calls(texts, lambda text: parse(as_text(text)))


def from_stored(stored: Any) -> Priors:
    """From the `priors` of a bilby result."""
    return _calls(stored, _from_json)


def _calls(stored: Any, read: Callable[[Any], Any]) -> Priors:
    """Without blanks. Text that is no call is kept, to be refused by name."""
    names = stored if isinstance(stored, Mapping) else ()
    wanted = [name for name in names if name in SKY_ANGLES or _RELEVANT.fullmatch(name)]
    priors = {name: read(stored[name]) for name in wanted}
    return {
        name: prior if isinstance(prior, Recorded) else Recorded(repr(prior)[:80])
        for name, prior in priors.items()
        if not isinstance(prior, int | float) and prior not in (None, "", "[]", "NaN", "nan")
    }


def _from_json(value: Any) -> Any:
    """The same as `parse`, for the dictionaries that bilby writes in its results."""
    if isinstance(value, str):
        return parse(value)
    if not isinstance(value, dict):
        return value
    if "__astropy_quantity__" in value:
        return value.get("value")
    arguments = value["kwargs"] if isinstance(value.get("kwargs"), dict) else value
    kind = str(value.get("__name__", "Cosmology"))
    return Recorded(kind, {k: _from_json(v) for k, v in arguments.items() if k[:2] != "__"})
