"""The galaxies' contrast, averaged over each event's samples at every H0.

Under a population, that is what the galaxies multiply an event's likelihood by. It makes a stand-in
that a few samples can follow, and it shows whether all of them are enough.
"""

from dataclasses import replace
from itertools import pairwise, starmap

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.catalog import Catalog
from pysiren.engine.samples import Samples
from pysiren.engine.sight import Sight
from pysiren.inference import settings
from pysiren.inference.likelihood import Likelihood
from pysiren.models.model import Model
from pysiren.physics.cosmology import SPEED_OF_LIGHT, log_scaled_distance, siren_distance

# Unlike a population's, the galaxies' noise changes from one H0 to the next, and makes false peaks.
# It may be this share of the guard's variance, over all but the second share of the posterior.
_ALLOWED_NOISE, _NOISY_SHARE = 0.25, 0.1
_POINTS = 200  # of a posterior, each of which may need a table of distances


def check_overlap(catalog: Catalog, model: Model) -> None:
    """Refuse galaxies that no event can come from. A prior with none is the spectral siren."""
    if (galaxies := model.galaxies) is None:
        return
    sight = Sight.of(catalog, galaxies).take(slice(catalog.offsets[-1]))
    *_, first, last = sight.windows(sight.shifts(model))
    if galaxies.contrast.shape[1] > 1 and np.all(first == last) and model.free_hubble:
        raise PysirenError(
            f"The galaxies of {galaxies} overlap with no event: at every H0, each sample lies "
            "beyond them or in a pixel without them. Check the positions and the redshifts."
        )


def _shares(likelihood: Likelihood, samples: Samples, values: np.ndarray) -> np.ndarray:
    """Each row's part of its group's sum without galaxies, on average at some of the `values`."""
    points = values[:: -(-len(values) // settings.HOST_POINTS)]
    weights = likelihood.evaluator(replace(samples, sight=None), weights=True)(points).weights
    weights += 1e-300
    totals = np.add.reduceat(weights, samples.starts[:-1], axis=1)
    return np.mean(weights / totals[:, samples.group], axis=0)


def pooled(likelihood: Likelihood, values: np.ndarray) -> Samples:
    """All the samples, with each event's in a few shells of distance that share one table: their
    mean contrast under the populations at these `values`."""
    samples = likelihood.samples
    if (sight := samples.sight) is None:
        return samples
    events = samples.take(slice(samples.starts[-2]))
    shares, shifts = _shares(likelihood, events, values), sight.shifts(likelihood.model)
    shares += settings.HOST_SPREAD / np.diff(events.starts)[events.group]
    line, means = np.empty(len(events), dtype=int), list[np.ndarray]()
    for start, end in pairwise(events.starts):
        order = start + np.argsort(sight.position[start:end])
        rank = (np.cumsum(shares[order]) - shares[order] / 2) / shares[order].sum()
        for rows in np.split(order, np.flatnonzero(np.diff(rank * settings.SHELLS // 1)) + 1):
            line[rows] = len(means)
            means.append(sight.take(rows).moments(shares[rows] / shares[rows].sum(), shifts)[0])
    return replace(samples, sight=sight.replaced(line, np.array(means), shifts))


def host_curves(likelihood: Likelihood, values: np.ndarray) -> xr.Dataset:
    """By event and H0: ln of the galaxies' factor on its likelihood, and the Monte-Carlo variance
    that they add. Only the galaxies move with this H0; the population is that at the `values`."""
    samples, sight = likelihood.samples, likelihood.samples.sight
    assert sight
    shares, shifts = _shares(likelihood, samples, values), sight.shifts(likelihood.model)
    groups = list(starmap(slice, pairwise(samples.starts)))
    found = [sight.take(rows).moments(shares[rows], shifts) for rows in groups]
    sums, squares = np.maximum(np.swapaxes(found, 0, 1), 1e-30)
    added = (
        np.minimum(squares / sums**2, 1) - np.add.reduceat(shares**2, samples.starts[:-1])[:, None]
    )
    dims = "event", "H0"
    return xr.Dataset(
        {"log_factor": (dims, np.log(sums[:-1] / sums[-1])), "variance": (dims, added[:-1])},
        {
            "event": likelihood.catalog.names,
            "H0": SPEED_OF_LIGHT * np.exp(sight.spacing * np.array(shifts)),
        },
    )


def apparent_hubble(catalog: Catalog, model: Model, values: np.ndarray) -> np.ndarray:
    """At some of the `values`, the H0 of those curves: H0 d_L / d_GW at the median distance."""
    points = pd.DataFrame(values[:: -(-len(values) // _POINTS)], columns=list(model.parameters))
    z, distance = np.geomspace(1e-4, 100, 2000), np.median(catalog.samples["distance"])
    found = []
    for _, alike in points.groupby(model.cosmology):
        point, hubble = alike.iloc[0].to_dict(), alike[[model.hubble["redshift"]]].to_numpy()
        tables, scaled = siren_distance(z, hubble, point)[0], np.exp(log_scaled_distance(z, point))
        found += [np.interp(distance, np.maximum.accumulate(each), scaled) for each in tables]
    return SPEED_OF_LIGHT * np.array(found) / distance


def host_problems(likelihood: Likelihood, curves: xr.Dataset, values: np.ndarray) -> list[str]:
    """A problem if the samples cannot resolve the galaxies where H0 lies, or where it might."""
    hubble, total = curves["H0"].values, curves.sum("event")
    variance = total["variance"].values.clip(0)
    noisy = variance > _ALLOWED_NOISE * likelihood.model.guard.max_variance
    # The logarithm of a noisy sum is too low by half its variance, and may be lower by chance.
    possible = softmax(
        total["log_factor"].values + variance / 2 + np.sqrt(variance) + np.log(hubble)
    )
    drawn = apparent_hubble(likelihood.catalog, likelihood.model, values)
    if max(possible @ noisy, np.interp(drawn, hubble, noisy).mean()) < _NOISY_SHARE:
        return []
    worst = curves["variance"][:, noisy].mean("H0").to_series().idxmax()
    return [
        f"The galaxies are too sharp for the samples: for H0 between {hubble[noisy][0]:.0f} and "
        f"{hubble[noisy][-1]:.0f} they add up to {variance.max():.2g} to the variance of ln L, "
        f"chiefly through {worst}. That makes false peaks, and can hide the true one. Use more "
        "samples, or build the prior with a larger --smooth or a smaller --nside."
    ]
