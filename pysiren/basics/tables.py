"""Text tables and TOML files, read as people, editors and spreadsheets save them."""

import csv
import io
import re
import tomllib
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import batched, islice, product, takewhile
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike, open_bytes
from pysiren.basics.numerals import as_numbers, is_number

MAX_LINE = 1_000_000  # characters, for a line of a table and for a whole TOML file
_HEAD = 500  # the header is looked for among at most this many lines that are not blank
_SEPARATORS = "\t;|, "  # in order of preference; a space stands for any run of blanks
# A spreadsheet's error values, such as #N/A and #DIV/0!, are cells and not comments.
_COMMENT = re.compile(r'\s*"?(?!#N/A|#[A-Z/0]+[!?]|#{3,}[\t;,]+[^\t;,\s])(#|%|//)+')
_ROW = re.compile(r'[\s"]*[-+−]?[\d.,]*\d(e[-+]?\d+)?([\s;|,"]|$)', re.IGNORECASE)

type _Line = tuple[int, str]


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def read_table(
    path: PathLike,
    *,
    known: Callable[[str], bool] | None = None,
    text: Collection[str] = (),
    named: bool = True,
) -> pd.DataFrame:
    """Read a table with a header line, separated by commas, semicolons, tabs, bars or spaces.

    Title lines, comments and blank rows are passed over. A column of numbers becomes floats, with
    NaN for empty cells; any other, and any whose lower-case name is in `text`, stays text. The
    header has the most `known` names; only their columns are read, and `attrs["unread"]` names
    the rest. Unless `named`, there is no header, and the columns are "1", "2" and so on.
    """
    with _text_file(path) as file:
        head = _head(_lines(file))
        header = _find_header(head, known) if named else _numbered_header(head)
        kept = [(i, name) for i, name in enumerate(header.names) if name and (known or bool)(name)]
        for name, count in Counter(name for _, name in kept).items():
            if count > 1:
                raise PysirenError(f"the column '{name}' appears more than once.")
        wanted = {name: i for i, name in kept}
        as_text = {name for name in wanted if name.lower() in text}
        if (columns := _plain_rows(file, header, wanted, as_text)) is None:
            file.seek(0)
            columns = _any_rows(file, header, wanted, as_text)
    table = pd.DataFrame(columns, copy=False)
    table.attrs["unread"] = [name for name in header.names if name and name not in wanted]
    return table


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
        odd = line.count('"') % 2 and not _COMMENT.match(line)
        inside = bool(odd and re.search(r'(^|[\t;|,])"[^"]*$', line.replace('""', "")))
        while inside and len(line) < MAX_LINE:
            if not (more := next(numbered, (0, ""))[1]):
                raise PysirenError(f"line {number} opens a quotation that never closes.")
            line, inside = line + more, more.count('"') % 2 == 0
        if len(line) >= MAX_LINE:
            raise PysirenError(f"line {number} is longer than {MAX_LINE:,} characters.")
        if "\0" in line:
            raise PysirenError("not UTF-8 text. Save it as UTF-8 (or CSV UTF-8).")
        if line.strip(' \t\n\xa0,;|"\x1a') and not line.startswith("```"):
            yield number, line.rstrip("\n").replace("\n", " ")


def _head(lines: Iterator[_Line]) -> list[_Line]:
    """The lines among which to look for the header: enough to hold a few dozen rows."""
    head, rows, size = [], 0, 0
    for number, line in islice(lines, _HEAD):
        head.append((number, line))
        rows, size = rows + bool(_ROW.match(line)), size + len(line)
        if rows == 30 or size > 2 * MAX_LINE:
            break
    return head


