"""Figures of the population: masses, spins and the merger rate."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, NullFormatter

from pysiren.basics.errors import PysirenError
from pysiren.figures import canvas
from pysiren.figures.canvas import Where
from pysiren.figures.labels import axis_label, fit_label, plain, symbol, unit
from pysiren.models.model import Model
from pysiren.physics.cosmology import GENERAL_RELATIVITY
from pysiren.results import distributions
from pysiren.results.fits import Fit, Fits, labelled

_REDSHIFT = 0.2  # about where the rate is best measured
_DECADES = 5.5
_MASS_TICKS = (1, 3, 10, 30, 100, 300)


def masses(fits: Fits, ax: Where = None) -> np.ndarray:
    """The distributions of primary mass and mass ratio at z = 0.2: medians and 90% bands."""
    fits = labelled(fits)
    return _side_by_side(fits, ax, ["m1", "q"], fits)


def spins(fits: Fits, ax: Where = None) -> np.ndarray:
    """The distributions of the spins that the model describes, at z = 0.2."""
    fits = labelled(fits)
    columns = {label: fit.model.program.spin_columns for label, fit in fits.items()}
    if not (shown := [label for label in fits if columns[label]]):
        raise PysirenError("No model among these describes spins.")
    vectors = all("a_1" in columns[label] for label in shown)
    return _side_by_side(fits, ax, ["a_1", "cos_tilt_1"] if vectors else ["chi_eff"], shown)


def _side_by_side(
    fits: dict[str, Fit], ax: Where, variables: list[str], shown: Collection[str]
) -> np.ndarray:
    width = canvas.PAGE if len(variables) > 1 else canvas.COLUMN
    size = width, canvas.HEIGHT + canvas.LEGEND_ROW * len(shown)
    grid = canvas.panels(ax, 1, len(variables), size)[0]
    for axes, variable in zip(grid, variables, strict=True):
        _draw(axes, fits, shown, variable, _REDSHIFT)
    return grid


def distribution(fits: Fits, ax: Where = None, variable: str = "m1", z: float = _REDSHIFT) -> Axes:
    """The distribution of m1, m2, q, chi_eff, a_1, a_2, cos_tilt_1 or cos_tilt_2 at redshift `z`;
    or of m or a, the mass or spin magnitude of either body.

    A single fit is shown by subpopulation, if its model has any.
    """
    fits = labelled(fits)
    ax = canvas.panel(ax, len(fits))
    _draw(ax, fits, fits, variable, z)
    return ax


def _draw(ax: Axes, fits: dict[str, Fit], shown: Collection[str], variable: str, z: float) -> None:
    """The fits that are not `shown` still take their turn at the colours."""
    first, parts = fits[next(iter(shown))], {}
    if len(fits) == 1:
        parts = dict(_by_subpopulation(first, _points(first), variable, z))

    def whole(fit: Fit, points: pd.DataFrame) -> xr.DataArray:
        return distributions.distribution(fit.model, points, variable, z)["density"]

    curves = dict(enumerate(parts.items())) or {
        number: (fit_label(label, fit), whole(fit, _points(fit)))
        for number, (label, fit) in enumerate(fits.items())
        if label in shown
    }
    x = distributions.NODES[variable]
    tops = [canvas.band(ax, x, y, text, **canvas.style(i)) for i, (text, y) in curves.items()]
    if (truth := _truth(first)) is not None:
        true = dict(_by_subpopulation(first, truth, variable, z)) if parts else {}
        for number, curve in enumerate(true.values() or [whole(first, truth)]):
            ax.plot(x, curve[0], label="" if number else "Truth", **canvas.TRUTH)
            tops.append(curve[0].values)

    _frame(ax, variable, np.max(tops, axis=0))
    canvas.legend(ax, above=True)
    if parts:
        canvas.warn_unconverged(ax, [first])


def _points(fit: Fit) -> pd.DataFrame:
    """Half as many with spin vectors, whose integrals cost several times more."""
    return fit.points(canvas.DRAWS // (2 if "a_1" in fit.model.program.spin_columns else 1))


def prior_populations(model: Model, points: pd.DataFrame) -> Figure:
    """A curve for each of some draws from the prior: masses and spins at z = 0.2, and the rate."""
    columns = model.program.spin_columns
    variables = ["m1", "q", *(["a_1", "cos_tilt_1"] if "a_1" in columns else columns)]
    figure, z = Figure(), canvas.redshifts(1.5)
    size = 2.4 * (len(variables) + 1), canvas.HEIGHT
    *grid, last = canvas.panels(figure, 1, len(variables) + 1, size)[0]
    look = {"color": canvas.BLUE, "alpha": 0.35, "linewidth": 0.8}
    for ax, variable in zip(grid, variables, strict=True):
        curves = distributions.distribution(model, points, variable)["density"].values
        ax.plot(distributions.NODES[variable], curves.T, **look)
        _frame(ax, variable, np.quantile(curves, 0.97, axis=0) + 1e-300)
    last.plot(z, distributions.merger_rate(model, points, z).values.T, **look)
    last.set(xlabel="Redshift $z$", ylabel="$R(z) / R_0$", yscale="log", xlim=(0, z[-1]))
    figure.suptitle(f"Draws from the prior of {plain(model.name)}", size="medium")
    return figure


def _frame(ax: Axes, variable: str, top: np.ndarray) -> None:
    """Labels, and limits that suit curves as high as `top`."""
    x = distributions.NODES[variable]
    ax.set(xlabel=axis_label(variable), ylabel=f"$p$({symbol(variable)})")
    if unit(variable):
        floor = top.max() * 10**-_DECADES
        ax.set(xscale="log", yscale="log", ylim=(floor, 3 * top.max()))
        ax.set_xticks(_MASS_TICKS, map(str, _MASS_TICKS))
        ax.xaxis.set_minor_formatter(NullFormatter())
        shown = x[top > floor]
        ax.set(
            xlim=(shown[0] / 1.1, shown[-1] * 1.1), ylabel=rf"{ax.get_ylabel()} ($M_\odot^{{-1}}$)"
        )
    else:
        ax.set(xlim=np.round(x[[0, -1]]), ylim=(0, 1.05 * top.max()))
        ax.locator_params("x", nbins=5, steps=[2, 5, 10])


def _by_subpopulation(
    fit: Fit, points: pd.DataFrame, variable: str, z: float
) -> Iterator[tuple[str, xr.DataArray]]:
    """Masses as parts of the whole, and spins each with a density of its own."""
    model = fit.model
    if "m_t" in model.parameters and variable in ("chi_eff", "a_1"):
        lightest, heaviest = distributions.MASSES
        low, high = np.quantile(fit.draws("m_t"), [0.05, 0.95])
        ranges = {f"< {low:.0f}": (lightest, low), f"> {high:.0f}": (high, heaviest)}
        if lightest < low and high < heaviest:
            for text, primaries in ranges.items():
                found = distributions.distribution(model, points, variable, z, primaries)
                yield f"$m_1$ {text} {unit('m1')}", found["density"]
    elif "primary_in_2" in model.program.outline.event_averages and variable[0] in "ma":
        found = distributions.distribution(model, points, variable, z)
        for number, part in enumerate([found["density"] - found["second"], found["second"]], 1):
            total = part.integrate(variable) + 1e-300 if variable[0] == "a" else 1
            yield f"Subpopulation {number}", part / total


def _truth(fit: Fit) -> pd.DataFrame | None:
    """A simulated catalog's true values, if the fit's model is the one behind them."""
    model, truths = fit.model, GENERAL_RELATIVITY | fit.truths  # which a stored catalog may omit
    features = {name for name in model.parameters if name not in model.hubble_names}
    # A part that the simulation had but left at zero, such as xi_z, makes no other model.
    unknown = fit.truths.keys() - {"H0", "R0", *model.hubble_names, *features}
    if not features <= truths.keys() or any(truths[name] for name in unknown):
        return None
    return pd.DataFrame([truths])


def merger_rate(fits: Fits, ax: Where = None, z_max: float = 1.5) -> Axes:
    """The merger rate against redshift: medians and 90% bands."""
    fits, z = labelled(fits), canvas.redshifts(z_max)
    ax, first = canvas.panel(ax, len(fits)), next(iter(fits.values()))
    absolute = all("R0" in fit.names for fit in fits.values())

    def rates(model: Model, points: pd.DataFrame) -> np.ndarray:
        shape = distributions.merger_rate(model, points, z).values
        return shape * points[["R0"]].to_numpy() if absolute else shape

    for number, (label, fit) in enumerate(fits.items()):
        draws = rates(fit.model, fit.points(canvas.DRAWS))
        canvas.band(ax, z, draws, fit_label(label, fit), **canvas.style(number))
    if (truth := _truth(first)) is not None:
        ax.plot(z, rates(first.model, truth)[0], label="Truth", **canvas.TRUTH)
    label = f"$R(z)$ ({unit('R0')})" if absolute else "$R(z) / R_0$"
    ax.set(xlabel="Redshift $z$", ylabel=label, yscale="log", xlim=(0, z_max))
    ax.yaxis.set(major_formatter="{x:g}", minor_formatter=LogFormatter())
    canvas.legend(ax, above=True)
    return ax
