import numpy as np
import pytest
from scipy import special, stats
from stan_harness import call

CHI = np.linspace(-1, 1, 41)


def truncnorm(mu, sigma, low, high):
    return stats.truncnorm((low - mu) / sigma, (high - mu) / sigma, mu, sigma)


@pytest.mark.parametrize("a", [-50, -1, 0, 3, 24.9, 25.1, 400])
def test_scaled_log_tail(a):
    expected = special.log_ndtr(-a) + max(a, 0) ** 2 / 2
    assert call("scaled_log_tail", a) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("mu", "sigma"), [(0.05, 0.1), (-1, 0.01), (1, 10), (1.3, 0.05)])
def test_truncated_normal(mu, sigma):
    inside = stats.norm(mu, sigma).cdf(1) - stats.norm(mu, sigma).cdf(-1)
    assert call("normal_mass", [mu, sigma, -1, 1]) == pytest.approx(inside, rel=1e-9)
    expected = truncnorm(mu, sigma, -1, 1).pdf(CHI)
    found = call("truncated_normal", [mu, sigma, -1, 1], CHI)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-200)


def test_varying_normal():
    scale = np.linspace(0.1, 3, 41)
    expected = truncnorm(-0.4 * scale, 0.2 * scale, -1, 1).pdf(CHI)
    found = call("varying_normal", [-0.4, 0.2], CHI, scale)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-200)
