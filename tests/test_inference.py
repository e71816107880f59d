"""The parts of the method, each on a problem with a known answer."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pysiren.inference.bridge import bridge
from pysiren.inference.compress import balance, rake, select
from pysiren.inference.diagnostics import diagnose
from pysiren.inference.jackknife import PROBABILITIES, quantile_errors
from pysiren.inference.mixture import Mixture
from pysiren.inference.weights import chances, correct

seeds = st.integers(0, 2**32 - 1)


def bumps(x, centres):
    return np.exp(-0.5 * (x - centres[:, None]) ** 2)


@settings(max_examples=30)
@given(seeds, st.integers(1, 300), st.integers(2, 60))
def test_a_selection_has_its_size_and_proper_chances(seed, total, count):
    rng = np.random.default_rng(seed)
    weights = rng.pareto(1, (8, total)) * (rng.random(total) < 0.7)
    rows, chance = select(weights, count, 0.05, rng.random())
    assert len(set(rows)) == min(total, count)
    assert np.all((chance > 0) & (chance <= 1))


def test_a_subset_is_unbiased_far_from_its_guides():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 2, 400)
    guides, far = bumps(x, rng.normal(1, 0.3, 8)), bumps(x, np.array([-3.0]))[0]
    draws = (select(guides, 40, 0.05, rng.random()) for _ in range(1500))
    totals = [np.sum(far[rows] / chance) for rows, chance in draws]
    assert np.mean(totals) == pytest.approx(far.sum(), abs=4 * stats.sem(totals))


@settings(max_examples=10)
@given(seeds)
def test_raking_reproduces_sums_between_the_matched_points(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(0, 2, 2000)
    matched, new = rng.normal(1, 0.5, (2, 100))
    shares = bumps(x, np.append(matched, new[(new > matched.min()) & (new < matched.max())]))
    shares /= shares.sum(axis=1, keepdims=True)
    rows, chance = select(shares[:16], 60, 0.05, rng.random())
    multiplicity = rake(shares[:100, rows], 1 / chance, 1e-4)
    assert np.all(multiplicity > 0)
    assert np.std(shares[100:, rows] @ multiplicity) < 2e-3


@settings(max_examples=20)
@given(seeds)
def test_balancing_cancels_the_groups_errors_at_new_points(seed):
    rng = np.random.default_rng(seed)
    x, powers = rng.normal(size=(21, 8)), np.append(np.ones(20), -2)
    matched, new = rng.uniform(-0.5, 0.5, 60), rng.uniform(-0.4, 0.4, 30)

    def shares(centres):
        """Of each group's true mean, which is that of a bump under the standard normal."""
        return bumps(x.ravel(), centres) / 8 / (np.exp(-(centres[:, None] ** 2) / 4) / np.sqrt(2))

    def error(factors):
        return np.log((shares(new) * factors).reshape(-1, 21, 8).sum(axis=2)) @ powers

    factors = balance(shares(matched), 8 * np.arange(22), powers, 1e-3)
    assert np.abs(error(factors)).max() < 0.05 * np.abs(error(1)).max() + 0.01
    assert np.median(factors) == pytest.approx(1, abs=0.1)


def test_balancing_ignores_points_at_which_a_group_has_no_weight():
    shares = np.array([[0.5, 0.5, 0, 1e-320], [0.5, 0.5, 0.5, 0.5]])
    for points in (shares, shares[:1]):
        assert balance(points, np.array([0, 2, 4]), np.array([1, -1]), 0.01) == pytest.approx(1)


def test_raking_leaves_a_negligible_sample_alone():
    rng = np.random.default_rng(0)
    shares = rng.uniform(0, 0.1, (50, 20))
    shares[:, 0] = 1e-40 * (np.arange(50) == np.argmin(shares.sum(axis=1)))
    assert rake(shares, np.ones(20), 1e-4)[0] == pytest.approx(1)


@settings(max_examples=20)
@given(seeds, st.floats(1e-6, 1e6))
def test_a_mixture_draws_from_its_own_density_which_integrates_to_one(seed, scale):
    rng = np.random.default_rng(seed)
    x = rng.gamma(2, size=(1500, 2)) + 6 * (rng.random((1500, 1)) < 0.2)
    mixture = Mixture.fitted(scale * x, rng.random(1500), rng, np.ones((1, 1500)))
    axis = np.linspace(-6, 30, 721)
    grid = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1).reshape(-1, 2)
    mass = np.exp(mixture.log_density(scale * grid)) * (scale * 0.05) ** 2
    assert mass.sum() == pytest.approx(1, abs=0.02)
    drawn = mixture.draw(20_000, rng) / scale
    for region in (lambda x: x.min(axis=1) > 6.025, lambda x: x[:, 0] > 2 * x[:, 1]):
        assert region(drawn).mean() == pytest.approx(mass[region(grid)].sum(), abs=0.02)


@settings(max_examples=50)
@given(seeds, st.integers(1, 200), st.floats(0.5, 250))
def test_chances_follow_the_weights_up_to_one_and_have_their_sum(seed, total, count):
    rng = np.random.default_rng(seed)
    weights = np.exp(rng.normal(0, 30, total)) * (rng.random(total) < 0.8)
    chance = chances(weights, count)
    assert chance.sum() == pytest.approx(min(count, np.count_nonzero(weights)))
    ratios = (chance / (weights + 1e-300))[(chance > 0) & (chance < 1)]
    assert np.all(chance <= 1)
    assert ratios == pytest.approx(np.full(len(ratios), ratios.max(initial=0)), rel=1e-6)


