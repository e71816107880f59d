"""Libraries that few users need, and that the extras of pyproject.toml install."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pysiren.basics.errors import PysirenError


class MissingExtraError(PysirenError):
    """An optional library is not installed."""


def install_command(extra: str) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", f"pysiren-gw[{extra}]"])


@contextmanager
def from_extra(extra: str) -> Iterator[None]:
    """Around the imports of an extra's libraries: if one fails, say how to install them."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"This needs pysiren's extra '{extra}' ({error}). Install it with: "
            f"{install_command(extra)}"
        ) from error
