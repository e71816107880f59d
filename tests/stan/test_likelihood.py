import numpy as np
import plain
import pytest
from scipy import integrate, special, stats
from stan_harness import call

from pysiren.inference.coverage import log_coverage_factor


def test_group_sums():
    x, factor = np.random.default_rng(0).normal(size=(2, 9))
    found = call("group_sums", x, factor, i=[1, 2, 6, 10], size=3)
    np.testing.assert_allclose(found, np.add.reduceat(x * factor, [0, 1, 5]))


@pytest.mark.parametrize("ratio", [0, 0.5, 1, 2])
def test_log_wall(ratio):
    assert call("log_wall", ratio, [10, 16]) == pytest.approx(plain.log_guard(4 * ratio))


def test_a_wall_rises_without_bound():
    assert call("log_wall", 1000, [10, 0]) < -1000


def test_guarded_log_likelihood():
    # The second event is known exactly, so no wall applies to it.
    mean, drawn = np.array([2, 3, 0.5]), [100, 1, 1e4]
    squares, noise = mean**2 * [0.1, 1, 0.01], mean**2 * [0.3, 0, 0.1]
    p = [*mean, *squares, *noise]
    assert call("log_sums", mean) == pytest.approx(np.log(2 * 3 / 0.5**2))
    measures = np.array([(0.1 - 0.01) + 4 * (0.01 - 1e-4), 0.1, 0.01 - 1e-4])
    np.testing.assert_allclose(call("noise_measures", p[:6], drawn), measures)
    of_subset = stats.logistic(1, 0.1).logsf(0.3 + 4 * 0.1)
    assert call("log_guard", p, drawn, [0, 0, 0, 10, 0]) == pytest.approx(of_subset)
    walls = stats.fisk(15).logsf(measures * [10, 15, 80]).sum()
    assert call("log_guard", p, drawn, [10, 15, 80, 15, 0]) == pytest.approx(of_subset + walls)


@pytest.mark.parametrize("vt", [0.05, 0.7, 5])
def test_uniform_rate_factor(vt):
    def poisson(rate):
        return np.exp(69 * np.log(rate * vt) - rate * vt - special.gammaln(69))

    expected = np.log(integrate.quad(poisson, 0, 100, epsabs=0)[0] / 100)
    assert call("log_uniform_rate_factor", vt, [100], i=[69]) == pytest.approx(expected)
    assert call("log_uniform_rate_factor", vt, [0], i=[69]) == 0


def test_siren_log_term_reads_its_table_at_the_hosts_distance():
    log_d = np.linspace(3, 8, 4000)
    table = stats.norm(6, 0.2).logpdf(log_d)
    # Here d = 7000 z^1.5.
    found = call("siren_log_term", [0.2, -3, 0, np.log(7000) - 4.5, np.log(7000)], log_d, table)
    expected = stats.norm(6, 0.2).logpdf(np.log(7000 * 0.2**1.5))
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("gain", "kept"), [(0, 0), (1, 1), (10, 4), (200, 4)])
def test_a_population_gains_little_by_leaving_the_injections(gain, kept):
    factor = call("log_coverage_factor", np.expm1(gain / 69), i=[69])
    assert gain + factor == pytest.approx(kept, abs=0.002)
    assert factor == pytest.approx(log_coverage_factor(gain))
