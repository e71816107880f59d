import numpy as np
import pytest
from scipy import stats
from stan_harness import call

FIRST, SECOND = np.random.default_rng(0).uniform(size=(2, 40))


@pytest.mark.parametrize(("zeta", "sigma"), [(0, 1), (0.6, 0.1), (1, 4)])
def test_aligned_tilts(zeta, sigma):
    cos_1, cos_2 = 2 * FIRST - 1, 2 * SECOND - 1
    aligned = stats.truncnorm(-2 / sigma, 0, 1, sigma).pdf
    expected = (1 - zeta) / 4 + zeta * aligned(cos_1) * aligned(cos_2)
    np.testing.assert_allclose(call("aligned_tilts", [zeta, sigma], cos_1, cos_2) / 4, expected)


@pytest.mark.parametrize("shapes", [(1.6, 4.1), (0.3, 0.5), (40, 60)])
def test_beta_magnitudes(shapes):
    beta = stats.beta(*shapes)
    logs = np.log(FIRST * SECOND), np.log((1 - FIRST) * (1 - SECOND))
    found = call("beta_magnitudes", [beta.mean(), beta.std()], *logs)
    np.testing.assert_allclose(found, beta.pdf(FIRST) * beta.pdf(SECOND))
