import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats
from stan_harness import call

M = np.geomspace(1, 200, 301)


def window(x, delta):
    inside = (x > 0) & (x < delta)
    safe = np.where(inside, x, np.nan)
    return np.where(inside, special.expit(-delta / safe - delta / (safe - delta)), x > 0)


def test_positive_part_and_blend():
    np.testing.assert_array_equal(call("positive_part", [-2, 0, 3]), [0, 0, 3])
    np.testing.assert_allclose(call("blend", [0, 0.25, 1], [1, 1, 1], [5, 5, 5]), [1, 2, 5])


def test_exact_edges_are_steps():
    np.testing.assert_allclose(call("above", 40, M), M > 40, atol=1e-300)
    np.testing.assert_allclose(call("below", 40, M), M < 40, atol=1e-300)


def test_soft_edges_are_logistic():
    expected = stats.logistic(40, 0.8).cdf(M)
    np.testing.assert_allclose(call("above", 40, M, soft=0.02), expected, rtol=1e-9)


def test_smooth_step():
    x = np.linspace(-0.5, 1.5, 81)
    np.testing.assert_allclose(call("smooth_step", x), window(x, 1), atol=1e-13)
    np.testing.assert_allclose(call("blurred_step", x, x), window(x, 1), atol=1e-11)


@pytest.mark.parametrize("delta", [0, 1e-3, 4.8, 10])
def test_tapers(delta):
    np.testing.assert_allclose(call("taper", [5, delta], M), window(M - 5, delta), atol=1e-11)
    expected = window(60 - M, delta)
    np.testing.assert_allclose(call("upper_taper", [60, delta], M), expected, atol=1e-11)


@settings(max_examples=15)
@given(st.floats(2, 10), st.floats(0, 10, allow_subnormal=False))
def test_a_soft_taper_rises_and_covers_the_exact_one(m_min, delta):
    soft = call("taper", [m_min, delta], M, soft=0.02)
    assert np.all(np.diff(soft) >= -1e-15)
    assert soft[-1] == pytest.approx(1)
    assert np.all(soft >= 0.4 * window(M - m_min, delta))


def test_centred_uniform():
    chi = np.linspace(-1, 1, 100)
    expected = stats.uniform(-0.4, 0.8).pdf(chi)
    np.testing.assert_allclose(call("centred_uniform", 0.4, chi), expected, atol=1e-12)


@pytest.mark.parametrize("half_width", [0, 0.01, 0.5])
def test_a_soft_uniform_stays_normalised(half_width):
    chi = np.linspace(-1, 1, 2001)
    density = call("centred_uniform", half_width, chi, soft=0.02)
    assert integrate.simpson(density, x=chi) == pytest.approx(1, rel=1e-5)


def test_only_the_sampler_sees_wider_bumps():
    assert call("blurred", 0.01) == pytest.approx(0.01)
    assert call("peak_width", [35, 0.4]) == pytest.approx(0.4)
    assert call("blurred", 0, soft=0.02) > 0.02
    assert call("peak_width", [35, 0], soft=0.02) > 0.1
