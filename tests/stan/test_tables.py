from subprocess import CalledProcessError

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, interpolate
from stan_harness import call

rng = np.random.default_rng(0)


def test_as_vector():
    np.testing.assert_array_equal(call("as_vector", [3, -1, 0.5]), [3, -1, 0.5])


def test_interpolate():
    table, position = rng.normal(size=9), rng.uniform(1, 9, 30)
    expected = interpolate.make_interp_spline(np.arange(1, 10), table, k=1)(position)
    np.testing.assert_allclose(call("interpolate", table, position, i=position), expected)


def test_the_compiler_flags_leave_index_checks_on(capfd):
    with pytest.raises(CalledProcessError):
        call("interpolate", [1, 2, 3], [3.5], i=[3])
    assert "out of range" in capfd.readouterr().err


def test_interpolate_sorted_goes_on_beyond_both_ends():
    xs, ys, x = np.sort(rng.uniform(0, 1, 8)), rng.normal(size=8), np.linspace(-0.5, 1.5, 25)
    expected = interpolate.make_interp_spline(xs, ys, k=1)(x)
    np.testing.assert_allclose(call("interpolate_sorted", x, xs, ys, size=25), expected)


@settings(max_examples=25)
@given(st.floats(0, 2**28, exclude_max=True, allow_subnormal=False))
def test_whole_part(x):
    assert call("whole_part", x) == np.floor(x)


def test_cells_bracket_the_source_frame_mass():
    spacing, log1p_z = 0.001, np.log1p(np.geomspace(0.01, 3, 200))
    distance, mass = rng.uniform(1, 200, 500), rng.uniform(1, 7000, 500)
    shift = np.interp(distance, np.arange(1, 201), log1p_z) / spacing
    ticks = call("redshift_ticks", log1p_z, i=1024 * distance, soft=spacing, size=500)
    np.testing.assert_allclose(ticks / 1024, shift, atol=0.025)
    cells = call("source_cells", [0], i=1024 * mass, j=ticks, size=500)
    np.testing.assert_allclose(np.maximum(mass - shift, 1) - cells, 0.5, atol=0.525)


def test_integrals_on_a_grid_even_in_the_logarithm():
    m = np.geomspace(1, 100, 400)
    f, dm = np.exp(-0.5 * np.log(m / 10) ** 2 / 0.16), m * np.log(m[1] / m[0])
    running = integrate.cumulative_simpson(f, x=m, initial=0)
    assert call("integral", f, dm) == pytest.approx(running[-1], rel=1e-6)
    np.testing.assert_allclose(call("normalised", f, dm), f / running[-1], rtol=1e-6)
    np.testing.assert_allclose(call("running_integral", f, dm), running, atol=1e-3)


def test_spline_basis():
    knots, x = np.geomspace(5, 100, 15), np.geomspace(2, 150, 80)
    values = rng.normal(size=13)
    spline = interpolate.CubicSpline(knots, [0, *values, 0], bc_type="natural", extrapolate=False)
    basis = call("spline_basis", [0], x, knots, size=80 * 13).reshape(80, 13)
    np.testing.assert_allclose(basis @ values, np.nan_to_num(spline(x)), atol=1e-12)


def test_divided():
    np.testing.assert_allclose(call("divided", [1, 3], soft=4), [0.25, 0.75])
