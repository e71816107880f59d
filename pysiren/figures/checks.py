"""Figures that test a fit against its catalog."""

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


def predictive(fit: Fit | PathLike, ax: Where = None) -> np.ndarray:
    """The observed events against as many detections predicted by the fit: medians and 90% bands
    of their cumulative distributions. Where the bands part, the model misses something."""
    fit, grid = as_fit(fit), canvas.panels(ax, 2, 2, (8, 6.2))
    weighted = reweighted(fit)
    picks = weighted.replicates(np.random.default_rng(0))
    for axes, name in zip(grid.flat, _CHECKED, strict=True):
        values = weighted.rows.get(name, weighted.rows["q"] * np.nan).to_numpy()
        values = values / 1000 if name == "distance" else values
        axes.set(xlabel=axis_label(name), ylim=(0, 1))
        if np.isnan(values).any():
            axes.text(0.5, 0.5, "The catalog lacks these spins.", ha="center", color=canvas.GREY)
            continue
        low, high = np.quantile(values[np.array(picks)], [0, 0.998])
        x = np.linspace(low, high, 150)
        for number, (label, rows) in enumerate(zip(("Observed", "Predicted"), picks, strict=True)):
            below = np.mean(values[rows][..., None] <= x, axis=1)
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
    dots = {"markersize": 3, "alpha": 0.3, "color": canvas.BLUE, "rasterized": True}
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
    table = influences.influence(fit, parameter).head(events)
    ax, name = canvas.panel(ax, (7, 1.5 + 0.22 * len(table))), str(table.columns.name)
    places = np.arange(len(table))
    kinds = {
        "With its standard error": (table["reliable"], {"color": canvas.BLUE}),
        "Unreliable: fit again without it": (
            ~table["reliable"],
            {"facecolor": "none", "edgecolor": canvas.VERMILION, "hatch": "///"},
        ),
    }
    for label, (rows, look) in kinds.items():
        if rows.any():
            shifts, errors = table["shift"][rows], table["error"][rows]
            ax.barh(places[rows], shifts, xerr=errors, label=label, **look)  # type: ignore[arg-type]
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(places, map(plain, table.index), fontsize="small")
    units = f" ({unit(name)})" if unit(name) else ""
    ax.set(xlabel=f"Change in the mean of {symbol(name)} without the event{units}")
    ax.set(ylim=(len(table) - 0.4, -0.6))
    canvas.legend(ax, above=True)
    canvas.warn_unconverged(ax, [fit])
    return ax
