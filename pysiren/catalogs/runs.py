"""The LIGO-Virgo-KAGRA observing runs, and which of them an event or an injection lies in."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

import numpy as np

# The first and last day of each run, in UTC.
RUNS = {
    "O1": ("2015-09-12", "2016-01-19"),
    "O2": ("2016-11-30", "2017-08-25"),
    "O3a": ("2019-04-01", "2019-10-01"),
    "O3b": ("2019-11-01", "2020-03-27"),
    "O4a": ("2023-05-24", "2024-01-16"),
    "O4b": ("2024-04-10", "2025-01-28"),
}
_EDGES = (np.array(list(RUNS.values()), "M8[D]") + np.array([0, 1], "m8[D]")).ravel()
PAUSES = [f"the pause before {run}" for run in RUNS]
# What lies before each edge, and then what lies after the last.
PERIODS = (*chain.from_iterable(zip(PAUSES, RUNS, strict=True)), "O4c or later")
_RUN = re.compile(r"(?<![a-z0-9])o([1-5][abc]?)(?![a-z0-9])", re.IGNORECASE)


def periods_at(gps_time: np.ndarray) -> np.ndarray:
    """The place of each time among `PERIODS`. Leap seconds are too few to matter."""
    edges = (_EDGES - np.datetime64("1980-01-06")).astype(int) * 86400
    return np.searchsorted(edges, gps_time, side="right")


def event_run(name: str) -> str | None:
    """From the day in a name such as GW150914_095045; None for other names."""
    if day := re.fullmatch(r"GW(\d\d)(\d\d)(\d\d)(_\d{6})?", name):
        with suppress(ValueError):
            date = np.datetime64(f"20{day[1]}-{day[2]}-{day[3]}")
            return PERIODS[np.searchsorted(_EDGES, date, side="right")]
    return None


def runs_named(text: str) -> str:
    """The runs in a label or a file's name, as in `O1+O2+O3a`; or nothing."""
    return "+".join(f"O{number.lower()}" for number in _RUN.findall(text))


def covers(labels: Iterable[str], run: str) -> bool:
    """Whether `run` lies in any of these. `O3` stands for both of its halves."""
    return any(run.startswith(part) for label in labels for part in label.split("+"))
