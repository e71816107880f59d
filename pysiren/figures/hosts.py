"""The figure of what the galaxies add."""

import numpy as np
from matplotlib.axes import Axes

from pysiren.basics.files import PathLike
from pysiren.figures import canvas
from pysiren.figures.canvas import Where
from pysiren.figures.labels import axis_label, plain
from pysiren.results.fits import Fit, as_fit
from pysiren.results.hosts import ALL, host_curves, host_table


def galaxies(fit: Fit | PathLike, ax: Where = None, events: int = 4) -> Axes:
    """The galaxies' factor on the likelihood against H0, as a density: for all events together,
    and for each. The most telling ones are named."""
    fit = as_fit(fit)
    curves, named = host_curves(fit), host_table(fit).index[1 : 1 + events]
    ax, hubble = canvas.panel(ax, len(named) // 2 + 1), curves.index.to_numpy()
    curves = np.exp(curves - curves.max())
    curves /= np.trapezoid(curves, hubble, axis=0)
    ax.plot(hubble, curves.drop(columns=[ALL, *named]), color="0.8", linewidth=0.4)
    for number, name in enumerate(named):
        colour = canvas.style(number)["color"]
        ax.plot(hubble, curves[name], label=plain(name), color=colour, linewidth=0.8)
    ax.plot(hubble, curves[ALL], color="black", linewidth=1.4, label="All events")
    if "H0" in fit.truths:
        ax.axvline(fit.truths["H0"], label="Truth", **canvas.TRUTH)
    ax.set(xlabel=axis_label("H0"), ylabel="Galaxies alone", ylim=(0, None))
    ax.margins(x=0)
    canvas.legend(ax, above=True)
    canvas.warn_unconverged(ax, [fit])
    return ax