def test_weights_turn_one_normal_into_another():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 1.3, (4, 5000))
    correction = correct(stats.norm(0.5).logpdf(x) - stats.norm(0, 1.3).logpdf(x))
    picks = correction.resample(rng)
    final = np.take_along_axis(x, picks, axis=1)
    assert np.all(np.diff(picks) >= 0)
    assert (final.mean(), final.std()) == pytest.approx((0.5, 1), abs=0.03)
    assert correction.khat < 0.3


@pytest.mark.parametrize(("scale", "fails"), [(1e-5, False), (1, True)])
def test_a_tail_counts_only_if_some_weight_is_heavy(scale, fails):
    rng = np.random.default_rng(0)
    correction = correct(np.log1p(scale * rng.pareto(0.9, (4, 1000))))
    assert correction.khat > 0.7
    draws = {"H0": rng.normal(size=(4, 1000))}
    found = diagnose(draws, ["H0"], 0, correction.resample(rng), correction, 400)
    assert any("k-hat" in problem for problem in found.problems) == fails


def test_heavy_tailed_equal_and_zero_weights():
    rng = np.random.default_rng(0)
    assert correct(np.log(rng.pareto(0.8, (4, 2000)))).khat > 0.7
    assert correct(np.zeros((4, 100))).khat < 0
    assert correct(np.full((4, 100), -np.inf)).khat == np.inf
    ratio = np.where(np.arange(100) % 2, rng.normal(0, 0.1, (4, 100)), -np.inf)
    assert np.all(correct(ratio).resample(rng) % 2 == 1)


@settings(max_examples=60)
@given(seeds, st.integers(1, 20))
def test_weights_stay_proper_when_a_chain_stands_still(seed, stuck):
    ratio = np.random.default_rng(seed).normal(0, 0.3, (4, 20))
    ratio[0, :stuck] = np.sort(ratio, axis=None)[-9]
    weights = correct(ratio).weights
    assert np.all(weights > 0)
    assert weights.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("flaw", "message"),
    [
        (None, None),
        ("stuck chain", "R-hat of b"),
        ("slow", "H0 has"),
        ("heavy weights", "k-hat"),
        ("divergences", "diverged"),
        ("heavy chain", "mean weight"),
    ],
)
def test_each_rule_of_convergence(flaw, message):
    rng = np.random.default_rng(0)
    x, ratio = rng.normal(size=(4, 1000, 2)), rng.normal(0, 0.2, (4, 1000))
    x[0, :, 1] += flaw == "stuck chain"
    ratio[0] += flaw == "heavy chain"
    if flaw == "slow":
        x[..., 0] = np.repeat(x[:, :50, 0], 20, axis=1)
    if flaw == "heavy weights":
        ratio = np.log(rng.pareto(0.8, ratio.shape))
    diverging = rng.random(ratio.shape) < (0.02 if flaw == "divergences" else 0.002)
    correction = correct(ratio)
    draws = {"H0": x[..., 0], "b": x[..., 1]}
    picks = correction.resample(rng)
    problems = diagnose(draws, ["H0"], diverging.mean(), picks, correction, min_ess=400).problems
    assert any(message in problem for problem in problems) if flaw else not problems


def test_the_jackknife_error_is_the_scatter_between_sets_of_samples():
    """Twenty events measure a mean, each through 200 samples of its own."""
    rng = np.random.default_rng(0)
    centres, mean = rng.normal(0, 1.4, (20, 1, 1)), np.linspace(-2, 2, 801)
    likelihood = SimpleNamespace(powers=np.ones(20), block_group=np.repeat(np.arange(20), 4))
    medians, errors = [], []
    for _ in range(100):
        samples = centres + rng.normal(size=(20, 4, 50))
        blocks = np.exp(-0.5 * (samples - mean[:, None, None, None]) ** 2).sum(axis=-1)
        sums = blocks.sum(axis=-1, keepdims=True)
        posterior = sums.prod(axis=(1, 2))
        medians.append(np.interp(0.5, np.cumsum(posterior) / posterior.sum(), mean))
        found = quantile_errors(likelihood, (blocks / sums).reshape(801, 80), posterior, mean)
        errors.append(np.interp(0.5, PROBABILITIES, found))
    assert np.mean(errors) == pytest.approx(np.std(medians), rel=0.25)  # 3.5 sigma for 100 sets


def test_bridge_sampling_finds_a_known_integral_within_its_error():
    """Skewed, correlated and cut off, with the integral e³."""
    mixing = np.eye(6) + 0.5 * np.tri(6, k=-1)

    def log_target(x):
        return 3 + stats.gamma(4).logpdf(np.linalg.solve(mixing, x.T)).sum(axis=0)

    rng, pulls = np.random.default_rng(0), []
    for _ in range(30):
        fitted, draws = rng.gamma(4, size=(2, 1000, 6)) @ mixing.T
        proposal = Mixture.single(fitted)
        points = proposal.draw(1000, rng)
        at_draws = (
            each.reshape(4, -1) for each in (log_target(draws), proposal.log_density(draws))
        )
        found = bridge(*at_draws, log_target(points), proposal.log_density(points))
        assert found.error < 0.05
        pulls.append((found.log_z - 3) / found.error)
    assert abs(np.mean(pulls)) < 0.7
    assert 0.55 < np.std(pulls) < 1.5
