"""The errors that pysiren raises on purpose."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class PysirenError(Exception):
    """A problem that the user can mend. The command line prints it without a traceback."""


def unknown(kind: str, name: str, known: Iterable[str]) -> PysirenError:
    """The error for a name that is not among `known`, suggesting the nearest one."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    hint = f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
    return PysirenError(
        f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(by_lower_case.values())}."
    )


@contextmanager
def blame(origin: object) -> Iterator[None]:
    """Put the name of a file, an event or a table on the errors raised in the block."""
    try:
        yield
    except PysirenError as error:
        if str(origin) in str(error).partition(": ")[0]:
            raise
        raise PysirenError(f"{origin}: {error}") from None
