"""The demo: simulate a catalog, fit it, and compare the answer with the truth."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import pysiren
from pysiren.files import PathLike, atomic_output, check_output
from pysiren.result import Fit
from pysiren.simulation.catalogs import simulate
from pysiren.simulation.presets import PRESETS

logger = logging.getLogger(__name__)

_H0_LABEL = r"$H_0$ (km s$^{-1}$ Mpc$^{-1}$)"
_MASS_SCALES = {"mu_g": "Mass of the peak", "m_t": "Mass of the spin transition"}


def demo(folder: PathLike = "pysiren-demo", seed: int = 1, overwrite: bool = False) -> Fit:
    """Simulate and fit the preset `demo`, and write catalog.nc, fit.nc and H0.png to `folder`."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    catalog_file, fit_file, plot_file = (
        check_output(Path(folder, name), overwrite) for name in ("catalog.nc", "fit.nc", "H0.png")
    )
    logger.info("Simulating %d events and their injections.", PRESETS["demo"].events)
    catalog = simulate("demo", seed=seed)
    fit = pysiren.fit(catalog, PRESETS["demo"].model, seed=seed)

    # Nothing is written before the fit ends, so an interrupted demo can simply be run again.
    fit.save(fit_file, overwrite)
    catalog.save(catalog_file, overwrite)
    posterior = fit.tree["posterior"].to_dataset()
    verdict = _verdict(posterior, catalog.truths, fit.converged)
    with atomic_output(plot_file, overwrite) as scratch:
        _plot(posterior, catalog.truths, verdict).savefig(scratch, dpi=150)

    print(fit.summary())
    print(f"\n{verdict}\nWrote {catalog_file}, {fit_file} and {plot_file}.")
    return fit


def _verdict(posterior: xr.Dataset, truths: Mapping[str, float], converged: bool) -> str:
    low, median, high = np.quantile(posterior["H0"], [0.05, 0.5, 0.95])
    return (
        f"{'' if converged else 'NOT CONVERGED: '}"
        f"H0 = {median:.0f} +{high - median:.0f} -{median - low:.0f} km/s/Mpc (median, 90%); "
        f"the truth is {truths['H0']:g}."
    )


def _plot(posterior: xr.Dataset, truths: Mapping[str, float], title: str) -> Figure:
    """The posterior of H0, and its trade-off with the two mass scales that measure it."""
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    figure.suptitle(title)
    marginal, *joints = figure.subplots(1, 3, sharex=True)
    H0 = posterior["H0"].values.ravel()

    marginal.hist(H0, bins=30, density=True, alpha=0.7, label="posterior")
    marginal.axvline(truths["H0"], color="black", label="truth")
    marginal.set(xlabel=_H0_LABEL, ylabel="Posterior density")
    marginal.legend(frameon=False)
    for axes, (name, label) in zip(joints, _MASS_SCALES.items(), strict=True):
        axes.plot(H0, posterior[name].values.ravel(), ".", markersize=3, alpha=0.3)
        axes.plot(truths["H0"], truths[name], "+", color="black", markersize=14, markeredgewidth=2)
        axes.set(xlabel=_H0_LABEL, ylabel=rf"{label} ($M_\odot$)")
    return figure
