"""Text tables and TOML files, read as people, editors and spreadsheets save them."""

import csv
import io
import re
import tomllib
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, product
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike, open_bytes
from pysiren.basics.numerals import as_numbers, is_number

MAX_LINE = 1_000_000  # characters, for a line of a table and for a whole TOML file
_HEAD = 500  # the header is looked for among at most this many lines that are not blank
_CHUNK = 20_000
_WHITESPACE = " "
_SEPARATORS = ("\t", ";", "|", ",", _WHITESPACE)
# A spreadsheet's error values, such as #N/A and #DIV/0!, are cells and not comments.
_COMMENT = re.compile(r'\s*"?(?!#N/A|#[A-Z/0]+[!?]|#{3,}[\t;,]+[^\t;,\s])(#|%|//)+')

_Line = tuple[int, str]


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    names: list[str]


def read_table(
    path: PathLike,
    *,
    columns: Callable[[str], bool] | None = None,
    text: Collection[str] = (),
    named: bool = True,
) -> pd.DataFrame:
    """Read a table with a header line, separated by commas, semicolons, tabs, bars or spaces.

    Title lines, comments and blank rows are passed over. A column of numbers becomes floats, with
    NaN for empty cells; any other, and any whose lower-case name is in `text`, stays text.
    `columns` picks by name the columns to keep. Unless `named`, the table starts at its first row
    of numbers, and the columns are "1", "2" and so on.
    """
    with _text_file(path) as file:
        header = (_find_header if named else _numbered_header)(_head(_lines(file)))
        wanted = [
            (i, name) for i, name in enumerate(header.names) if name and (columns or bool)(name)
        ]
        counts = Counter(name for _, name in wanted)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise PysirenError(f"the column '{repeated[0]}' appears more than once.")
        as_text = {name for name in counts if name.lower() in text}
        file.seek(0)
        if (table := _plain_rows(file, header, wanted, as_text)) is not None:
            return table
        file.seek(0)
        lines, cells = _collect(_rows(_lines(file), header), wanted)
        if not lines.size:
            raise PysirenError("the table has a header but no rows.")
        numbers = as_numbers({k: v for k, v in cells.items() if k not in as_text}, lines)
    return pd.DataFrame(
        {k: numbers[k] if k in numbers else v.astype(object) for k, v in cells.items()}, copy=False
    )


def numeric_column(table: pd.DataFrame, name: str) -> np.ndarray:
    """A column as floats, or an error that shows its first cell that is not a number."""
    try:
        return table[name].to_numpy(dtype=float)
    except ValueError, TypeError:
        cells = [str(cell) for cell in table[name]]
        row = next((row for row, cell in enumerate(cells) if cell and not is_number(cell)), 0)
        raise PysirenError(
            f"column '{name}' must hold numbers, but has '{cells[row]}' in row {row + 1}."
        ) from None


def read_toml(path: PathLike) -> dict[str, Any]:
    """Read a TOML file, with an error that names the file and the line."""
    with _text_file(path) as file:
        content = file.read(MAX_LINE + 1)
        if len(content) > MAX_LINE:
            raise PysirenError(f"a TOML file may hold at most {MAX_LINE:,} characters.")
        if re.search(r"\\(u0000|U00000000|x00)", content):  # no path or name can hold one
            raise PysirenError("it has a null character.")
        try:
            return tomllib.loads(content)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise PysirenError(
                f"not valid TOML: {error}. Text needs straight quotes, numbers a decimal point, "
                "and true and false are in lower case."
            ) from None


@contextmanager
def _text_file(path: PathLike) -> Iterator[TextIO]:
    """Open a text file, and put its name on whatever goes wrong while it is read."""
    try:
        with open_bytes(Path(path)) as raw, io.TextIOWrapper(raw, "utf-8-sig") as file:
            yield file if file.seekable() else io.StringIO(file.read())  # a pipe
    except UnicodeDecodeError:
        raise PysirenError(f"{path} is not UTF-8 text. Save it as UTF-8 (or CSV UTF-8).") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise PysirenError(f"Cannot read {path}: {cause}.") from None
    except PysirenError as error:
        raise PysirenError(f"{path}: {error}") from None


def _lines(file: TextIO) -> Iterator[_Line]:
    """The numbered lines that hold anything but separators. A quoted cell may span lines."""
    numbered = enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1)
    for number, line in numbered:
        inside = _ends_inside_quotes(line)
        while inside and len(line) < MAX_LINE:
            more = next(numbered, (0, ""))[1]
            if not more:
                raise PysirenError(f"line {number} opens a quotation that never closes.")
            line += more
            inside = more.count('"') % 2 == 0
        if len(line) >= MAX_LINE:
            raise PysirenError(f"line {number} is longer than {MAX_LINE:,} characters.")
        if "\0" in line:
            raise PysirenError("not UTF-8 text. Save it as UTF-8 (or CSV UTF-8).")
        if line.strip(' \t\n\xa0,;|"\x1a') and not line.startswith("```"):
            yield number, line.rstrip("\n")


def _ends_inside_quotes(line: str) -> bool:
    if line.count('"') % 2 == 0 or _COMMENT.match(line):
        return False
    return re.search(r'(^|[\t;|,])"[^"]*$', line.replace('""', "")) is not None


