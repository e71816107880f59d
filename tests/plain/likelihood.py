"""The Monte-Carlo likelihood of a catalog, its variance and the guard."""

from functools import lru_cache

import numpy as np

from plain.models import Columns, detector_frame_density


class Likelihood:
    """The likelihood of one catalog, with everything that no parameter changes computed once."""

    def __init__(self, catalog):
        self.counts = catalog.events["n_samples"].to_numpy()
        self.starts = np.cumsum(self.counts) - self.counts
        self.n_generated, self.observing_time = catalog.n_generated, catalog.observing_time
        self.samples, self.injections = (
            Columns({name: column.to_numpy() for name, column in table.items()})
            for table in (catalog.samples, catalog.injections)
        )

    @staticmethod
    def weights(model, point, x):
        return detector_frame_density(model, point, x) * np.exp(-x["log_reference"])

    def __call__(self, model, point):
        """ln L and its Monte-Carlo variance V; (−∞, ∞) if an event or ξ gets no weight."""
        w = self.weights(model, point, self.samples)
        found = self.weights(model, point, self.injections)
        sums, found_sum = np.add.reduceat(w, self.starts), found.sum()
        if (sums == 0).any() or found_sum == 0:
            return -np.inf, np.inf
        n = len(self.counts)
        value = np.log(sums / self.counts).sum() - n * np.log(found_sum / self.n_generated)
        events = np.sum((w / np.repeat(sums, self.counts)) ** 2) - np.sum(1 / self.counts)
        selection = np.sum((found / found_sum) ** 2) - 1 / self.n_generated
        return value, events + n**2 * selection

    def guarded(self, model, point, max_variance=4.0):
        """ln (L × guard): what a sampler adds to the log prior."""
        value, variance = self(model, point)
        return value + log_guard(variance, max_variance)

    def sensitive_volume_time(self, model, point):
        """VT in Gpc³ yr: the expected number of detections over the local rate."""
        found = self.weights(model, point, self.injections)
        return self.observing_time * found.sum() / self.n_generated


_likelihood_of = lru_cache(maxsize=4)(Likelihood)


def log_likelihood(catalog, model, point):
    """ln L and V on all samples, with sharp edges and no guard."""
    return _likelihood_of(catalog)(model, point)


def sensitive_volume_time(catalog, model, point):
    return _likelihood_of(catalog).sensitive_volume_time(model, point)


def log_guard(variance, max_variance=4.0):
    """ln [exp(−16 max(x − 1, 0)²) / (1 + x¹⁰)], with x = V / max_variance."""
    x = variance / max_variance
    return -16 * np.maximum(x - 1, 0) ** 2 - np.log1p(x**10)
