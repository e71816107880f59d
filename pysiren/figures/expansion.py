"""Figures of the Hubble constant, and of how the masses measure it."""

import numpy as np
from matplotlib.axes import Axes

from pysiren.basics.errors import unknown
from pysiren.basics.files import PathLike
from pysiren.figures import canvas
from pysiren.figures.canvas import Where
from pysiren.figures.labels import axis_label, fit_label, plain, symbol, unit
from pysiren.physics.cosmology import SHAPE_PARAMETERS, expansion_rate, siren_distance
from pysiren.results.fits import Fit, Fits, as_fit, labelled
from pysiren.results.predictions import reweighted

# Values and 68% errors: Planck 2018 (arXiv:1807.06209) and Riess et al. 2022 (arXiv:2112.04510).
_MEASUREMENTS = {"Planck": (67.4, 0.5, canvas.PURPLE), "SH0ES": (73.04, 1.04, canvas.GREEN)}
_GW170817 = (70.0, 8.0, 12.0)  # arXiv:1710.05835: the mode, and 68% below and above
# The masses that mark a feature, each with the features whose H0 it may follow.
_MASS_SCALES = {"m_t": ("spin",), "m_min_2": ("2",), "mu_g": ("peak",), "mu_g_high": ("high_peak",)}
_IMPLAUSIBLE_H0 = 200.0
_CURVES = 100


def hubble(fits: Fits, ax: Where = None) -> Axes:
    """The posterior of each free Hubble constant, beside other measurements with 68% errors."""
    ax, fits = canvas.panel(ax), labelled(fits)
    curves = [(label, fit, name) for label, fit in fits.items() for name in fit.model.free_hubble]
    for number, (label, fit, name) in enumerate(curves):
        text = fit_label(label, fit) + ("" if name == "H0" else f", {symbol(name)}")
        ax.plot(*canvas.density_curve(fit.draws(name)), label=text, **canvas.style(number))

    sirens = {name: h0 for fit in fits.values() for name, h0 in fit.sirens_alone().items()}
    for name, alone in sirens.items():
        curve = canvas.density_curve(alone)
        ax.plot(*curve, color="black", linewidth=1, label=f"{plain(name)} alone")
    priors = {str(fit.model.parameters[name]): fit.prior(name) for _, fit, name in curves}
    for number, prior in enumerate(priors.values()):
        x = prior.ppf(np.linspace(0.001, 0.999, 200))
        ax.plot(x, prior.pdf(x), ":", color=canvas.GREY, label="" if number else "Prior")

    top = 1.12 * ax.get_ylim()[1]
    for name, (value, error, colour) in _MEASUREMENTS.items():
        ax.axvspan(value - error, value + error, color=colour, alpha=0.45, linewidth=0, label=name)
    if "GW170817" not in sirens:
        mode, *errors = _GW170817
        ax.errorbar(mode, 0.95 * top, xerr=np.c_[errors], fmt="ko", markersize=4, label="GW170817")
    for number, truth in enumerate({f.truths["H0"] for f in fits.values() if "H0" in f.truths}):
        ax.axvline(truth, label=None if number else "Truth", **canvas.TRUTH)
    ax.set(xlabel=axis_label("H0"), ylabel="Posterior density", ylim=(0, top))
    ax.margins(x=0)
    canvas.legend(ax, above=True)
    return ax


def expansion(fits: Fits, ax: Where = None, z_max: float = 1.5) -> Axes:
    """The expansion rate H(z): medians and 90% bands."""
    ax, fits, z = canvas.panel(ax), labelled(fits), np.linspace(0, z_max, 60)
    for number, (label, fit) in enumerate(fits.items()):
        # With several, the redshifts' own H0 is the one that the data say least about.
        name = fit.model.hubble_of("mass")
        text = fit_label(label, fit) + ("" if name == "H0" else f", {symbol(name)}")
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
    ax, fit = canvas.panel(ax, (7, 5)), as_fit(fit)
    weighted, probabilities = reweighted(fit), [0.5, 0.05, 0.95]
    x = weighted.event_quantiles("distance", probabilities).T / 1000
    y = weighted.event_quantiles("m1_det", probabilities).T
    errors = abs(y[1:] - y[0]), abs(x[1:] - x[0])
    ax.errorbar(x[0], y[0], *errors, fmt="none", ecolor="0.75", elinewidth=0.6, zorder=1)
    look = {"s": 24, "edgecolors": "0.2", "linewidths": 0.4, "zorder": 3}
    if "chi_eff" in fit.catalog.samples:
        chi = weighted.event_quantiles("chi_eff", [0.5])[:, 0]
        colours = {"cmap": "viridis", "plotnonfinite": True}
        dots = ax.scatter(x[0], y[0], c=chi, **look | colours)  # type: ignore[arg-type]
        ax.figure.colorbar(dots, ax=ax, label=symbol("chi_eff"))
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
    points, model, z = fit.points(_CURVES), fit.model, np.geomspace(1e-4, 30, 200)
    if mass not in points:
        raise unknown("parameter", mass, points.columns)
    own = [model.hubble[each] for each in _MASS_SCALES.get(mass, ()) if each in model.hubble]
    h0 = own[0] if own else model.hubble_of("mass")

    def seen(point: dict[str, float]) -> np.ndarray:
        redshift = np.interp(1000 * distances, siren_distance(z, point[h0], point)[0], z)
        evolution = point.get("xi_z", 0) if mass == "mu_g" else 0
        return point[mass] * (1 + evolution * redshift) * (1 + redshift)

    tracks = [seen(point) for point in points.to_dict("records")]
    canvas.band(ax, distances, tracks, f"{symbol(mass)}, redshifted", color=canvas.BLUE)
    steep = seen(points.median().to_dict() | {h0: _IMPLAUSIBLE_H0})
    label = f"The same if $H_0$ = {_IMPLAUSIBLE_H0:g}"
    ax.plot(distances, steep, "--", color=canvas.GREY, label=label)
