"""Fits and evidences against established samplers run on the tests' own sharp-edged likelihood."""

from dataclasses import dataclass

import dynesty
import emcee
import numpy as np
import plain
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from plain.points import POINTS

import pysiren

# Each comparison may fail by chance once in 15,000 times.
SIGMAS = 4
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)

EDGES = {"H0": (10, 200), "mu_g": (20, 50), "m_max": (50, 200), "m_t": (20, 100)}
MANY = EDGES | {"alpha": (1.5, 12), "m_min": (2, 10), "gamma": (0, 12), "w": (0, 1)}


@dataclass
class Problem:
    """A model with uniform priors on a few parameters, and the rest at their truths."""

    catalog: pysiren.Catalog
    model: str
    bounds: dict

    def __post_init__(self):
        self.low, self.high = np.transpose(list(self.bounds.values()))
        self.likelihood = plain.Likelihood(self.catalog)
        self.fixed = {
            name: self.catalog.truths[name]
            for name in POINTS[self.model]
            if name not in self.bounds
        }

    def fit(self, **options):
        priors = {name: f"uniform({low}, {high})" for name, (low, high) in self.bounds.items()}
        model = pysiren.load_model(self.model, fix=self.fixed, priors=priors)
        fit = pysiren.fit(self.catalog, model, seed=1, progress=False, **options)
        assert fit.converged
        return fit

    def log_posterior(self, values):
        if (values < self.low).any() or (values > self.high).any():
            return -np.inf
        point = self.fixed | dict(zip(self.bounds, values, strict=True))
        return self.likelihood.guarded(self.model, point)

    def emcee(self, steps, walkers=16):
        start = np.random.default_rng(1).uniform(self.low, self.high, (10 * walkers, len(self.low)))
        start = [x for x in start if np.isfinite(self.log_posterior(x))][:walkers]
        sampler = emcee.EnsembleSampler(
            walkers, len(self.low), self.log_posterior, moves=emcee.moves.DEMove()
        )
        random_state = np.random.RandomState(1).get_state()
        sampler.run_mcmc(emcee.State(start, random_state=random_state), steps)
        chains = sampler.get_chain(discard=steps // 8).T
        return xr.Dataset(
            {name: (("chain", "draw"), x) for name, x in zip(self.bounds, chains, strict=True)}
        )

    def dynesty(self, live_points):
        """ln Z and its error."""
        sampler = dynesty.NestedSampler(
            self.log_posterior,
            lambda u: self.low + u * (self.high - self.low),
            len(self.low),
            nlive=live_points,
            bootstrap=0,
            first_update={"min_eff": 50},
            rstate=np.random.default_rng(1),
        )
        sampler.run_nested(dlogz=0.1, print_progress=False)
        return sampler.results.logz[-1], sampler.results.logzerr[-1]


def assert_same_posterior(first, second, names):
    """The two put the same probability below each pooled quantile, given their ESS there."""
    for name in names:
        both = first[name].values, second[name].values
        cuts = np.quantile(np.concatenate(both, axis=None), QUANTILES)
        for p, cut in zip(QUANTILES, cuts, strict=True):
            below = [(draws < cut).astype(float) for draws in both]
            sizes = np.array([array_stats.ess(x, method="mean") for x in below])
            assert sizes.min() > 150, f"too few effective draws of {name} to compare"
            error = np.sqrt(p * (1 - p) * np.sum(1 / sizes))
            pull = (below[0].mean() - below[1].mean()) / error
            print(f"{name} {p:.0%}: {pull:+.1f} sigma, ESS {sizes.round()}")
            assert abs(pull) < SIGMAS, f"{name} differs at its {p:.0%} quantile"


@pytest.fixture(scope="module")
def catalog():
    return pysiren.simulate("demo", events=12, samples=200, injections=6000, seed=0)


@pytest.fixture(
    scope="module",
    params=[(EDGES, 2500), pytest.param((MANY, 20_000), marks=pytest.mark.study)],
    ids=["four parameters", "eight parameters"],
)
def case(request, catalog):
    """A problem, its compressed fit, and the number of steps that emcee needs for it."""
    bounds, steps = request.param
    problem = Problem(catalog, "spin-transition", bounds)
    return problem, problem.fit(compress=True), steps


def test_compression_leaves_the_posterior_as_it_is(case):
    problem, fit, _ = case
    uncompressed = problem.fit(compress=False)
    assert fit.tree.attrs["subset_size"] < 0.6 * uncompressed.tree.attrs["subset_size"]
    assert_same_posterior(fit.tree["posterior"], uncompressed.tree["posterior"], problem.bounds)


@pytest.mark.study
def test_the_fit_agrees_with_emcee(case):
    problem, fit, steps = case
    assert_same_posterior(fit.tree["posterior"], problem.emcee(steps), problem.bounds)


@pytest.mark.study
def test_the_bayes_factor_agrees_with_dynesty(catalog, case):
    with_spins, fit, _ = case
    bounds = {name: ends for name, ends in with_spins.bounds.items() if name in POINTS["peak"]}
    without = Problem(catalog, "peak", bounds)
    ours = [pysiren.evidence(each) for each in (fit, without.fit())]
    log_z, errors = np.transpose([problem.dynesty(600) for problem in (with_spins, without)])
    print(ours, log_z, errors)
    # The comparison means something only if both sides are much more precise than its tolerance.
    assert np.linalg.norm([*errors, ours[0].error, ours[1].error]) < 0.15
    assert ours[0].log_z - ours[1].log_z == pytest.approx(log_z[0] - log_z[1], abs=0.3)
