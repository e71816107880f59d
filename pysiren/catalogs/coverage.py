"""How much of a population's detectable part lies where no injection was drawn.

The selection term counts nothing there. To estimate what it misses, a smooth detection probability
is fitted to the found injections and carried beyond their region by probes: stand-in injections.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import log_expit, logsumexp, softmax
from scipy.stats import qmc

from pysiren.catalogs.catalog import Catalog
from pysiren.readers.frames import PLANCK15_LAL
from pysiren.spins import Array

_Columns = Mapping[str, Array]
_PROBES = 2**15
_FITTED_INJECTIONS = 20_000
# A share beyond the first, or a shift of H0 beyond the second (in standard deviations), matters.
_LARGE_SHARE, _LARGE_SHIFT = 0.05, 0.25


def _extents(x: _Columns) -> dict[str, Array]:
    z = PLANCK15_LAL.redshift(x["distance"])
    return {
        "m1_source_max": x["m1_det"] / (1 + z),
        "m2_source_min": x["m2_det"] / (1 + z),
        "m1_det_max": x["m1_det"],
        "m2_det_min": x["m2_det"],
        "mass_ratio_min": x["m2_det"] / x["m1_det"],
        "redshift_max": z,
    }


def covered_region(x: _Columns, rows: NDArray[np.bool_]) -> dict[str, float]:
    """The bounds of these rows, with the source frame that of Planck15_LAL."""
    extents = _extents({name: values[rows] for name, values in x.items()})
    return {k: float(v.max() if k.endswith("max") else v.min()) for k, v in extents.items()}


def _inside(x: _Columns, region: Mapping[str, float]) -> NDArray[np.bool_]:
    extents = _extents(x)
    tests = [extents[k] <= v if k.endswith("max") else extents[k] >= v for k, v in region.items()]
    return np.logical_and.reduce(tests)


def uncovered_share(catalog: Catalog, log_likelihood: Callable[[Catalog], ArrayLike]) -> Array:
    """At each point, the share of the detectable population outside `catalog.coverage`.

    `log_likelihood(some_catalog)` gives ln L at the points, without a guard. It is called for two
    catalogs that differ only in their selection term, so any model will do. The result is empty
    if the catalog records no coverage.
    """
    if not catalog.coverage:
        return np.empty(0)
    probes, inside = _probes(catalog)
    event = catalog.select_events(catalog.names[:1])
    covered, whole = (
        np.asarray(log_likelihood(replace(event, injections=table, n_generated=_PROBES)))
        for table in (
            xr.Dataset({name: ("injection", values[rows]) for name, values in probes.items()})
            for rows in (inside, slice(None))
        )
    )
    return np.maximum(-np.expm1(whole - covered), 0)


def coverage_warning(catalog: Catalog, shares: Array, h0: ArrayLike | None = None) -> str | None:
    """What to tell the user, given `uncovered_share` and H0 at posterior draws; None if nothing.

    Counting the missed part would multiply the likelihood by (1 − share)^N. That matters if it
    would move H0, or if the share is large.
    """
    known = np.isfinite(shares)
    if not known.any():
        return None
    share, shift = float(np.median(shares[known])), 0.0
    if h0 is not None and np.ptp(values := np.asarray(h0)[known]) > 0:
        log_weights = len(catalog.names) * np.log1p(-np.minimum(shares[known], 0.999))
        shift = float((softmax(log_weights) @ values - values.mean()) / values.std())
    if share < _LARGE_SHARE and abs(shift) < _LARGE_SHIFT:
        return None
    region = catalog.coverage
    effect = f" Counting it would move H0 by about {shift:+.1f} σ." if abs(shift) >= 0.05 else ""
    return (
        f"About {share:.1%} of the detectable population lies outside the injections, which cover "
        f"source-frame masses of {region['m2_source_min']:.3g} to {region['m1_source_max']:.3g} "
        f"and redshifts up to {region['redshift_max']:.2g}.{effect} Use injections that reach "
        "further, or narrow the priors on the mass range."
    )


def _probes(catalog: Catalog) -> tuple[dict[str, Array], NDArray[np.bool_]]:
    """Stand-in injections over a wide region, whose reference density holds 1/p_det; and which of
    them the catalog covers."""
    found = {str(name): column.values for name, column in catalog.injections.items()}
    near, far = np.quantile(found["distance"], [0.0005, 1]) * [0.7, 2.5]
    low, high = np.log([[2, 0.03, near], [max(1000, 2 * found["m1_det"].max()), 1, far]])
    u = qmc.Sobol(7, rng=0).random(_PROBES)
    m1, _, distance = np.exp(low + (high - low) * u[:, :3]).T
    q = 0.03 + 0.97 * u[:, 1]
    x = {"m1_det": m1, "m2_det": q * m1, "distance": distance}
    # The probes are flat in ln m1, q and ln d, so their density is ∝ 1/(m1² d).
    log_draw = -np.log(m1**2 * distance)
    found_rows = np.flatnonzero(_inside(found, catalog.coverage) & (found["distance"] > near))
    found_rows = found_rows[:: 1 + found_rows.size // _FITTED_INJECTIONS]
    covered = _inside(x, catalog.coverage)
    shape = _fit_detection(
        {name: values[found_rows] for name, values in found.items()},
        {name: values[covered] for name, values in x.items()},
    )
    x["log_reference"] = log_draw - np.maximum(_log_detection(shape, x)[0], -200)
    if "a_1" in found or "chi_eff" in found:
        x |= {"a_1": u[:, 3], "a_2": u[:, 4]}
        x |= {"cos_tilt_1": 2 * u[:, 5] - 1, "cos_tilt_2": 2 * u[:, 6] - 1}
    return x, covered


def _log_detection(shape: Array, x: _Columns) -> tuple[Array, Array]:
    """ln p_det up to a constant, and its derivative by each element of `shape`.

    It is a step in ln d, at a reach that rises, then falls, with mass.
    """
    reach, rise, fall, turn, asymmetry, steepness, tail = shape
    total = x["m1_det"] + x["m2_det"]
    mass, symmetry = np.log(total / 100), np.log(4 * x["m1_det"] * x["m2_det"] / total**2)
    bend = log_expit(2 * (turn - mass)) / 2
    margin = reach + rise * mass + fall * bend + asymmetry * symmetry - np.log(x["distance"])
    step = log_expit(steepness * margin)
    slope = -tail * np.expm1(step)
    by_reach = [np.ones(len(mass)), mass, bend, -fall * np.expm1(2 * bend), symmetry]
    return tail * step, np.vstack([steepness * slope * np.array(by_reach), slope * margin, step])


def _fit_detection(found: _Columns, probes: _Columns) -> Array:
    """Maximise the likelihood of the found injections, reweighted to one smooth population."""

    def log_population(x: _Columns) -> Array:
        """Per unit ln m1, q and ln d; near enough to usual draws to keep the weights tame."""
        return np.log(x["m2_det"] / x["m1_det"] ** 2 * x["distance"] ** 2)

    log_weights = log_population(found) - np.log(found["m1_det"] ** 2 * found["distance"])
    log_weights -= found["log_reference"]
    weights = np.exp(log_weights - logsumexp(log_weights))
    prior = log_population(probes)

    def cost(shape: Array) -> tuple[float, Array]:
        probed, probed_slopes = _log_detection(shape, probes)
        seen, seen_slopes = _log_detection(shape, found)
        gradient = probed_slopes @ softmax(prior + probed) - seen_slopes @ weights
        return float(logsumexp(prior + probed) - seen @ weights), gradient

    start = [np.log(np.median(found["distance"])) + 1, 0.8, 1.5, 0.5, 0.5, 3, 2]
    bounds = [(0, 15), (0, 1.5), (0, 6), (-2, 4), (0, 3), (0.5, 30), (0.2, 30)]
    return minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).x
