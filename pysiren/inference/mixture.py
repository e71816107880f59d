"""A density that is fitted to weighted points, and is cheap both to draw from and to evaluate."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, log_ndtr, logsumexp, ndtri_exp, softmax

from pysiren.inference import settings

_LOGITS = np.linspace(-4, 4, 11)  # of the quantiles that a margin follows
_FAR = 1e4


@dataclass(frozen=True, eq=False)
class Margins:
    """For each coordinate, a rising curve to a score that is standard normal. It joins quantiles,
    and its tails are exponential, as those of a bounded parameter are in Stan's coordinates."""

    knots: np.ndarray  # (coordinate, knot)

    logits = np.concatenate([[-_FAR], _LOGITS, [_FAR]])

    @classmethod
    def fitted(cls, points: np.ndarray, weights: np.ndarray) -> Margins:
        order = np.argsort(points, axis=0).T
        ranks = np.cumsum(weights[order], axis=1) - weights[order] / 2
        columns = np.take_along_axis(points.T, order, axis=1)
        knots = np.array(
            [np.interp(expit(_LOGITS), *each) for each in zip(ranks, columns, strict=True)]
        )
        knots += _LOGITS * (1e-3 * np.ptp(knots, axis=1, keepdims=True) + 1e-12)  # parts ties
        reach = (knots[:, [2, -1]] - knots[:, [0, -3]]) / (_LOGITS[2] - _LOGITS[0])
        reach *= _FAR - _LOGITS[-1]
        return cls(np.column_stack([knots[:, 0] - reach[:, 0], knots, knots[:, -1] + reach[:, 1]]))

    def scores(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """And ln of the Jacobian, less ½ ln 2π for each coordinate."""
        logits, log_slopes = np.empty(points.T.shape), np.zeros(len(points))
        for k, (x, knots) in enumerate(zip(points.T, self.knots, strict=True)):
            piece = np.searchsorted(knots[1:-1], x)
            slopes = np.diff(self.logits) / np.diff(knots)
            logits[k] = self.logits[piece] + slopes[piece] * (x - knots[piece])
            log_slopes += np.log(slopes)[piece]
        log_tail = log_expit(-np.abs(logits))
        scores = np.copysign(ndtri_exp(log_tail), logits)
        return scores.T, log_slopes + np.sum(2 * log_tail + np.abs(logits) + scores**2 / 2, axis=0)

    def points(self, scores: np.ndarray) -> np.ndarray:
        logits = log_ndtr(scores.T) - log_ndtr(-scores.T)
        pairs = zip(logits, self.knots, strict=True)
        return np.transpose([np.interp(each, self.logits, knots) for each, knots in pairs])


@dataclass(frozen=True, eq=False)
class Mixture:
    """Normal components in the margins' scores."""

    margins: Margins
    shares: np.ndarray
    means: np.ndarray
    roots: np.ndarray  # the Cholesky factor of each covariance

    @classmethod
    def fitted(
        cls,
        points: np.ndarray,
        weights: np.ndarray,
        rng: np.random.Generator,
        parts: np.ndarray,
    ) -> Mixture:
        """By expectation–maximisation, from the `parts` of each point that components have at
        first. The largest is split while there are enough points for more."""
        weights = weights / weights.sum()
        margins, dimensions = Margins.fitted(points, weights), points.shape[1]
        scores, counts = margins.scores(points)[0], weights / np.sum(weights**2)
        parts = parts[np.argsort(-parts @ counts)[: settings.MAX_COMPONENTS]]
        fewest, most = settings.COMPONENTS
        wanted = fewest + counts.sum() / (settings.POINTS_PER_COMPONENT * dimensions)
        while len(parts) + 1 <= min(wanted, most):
            largest = parts[np.argmax(parts @ counts)]
            across = scores @ rng.standard_normal(size=(dimensions,))
            half = largest * (across > np.average(across, weights=largest * counts))
            largest -= half
            parts = np.vstack([parts, half])
        for _ in range(settings.EM_STEPS):
            mixture = cls(margins, *_normals(scores, parts * counts))
            if len(parts) == 1:
                break
            parts = softmax(mixture._log_parts(scores), axis=0)
        return mixture

    @classmethod
    def single(cls, points: np.ndarray) -> Mixture:
        """One component, for points of equal weight."""
        margins = Margins.fitted(points, np.full(len(points), 1 / len(points)))
        return cls(margins, *_normals(margins.scores(points)[0], np.ones((1, len(points)))))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        scores = rng.standard_normal((count, self.means.shape[1]))
        chosen = rng.choice(len(self.shares), count, p=self.shares)
        for k, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            scores[chosen == k] = mean + scores[chosen == k] @ root.T
        return self.margins.points(scores)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        scores, log_jacobian = self.margins.scores(points)
        return logsumexp(self._log_parts(scores), axis=0) + log_jacobian

    def parts(self, points: np.ndarray) -> np.ndarray:
        """Each component's share of the density, by component and point."""
        return softmax(self._log_parts(self.margins.scores(points)[0]), axis=0)

    def _log_parts(self, scores: np.ndarray) -> np.ndarray:
        parts = np.empty((len(self.shares), len(scores)))
        for k, inverse in enumerate(np.linalg.inv(self.roots)):
            white = (scores - self.means[k]) @ inverse.T
            parts[k] = np.log(np.diag(inverse)).sum() - np.einsum("ij,ij->i", white, white) / 2
        return parts + np.log(self.shares)[:, None]


def _normals(scores: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each keeps its own widths, since a mode may be narrow. Few points say little about its
    correlations, so those are drawn towards the ones that all have in common."""
    dimensions, totals = scores.shape[1], counts.sum(axis=1)
    counts, totals = counts[alive := totals >= min(totals.max(), 2)], totals[alive]
    means = counts @ scores / totals[:, None]
    scatters = np.array(
        [
            ((scores - mean).T * own) @ (scores - mean)
            for mean, own in zip(means, counts, strict=True)
        ]
    )
    common = (scatters.sum(axis=0) + dimensions * np.eye(dimensions)) / (totals.sum() + dimensions)
    variances = (np.einsum("kii->ki", scatters) + np.diag(common)) / totals[:, None]
    ratios, pull = np.sqrt(variances / np.diag(common)), settings.PULL * dimensions
    usual = ratios[:, :, None] * common * ratios[:, None]
    covariances = (scatters + pull * usual) / (totals + pull - 1)[:, None, None]
    shares = totals + dimensions
    return shares / shares.sum(), means, np.linalg.cholesky(covariances)
