"""Figures of the Hubble constant, and of how the masses measure it."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pysiren.basics.errors import PysirenError, unknown
from pysiren.basics.files import PathLike
from pysiren.basics.tables import numeric_column
from pysiren.figures import canvas
from pysiren.figures.canvas import Where
from pysiren.figures.labels import axis_label, fit_label, plain, symbol, unit
from pysiren.figures.smoothing import density_curve
from pysiren.physics.cosmology import SHAPE_PARAMETERS, expansion_rate, siren_distance
from pysiren.results.fits import Fit, Fits, as_fit, labelled
from pysiren.results.predictions import reweighted

# Values and 68% errors: Planck 2018 (arXiv:1807.06209) and Riess et al. 2022 (arXiv:2112.04510).
_MEASUREMENTS = {"Planck": (67.4, 0.5, "#F7C6DA"), "SH0ES": (73.04, 1.04, "#BFE3B4")}
_GW170817 = (70.0, 8.0, 12.0)  # arXiv:1710.05835: the mode, and 68% below and above
# The masses that mark a feature, each with the features whose H0 it may follow.
_MASS_SCALES = {"m_t": ("spin",), "m_min_2": ("2",), "mu_g": ("peak",), "mu_g_high": ("high_peak",)}
_IMPLAUSIBLE_H0 = 200.0
_FEWEST_DRAWS = 20
_COSMOLOGIES = 100  # each takes 10 ms to tabulate


def hubble(fits: Fits, ax: Where = None, others: Mapping[str, ArrayLike] | None = None) -> Axes:
    """The posterior of each free Hubble constant, beside other measurements with 68% errors.

    `others` holds draws of H0 from elsewhere, such as a published posterior, by their labels.
    """
    fits, others = labelled(fits), others or {}
    curves = [(fit, name) for fit in fits.values() for name in fit.model.free_hubble]
    if not curves:
        raise PysirenError("The Hubble constant is fixed in every one of these fits.")
    ax = canvas.panel(ax, len(curves) + len(others) + 1)
    for number, (label, fit) in enumerate(fits.items()):
        for place, name in enumerate(fit.model.free_hubble):
            text = ("" if name == "H0" else f"{symbol(name)}, ") + fit_label(label, fit)
            # A fit has the same colour in every figure, so its Hubble constants differ in dashes.
            dashes = {"dashes": (4, 1.5, *(1, 1.5) * (place - 1))} if place else {}
            look = canvas.style(number) | dashes if len(fits) > 1 else canvas.style(place)
            ax.plot(*canvas.marginal(fit, name), label=text, **look)
    for number, (label, draws) in enumerate(others.items(), start=max(len(curves), len(fits))):
        values = numeric_column(pd.DataFrame({label: np.ravel(draws)}), label)
        if len(values) < _FEWEST_DRAWS or not np.isfinite(values).all():
            raise PysirenError(f"'{label}' needs at least {_FEWEST_DRAWS} draws, all finite.")
        ax.plot(*density_curve(values), ":", label=plain(label), **canvas.style(number))

    sirens = {name: h0 for fit in fits.values() for name, h0 in fit.sirens_alone().items()}
    for name, alone in sirens.items():
        ax.plot(*density_curve(alone), color="black", linewidth=0.9, label=f"{plain(name)} alone")
    priors = {str(fit.model.parameters[name]): fit.prior(name) for fit, name in curves}
    for number, prior in enumerate(priors.values()):
        x = prior.ppf(np.linspace(0.001, 0.999, 200))
        ax.plot(x, prior.pdf(x), ":", color=canvas.GREY, lw=0.9, label="" if number else "Prior")

    top = 1.12 * ax.get_ylim()[1]
    for name, (value, error, colour) in _MEASUREMENTS.items():
        ax.axvspan(value - error, value + error, color=colour, linewidth=0, zorder=0, label=name)
    if "GW170817" not in sirens:
        mode, *errors = _GW170817
        ax.errorbar(mode, 0.95 * top, xerr=np.c_[errors], fmt="k.", lw=0.9, label="GW170817")
    for number, truth in enumerate({f.truths["H0"] for f in fits.values() if "H0" in f.truths}):
        ax.axvline(truth, label=None if number else "Truth", **canvas.TRUTH)
    ax.set(xlabel=axis_label("H0"), ylabel="Posterior density", ylim=(0, top))
    ax.margins(x=0)
    canvas.legend(ax, above=True)
    return ax


def expansion(fits: Fits, ax: Where = None, z_max: float = 1.5) -> Axes:
    """The expansion rate H(z): medians and 90% bands."""
    fits, z = labelled(fits), canvas.redshifts(z_max)
    ax = canvas.panel(ax, len(fits))
    for number, (label, fit) in enumerate(fits.items()):
        # With several, the redshifts' own H0 is the one that only galaxies say much about.
        name = fit.model.hubble_of("redshift" if fit.model.galaxies else "mass")
        text = ("" if name == "H0" else f"{symbol(name)}, ") + fit_label(label, fit)
        rates = fit.hubble_parameter(z, name).values.reshape(-1, len(z))
        canvas.band(ax, z, rates, text, **canvas.style(number))
    if truths := next(iter(fits.values())).truths:
        shape = (truths[name] for name in SHAPE_PARAMETERS)
        ax.plot(z, truths["H0"] * expansion_rate(z, *shape), label="Truth", **canvas.TRUTH)
    ax.set(xlabel="Redshift $z$", ylabel=f"$H(z)$ ({unit('H0')})", xlim=(0, z_max), ylim=(0, None))
    canvas.legend(ax, above=True)
    return ax


def mass_distance(fit: Fit | PathLike, ax: Where = None, mass: str | None = None) -> Axes:
    """Each event's mass, distance and χ_eff with the population as its prior (medians and 90%), and
    the track of a source-frame mass scale, which H0 tilts."""
    ax, fit = canvas.panel(ax, height=3), as_fit(fit)
    weighted, probabilities = reweighted(fit), [0.5, 0.05, 0.95]
    x = weighted.event_quantiles("distance", probabilities).T / 1000
    y = weighted.event_quantiles("m1_det", probabilities).T
    errors = abs(y[1:] - y[0]), abs(x[1:] - x[0])
    ax.errorbar(x[0], y[0], *errors, fmt="none", ecolor="0.75", elinewidth=0.4, zorder=1)
    look = {"s": 12, "edgecolors": "0.2", "linewidths": 0.3, "zorder": 3}
    if "chi_eff" in fit.catalog.samples:
        chi = weighted.event_quantiles("chi_eff", [0.5])[:, 0]
        colours = {"cmap": "viridis", "plotnonfinite": True}
        dots = ax.scatter(x[0], y[0], c=chi, **look | colours)  # type: ignore[arg-type]
        bar = ax.figure.colorbar(dots, ax=ax, pad=0.02, aspect=30)
        bar.solids.set(rasterized=False, edgecolor="face")  # type: ignore[union-attr]
        bar.set_label(symbol("chi_eff"), size=ax.xaxis.label.get_fontsize())
        bar.ax.tick_params(labelsize=canvas.small(ax))
    else:
        ax.scatter(x[0], y[0], **look)  # type: ignore[arg-type]

    reach = 1.05 * x[2].max()
    if mass := mass or next((name for name in _MASS_SCALES if name in fit.model.parameters), None):
        _track(ax, fit, mass, np.linspace(0, reach, 80))
        canvas.legend(ax, above=True)
    ax.set(xlabel=axis_label("distance"), ylabel=axis_label("m1_det"))
    ax.set(xlim=(0, reach), ylim=(0, 1.08 * y[2].max()))
    canvas.warn_unconverged(ax, [fit])
    return ax


def _track(ax: Axes, fit: Fit, mass: str, distances: np.ndarray) -> None:
    """A source-frame mass as the detectors see it at these distances, in Gpc."""
    model, z = fit.model, np.geomspace(1e-4, 30, 200)
    varies = any(name in model.free for name in model.cosmology)
    points = fit.points(_COSMOLOGIES if varies else canvas.DRAWS)
    if mass not in points:
        raise unknown("parameter", mass, points.columns)
    own = [model.hubble[each] for each in _MASS_SCALES.get(mass, ()) if each in model.hubble]
    h0 = own[0] if own else model.hubble_of("mass")

    def seen(points: pd.DataFrame) -> Iterator[np.ndarray]:
        for _, alike in points.groupby(model.cosmology):
            tables = siren_distance(z, alike[[h0]].to_numpy(), alike.iloc[0].to_dict())[0]
            for point, table in zip(alike.to_dict("records"), tables, strict=True):
                redshift = np.interp(1000 * distances, table, z)
                evolution = point.get("xi_z", 0) if mass == "mu_g" else 0
                yield point[mass] * (1 + evolution * redshift) * (1 + redshift)

    label = f"{symbol(mass)}, redshifted"
    canvas.band(ax, distances, list(seen(points)), label, **canvas.style(0))
    (steep,) = seen(pd.DataFrame([points.median().to_dict() | {h0: _IMPLAUSIBLE_H0}]))
    label = f"If $H_0$ = {_IMPLAUSIBLE_H0:g}"
    ax.plot(distances, steep, "--", color=canvas.GREY, linewidth=0.9, label=label)
