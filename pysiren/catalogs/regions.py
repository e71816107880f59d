"""The region that the injections were drawn from, and what lies outside it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pysiren.catalogs.catalog import Catalog
from pysiren.physics.frames import PLANCK15_LAL
from pysiren.physics.spins import Array

Columns = Mapping[str, Array]
# A bound is known no better than the spread of this many of the injections nearest to it.
_NEAREST = 20
_SAMPLES_JUDGED = 500


def _extents(x: Columns) -> dict[str, Array]:
    z = PLANCK15_LAL.redshift(x["distance"])
    extents = {
        "m1_source_max": x["m1_det"] / (1 + z),
        "m2_source_min": x["m2_det"] / (1 + z),
        "m1_det_max": x["m1_det"],
        "m2_det_min": x["m2_det"],
        "mass_ratio_min": x["m2_det"] / x["m1_det"],
        "redshift_max": z,
    }
    extents |= {"m1_source_min": extents["m1_source_max"], "redshift_min": z}
    extents |= {"mass_ratio_max": extents["mass_ratio_min"]}
    return extents | ({"spin_max": np.maximum(x["a_1"], x["a_2"])} if "a_1" in x else {})


def covered_region(x: Columns) -> dict[str, float]:
    """The bounds of these rows, with the source frame that of Planck15_LAL."""
    return {k: float(v.max() if k.endswith("max") else v.min()) for k, v in _extents(x).items()}


def inside(x: Columns, region: Mapping[str, float]) -> NDArray[np.bool_]:
    tests = [
        values <= region[k] if k.endswith("max") else values >= region[k]
        for k, values in _extents(x).items()
        if k in region
    ]
    return np.logical_and.reduce([np.ones(len(x["distance"]), dtype=bool), *tests])


def shares_outside(catalog: Catalog) -> dict[str, Array]:
    """For each bound on masses and redshift, in words, the share of each event beyond it."""
    if not catalog.coverage:
        return {}
    place = ("m1_det", "m2_det", "distance")
    found = _extents({name: catalog.injections[name].values for name in place})
    rows = [
        np.arange(start, end, max((end - start) // _SAMPLES_JUDGED, 1))
        for start, end in zip(catalog.offsets[:-1], catalog.offsets[1:], strict=True)
    ]
    event = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
    x = {k: catalog.samples[k].values[np.concatenate(rows)] for k in (*place, "log_reference")}
    log_weights = 2 * np.log(x["distance"]) - x["log_reference"]
    largest = np.maximum.reduceat(log_weights, np.searchsorted(event, np.arange(len(rows))))
    weights = np.exp(log_weights - largest[event])
    shares = {}
    for key, values in _extents(x).items():
        if key in catalog.coverage:
            sign, bound = (1 if key.endswith("max") else -1), catalog.coverage[key]
            outward = sign * np.log(found[key])
            nearest = np.partition(outward, -min(_NEAREST, len(outward)))[-_NEAREST:]
            beyond = sign * np.log(values / bound) > np.ptp(nearest)
            words = f"{key[:-4]} {'>' if sign > 0 else '<'} {bound:.3g}"
            shares[words] = np.bincount(event, weights * beyond) / np.bincount(event, weights)
    return shares


def log_smooth_population(x: Columns) -> Array:
    """Per unit ln m1, q and ln d; near enough to usual draws to keep their weights tame."""
    return np.log(x["m2_det"] / x["m1_det"] ** 2 * x["distance"] ** 2)


def log_smooth_terms(found: Columns) -> Array:
    """ln of each row's term in the detected fraction of that population."""
    jacobian = np.log(found["m1_det"] ** 2 * found["distance"])
    return log_smooth_population(found) - jacobian - found["log_reference"]


def smooth_weights(found: Columns) -> Array:
    """Weights, with a sum of 1, that turn found injections into that population's detections."""
    weights = np.exp((log_weights := log_smooth_terms(found)) - log_weights.max())
    return weights / weights.sum()


def detections(found: Columns, loudness: Columns, runs: pd.Categorical) -> dict[str, Any]:
    """How detections are spread: percentiles of each kind of `loudness`, and each run's share."""
    weights = smooth_weights(found)
    weights = np.minimum(weights, np.quantile(weights, 0.99))  # so that a few cannot decide it
    summary: dict[str, Any] = {}
    for name, values in loudness.items():
        if (known := np.isfinite(values) & (weights > 0)).any():
            order = np.argsort(values[known])
            below = np.cumsum(weights[known][order])
            places = np.searchsorted(below, np.linspace(0, 1, 101) * below[-1])
            summary[name] = values[known][order[places]].tolist()
    if not runs.isna().any():
        shares = pd.Series(weights).groupby(runs, observed=True).sum() / weights.sum()
        summary["runs"] = shares.to_dict()
    return summary
