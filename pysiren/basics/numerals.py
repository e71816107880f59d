"""Numbers as they are written in tables, with a decimal point or a decimal comma."""

import re
from contextlib import suppress

import numpy as np

from pysiren.basics.errors import PysirenError

_MISSING = {"", "na", "n/a", "#n/a", "none", "null"}
_SPACES = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " ", "’": "'"})


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{grouping} ']\d{{3}})+|\d+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[-+]?(?:(?:{digits})(?:e[-+]?\d+)?|nan|inf|infinity)", re.ASCII | re.I)


_STYLES = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark, or a word for a missing one."""
    cell = cell.strip().translate(_SPACES)
    return bool(cell) and (
        cell.lower() in _MISSING or any(s.fullmatch(cell) for s in _STYLES.values())
    )


def as_numbers(columns: dict[str, np.ndarray], lines: list[int]) -> dict[str, np.ndarray]:
    """Convert those columns of text that hold only numbers and empty cells.

    A cell such as 1,234 is read by the decimal mark that the rest of the table shows, and refused
    if the table shows none.
    """
    readings = {name: _readings(cells) for name, cells in columns.items()}
    readings = {name: by_mark for name, by_mark in readings.items() if by_mark}
    shown = {mark for by_mark in readings.values() if len(by_mark) == 1 for mark in by_mark}
    commas = any(np.any(np.strings.find(columns[name], ",") >= 0) for name in readings)
    numbers = {}
    for name, by_mark in readings.items():
        options = [by_mark[m] for m in by_mark.keys() & (shown if commas else ".") or by_mark]
        numbers[name] = options[0]
        for row in np.flatnonzero(~np.isclose(options[0], options[-1], atol=0, equal_nan=True)):
            raise PysirenError(
                f"'{columns[name][row]}' in column '{name}', line {lines[int(row)]}, could "
                "have a decimal mark or a thousands separator. Write numbers like 1234.5."
            )
    return numbers


def _readings(cells: np.ndarray) -> dict[str, np.ndarray]:
    """The values, under each decimal mark that makes every cell a number."""
    readings = {}
    with suppress(ValueError):
        readings["."] = cells.astype(float)
    for mark in _STYLES.keys() - readings:
        if all(
            _STYLES[mark].fullmatch(c.translate(_SPACES)) or c.lower() in _MISSING for c in cells
        ):
            plain = _SPACES | dict.fromkeys(map(ord, " \xa0\u202f'’.,"), "") | {ord(mark): "."}
            values = (np.nan if c.lower() in _MISSING else float(c.translate(plain)) for c in cells)
            readings[mark] = np.fromiter(values, float, len(cells))
    return readings
