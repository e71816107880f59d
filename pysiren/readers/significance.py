"""The columns that tell how significant an event or an injection is."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

import numpy as np

from pysiren.basics.errors import PysirenError

# A false-alarm rate or its inverse, alone or with the name of a search before or after it.
FAR = re.compile(r"(?!ln|log|.*_log)(?:(i?far)(?:_(.+))?|(.+)_(i?far))")
_LIKE = re.compile(
    r"far(?![a-z]{2})|snr|alarm|signal.?to.?noise|p.?astro|found|detect(?!or)|miss|recover|trigger"
    r"|signific|select|pass|observed|seen|thresh|(^|_)(rho|fap|stat|p.?det)($|_)"
)
_OTHER_UNITS = {"hz", "s", "sec", "second", "seconds", "day", "days", "month", "months"}


def may_be_threshold(name: str) -> bool:
    """Whether a column's name suggests that it tells what was found, even if it is misspelt."""
    words = re.findall("[a-z]{3,}", name)
    meant = ("far", "ifar", "snr", "found")
    return bool(FAR.fullmatch(name) or _LIKE.search(name)) or any(
        get_close_matches(word, meant, cutoff=0.75) or sorted(word) in map(sorted, meant)
        for word in words
    )


def threshold_doubts(unread: Iterable[str]) -> dict[str, str]:
    """For the check `threshold-column`."""
    if odd := sorted(filter(may_be_threshold, unread)):
        return {
            "threshold-column": f"the column '{odd[0]}' is not read, but may tell what passes the "
            "threshold. Name it far (the false-alarm rate per year), ifar, snr or found; for "
            "injections, --injection-column NAME=COLUMN does that."
        }
    return {}


def far_per_year(name: str, values: np.ndarray) -> np.ndarray:
    """From a column that `FAR` matches. A search that gives none, or a placeholder, has missed."""
    words = re.findall("[a-z0-9]+", name)
    if _OTHER_UNITS & set(words):
        raise PysirenError(f"column '{name}' must give false-alarm rates per year, or in years.")
    with np.errstate(divide="ignore", over="ignore"):
        rates = 1 / values if "ifar" in words else values
    return np.where((rates >= 0) & (values >= 0), rates, np.inf)
