import numpy as np
import pytest
from scipy import integrate, stats
from stan_harness import call

M = np.geomspace(1, 200, 101)
GRID = np.geomspace(0.8, 1000, 1500)


def test_power():
    np.testing.assert_allclose(call("power", -2.35, M), M**-2.35)


@pytest.mark.parametrize("slope", [-12, -3.4, -1 - 1e-7, -1, -1 + 1e-4, 0, 4])
def test_power_law(slope):
    total = integrate.quad(lambda m: m**slope, 5, 80, epsabs=0)[0]
    assert call("power_integral", [slope, 5, 80]) == pytest.approx(total, rel=1e-9)
    expected = np.where((M > 5) & (M < 80), M**slope / total, 0)
    np.testing.assert_allclose(call("power_law", [slope, 5, 80], M), expected, atol=1e-200)


def test_a_power_law_with_no_range_is_zero():
    assert not call("power_law", [-2, 60, 50], M).any()


@pytest.mark.parametrize(
    ("low", "high", "m_break"), [(-1.7, -4.5, 35), (-1, -1, 35), (2, -1, 3), (-2, 3, 100)]
)
def test_broken_power_law(low, high, m_break):
    def shape(m):
        return (m / m_break) ** np.where(m < m_break, low, high) * (m > 5) * (m < 80)

    expected = shape(M) / integrate.quad(shape, 5, 80, points=[35], epsabs=0)[0]
    found = call("broken_power_law", [low, high, m_break, 5, 80], M)
    np.testing.assert_allclose(found, expected, atol=1e-200)


@pytest.mark.parametrize(("mu", "sigma"), [(34, 3.6), (6, 5), (-40, 0.4)])
def test_gaussian_peak(mu, sigma):
    m = np.append(M, 5 + np.geomspace(1e-4, 0.1, 10))
    expected = stats.truncnorm((5 - mu) / sigma, np.inf, mu, sigma).pdf(m)
    found = call("gaussian_peak", [mu, sigma, 5], m)
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-200)


def test_varying_peak():
    m, drift = np.linspace(5.01, 40, 50), np.linspace(-2, 1.2, 50)
    expected = stats.truncnorm((5 - 30 * drift) / 3, np.inf, 30 * drift, 3).pdf(m)
    np.testing.assert_allclose(call("varying_peak", [30, 3, 5], m, drift), expected, rtol=1e-8)
    assert np.isfinite(call("varying_peak", [-500, 0.4, 5], m, np.ones(50))).all()


@pytest.mark.parametrize("beta", [-4, 0, 12])
def test_pair_count(beta):
    f = stats.lognorm(0.3, scale=20)
    ratio = stats.halfnorm(scale=0.3 * np.sqrt(2)).expect(lambda x: np.exp(-beta * x), ub=10)
    assert call("pair_count", beta, GRID, f.pdf(GRID)) == pytest.approx(ratio / 2, rel=1e-3)


@pytest.mark.parametrize("beta", [-4, -1, 0, 12])
def test_partner_integral(beta):
    f = stats.lognorm(0.3, scale=20)

    def partners(m):
        pair = lambda other: f.pdf(other) * (min(m, other) / max(m, other)) ** beta  # noqa: E731
        return integrate.quad(pair, 1, 400, points=[m, 20], epsabs=0)[0]

    found = call("partner_integral", beta, GRID, f.pdf(GRID))
    rows = [500, 680, 800]
    np.testing.assert_allclose(found[rows], [partners(m) for m in GRID[rows]], rtol=1e-3)


@pytest.mark.parametrize("beta", [-2, 3])
def test_mixed_pairs(beta):
    f = stats.lognorm(0.3, scale=12).pdf(GRID)
    dm, spacing, slides = (
        GRID * np.log(GRID[1] / GRID[0]),
        np.log(GRID[1] / GRID[0]),
        [-500.5, 0, 90.2],
    )
    separation = np.log(GRID[:, None] / GRID)
    expected = [
        (f * dm) @ np.exp(-beta * abs(separation - slide * spacing)) @ (f[::-1] * dm)
        for slide in slides
    ]
    found = call("mixed_pairs", [beta, *slides], GRID, f, size=3)
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_mass_quantile():
    f = stats.lognorm(0.5, scale=12)
    found = call("mass_quantile", 0.99, GRID, 3 * f.pdf(GRID))
    assert found == pytest.approx(f.ppf(0.99), rel=5e-3)  # the width of a cell
