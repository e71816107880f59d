import numpy as np
import pytest
from scipy import stats
from scipy.differentiate import jacobian
from stan_harness import call

from pysiren.engine.warp import KNOTS, Warp

INF = np.inf


@pytest.mark.parametrize("x", [-5, -0.3, 0, 1.2, 5])
@pytest.mark.parametrize(
    ("flags", "numbers", "prior"),
    [
        ([0, 0], [10, 200, 0, 0], stats.uniform(10, 190)),
        ([1, 0], [20, 140, 0, 0], stats.loguniform(20, 140)),
        ([0, 1], [-INF, INF, 2, 3], stats.norm(2, 3)),
        ([0, 1], [0, INF, 2, 3], stats.truncnorm(-2 / 3, INF, 2, 3)),
        ([0, 1], [0, 1, 0.3, 0.01], stats.truncnorm(-30, 70, 0.3, 0.01)),
        ([0, 1], [0, 1, -0.4, 0.1], stats.truncnorm(4, 14, -0.4, 0.1)),
    ],
)
def test_prior_value(flags, numbers, prior, x):
    expected = prior.ppf(stats.norm.cdf(x))
    assert call("prior_value", x, numbers, i=flags) == pytest.approx(expected, abs=1e-7)


def test_variables_are_fixed_free_or_tied():
    found = call("variable_values", [0, 0], [7, 7, 7, 7], [0, 0], i=[2, 0, 1, 2])
    np.testing.assert_allclose(found, [3, 7, 2, 3])


@pytest.mark.parametrize("position", [-4, -0.7, 0.1, 3])
def test_warp_and_its_jacobian(position):
    slopes = np.array([[1, 0.2, 0.2, 3, 0.5, 2], [2, 2, 1, 1, 0.3, 0.3]])
    warp = Warp(np.array([0.3, -1]), slopes, shear=np.array([[0, 0], [-0.7, 0]]))
    positions = np.array([position, 0.4])
    *coordinates, log_jacobian = call("warp", positions, KNOTS, slopes.ravel(), size=3)
    assert warp.positions(np.array(coordinates)) == pytest.approx(positions, abs=1e-7)
    matrix = jacobian(lambda x: warp.coordinates(x.T).T, positions).df
    assert log_jacobian == pytest.approx(np.log(np.linalg.det(matrix)), abs=1e-6)
