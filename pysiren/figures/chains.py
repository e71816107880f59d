"""ArviZ's diagnostic plots, of the sampler's own draws."""

from collections.abc import Sequence
from typing import Any

import arviz_plots
import numpy as np
import xarray as xr

from pysiren.basics.errors import unknown
from pysiren.basics.files import PathLike
from pysiren.figures import canvas
from pysiren.figures.canvas import Where
from pysiren.figures.labels import axis_label, symbol
from pysiren.results.fits import Fit, as_fit

_SHOWN = 4
_RANK_DRAWS = 250
_NO_TEXT: Any = {"title": False, "xlabel": False}


def trace(fit: Fit | PathLike, ax: Where = None, names: Sequence[str] | None = None) -> np.ndarray:
    """The chains of H0 and of the parameters that mix worst, before weighting. Ticks mark
    divergences."""
    tree, names = _raw(as_fit(fit), names)
    grid = canvas.panels(ax, len(names), 1, (canvas.PAGE, 0.5 + 1.1 * len(names)))[:, 0]
    visuals = _NO_TEXT | {"trace": {"width": 0.4, "alpha": 0.8}}
    with canvas.quietly():
        arviz_plots.plot_trace(tree, plot_collection=_by_chain(tree, grid), visuals=visuals)
    for axes, name in zip(grid, names, strict=True):
        axes.set_ylabel(axis_label(name, "\n"))
        axes.margins(x=0)
    grid[-1].set_xlabel("Draw")
    return grid


def rank(fit: Fit | PathLike, ax: Where = None, names: Sequence[str] | None = None) -> np.ndarray:
    """Each chain's ranks among all chains, thinned, as a departure from uniform. Chains that have
    mixed stay near zero."""
    fit = as_fit(fit)
    tree, names = _raw(fit, names)
    grid = canvas.panels(ax, 1, len(names), (min(1.7 + 1.7 * len(names), canvas.PAGE), 2.2))[0]
    # ArviZ judges them as independent draws.
    chains, length = (tree["posterior"].sizes[name] for name in ("chain", "draw"))
    effective = np.nan_to_num(fit.tree["diagnostics"]["ess_bulk"].loc[names].min() / chains)
    kept = int(np.clip(effective, 20, _RANK_DRAWS))
    tree = tree.isel(draw=np.linspace(0, length - 1, min(kept, length)).astype(int))
    visuals = _NO_TEXT | {"ecdf_lines": {"width": 1}, "remove_axis": False}
    with canvas.quietly():
        arviz_plots.plot_rank(tree, plot_collection=_by_chain(tree, grid), visuals=visuals)
    for axes, name in zip(grid, names, strict=True):
        axes.set(xlabel=f"Rank of {symbol(name)}", xlim=(0, 1), xticks=[0, 0.5, 1])
        for text in axes.texts:
            text.set_fontsize(canvas.small(axes))
    grid[0].set_ylabel("Cumulative share − rank")
    return grid


def energy(fit: Fit | PathLike, ax: Where = None) -> np.ndarray:
    """Each chain's Bayesian fraction of missing information, which should exceed 0.3, and the
    energy against its changes, which should be about as wide."""
    tree, _ = _raw(as_fit(fit), None)
    grid = canvas.panels(ax, 1, 2, (canvas.PAGE, canvas.HEIGHT))[0]
    kinds = ["marginal", "transition"]
    layout = xr.Dataset({"Energy": (("column", "energy"), np.zeros((2, 2)))})
    layout = layout.assign_coords(column=["bfmi", "energy"], energy=kinds)
    collection = _collection(layout, "column", grid, {"color": ["energy"]})
    hidden: Any = dict.fromkeys(("title", "legend", "ylabel", "remove_axis"), False)
    arviz_plots.plot_energy(tree, plot_collection=collection, visuals=hidden)
    grid[0].set(xlabel="BFMI", ylabel="Chain", xlim=(0, 1.1 * max(grid[0].get_xlim()[1], 1)))
    grid[0].yaxis.get_major_locator().set_params(integer=True)
    grid[1].set(xlabel="Energy, less its mean", ylabel="Density", ylim=(0, None))
    for line, kind in zip(grid[1].lines, kinds, strict=False):
        line.set_label(kind.capitalize())
    canvas.legend(grid[1], above=True)
    return grid


def _raw(fit: Fit, names: Sequence[str] | None) -> tuple[xr.DataTree, list[str]]:
    """A tree whose posterior is the raw draws of these parameters, as one variable."""
    if names is None:
        worst = fit.tree["diagnostics"]["r_hat_raw"].to_series().sort_values(ascending=False)
        names = list(dict.fromkeys([fit.model.headline, *worst.index]))[:_SHOWN]
    for name in set(names) - set(fit.model.free):
        raise unknown("free parameter", name, fit.model.free)
    statistics = fit.tree["raw_sample_stats"].to_dataset()
    values = np.stack([fit.draws(name, raw=True) for name in names], axis=-1)
    posterior = xr.Dataset(
        {"value": (("chain", "draw", "name"), values)},
        {"chain": statistics["chain"], "draw": statistics["draw"], "name": list(names)},
    )
    judged = statistics[["energy"]].assign(diverging=statistics["diverging"].astype(bool))
    return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": judged}), list(names)


def _by_chain(tree: xr.DataTree, grid: np.ndarray) -> Any:
    aesthetics = {"color": ["chain"], "overlay": ["chain"]}
    return _collection(tree["posterior"].to_dataset(), "name", grid, aesthetics)


def _collection(data: xr.Dataset, dim: str, grid: np.ndarray, aesthetics: dict[str, Any]) -> Any:
    """ArviZ's handle on axes that exist already, one for each value of `dim`."""
    figure = np.array(grid[0].figure, dtype=object)
    layout = xr.Dataset({"figure": figure, "plot": (dim, grid)}, {dim: data[dim]})
    colours = [canvas.style(i)["color"] for i in range(data.sizes[aesthetics["color"][0]])]
    return arviz_plots.PlotCollection(
        data, xr.DataTree(layout), aes=aesthetics, backend="matplotlib", color=colours
    )
