"""Corner plots."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from pysiren.basics.errors import PysirenError, unknown
from pysiren.figures import canvas
from pysiren.figures.canvas import Where
from pysiren.figures.labels import axis_label, fit_label
from pysiren.physics.spins import Array
from pysiren.results.fits import Fit, Fits, labelled

SHOWN = 5
_BINS = 30


def leading(fit: Fit) -> list[str]:
    """The free parameters: the Hubble constants, then those most correlated with the first."""
    model = fit.model
    strength = fit.points()[model.free].corr()[model.headline].abs().fillna(0)
    strength[strength.index.str.endswith("]")] -= 1  # a spline's knots mean little one by one
    return list(dict.fromkeys([*model.free_hubble, *strength.sort_values(ascending=False).index]))


def corner(fits: Fits, ax: Where = None, names: Sequence[str] | None = None) -> np.ndarray:
    """The Hubble constants and the parameters most correlated with them: 50% and 90% regions."""
    fits = labelled(fits)
    first = next(iter(fits.values()))
    names = list(leading(first)[:SHOWN] if names is None else names)
    known = dict.fromkeys(name for fit in fits.values() for name in fit.names)
    if not names:
        raise PysirenError("A corner plot needs at least one parameter.")
    for name in set(names) - set(known):
        raise unknown("free parameter", name, known)
    side = max(1.55 * len(names) + 0.8, 4.5)
    grid = canvas.panels(ax, len(names), len(names), (side, side + 0.4))
    truths = {name: value for name, value in first.truths.items() if name in names}
    draws = [{n: fit.draws(n).ravel() for n in names if n in fit.names} for fit in fits.values()]
    limits = {n: _limits([each[n] for each in draws if n in each], truths.get(n)) for n in names}

    for number, own in enumerate(draws):
        for x in own:
            grid[(names.index(x),) * 2].plot(*canvas.density_curve(own[x]), **canvas.style(number))
        for x, y in combinations(own, 2):
            axes, colour = grid[names.index(y), names.index(x)], canvas.style(number)["color"]
            _regions(axes, own[x], own[y], [limits[x], limits[y]], colour)
    for (row, column), axes in np.ndenumerate(grid):
        if column > row:
            axes.set_axis_off()
        else:
            _frame(axes, names[column], names[row], limits, truths)
            axes.label_outer()

    handles = [
        Line2D([], [], label=fit_label(label, fit), **canvas.style(number))
        for number, (label, fit) in enumerate(fits.items())
    ] + [Line2D([], [], label="Truth", **canvas.TRUTH)] * bool(truths)
    key = grid[0, -1].legend(handles=handles, loc="upper right", frameon=False, fontsize="small")
    key.set_in_layout(False)
    return grid


def _limits(draws: list[Array], truth: float | None) -> tuple[float, float]:
    ends = np.ravel([np.quantile(each, [0.001, 0.999]) for each in draws])
    margin = 0.03 * np.ptp(ends) + 1e-9
    ends = np.append(ends, [] if truth is None else [truth - margin, truth + margin])
    return ends.min(), ends.max() + 1e-9


def _regions(ax: Axes, x: Array, y: Array, limits: list[tuple[float, float]], colour: str) -> None:
    counts, *edges = np.histogram2d(x, y, _BINS, limits)
    smooth = gaussian_filter(counts, 1.2).T
    # Each level is the density above which that share of the draws lies.
    levels = np.quantile(smooth, [0.1, 0.5], weights=counts.T, method="inverted_cdf")
    levels[1] += 1e-9
    nodes = [np.linspace(each[0], each[-1], _BINS) for each in edges]
    shades = [to_rgba(colour, alpha) for alpha in (0.15, 0.4)]
    ax.contourf(*nodes, smooth, [*levels, smooth.max() + 1], colors=shades)
    ax.contour(*nodes, smooth, levels, colors=colour, linewidths=0.8)


def _frame(
    ax: Axes, x: str, y: str, limits: dict[str, tuple[float, float]], truths: dict[str, float]
) -> None:
    ax.set_xlim(limits[x])
    ax.set_xlabel(axis_label(x, "\n"), fontsize="small")
    ax.xaxis.set_major_locator(MaxNLocator(3, prune="upper"))
    ax.tick_params(labelsize="small")
    if x in truths:
        ax.axvline(truths[x], **canvas.TRUTH)
    if x == y:
        ax.set(yticks=[], ylim=(0, None))
        return
    ax.set_ylim(limits[y])
    ax.set_ylabel(axis_label(y, "\n"), fontsize="small")
    ax.yaxis.set_major_locator(MaxNLocator(3, prune="upper"))
    if y in truths:
        ax.axhline(truths[y], **canvas.TRUTH)
