"""What the figures share: sizes, panels, colours, bands and legends."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_hex
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy import stats

from pysiren.basics.errors import PysirenError
from pysiren.figures.smoothing import density_curve
from pysiren.physics.spins import Array
from pysiren.results.fits import Fit

type Where = Axes | np.ndarray | Figure | None

# Inches and points, for journals with two columns, so that no figure needs scaling.
COLUMN, PAGE, HEIGHT, LEGEND_ROW = 3.4, 7.0, 2.6, 0.14
_LABELS, _TICKS = 9, 7.5
DRAWS = 400  # behind a band, so that 20 lie beyond each edge

# Okabe & Ito's palette, then some of Tol's: both are made for the common colour blindnesses.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
GREY = "#666666"
_COLOURS = (BLUE, ORANGE, GREEN, VERMILION, "#CC79A7", "#56B4E9")
_MORE_COLOURS = ("#332288", "#999933", "#882255", "#225522", "#AA4499", "#663300")
TRUTH: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 0.9}


def style(number: int) -> dict[str, Any]:
    """The look of the curve with this number. No two have the same colour."""
    listed = _COLOURS + _MORE_COLOURS
    # Steps of the golden ratio go round the hues without ever repeating one.
    further = to_hex(tuple(hsv_to_rgb([number * (5**0.5 - 1) / 2 % 1, 0.7, 0.75])))
    return {"color": listed[number] if number < len(listed) else further, "linewidth": 1.2}


def panels(ax: Where, rows: int, columns: int, size: tuple[float, float]) -> np.ndarray:
    """The user's axes, or new ones in a figure of `size` inches; by row and column."""
    if ax is None:
        from matplotlib import pyplot  # only here, so that a report needs no display

        ax = pyplot.figure(dpi=150)
    if isinstance(ax, Figure):
        ax.set_size_inches(size)
        ax.set_layout_engine("constrained")
        grid = ax.subplots(rows, columns, squeeze=False)
        for axes in grid.flat:
            _size_text(axes)
        return grid
    given = np.array(ax, dtype=object)
    if given.size != rows * columns:
        raise PysirenError(f"This figure needs {rows} × {columns} axes, not {given.size}.")
    return given.reshape(rows, columns)


def panel(ax: Where, curves: int = 1, height: float = HEIGHT) -> Axes:
    """One column wide, with room above for the names of so many curves."""
    return panels(ax, 1, 1, (COLUMN, height + LEGEND_ROW * curves)).item()


def _size_text(ax: Axes) -> None:
    ax.tick_params(which="both", labelsize=_TICKS)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_fontsize(_LABELS)
        axis.get_offset_text().set_fontsize(_TICKS)


def small(ax: Axes) -> float:
    """The size of notes and legends, which follows that of the labels on a user's own axes."""
    return float(ax.xaxis.label.get_fontsize()) * _TICKS / _LABELS


def redshifts(z_max: float) -> Array:
    if not 0.01 <= z_max <= 100:
        raise PysirenError(f"z_max must lie between 0.01 and 100, not {z_max}.")
    return np.expm1(np.linspace(0, np.log1p(z_max), 25))


def band(ax: Axes, x: ArrayLike, draws: ArrayLike, label: str | None, **line: Any) -> Array:
    """Draw the median and central 90% of curves, one a row. Returns the band's top."""
    # Harrell and Davis's quantiles average over neighbouring draws, so have no kinks where two
    # curves cross.
    ranked = np.sort(draws, axis=0)
    shares, places = np.c_[[0.05, 0.5, 0.95]], np.linspace(0, 1, len(ranked) + 1)
    below = stats.beta.cdf(places, len(places) * shares, len(places) * (1 - shares))
    low, median, high = np.diff(below) @ ranked
    ax.fill_between(x, low, high, color=line["color"], alpha=0.25, linewidth=0)
    ax.plot(x, median, label=label, **line)
    return high


def marginal(fit: Fit, name: str) -> tuple[Array, Array]:
    """The posterior density of one quantity."""
    parameter = fit.model.parameters.get(name)
    support = parameter.support if parameter and parameter.prior else None
    return density_curve(fit.draws(name), support)


def legend(ax: Axes, above: bool = False, **options: Any) -> None:
    """With every labelled line, including those whose label starts with an underscore."""
    drawn: list[Any] = [*ax.lines, *ax.collections, *ax.patches, *ax.containers]
    named = [
        a for a in drawn if a.get_label() and not re.match(r"_(child|cont|nol)", a.get_label())
    ]
    style: dict[str, Any] = {"frameon": False, "fontsize": small(ax), "handlelength": 1.6}
    if above:
        # As many columns as fit, at half of the font's size for a letter and 3.3 for a handle.
        lines = (line for each in named for line in each.get_label().splitlines())
        longest = max(len(re.sub(r"\\[a-z]+|[$_{}^]", "", line)) for line in lines)
        columns = int(ax.bbox.width * 72 / ax.figure.dpi / small(ax) / (longest / 2 + 3.3))
        style |= {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": max(columns, 1)}
        style |= {"borderaxespad": 0.2, "borderpad": 0, "columnspacing": 1, "labelspacing": 0.3}
    ax.legend(handles=named, **style | options)


@contextmanager
def quietly() -> Iterator[None]:
    """Without the libraries' warnings that tell a user nothing."""
    with warnings.catch_warnings():
        # ArviZ says so even where the draws were thinned for it, and the fit has its own verdict.
        warnings.filterwarnings("ignore", "At least one parameter has an ESS")
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # it shows as a box
        yield


def warn_unconverged(ax: Axes, fits: Iterable[Fit]) -> None:
    """For a figure whose legend does not name its fit."""
    if not all(fit.converged for fit in fits):
        corner: dict[str, Any] = {"ha": "right", "va": "bottom", "transform": ax.transAxes}
        ax.text(0.98, 0.02, "NOT CONVERGED", color=VERMILION, weight="bold", size=8, **corner)
