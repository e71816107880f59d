import numpy as np
import pytest
from scipy import integrate, special, stats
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


@pytest.mark.parametrize("cut", [-30, 0, 2, 300])
def test_cut_normal_shape(cut):
    height = np.geomspace(1e-4, 40, 50)
    total = np.sqrt(2 * np.pi) * np.exp(special.log_ndtr(-cut) + max(cut, 0) ** 2 / 2)
    expected = stats.truncnorm(cut, np.inf).pdf(cut + height)
    found = call("cut_normal_shape", cut, height) / total
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-200)


@pytest.mark.parametrize(
    ("cut", "width"), [(-20, 5), (-3, 0), (-3, 2), (-12, 25), (0.5, 1), (40, 0.05), (200, 10)]
)
def test_tapered_normal_mass(cut, width):
    normal = stats.truncnorm(cut, np.inf)

    def lost(x):
        return normal.pdf(cut + x * width) * width * special.expit(1 / x + 1 / (x - 1))

    expected = 1 - integrate.quad(lost, 0, 1, points=[1e-3, 1e-2, 0.1, 0.5])[0]
    assert call("tapered_normal_mass", [cut, width]) == pytest.approx(expected, abs=1e-3)
