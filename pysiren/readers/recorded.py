"""bilby's descriptions of priors and cosmologies. They are parsed as text and never evaluated."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pysiren.basics.errors import PysirenError

_MAX_LENGTH = 20_000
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


def from_json(value: Any) -> Any:
    """The same as `parse`, for the dictionaries that bilby writes in its results."""
    if isinstance(value, str):
        return parse(value)
    if not isinstance(value, dict):
        return value
    if "__astropy_quantity__" in value:
        return value.get("value")
    arguments = value.get("kwargs", value)
    kind = value.get("__name__", "Cosmology")
    return Recorded(kind, {key: from_json(v) for key, v in arguments.items() if key[:2] != "__"})
