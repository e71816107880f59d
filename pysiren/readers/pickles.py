"""icarogw's pickled injections, read without running anything that the file names.

Even NumPy's constructors are replaced, by stand-ins that only keep their arguments.
"""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from pysiren.basics.errors import PysirenError


class _Inert:
    """Stands in for a class or a function: keeps its arguments and its state, and does nothing."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


_ALLOWED = {
    "icarogw.injections.injections_at_detector",
    "numpy.dtype",
    "numpy.ndarray",
    "numpy.core.multiarray._reconstruct",
    "numpy.core.multiarray.scalar",
    "numpy.core.numeric._frombuffer",
    "_codecs.encode",  # how protocol 2 stores bytes
    "__builtin__.bytes",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        full_name = f"{module}.{name}".replace("numpy._core.", "numpy.core.")
        if full_name not in _ALLOWED:
            raise PysirenError(
                f"the pickle asks for {full_name}. Only icarogw's injections_at_detector and NumPy "
                "arrays are allowed, because anything else could run code."
            )
        return type(name, (_Inert,), {})


def read_icarogw(path: Path) -> dict[str, Any]:
    """The attributes of a pickled `injections_at_detector`, as numbers and arrays."""
    try:
        with path.open("rb") as file:
            stored = _Unpickler(file).load()
        if type(stored).__name__ != "injections_at_detector":
            raise PysirenError("the pickle does not hold icarogw's injections_at_detector.")
        return {name: _value(value) for name, value in stored.state.items()}
    except PysirenError, OSError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise PysirenError(f"the pickle is truncated or damaged ({error!r}).") from None


def _value(stored: Any) -> Any:
    match type(stored).__name__:
        case "_reconstruct":
            _, shape, dtype, _, content = stored.state
        case "_frombuffer":
            content, dtype, shape, *_ = stored.arguments
        case "scalar":
            (dtype, content), shape = stored.arguments, ()
        case _:
            return stored
    if isinstance(content, _Inert):
        content = content.arguments[0].encode("latin-1") if content.arguments else b""
    number = np.dtype(dtype.state[1] + dtype.arguments[0])
    return np.frombuffer(content, number).reshape(shape) if number.kind in "fiub" else None
