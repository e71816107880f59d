"""Progress: a bar where someone watches, and a few plain lines in a log."""

import io
import sys
from typing import Any

from tqdm import tqdm

from pysiren.basics.errors import printable

_SECONDS_BETWEEN_LINES = 60


class _Lines(tqdm):  # type: ignore[misc]
    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        """tqdm gives a message only to wipe a bar."""
        if msg is None and self.n > self.initial:
            print(printable(self), file=sys.stderr, flush=True)
        return False


def progress_bar(*arguments: Any, **options: Any) -> tqdm:
    """As `tqdm`. A log gets a line each minute, and one at the end unless `leave` is false."""
    if sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel"):
        return tqdm(*arguments, **options)  # its notebook form warns unless ipywidgets is there
    plain = {
        "file": io.StringIO(),
        "bar_format": "{desc}: {percentage:.0f}% in {elapsed}{postfix}",
        "mininterval": _SECONDS_BETWEEN_LINES,
        "miniters": 0,
    }
    return _Lines(*arguments, **options | plain)
