"""Choosing a small weighted subset of the samples that reproduces their sums near the posterior."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import pairwise, starmap

import numpy as np

from pysiren.engine.evaluate import Evaluator
from pysiren.engine.samples import Samples, even_rows
from pysiren.inference import settings
from pysiren.inference.hosts import pooled
from pysiren.inference.likelihood import Exact, Likelihood
from pysiren.inference.settings import Recipe
from pysiren.inference.weights import chances

_COMPONENTS = 6


def sparseness(events: int) -> float:
    """The posterior's variance, roughly, over that with FEW_EVENTS; but at most 1."""
    return min(settings.FEW_EVENTS / events, 1)


def cost(rows: int) -> int:
    """Of one value, in rows."""
    return rows + settings.LEAST_ROWS


def kept_counts(size: float, events: int) -> list[int]:
    """How many samples to keep for each event, and then how many injections."""
    scale, least = size * sparseness(events) ** 0.5, settings.LEAST_ROWS
    each = max(settings.KEPT, least / events)
    # A handful of events leave nearly the whole prior for the injections to cover.
    injections = max(settings.KEPT * events, least, 3 * least / events**0.5)
    return [round(each * scale)] * events + [round(injections * scale)]


def candidate_limits(events: int) -> np.ndarray:
    """For each event, and then the injections."""
    scale = sparseness(events) ** 0.5
    each, injections = settings.CANDIDATES
    return np.append(np.full(events, each * scale), injections / scale).round().astype(int)


