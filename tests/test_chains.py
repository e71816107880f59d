"""The chains that jump, on two normal modes, with sound proposals and with broken ones."""

from types import SimpleNamespace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats

from pysiren.engine.nuts import STATISTICS, Draws
from pysiren.inference.chains import Walk
from pysiren.inference.diagnostics import diagnose
from pysiren.inference.proposal import Cloud, Proposal
from pysiren.inference.search import Scouts, climbed, with_rival
from pysiren.inference.weights import correct

MODES = stats.multivariate_normal([0, 0, 0]), stats.multivariate_normal([9, 9, 0], 0.3**2)
SHARE, LOG_Z = 0.15, 7


class TwoModes:
    """Like a stand-in, with a few Metropolis steps for each transition of NUTS."""

    def __init__(self):
        self.prior = SimpleNamespace(at=lambda x: (x, self.at(x)[0]))

    def at(self, x):
        parts = np.log(1 - SHARE) + MODES[0].logpdf(x), np.log(SHARE) + MODES[1].logpdf(x)
        return np.zeros(len(x)), np.atleast_1d(LOG_Z + np.logaddexp(*parts))

    def moved(self, x, tuning, count, seed):
        rng, table = np.random.default_rng(seed), np.zeros((len(x), count, len(STATISTICS) + 9))
        for i in range(count):
            for step in (0.3, 1, 1.5):
                new = x + step * rng.standard_normal(x.shape)
                taken = self.at(new)[1] - self.at(x)[1] > -rng.exponential(size=len(x))
                x = np.where(taken[:, None], new, x)
            table[:, i, 0], table[:, i, len(STATISTICS) : -6] = self.at(x)[1], x
        return Draws(table)


def fitted_to(points, rng):
    level = np.zeros(len(points))
    return Proposal.fitted([Cloud(points, level, level, level)], rng)


def both(rng, scale=1):
    """Points of each mode, in the wrong shares."""
    return np.concatenate([m.mean + scale * (m.rvs(1000, rng) - m.mean) for m in MODES])


def walked(proposal, length, rng, starts=(0, 0, 0, 0)):
    ends = np.array([MODES[k].mean for k in starts])
    block = Walk(TwoModes(), proposal, None, rng)(ends, length, 10, 0.5)
    draws = dict(zip("xyz", np.moveaxis(block.draws.coordinates, -1, 0), strict=True))
    even = correct(np.zeros((4, length)))
    return block, diagnose(draws, ["x"], 0, even.resample(rng), even, 400).problems


def assert_right(block):
    x = block.draws.coordinates
    for inside, chance in [
        (x[..., 0] > 5, SHARE),
        (x[..., 0] < -1.645, 0.05 * (1 - SHARE)),
        (x[..., 1] > 9.3, 0.1587 * SHARE),
    ]:
        assert inside.mean() == pytest.approx(
            chance, abs=4 * array_stats.mcse(inside.astype(float))
        )
    assert block.integral.log_z == pytest.approx(LOG_Z, abs=4 * block.integral.error)


@pytest.mark.parametrize("scale", [1, 0.5, 2], ids=["sound", "too narrow", "too wide"])
def test_jumps_keep_the_target_whatever_the_proposal(scale):
    rng = np.random.default_rng(0)
    block, problems = walked(fitted_to(both(rng, scale), rng), 2500, rng)
    assert_right(block)
    assert block.jumped.mean() > 0.2
    assert not problems


def test_a_proposal_that_is_far_too_narrow_leaves_the_chains_unconverged():
    rng = np.random.default_rng(0)
    _, problems = walked(fitted_to(both(rng, 0.03), rng), 300, rng, starts=(0, 0, 1, 1))
    assert any("R-hat" in each for each in problems)


def test_a_mode_that_the_proposal_leaves_out_holds_its_chain_and_is_then_learned():
    rng = np.random.default_rng(0)
    proposal = fitted_to(MODES[0].rvs(2000, rng), rng)
    block, problems = walked(proposal, 200, rng, starts=(0, 0, 0, 1))
    assert any("R-hat" in each for each in problems)
    block, problems = walked(Proposal.fitted([block.cloud], rng, proposal), 1000, rng)
    assert_right(block)
    assert not problems


def test_a_climb_from_afar_reaches_the_posterior():
    rng = np.random.default_rng(0)
    start = fitted_to(rng.normal([-6, -6, 5], 1.5, (500, 3)), rng)
    proposal, _ = climbed(TwoModes(), start, 3, 16, rng)
    drawn = proposal.mixtures[0].draw(4000, rng)
    np.testing.assert_allclose(np.median(drawn, axis=0), 0, atol=0.3)
    np.testing.assert_allclose(stats.iqr(drawn, axis=0, scale="normal"), 1, atol=0.3)


@pytest.mark.parametrize(("start", "finds"), [([8, 8, 1], True), ([4, -3, 3], False)])
def test_a_scout_that_the_climb_left_behind_brings_its_mode_back(start, finds):
    rng, target = np.random.default_rng(0), TwoModes()
    proposal, known = climbed(target, fitted_to(MODES[0].rvs(500, rng), rng), 1, 16, rng)
    scouts = Scouts(np.vstack([MODES[0].rvs(5, rng), start]), np.eye(3))
    found = with_rival(target, scouts, proposal, known, 16, rng)
    assert bool(found) == finds
    if finds:
        block, problems = walked(Proposal.fitted(found, rng, proposal), 1000, rng)
        assert_right(block)
        assert not problems
