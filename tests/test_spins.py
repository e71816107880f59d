from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

from pysiren.physics.spins import effective_spin, isotropic_chi_eff_density


@pytest.mark.parametrize(
    ("chi", "q", "a_max", "expected"),
    [
        (0, 0.5, 1, 2.01986039),
        (0.1, 0.8, 1, 1.52402659),
        (0.5, 1, 1, 0.177532967),
        (0.9, 0.2, 1, 0.00267662241),
        (0.3, 0.7, 0.99, 0.706529611),
        (0.99999, 0.8, 1, 6.8344442e-16),
    ],
)
def test_known_values(chi, q, a_max, expected):
    density = isotropic_chi_eff_density([chi, -chi], q, a_max)
    np.testing.assert_allclose(density, expected, rtol=5e-9)


@given(st.floats(1e-4, 0.999), st.floats(0.01, 1))
def test_against_quadrature(chi, q):
    x = (1 + q) * chi
    low = max(-1, (x - 1) / q)
    breaks = sorted({low, 1, *(s for s in (0, x / q) if low < s < 1)})
    value = sum(
        quad(lambda s: np.log(abs(s) + 1e-300) * np.log(abs(x - q * s) + 1e-300), a, b, epsabs=0)[0]
        for a, b in pairwise(breaks)
    )
    assert isotropic_chi_eff_density(chi, q) == pytest.approx((1 + q) * value / 4, rel=1e-6, abs=0)


@pytest.mark.filterwarnings("error")
@given(st.floats(1e-6, 1))
def test_positive_at_the_joins_and_up_to_the_edge(q):
    joins = np.array([0, q, 1 - q, 1]) / (1 + q)
    chi = np.concatenate([joins, np.nextafter(joins, 0), 1 - np.logspace(-15, 0, 200)])
    density = isotropic_chi_eff_density(chi, q)
    assert np.all(np.isfinite(density) & (density >= 0))
    assert q < 1e-4 or np.all(density > 0)
    assert isotropic_chi_eff_density([-1, 1, 1.5], q).tolist() == [0, 0, 0]


def test_against_drawn_spins():
    rng = np.random.default_rng(1)
    aligned = rng.uniform(0, 0.9, (2, 400_000)) * rng.uniform(-1, 1, (2, 400_000))
    counts, edges = np.histogram(effective_spin(*aligned, 0.4), np.linspace(-0.6, 0.6, 13))
    expected = 400_000 * np.array(
        [quad(isotropic_chi_eff_density, low, low + 0.1, (0.4, 0.9))[0] for low in edges[:-1]]
    )
    assert np.all(np.abs(counts - expected) < 4 * np.sqrt(expected))
