"""How much of a population's detectable part lies where no injection was drawn.

The selection term counts nothing there. To estimate what it misses, a smooth detection probability
is fitted to the found injections and carried beyond their region by probes: stand-in injections.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import log_expit, logsumexp, softmax
from scipy.stats import qmc

from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.regions import (
    Columns,
    inside,
    log_smooth_population,
    log_smooth_terms,
    smooth_weights,
)
from pysiren.engine.samples import Samples, make_samples
from pysiren.inference.weights import chances
from pysiren.physics.spins import Array

_PROBES = 2**15
_FITTED_INJECTIONS = 20_000
_PROBES_IN_A_FIT = 400
# What leaving out the probes may gain in ln L. An estimate must not bend a sound fit, in which that
# is about 1, but a flexible model can gain hundreds.
ALLOWED_GAIN = 4
# Events that are too light are often cut by hand, so their absence says nothing.
_UPPER_BOUNDS = ("m1_source_max", "m1_det_max", "redshift_max")
_LARGE_SHIFT = 0.25  # of H0, in standard deviations
_LARGE_SHARE = 0.05  # the estimate is too rough to judge R0 more finely
_SHOWN = ("m2_source_min", "m1_source_max", "mass_ratio_min", "redshift_max", "spin_max")


def uncovered_share(catalog: Catalog, log_likelihood: Callable[[Catalog], ArrayLike]) -> Array:
    """At each point, the share of the detectable population outside `catalog.coverage`.

    `log_likelihood(some_catalog)` gives ln L at the points, without a guard. It is called for two
    catalogs that differ only in their selection term, so any model will do. The result is empty
    if the catalog records no coverage.
    """
    if not catalog.coverage:
        return np.empty(0)
    probes, within = _probes(catalog)
    event = catalog.select_events(catalog.names[:1])
    covered, whole = (
        np.asarray(log_likelihood(replace(event, injections=table, n_generated=_PROBES)))
        for table in (
            xr.Dataset({name: ("injection", values[rows]) for name, values in probes.items()})
            for rows in (within, slice(None))
        )
    )
    return np.maximum(-np.expm1(whole - covered), 0)


def beyond_injections(catalog: Catalog, spin_columns: Sequence[str]) -> Samples | None:
    """A few probes, without spins, whose sum is the part of ξ that is too heavy or too far for the
    injections. None if the catalog has no such bound, or if the user has waived it."""
    bounds = {name: x for name, x in catalog.coverage.items() if name in _UPPER_BOUNDS}
    if not bounds or "population-coverage" in catalog.record.accepted:
        return None
    probes, within = _probes(catalog)
    found = {str(name): column.values for name, column in catalog.injections.items()}
    real, weights = np.exp(log_smooth_terms(found)), np.exp(log_smooth_terms(probes))
    scale = real.sum() / catalog.n_generated / weights[within].sum()
    if not (weights := weights * ~inside(probes, bounds)).any():
        return None
    chance = chances(weights / weights.sum(), _PROBES_IN_A_FIT)
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chance)), prepend=0))
    columns = {name: probes[name][rows] for name in ("m1_det", "m2_det", "distance")}
    columns |= dict.fromkeys(spin_columns, np.full(len(rows), np.nan))
    inverse_reference = scale * np.exp(-probes["log_reference"][rows]) / chance[rows]
    return make_samples(columns, np.zeros(len(rows), dtype=int), inverse_reference)


def log_coverage_factor(gain: Array) -> Array:
    """What a fit takes back of the `gain` in ln L: all but ALLOWED_GAIN, with a rounded corner."""
    return -np.logaddexp(0, 2 * (gain - ALLOWED_GAIN)) / 2


def coverage_problem(catalog: Catalog, shares: Array, hubble: Mapping[str, Array]) -> str:
    """What is wrong, given `uncovered_share` and each free H0 at posterior draws; or nothing.

    Counting the missed part would multiply the likelihood by (1 − share)^N, and R0 by 1 − share.
    """
    known = np.isfinite(shares)
    if not known.any():
        return ""
    weights = softmax(len(catalog.names) * np.log1p(-np.minimum(shares[known], 0.999)))
    shifts = {
        name: (weights @ x[known] - x[known].mean()) / x[known].std()
        for name, x in hubble.items()
        if np.ptp(x[known]) > 0
    }
    effects = [
        f"move {name} by about {shift:+.1f} standard deviations"
        for name, shift in shifts.items()
        if abs(shift) >= _LARGE_SHIFT
    ]
    # R0 is known no better than by counting the events.
    if (share := weights @ shares[known]) > max(_LARGE_SHARE, len(catalog.names) ** -0.5):
        effects.append(f"lower R0 by about {share:.0%}")
    if not effects:
        return ""
    region = ", ".join(f"{k} = {v:.3g}" for k, v in catalog.coverage.items() if k in _SHOWN)
    return (
        f"About {np.mean(shares[known]):.1%} of the detectable population lies outside the range "
        f"of the injections ({region}). Counting it would {' and '.join(effects)}. Use injections "
        "that reach further, or priors that keep the population within them. If you know better, "
        "add --accept population-coverage."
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
    if "a_1" in found or "chi_eff" in found:
        x |= {"a_1": u[:, 3], "a_2": u[:, 4]}
        x |= {"cos_tilt_1": 2 * u[:, 5] - 1, "cos_tilt_2": 2 * u[:, 6] - 1}
    # The probes are flat in ln m1, q and ln d, so their density is ∝ 1/(m1² d).
    log_draw = -np.log(m1**2 * distance)
    found_rows = np.flatnonzero(inside(found, catalog.coverage) & (found["distance"] > near))
    found_rows = found_rows[:: 1 + found_rows.size // _FITTED_INJECTIONS]
    covered = inside(x, catalog.coverage)
    shape = _fit_detection(
        {name: values[found_rows] for name, values in found.items()},
        {name: values[covered] for name, values in x.items()},
    )
    x["log_reference"] = log_draw - np.maximum(_log_detection(shape, x)[0], -200)
    return x, covered


def _log_detection(shape: Array, x: Columns) -> tuple[Array, Array]:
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


def _fit_detection(found: Columns, probes: Columns) -> Array:
    """Maximise the likelihood of the found injections, reweighted to one smooth population."""
    weights, prior = smooth_weights(found), log_smooth_population(probes)

    def cost(shape: Array) -> tuple[float, Array]:
        probed, probed_slopes = _log_detection(shape, probes)
        seen, seen_slopes = _log_detection(shape, found)
        gradient = probed_slopes @ softmax(prior + probed) - seen_slopes @ weights
        return float(logsumexp(prior + probed) - seen @ weights), gradient

    start = [np.log(np.median(found["distance"])) + 1, 0.8, 1.5, 0.5, 0.5, 3, 2]
    bounds = [(0, 15), (0, 1.5), (0, 6), (-2, 4), (0, 3), (0.5, 30), (0.2, 30)]
    return minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).x
