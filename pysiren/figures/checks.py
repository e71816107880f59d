"""Figures that test a fit against its catalog."""

from functools import lru_cache

import numpy as np
from matplotlib.axes import Axes

from pysiren.basics.files import PathLike
from pysiren.figures import canvas
from pysiren.figures.canvas import Where
from pysiren.figures.labels import axis_label, plain, symbol, unit
from pysiren.results import influences
from pysiren.results.fits import Fit, as_fit
from pysiren.results.predictions import reweighted

_CHECKED = ("m1_det", "q", "distance", "chi_eff")
_REPLICATES = 4  # catalogs for each posterior draw
influence_table = lru_cache(maxsize=1)(influences.influence)  # a report shows it twice


def predictive(fit: Fit | PathLike, ax: Where = None) -> np.ndarray:
    """The observed events against as many detections predicted by the fit: medians and 90% bands
    of their cumulative distributions. Where the bands part, the model misses something."""
    fit, grid = as_fit(fit), canvas.panels(ax, 2, 2, (canvas.PAGE, 4.8))
    weighted = reweighted(fit)
    rng = np.random.default_rng(0)
    picks = np.hstack([weighted.replicates(rng) for _ in range(_REPLICATES)])
    for axes, name in zip(grid.flat, _CHECKED, strict=True):
        values = weighted.rows.get(name, weighted.rows["q"] * np.nan).to_numpy()
        values = values / 1000 if name == "distance" else values
        axes.set(xlabel=axis_label(name), ylim=(0, 1))
        if np.isnan(values).any():
            note = "The catalog lacks these spins."
            axes.text(0.5, 0.5, note, ha="center", color=canvas.GREY, size=canvas.small(axes))
            continue
        low, high = np.quantile(values[picks], [0, 0.998])
        x = np.linspace(low, high, 150)
        for number, (label, rows) in enumerate(zip(("Observed", "Predicted"), picks, strict=True)):
            below = [
                np.searchsorted(each, x, "right") / len(each) for each in np.sort(values[rows])
            ]
            canvas.band(axes, x, below, label, **canvas.style(number))
        axes.margins(x=0)
    for axes in grid[:, 0]:
        axes.set_ylabel("Share of events below")
    canvas.legend(grid[0, 0], above=True)
    canvas.warn_unconverged(grid[0, 0], [fit])
    return grid


def variance(fit: Fit | PathLike, ax: Where = None) -> Axes:
    """The Monte-Carlo variance V of ln L across the posterior. Draws that crowd against the guard
    show that it, and not the data, bounds the result."""
    ax, fit = canvas.panel(ax), as_fit(fit)
    name, guard = fit.model.headline, fit.model.guard
    values = fit.statistic("variance")
    dots = {"markersize": 3, "markeredgewidth": 0, "alpha": 0.3, "color": canvas.BLUE}
    ax.plot(fit.draws(name).ravel(), values, ".", **dots)  # type: ignore[arg-type]
    ax.axhline(1, color=canvas.GREY, linestyle=":", label="The LVK's limit in GWTC-4")
    if not guard.counts and guard.max_variance < 20 * values.max():
        ax.axhline(guard.max_variance, color=canvas.VERMILION, label=f"Guard ({guard.kind})")
    ax.set(xlabel=axis_label(name), ylabel=r"Variance $V$ of $\ln L$", ylim=(0, None))
    canvas.legend(ax, above=True)
    canvas.warn_unconverged(ax, [fit])
    return ax


def influence(
    fit: Fit | PathLike, ax: Where = None, parameter: str | None = None, events: int = 15
) -> Axes:
    """The events whose removal moves the posterior mean the most."""
    fit = as_fit(fit)
    table = influence_table(fit, parameter).head(events)
    ax, name = canvas.panel(ax, 2, 0.8 + 0.14 * len(table)), str(table.columns.name)
    places = np.arange(len(table))
    kinds = {
        "Without the event": (table["reliable"], {"color": canvas.BLUE}),
        "Unreliable: fit without it": (
            ~table["reliable"],
            {"facecolor": "none", "edgecolor": canvas.VERMILION, "hatch": "///"},
        ),
    }
    for label, (rows, look) in kinds.items():
        if rows.any():
            shifts, errors = table["shift"][rows], table["error"][rows]
            ax.barh(places[rows], shifts, xerr=errors, error_kw={"lw": 0.8}, label=label, **look)  # type: ignore[arg-type]
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(places, map(plain, table.index))
    units = f"\n({unit(name)})" if unit(name) else ""
    ax.set(xlabel=f"Shift of the mean of {symbol(name)}{units}")
    ax.set(ylim=(len(table) - 0.4, -0.6))
    canvas.legend(ax, above=True)
    canvas.warn_unconverged(ax, [fit])
    return ax