def _separator(lines: list[str]) -> str:
    """What separates the cells of a header and its first rows, or else of the header alone."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    # Quotes and padding would mislead the sniffer, and many quotes would stall it.
    bare = [re.sub(" +", " ", re.sub(r""""[^"]*"|['"]""", "x", line)).strip(" ") for line in lines]
    text = re.sub(" ?([\t;|,]) ?", r"\1", "\n".join(bare))
    for sample in (text, text.replace("\t", " "), text.partition("\n")[0]):
        with suppress(csv.Error):
            separator = sniffer.sniff(sample, _SEPARATORS).delimiter
            if separator != " " or not any(map(is_number, lines[0].split())):  # as in "mass 1"
                return separator
    return "\t"


def _split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split(None if separator == " " else separator)
    line = line.replace("\t", " ").strip() if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _find_header(head: list[_Line], known: Callable[[str], bool] | None) -> _Header:
    """The line with the most known names; of several, that with the most cells right below it."""
    body = [(number, line) for number, line in head if not _COMMENT.match(line)]
    scores = []
    for number, line in head:
        comment = _COMMENT.match(line)
        if _ROW.match(line := line[comment.end() :] if comment else line):
            continue
        below = [row for n, row in body if n > number and row != line][:30]
        separator = _separator([line, *below[:2]])
        names = [cell.strip() for cell in _split(line, separator)]
        if any(names) and not any(map(is_number, names)):
            widths = range(max(i + 1 for i, name in enumerate(names) if name), len(names) + 2)
            rows = (_split(row, separator) for row in below)
            fitting = [len(r) in widths for r in takewhile(lambda r: any(map(is_number, r)), rows)]
            fits = not below or len(_split(below[0], separator)) in widths
            familiar = sum(map(known, names[:_HEAD])) if known and fits else 0
            score = (familiar, sum(fitting) * widths[0], bool(fitting), not comment, fits)
            scores.append(
                (
                    score,
                    number if fitting else -number,
                    _Header(number, separator, names[: widths[0]]),
                )
            )
    if not scores:
        raise PysirenError(
            "no header line with the names of the columns." if head else "the file is empty."
        )
    header = max(scores)[-1]
    # Neither a row of the table nor the names above a row of units may pass for a title.
    for number, line in takewhile(lambda row: row[0] < header.line, body):
        cells = [cell for cell in _split(line, header.separator) if cell.strip()]
        is_row = all(map(is_number, cells)) or (len(cells) > 2 and header.separator != " ")
        if len(cells) == len(header.names) and is_row:
            raise PysirenError(
                f"line {number} looks like part of the table, but line {header.line} looks like "
                "its header. Keep one line of names, and start titles and units with #."
            )
    return header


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


def _plain_rows(
    file: TextIO, header: _Header, wanted: dict[str, int], as_text: Collection[str]
) -> dict[str, Any] | None:
    """The quick way, for a body of full rows that start with a number or with a name that is not
    wanted; None for any other."""
    if header.names[0] in as_text:
        return None
    kinds = {i: "O" if name in as_text else "f8" for name, i in wanted.items()}
    delimiter = header.separator.strip(" ") or None
    # The first column is looked at even if unwanted, so that a comment cannot pass for a row.
    for first in ("f8", "U1") if 0 not in kinds and "f8" in kinds.values() else ("f8",):
        layout = [(str(i), kinds.get(i, "U1") if i else first) for i in range(len(header.names))]
        file.seek(0)
        with suppress(ValueError, UserWarning), warnings.catch_warnings(action="error"):
            rows = np.loadtxt(
                file, layout, None, delimiter, skiprows=header.line, quotechar='"', ndmin=1
            )
            if first == "f8" or np.strings.isalnum(rows["0"]).all():
                columns = {name: rows[str(i)] for name, i in wanted.items()}
                return columns | {name: pd.Series(columns[name]).str.strip() for name in as_text}
    return None


def _any_rows(
    file: TextIO, header: _Header, wanted: dict[str, int], as_text: Collection[str]
) -> dict[str, Any]:
    width, lines, parts = len(header.names), [], []
    body = (row for row in _lines(file) if row[0] > header.line and not _COMMENT.match(row[1]))
    for batch in batched(body, 2_000, strict=False):  # packed as they come, to keep memory low
        rows = []
        for number, line in batch:
            cells = _split(line, header.separator)
            if len(cells) < width or "".join(cells[width:]).strip():
                raise PysirenError(
                    f"line {number} has {len(cells)} values, but the header on line {header.line} "
                    f"names {width} columns. Are they of unequal length, or the file cut short?"
                )
            if cells[:width] != header.names:  # files joined end to end repeat their header
                rows.append([cells[i].strip() for i in wanted.values()])
                lines.append(number)
        parts += [np.array(rows, np.dtypes.StringDType())] if rows else []
    if not lines:
        raise PysirenError("the table has a header but no rows.")
    words = dict(zip(wanted, np.concatenate(parts).T, strict=True))
    numbers = as_numbers({name: v for name, v in words.items() if name not in as_text}, lines)
    return {
        name: numbers[name] if name in numbers else v.astype(object) for name, v in words.items()
    }
