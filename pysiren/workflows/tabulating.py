"""`table`: results, priors and Bayes factors, typeset for a paper."""

import math
from collections.abc import Callable, Sequence
from csv import QUOTE_NONNUMERIC
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pysiren.basics import markup
from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike, atomic_output, check_output
from pysiren.engine.processes import workspace
from pysiren.results.comparisons import LOG_BAYES, side_by_side
from pysiren.results.fits import Fits, labelled

_FORMATS = {".tex": "latex", ".md": "markdown", ".csv": "csv"}
type _Block = list[list[str]]


@dataclass(frozen=True)
class _Style:
    """How a format writes each kind of cell."""

    text: Callable[[str], str]
    quantity: Callable[[str], str]
    interval: str  # of the median, and the distances up and down
    measured: str  # of a value and its error
    heading: str


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Printing it gives Markdown."""

    frame: pd.DataFrame  # a row for each fit and quantity, with every digit
    probability: float

    def __str__(self) -> str:
        return self.markdown().rstrip()

    __repr__ = __str__

    def csv(self) -> str:
        cells = self.frame.map(lambda x: markup.no_formula(x) if isinstance(x, str) else x)
        return cells.to_csv(index=False, quoting=QUOTE_NONNUMERIC, lineterminator="\n")

    def markdown(self) -> str:
        style = _Style(markup.markdown, markup.markdown, "{} +{} −{}", "{} ± {}", "**{}**")
        rows = [row for block in self._blocks(style) for row in block]
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        padded = (map(str.ljust, row, widths, strict=True) for row in rows)
        return "".join(f"| {' | '.join(row)} |\n" for row in padded)

    def latex(self) -> str:
        """A `tabular` that needs no package."""
        from pysiren.figures.labels import symbol, unit  # slow to import, with the figures

        def quantity(name: str) -> str:
            label = symbol(name) if symbol(name).startswith("$") else markup.latex(name)
            return f"{label} ({unit(name)})" if unit(name) else label

        numbers = "${}^{{+{}}}_{{-{}}}$", r"${} \pm {}$"
        blocks = self._blocks(_Style(markup.latex, quantity, *numbers, r"\textbf{{{}}}"))
        lines = [rf"\begin{{tabular}}{{l{'c' * (len(blocks[0][0]) - 1)}}}", r"\hline"]
        for block in blocks:
            lines += [*(" & ".join(row) + r" \\" for row in block), r"\hline"]
        return "\n".join([*lines, r"\end{tabular}", ""])

    def _blocks(self, style: _Style) -> list[_Block]:
        """Rows of cells, with a column for each fit: the heading, the results and the priors."""
        fits = self.frame.drop_duplicates("fit")
        about = [
            [name.replace("fit", "").title(), *(style.text(str(x)) for x in fits[name])]
            for name in ("fit", "model", "events", "status")
        ]
        results, priors, factors = [], [], []
        for name, rows in self.frame.groupby("quantity", sort=False):
            cells = [_result(row, style) for row in rows.itertuples()]
            if name == LOG_BAYES:
                factors.append([f"{name} over the first", *cells])
                continue
            results.append([style.quantity(name), *cells])
            if rows["prior"].any():
                priors.append([style.quantity(name), *map(style.text, rows["prior"])])
        titles = f"Median and {100 * self.probability:g}% interval", "Prior"
        titled = [
            [[style.heading.format(style.text(title)), *[""] * len(fits)], *block]
            for title, block in zip(titles, (results, priors), strict=True)
            if block
        ]
        return [about + factors, *titled]


def _result(row: Any, style: _Style) -> str:
    if math.isnan(row.median):
        return style.text(row.note)
    if not math.isnan(row.error):
        return style.measured.format(*_rounded(row.error, row.median, row.error))
    if not row.low < row.high:
        return f"{row.median:g}"
    up, down = row.high - row.median, row.median - row.low
    return style.interval.format(*_rounded(min(up, down) or up + down, row.median, up, down))


def _rounded(error: float, *values: float) -> list[str]:
    """To the second digit of `error`."""
    places = 1 - math.floor(math.log10(error)) if 0 < error < math.inf else 2
    return [f"{round(value, places):z.{max(places, 0)}f}" for value in values]


def table(
    fits: Fits,
    path: PathLike | None = None,
    *,
    parameters: Sequence[str] = (),
    probability: float = 0.9,
    overwrite: bool = False,
    cores: int | None = None,
) -> Table:
    """The results, priors and Bayes factors of one or several fits; written to `path`, if given,
    as its ending says: `.tex`, `.md` or `.csv`.

    `fits` may be a dictionary, whose keys then label them. `parameters` chooses the rows.
    """
    if path is not None:
        if (kind := _FORMATS.get(Path(path).suffix.lower())) is None:
            raise PysirenError(f"Cannot write a table to {path}. End it in .tex, .md or .csv.")
        check_output(path, overwrite)
    parameters = [parameters] if isinstance(parameters, str) else parameters
    with workspace(cores):
        found = Table(side_by_side(labelled(fits), parameters, probability), probability)
    if path is not None:
        with atomic_output(path, overwrite) as scratch:
            scratch.write_bytes(getattr(found, str(kind))().encode(errors="backslashreplace"))
    return found
