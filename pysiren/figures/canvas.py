"""What the figures share: panels, colours, bands and legends."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from pysiren.basics.errors import PysirenError
from pysiren.physics.spins import Array
from pysiren.results.fits import Fit

type Where = Axes | np.ndarray | Figure | None

# Okabe & Ito's palette, which people with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, GREY = "#CC79A7", "#56B4E9", "#666666"
COLOURS = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, GREY)
TRUTH: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1}


def style(number: int) -> dict[str, Any]:
    """The colour of the curve with this number, and dashes once the colours have run out."""
    lap, place = divmod(number, len(COLOURS))
    return {"color": COLOURS[place], "linestyle": ("-", "-.", ":")[lap % 3]}


def panels(ax: Where, rows: int, columns: int, size: tuple[float, float]) -> np.ndarray:
    """The user's axes, or new ones in a figure of `size` inches; by row and column."""
    if ax is None:
        from matplotlib import pyplot  # only here, so that a report needs no display

        ax = pyplot.figure()
    if isinstance(ax, Figure):
        ax.set_size_inches(size)
        ax.set_layout_engine("constrained")
        return ax.subplots(rows, columns, squeeze=False)
    given = np.array(ax, dtype=object)
    if given.size != rows * columns:
        raise PysirenError(f"This figure needs {rows} × {columns} axes, not {given.size}.")
    return given.reshape(rows, columns)


def panel(ax: Where, size: tuple[float, float] = (7, 4.2)) -> Axes:
    return panels(ax, 1, 1, size).item()


def band(ax: Axes, x: ArrayLike, draws: ArrayLike, label: str | None, **line: Any) -> Array:
    """Draw the median and central 90% of curves, one a row. Returns the band's top."""
    low, median, high = np.quantile(np.asarray(draws), [0.05, 0.5, 0.95], axis=0)
    ax.fill_between(x, low, high, color=line["color"], alpha=0.25, linewidth=0)
    ax.plot(x, median, label=label, **line)
    return high


def density_curve(draws: Array) -> tuple[Array, Array]:
    """A kernel estimate that stays level up to the ends of the draws, as at a prior's bound."""
    if np.ptp(draws) == 0:
        return np.repeat(draws.flat[0], 2), np.array([0.0, 1.0])
    # One width for all would flatten a posterior that piles up at one end of a long tail.
    grid, density, _ = array_stats.kde(draws.ravel(), bw="scott", adaptive=True)
    return grid, density


def legend(ax: Axes, above: bool = False, **options: Any) -> None:
    """With every labelled line, including those whose label starts with an underscore."""
    drawn: list[Any] = [*ax.lines, *ax.collections, *ax.patches, *ax.containers]
    named = [
        a for a in drawn if a.get_label() and not re.match(r"_(child|cont|nol)", a.get_label())
    ]
    if above:
        wide = max(len(each.get_label()) for each in named) > 25
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 2 if wide else 3}
        options = place | options
    style: dict[str, Any] = {"frameon": False, "fontsize": "small", **options}
    ax.legend(handles=named, **style)


def warn_unconverged(ax: Axes, fits: Iterable[Fit]) -> None:
    """For a figure whose legend does not name its fit."""
    if not all(fit.converged for fit in fits):
        corner: dict[str, Any] = {"ha": "right", "va": "bottom", "transform": ax.transAxes}
        ax.text(0.98, 0.02, "NOT CONVERGED", color=VERMILION, weight="bold", size=8, **corner)
