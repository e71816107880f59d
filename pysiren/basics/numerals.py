"""Numbers as they are written in tables, with a decimal point or a decimal comma."""

import re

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


def as_numbers(columns: dict[str, np.ndarray], lines: np.ndarray) -> dict[str, np.ndarray]:
    """Convert those columns of text that hold only numbers and empty cells.

    A cell such as 1,234 is read by the decimal mark that the rest of the table shows, and refused
    if the table shows none.
    """
    numbers, unusual = {}, []
    for name, cells in columns.items():
        try:
            numbers[name] = cells.astype(float)
        except ValueError:
            unusual.append(name)
    fits = {name: marks for name in unusual if (marks := _marks(columns[name]))}
    if not any(np.any(np.strings.find(columns[name], ",") >= 0) for name in fits):
        return numbers | {name: _convert(columns[name], ".") for name in fits}

    fits |= {name: _marks(columns[name]) or {"."} for name in numbers}
    shown = {mark for marks in fits.values() if len(marks) == 1 for mark in marks}
    for name, marks in fits.items():
        readings = [_convert(columns[name], mark) for mark in (marks & shown or marks)]
        differ = np.flatnonzero(~np.isclose(readings[0], readings[-1], atol=0, equal_nan=True))
        if differ.size:
            raise PysirenError(
                f"'{columns[name][differ[0]]}' in column '{name}', line {lines[differ[0]]}, could "
                "have a decimal mark or a thousands separator. Write numbers like 1234.5."
            )
        numbers[name] = readings[0]
    return numbers


def _marks(cells: np.ndarray) -> set[str]:
    """The decimal marks under which every cell is a number."""
    return {
        mark
        for mark, style in _STYLES.items()
        if all(style.fullmatch(c.translate(_SPACES)) or c.lower() in _MISSING for c in cells)
    }


def _convert(cells: np.ndarray, mark: str) -> np.ndarray:
    plain = _SPACES | dict.fromkeys(map(ord, " \xa0\u202f'’.,"), "") | {ord(mark): "."}
    values = (np.nan if c.lower() in _MISSING else float(c.translate(plain)) for c in cells)
    return np.fromiter(values, float, len(cells))