def _split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split(None if separator == _WHITESPACE else separator)
    if separator == _WHITESPACE:
        line = line.replace("\t", " ").strip()
    line = line.replace("\n", " ")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _head(lines: Iterator[_Line]) -> list[_Line]:
    """The lines among which to look for the header: enough to hold a few dozen rows."""
    head, rows = [], 0
    for number, line in islice(lines, _HEAD):
        head.append((number, line))
        rows += line.lstrip(" -")[:1].isdigit()
        if rows == 30:
            break
    return head


def _find_header(head: list[_Line]) -> _Header:
    """The line of names, and the separator, that account for the most cells below them."""
    comments = [_COMMENT.match(line) for _, line in head]
    best, best_score = None, (-1, 0, False)
    for separator in _SEPARATORS:
        lengths: Counter[int] = Counter()  # of the rows below the candidate
        numeric_below = False
        for (number, line), comment in zip(reversed(head), reversed(comments), strict=True):
            cells = _split(line[comment.end() :] if comment else line, separator)
            filled = max((i + 1 for i, cell in enumerate(cells) if cell.strip()), default=0)
            numeric = any(map(is_number, cells))
            if filled and not numeric and not (comment and not numeric_below):
                fitting = sum(lengths[n] for n in {filled, filled + 1, len(cells)})
                score = (int(numeric_below), fitting * filled, not comment)
                if score > best_score:
                    names = [cell.strip() for cell in cells[:filled]]
                    best, best_score = _Header(number, separator, names), score
            # A header above numbers is no row for the titles and comments above it.
            if not comment and (numeric or not numeric_below):
                lengths[len(cells)] += 1
                numeric_below |= numeric
    if best is None:
        raise PysirenError(
            "no header line with the names of the columns." if head else "the file is empty."
        )
    _check_titles([line for line, c in zip(head, comments, strict=True) if not c], best)
    return best


def _numbered_header(head: list[_Line]) -> _Header:
    for (place, (start, line)), separator in product(enumerate(head), _SEPARATORS):
        cells = [cell for cell in _split(line, separator) if cell.strip()]
        if len(cells) > 1 and all(map(is_number, cells)):
            # A row with one bad cell must be refused, and not passed over as a title.
            for number, above in reversed(head[:place]):
                own = _split(above, separator)
                if _COMMENT.match(above) or len(own) != len(cells) or not any(map(is_number, own)):
                    break
                start = number
            return _Header(start - 1, separator, [str(i + 1) for i in range(len(cells))])
    raise PysirenError("no row has two or more numbers and nothing else.")


def _check_titles(lines: list[_Line], header: _Header) -> None:
    """Refuse to pass over, as a title, a row of the table or the names above a row of units."""
    for number, line in lines:
        cells = [cell for cell in _split(line, header.separator) if cell.strip()]
        if number >= header.line or len(cells) != len(header.names):
            continue
        if all(map(is_number, cells)) or (len(cells) > 2 and header.separator != _WHITESPACE):
            raise PysirenError(
                f"line {number} looks like part of the table, but line {header.line} looks like "
                "its header. Keep one line of names, and start titles and units with #."
            )


def _plain_rows(
    file: TextIO, header: _Header, wanted: list[tuple[int, str]], as_text: Collection[str]
) -> pd.DataFrame | None:
    """The quick way, for a body of full rows that start with a number; None for any other."""
    if header.names[0] in as_text:
        return None
    # The first column is parsed even if unwanted, so that a comment cannot pass for a row.
    kinds = {0: "f8"} | {i: "O" if name in as_text else "f8" for i, name in wanted}
    layout = [(str(i), kinds.get(i, "U1")) for i in range(len(header.names))]
    delimiter = None if header.separator == _WHITESPACE else header.separator
    try:
        with warnings.catch_warnings(action="error"):
            rows = np.loadtxt(
                file, layout, None, delimiter, skiprows=header.line, quotechar='"', ndmin=1
            )
    except ValueError, UserWarning:
        return None
    table = pd.DataFrame({name: rows[str(i)] for i, name in wanted}, copy=False)
    return table.assign(**{name: table[name].str.strip() for name in as_text})


def _rows(lines: Iterable[_Line], header: _Header) -> Iterator[tuple[int, list[str]]]:
    width = len(header.names)
    for number, line in lines:
        if number <= header.line or _COMMENT.match(line):
            continue
        cells = _split(line, header.separator)
        if len(cells) < width or (len(cells) > width and "".join(cells[width:]).strip()):
            raise PysirenError(
                f"line {number} has {len(cells)} values, but the header on line {header.line} "
                f"names {width} columns. Are the columns of unequal length, or the file cut short?"
            )
        if cells[:width] != header.names:  # files joined end to end repeat their header
            yield number, cells


def _collect(
    rows: Iterator[tuple[int, list[str]]], wanted: list[tuple[int, str]]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The line numbers and the wanted cells, packed chunk by chunk to keep memory low."""
    numbers = [np.arange(0)]
    parts: dict[str, list[np.ndarray]] = {name: [] for _, name in wanted}
    while chunk := list(islice(rows, _CHUNK)):
        lines, cells = zip(*chunk, strict=True)
        numbers.append(np.array(lines))
        for i, name in wanted:
            column = list(map(str.strip, map(itemgetter(i), cells)))
            parts[name].append(np.array(column, dtype=np.dtypes.StringDType()))
    if len(numbers) == 1:
        return numbers[0], {}
    return np.concatenate(numbers), {name: np.concatenate(parts.pop(name)) for _, name in wanted}
