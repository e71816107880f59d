"""Corner plots."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from pysiren.basics.errors import PysirenError, unknown
from pysiren.figures import canvas
from pysiren.figures.canvas import Where
from pysiren.figures.labels import axis_label, fit_label, is_mass_scale, with_errors
from pysiren.figures.smoothing import regions
from pysiren.physics.spins import Array
from pysiren.results.fits import Fit, Fits, labelled
from pysiren.results.summaries import interval

MAX_SHOWN = 30
_OTHERS, _MASS_SCALES = 4, 3  # shown beside the cosmology; and how many of those may go by right
_MEASURED = 0.5  # the posterior's width over the prior's
_QUOTED = 3  # the most fits whose values can stand over a panel
_PANEL = 1.05  # inches


def leading(fits: Iterable[Fit]) -> list[str]:
    """The free cosmology; the mass scales, which measure it, with those that the data locate
    first; and then whatever depends most on a Hubble constant."""
    fits = list(fits)
    cosmology = [name for fit in fits for name in fit.model.free_hubble]
    cosmology += [name for fit in fits for name in fit.model.cosmology if name in fit.model.free]
    ranked = pd.concat(map(_dependence, fits)).sort_values(ascending=False, kind="stable")
    others = [name for name in dict.fromkeys(ranked.index) if name not in cosmology]
    scales = [name for name in others if is_mass_scale(name)]
    scales.sort(key=lambda name: not any(_is_measured(fit, name) for fit in fits))
    chosen = list(dict.fromkeys([*scales[:_MASS_SCALES], *others]))[:_OTHERS]
    return list(dict.fromkeys([*cosmology, *chosen]))


def _dependence(fit: Fit) -> pd.Series:
    """The strongest rank correlation with an H0: of a parameter, or of its distance from its
    median, which shows a funnel."""
    points = fit.points()[fit.model.free]
    forms = points.rank(), (points - points.median()).abs().rank()
    rulers = [forms[0][name] for name in fit.model.free_hubble or [fit.model.headline]]
    with np.errstate(invalid="ignore"):
        found = pd.concat([each.corrwith(h0).abs() for each in forms for h0 in rulers], axis=1)
    # A spline's knots mean little one by one.
    return found.max(axis=1).fillna(0) - found.index.str.endswith("]")


def _is_measured(fit: Fit, name: str) -> bool:
    ends = [0.16, 0.84]
    return name in fit.model.free and bool(
        np.ptp(np.quantile(fit.draws(name), ends)) < _MEASURED * np.ptp(fit.prior(name).ppf(ends))
    )


def corner(
    fits: Fits, ax: Where = None, names: Sequence[str] | None = None, probability: float = 0.9
) -> np.ndarray:
    """The cosmology, the mass scales that measure it and what else depends on it most: 50% and
    90% regions, and medians with central intervals.

    The intervals hold the share `probability` of the posterior.
    """
    fits = labelled(fits)
    names = list(dict.fromkeys(leading(fits.values()) if names is None else names))
    known = dict.fromkeys(name for fit in fits.values() for name in fit.names)
    if not 1 <= len(names) <= MAX_SHOWN:
        raise PysirenError(f"A corner plot shows 1 to {MAX_SHOWN} parameters, not {len(names)}.")
    if not 0 < probability < 1:
        raise PysirenError(f"probability must lie between 0 and 1, not {probability}.")
    for name in set(names) - set(known):
        raise unknown("free parameter", name, known)
    side = canvas.COLUMN if len(names) < 3 else max(canvas.PAGE, _PANEL * len(names))
    grid = canvas.panels(ax, len(names), len(names), (side, side))
    truths = {n: value for n, value in next(iter(fits.values())).truths.items() if n in names}
    draws = [{n: fit.draws(n) for n in names if n in fit.names} for fit in fits.values()]
    limits = {n: _limits([each[n] for each in draws if n in each], truths.get(n)) for n in names}

    for number, (fit, own) in enumerate(zip(fits.values(), draws, strict=True)):
        for x in own:
            _marginal(grid[(names.index(x),) * 2], fit, x, probability, number, len(fits))
        for x, y in combinations(own, 2):
            axes, colour = grid[names.index(y), names.index(x)], canvas.style(number)["color"]
            _regions(axes, own[x], own[y], [limits[x], limits[y]], colour)
    for (row, column), axes in np.ndenumerate(grid):
        if column > row:
            axes.set_axis_off()
        else:
            _frame(axes, names[column], names[row], limits, truths)
            for text in axes.texts:  # below the first row, they stand in an empty panel
                text.set_in_layout(row == 0)
            axes.label_outer()

    handles = [
        Line2D([], [], label=fit_label(label, fit), **canvas.style(number))
        for number, (label, fit) in enumerate(fits.items())
    ] + [Line2D([], [], label="Truth", **canvas.TRUTH)] * bool(truths)
    size = canvas.small(grid[0, 0])
    key = grid[0, -1].legend(handles=handles, loc="upper right", frameon=False, fontsize=size)
    key.set_in_layout(False)
    return grid


def _limits(draws: list[Array], truth: float | None) -> tuple[float, float]:
    ends = np.ravel([np.quantile(each, [0.002, 0.998]) for each in draws])
    margin = 0.03 * np.ptp(ends) + 1e-9
    ends = np.append(ends, [] if truth is None else [truth - margin, truth + margin])
    return ends.min(), ends.max() + 1e-9


def _marginal(ax: Axes, fit: Fit, name: str, probability: float, number: int, fits: int) -> None:
    (x, density), look = canvas.marginal(fit, name), canvas.style(number)
    ax.plot(x, density, **look)
    if fits > _QUOTED:
        return
    median, low, high = interval(fit.draws(name).ravel(), probability).values()
    inside, colour = np.linspace(low, high, 100), look["color"]
    ax.fill_between(inside, np.interp(inside, x, density), color=colour, alpha=0.15, linewidth=0)
    ax.vlines(median, 0, np.interp(median, x, density), color=colour, linewidth=0.6)
    size = float(ax.xaxis.label.get_fontsize())
    ax.annotate(
        with_errors(median, low, high),
        (0.5, 1),
        (0, 5 + 1.6 * size * (fits - 1 - number)),
        xycoords="axes fraction",
        textcoords="offset points",
        color=colour if fits > 1 else "black",
        size=size,
        ha="center",
    )


def _regions(ax: Axes, x: Array, y: Array, limits: list[tuple[float, float]], colour: str) -> None:
    *surface, levels = regions(x, y, limits, [0.9, 0.5])
    levels[1] += 1e-9
    shades = [to_rgba(colour, alpha) for alpha in (0.15, 0.4)]
    ax.contourf(*surface, [*levels, surface[2].max() + 1], colors=shades)
    ax.contour(*surface, levels, colors=colour, linewidths=0.7)


def _frame(
    ax: Axes, x: str, y: str, limits: dict[str, tuple[float, float]], truths: dict[str, float]
) -> None:
    ax.set(xlim=limits[x], xlabel=axis_label(x, "\n"))
    ax.xaxis.set_major_locator(MaxNLocator(3, prune="upper"))
    if x in truths:
        ax.axvline(truths[x], **canvas.TRUTH)
    if x == y:
        ax.set(yticks=[], ylim=(0, None))
        return
    ax.set(ylim=limits[y], ylabel=axis_label(y, "\n"))
    ax.yaxis.set_major_locator(MaxNLocator(3, prune="upper"))
    if y in truths:
        ax.axhline(truths[y], **canvas.TRUTH)
