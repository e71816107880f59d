"""Pickles, read without importing or calling anything that they name."""

import pickletools
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from pysiren.basics.errors import PysirenError

_MAX_STEPS = 5_000_000  # an array takes a few, and a list one for each number
# Nothing is run in any case, but a file that names anything else was not made to hold numbers.
_EXPECTED = (
    *("icarogw.", "astropy.", "numpy.", "scipy.interpolate.", "collections.OrderedDict"),
    *(
        "builtins.getattr",
        "builtins.set",
        "builtins.frozenset",
        "builtins.bytes",
        "builtins.object",
    ),
    *("copyreg.", "copy_reg.", "_codecs.encode", "_io.StringIO"),
)
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}


@dataclass(eq=False, repr=False)
class Inert:
    """Stands in for a class or a function, or for what calling it would have made."""

    name: str
    arguments: list[Any] = field(default_factory=list)
    state: Any = None

    def __repr__(self) -> str:
        return self.name


def read_pickle(content: bytes) -> Any:
    """A pickled dictionary's `plain` values; or an object's, with its class in `__class__`."""
    stored = unpickled(content)
    if isinstance(stored, Inert) and isinstance(stored.state, dict):
        stored = stored.state | {"__class__": stored.name}
    if not isinstance(stored, dict):
        raise PysirenError("the pickle does not hold a dictionary of arrays, or icarogw's class.")
    encoded = cache(_latin1)  # many arrays may share one text
    return {name: plain(value, encoded) for name, value in stored.items()}


def pickled_names(content: Any) -> list[str]:
    """A pickled list of texts."""
    names = unpickled(content) if isinstance(content, bytes) else None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("no list of names")
    return names


def unpickled(content: bytes) -> Any:
    """Follow a pickle's instructions, with a list for each sequence and `Inert` for each object.

    Python's own unpickler can be made to fill memory, or to hash without end, by a tiny file.
    """
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}
    for step, (op, argument, _) in enumerate(pickletools.genops(content)):
        if step > _MAX_STEPS:
            raise PysirenError(f"the pickle has over {_MAX_STEPS:,} parts. Save NumPy arrays.")
        if op.name == "MARK":
            marks.append(len(stack))
        elif op.name == "MEMOIZE" or op.name.endswith("PUT"):
            memo[len(memo) if argument is None else int(argument)] = stack[-1]
        elif op.name.endswith("GET"):
            stack.append(memo[int(argument or 0)])
        elif op.name not in ("PROTO", "FRAME", "STOP"):
            start = len(stack) - len(op.stack_before)
            if pickletools.markobject in op.stack_before:
                start = marks.pop() - op.stack_before.index(pickletools.markobject)
            if start < 0:
                raise ValueError("too few values")
            stack[start:] = [_result(op.name, argument, stack[start:])][: len(op.stack_after)]
    return stack.pop()


def _result(step: str, argument: Any, values: list[Any]) -> Any:
    match step, values:
        case "GLOBAL", _:
            return _named(*argument.split(" "))
        case "STACK_GLOBAL", [str(module), str(name)]:
            return _named(module[:200], name[:200])
        case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX", [Inert(name=name), list(arguments), *_]:
            return Inert(name, arguments)
        case "BUILD", [Inert() as made, state]:
            made.state = state
            return made
        case "EMPTY_DICT" | "DICT", _:
            return _result("SETITEMS", None, [{}, *values])
        case "SETITEM" | "SETITEMS", [dict(made), *items]:
            pairs = zip(items[::2], items[1::2], strict=True)
            made.update(pair for pair in pairs if isinstance(pair[0], str))
            return made
        case "APPEND" | "APPENDS" | "ADDITEMS", [list(sequence), *items]:
            sequence += items
            return sequence
        case _ if step.endswith(("LIST", "_SET", "FROZENSET")) or "TUPLE" in step:
            return values
    return values[0] if values else _CONSTANTS.get(step, argument)


def _named(module: str, name: str) -> Inert:
    full_name = f"{module.replace('__builtin__', 'builtins')}.{name}"
    if module.startswith("pandas"):
        raise PysirenError("pickled data frames are not read. Save it with to_csv or to_json.")
    if not full_name.startswith(_EXPECTED):
        raise PysirenError(
            f"the pickle asks for {full_name[:80]}. Only icarogw's injections and NumPy arrays are "
            "allowed, because anything else could run code."
        )
    return Inert(full_name)


def _latin1(text: str) -> bytes:
    return text.encode("latin-1")


def plain(stored: Any, encoded: Callable[[str], bytes] = _latin1) -> Any:
    """A number, or a flat array of NumPy's or astropy's; any other object stays `Inert`.

    Lists and dictionaries become None: they can hold each other too often to be read.
    """
    match stored:
        case Inert(state=[_, shape, dtype, _, content] | [[_, shape, dtype, _, content], dict()]):
            pass
        case Inert(name, [content, dtype, shape, *_]) if name.endswith("._frombuffer"):
            pass
        case Inert(name, [dtype, content]) if name.endswith(".scalar"):
            shape = []
        case _:
            return None if isinstance(stored, list | dict) else stored
    if isinstance(content, Inert):  # how protocol 2 stores bytes
        content = encoded(content.arguments[0]) if content.arguments else b""
    number = np.dtype(str.__add__(dtype.state[1], dtype.arguments[0]))
    if number.kind not in "fiubS" or len(shape) > 1:
        return None
    return np.frombuffer(content, number).reshape(shape)
