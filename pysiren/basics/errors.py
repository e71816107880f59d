"""The errors that pysiren raises on purpose."""

import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class PysirenError(Exception):
    """A problem that the user can mend. The command line prints it without a traceback."""


class MachineError(PysirenError):
    """A failure that the request is not to blame for, such as a full disk."""


def unknown(kind: str, name: str, known: Iterable[str]) -> PysirenError:
    """The error for a name that is not among `known`, suggesting the nearest one."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    hint = f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
    return PysirenError(
        f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(by_lower_case.values())}."
    )


def listing(names: Iterable[str]) -> str:
    """Names for a message: each once, and no more than can be read."""
    return textwrap.shorten(", ".join(dict.fromkeys(names)), 300, placeholder=" ...")


@contextmanager
def blame(origin: object) -> Iterator[None]:
    """Put the name of a file, an event or a table on the errors raised in the block."""
    try:
        yield
    except PysirenError as error:
        if str(origin) in str(error).partition(": ")[0]:
            raise
        raise type(error)(f"{origin}: {error}") from None


def printable(text: object) -> str:
    """Text for a terminal, with the control characters that a file may hold spelled out."""
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], str(text))


def check_system() -> None:
    if sys.platform in ("win32", "cygwin", "msys"):
        raise PysirenError(
            "On Windows, pysiren needs WSL. Run `wsl --install`, and install pysiren inside it."
        )
