import numpy as np
import pytest
from scipy import stats
from stan_harness import call


def test_log_uniform():
    expected = stats.loguniform(20, 140).logpdf(50)
    assert call("log_uniform_lpdf", 50, [20, 140]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("a", "leeway", "expected"), [(1, 1e-12, 0), (3, 0.5, -2), (3, 1e-12, -np.inf)]
)
def test_a_constraint_is_soft_only_for_the_sampler(a, leeway, expected):
    assert call("at_most", [a, 2], soft=leeway) == expected


def test_a_distance_must_rise():
    assert call("rising", [1, 2, 2, 5]) == 0
    assert call("rising", [1, 3, 2, 5, 4.5], soft=1) == pytest.approx(-0.5 * 3**2)