def candidates(samples: Samples, limits: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Rows drawn evenly from each group, and how many of the group's rows each stands for."""
    rows, sizes = even_rows(samples, np.array(limits)), np.diff(samples.starts)
    return rows, (sizes / np.minimum(sizes, limits))[samples.group[rows]]


class Compressor:
    """Makes subsets of a likelihood's samples. Give it soft edges: steps do not compress well."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        self._limits = candidate_limits(len(likelihood.catalog.names))
        self._pool = lru_cache(1)(self._with_evaluator)

    @cached_property
    def rough(self) -> Likelihood:
        """An estimate of a large catalog's likelihood, good enough to search with."""
        samples = self.likelihood.samples
        rows, each = candidates(samples, self._limits.tolist())
        if 2 * len(rows) > len(samples):
            return self.likelihood
        few = samples.take(rows)
        return self.likelihood.on(
            replace(few, factor=few.factor * each, square_factor=few.square_factor * each)
        )

    def _with_evaluator(self, limits: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, Evaluator]:
        samples = replace(self.likelihood.samples, sight=None)
        rows, stands_for = candidates(samples, limits)
        return rows, stands_for, self.likelihood.evaluator(samples.take(rows), weights=True)

    def __call__(
        self, region: Exact, recipe: Recipe, rng: np.random.Generator, suspects: Exact | None = None
    ) -> Samples | None:
        """A subset drawn without bias, and then calibrated to be nearly exact around `region`;
        or None, if that would not halve the cost. Those heavy at `suspects` are kept."""
        everything = pooled(self.likelihood, region.values)
        sizes = np.diff(everything.starts)
        events = len(sizes) - 1
        counts = kept_counts(recipe.size, events)
        # The events' errors add in ln L, and the injections' counts once for each.
        ridges = settings.RIDGE * sparseness(events) ** np.append(np.ones(events), 3)
        if cost(int(np.minimum(sizes, counts).sum())) > cost(len(everything)) / 2:
            return everything if everything.sight else None
        powers = self.likelihood.powers
        # The blocks' shares show which samples are heavy at each point. Guides that differ most in
        # them find the samples that are heavy only now and then, which cause the worst errors.
        guides = _most_varied(
            region.block_shares * powers[self.likelihood.block_group], recipe.guides
        )
        others = rng.permutation(np.setdiff1d(np.arange(len(region.values)), guides))
        region = region[np.concatenate([guides, others])[: max(recipe.guides, recipe.matched)]]

        # An event that hangs on a few samples, as at a mass edge, must be able to keep just those.
        scarce = np.quantile(region.neff, 0.05, axis=0, method="lower") * self._limits / sizes
        whole = (scarce < counts) & (recipe.matched > 0) & (sizes > self._limits) & (powers > 0)
        numbers, stands_for, weigh = self._pool(tuple(np.where(whole, sizes, self._limits)))
        pool = everything.take(numbers)
        extra = [suspects.values] if suspects else []
        guide_weights = weigh(np.vstack([region.values[: recipe.guides], *extra])).weights
        by_group = np.split(guide_weights, pool.starts[1:-1], axis=1)
        choices = [
            partial(select, weights, count, recipe.spread, rng.random())
            for weights, count in zip(by_group, counts, strict=True)
        ]
        chosen = self.likelihood.space.run(choices[::-1])[::-1]  # the injections take longest
        rows = np.concatenate(
            [start + kept for start, (kept, _) in zip(pool.starts, chosen, strict=False)]
        )
        subset = pool.take(rows)
        multiplicity = stands_for[rows] / np.concatenate([chance for _, chance in chosen])

        weights = self.likelihood.evaluator(subset, weights=True)(region.values).weights
        shares = weights / region.sums[:, subset.group]
        # No subset with blurred edges can match a sum that the sharp ones have all but cut away.
        totals = np.add.reduceat(shares * multiplicity, subset.starts[:-1], axis=1)
        near = totals.max(axis=1) < 10
        matched = recipe.matched and near.any()
        if matched:
            # The blur changes the density's normalisation, which cancels in ln L. Groups that each
            # chased it would leave errors that add up.
            common = np.average(totals[near], axis=1, weights=np.diff(subset.starts))[:, None]
            region, weights, shares = region[near], weights[near] / common, shares[near] / common
        for_sums, for_squares = multiplicity.copy(), multiplicity.copy()
        for group, kept in enumerate(starmap(slice, pairwise(subset.starts))):
            if matched and counts[group] < sizes[group]:
                squares = weights[:, kept] ** 2 / region.squares[:, [group]]
                for_sums[kept] = rake(shares[:, kept], multiplicity[kept], ridges[group])
                for_squares[kept] = rake(squares, multiplicity[kept], ridges[group])
        if matched:
            for_sums *= balance(shares * for_sums, subset.starts, powers, 20 * settings.RIDGE)

        # The variance of a sum that is drawn with these chances (Horvitz & Thompson 1952).
        noise = multiplicity * (multiplicity - 1)
        usual = np.median(shares**2 @ (noise * powers[subset.group] ** 2))
        # Guides far from the posterior make a noisy subset, which must not loosen the rein.
        usual = min(usual, recipe.worst_usual * np.sum(powers**2 / counts))
        return replace(
            subset,
            factor=subset.factor * for_sums,
            square_factor=subset.square_factor * for_squares,
            noise_factor=subset.square_factor
            * noise
            / max(settings.ALLOWANCE * usual, settings.LEAST_ALLOWANCE),
        )


def select(
    weights: np.ndarray, count: int, spread: float, offset: float
) -> tuple[np.ndarray, np.ndarray]:
    """Draw `count` columns of `weights`, favouring heavy ones. Returns them and their chances.

    The draw is systematic: all its randomness is in `offset`, which is uniform on [0, 1).
    """
    total = weights.shape[1]
    if total <= count:
        return np.arange(total), np.ones(total)
    shares = weights / (weights.sum(axis=1, keepdims=True) + 1e-300)
    importance = shares.max(axis=0)
    chance = chances(
        (1 - spread) * importance / (importance.sum() + 1e-300) + spread / total, count
    )
    # Even steps along an order in which neighbours respond alike cover every kind of sample.
    response = (shares / (importance + 1e-300)).T
    response -= np.average(response, axis=0, weights=chance)
    axes = np.linalg.eigh((response.T * chance) @ response)[1][:, -_COMPONENTS:]
    order = _tree_order(response @ axes, chance, count)
    steps = np.searchsorted(np.cumsum(chance[order]), offset + np.arange(count))
    rows = np.unique(order[np.minimum(steps, total - 1)])
    return rows, chance[rows]


def rake(shares: np.ndarray, multiplicity: np.ndarray, ridge: float) -> np.ndarray:
    """Multiplicities near the given ones that bring each row of `shares` to a sum of 1.

    Entropy calibration (Deville & Särndal 1992) keeps them positive, and a ridge stops them from
    chasing what the subset cannot represent.
    """
    # The floor leaves alone a sample that is light at these points, but may not be at others.
    size = np.sqrt(np.mean(shares**2, axis=0)) + 0.1 / (len(multiplicity) * multiplicity)
    mass = multiplicity * size
    scale = np.sqrt(len(shares))
    left, strength, right = np.linalg.svd(shares / size / scale, full_matrices=False)
    features, target = right.T * strength, left.sum(axis=0) / scale

    def objective(dual: np.ndarray) -> float:
        with np.errstate(over="ignore"):
            return mass @ np.exp(features @ dual) - target @ dual + ridge * dual @ dual / 2

    dual = np.zeros(len(strength))
    for _ in range(30):
        raked = mass * np.exp(features @ dual)
        gradient = raked @ features - target + ridge * dual
        hessian = (features.T * raked) @ features + ridge * np.eye(len(dual))
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-8:
            break
        while objective(dual - step) > objective(dual):
            step /= 2
        dual -= step
    return multiplicity * np.exp(features @ dual)


def balance(shares: np.ndarray, starts: np.ndarray, powers: np.ndarray, ridge: float) -> np.ndarray:
    """Factors near 1 on the columns of `shares`, with which the groups' errors cancel in ln L.

    Each group alone has too few samples to bring its sum to 1 at every point, but together they
    can correct the total. This is Gauss–Newton, with less weight on points that are far out.
    """
    shares = shares[np.all(np.add.reduceat(shares, starts[:-1], axis=1) > 1e-100, axis=1)]
    sizes = np.diff(starts)
    typical = np.sqrt(np.sum(shares**2, axis=0) / max(len(shares), 1))
    # As in rake(), the floor leaves alone a sample that is light at these points.
    freedom = 1 / (np.repeat(np.abs(powers), sizes) * (typical + np.repeat(0.1 / sizes, sizes)))
    change = np.zeros(len(freedom))
    for _ in range(4):
        terms = shares * np.exp(change)
        sums = np.add.reduceat(terms, starts[:-1], axis=1)
        errors, slopes = np.log(sums) @ powers, terms * np.repeat(powers / sums, sizes, axis=1)
        slack = np.diag(ridge * len(errors) * np.maximum(errors**2, 1))
        free = np.abs(change) < 1  # the others must make up for a factor that has reached its limit
        slopes *= free
        pull = np.linalg.solve((slopes * freedom) @ slopes.T + slack, slopes @ change - errors)
        change[free] = np.clip(freedom * (pull @ slopes), -1, 1)[free]
    return np.exp(change)


def _most_varied(points: np.ndarray, count: int) -> np.ndarray:
    """Row numbers, each that of the point farthest from the mean and from those before it."""
    distance = np.sum((points - points.mean(axis=0)) ** 2, axis=1)
    chosen = []
    for _ in range(min(count, len(points))):
        chosen.append(np.argmax(distance))
        distance = np.minimum(distance, np.sum((points - points[chosen[-1]]) ** 2, axis=1))
        distance[chosen[-1]] = -1
    return np.array(chosen)


def _tree_order(points: np.ndarray, mass: np.ndarray, leaves: int) -> np.ndarray:
    """The order of a k-d tree that halves each cell's mass along its widest direction."""
    # Scaled to lie within half a unit of 0, so that one sort orders the cells and their points.
    axes = np.ascontiguousarray(points.T) / (3 * np.abs(points).max() + 1e-300)
    order = np.arange(len(points))
    cell = np.zeros(len(points), dtype=int)
    for _ in range(int(np.ceil(np.log2(leaves))) + 1):
        starts = np.flatnonzero(np.diff(cell, prepend=-1))
        cell = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(cell)))
        x, w = axes.take(order, axis=1), mass[order]
        total = np.add.reduceat(w, starts)
        first, second = (np.add.reduceat(moment, starts, axis=1) for moment in (w * x, w * x * x))
        widest = np.argmax(second - first**2 / total, axis=0)
        order = order[np.argsort(cell + x[widest[cell], np.arange(len(cell))])]
        before = np.cumsum(mass[order]) - mass[order] / 2
        cell = 2 * cell + (before > (np.cumsum(total) - total / 2)[cell])
    return order
