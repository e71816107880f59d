from dataclasses import replace

import numpy as np
import plain
import pytest
import synthetic as s
from plain.points import POINTS
from scipy.optimize import approx_fprime
from scipy.special import logit

import pysiren
from pysiren.engine.processes import workspace
from pysiren.inference.coverage import _log_detection, coverage_problem, uncovered_share
from pysiren.inference.likelihood import Likelihood

GRID = np.linspace(0, 3.1, 1000)


def likelihood(*changes):
    points = [POINTS["peak"] | change for change in changes]
    return lambda catalog: np.array([plain.log_likelihood(catalog, "peak", p)[0] for p in points])


@pytest.mark.parametrize(
    "bound", [{"m1_source_max": 60}, {"redshift_max": 0.6}, {"m2_source_min": 8}]
)
def test_the_estimate_recovers_injections_that_are_taken_away(gwtc3, bound):
    x, region = gwtc3.injections, gwtc3.coverage | bound
    z = np.interp(x["distance"], s.distance(GRID, s.LAL), GRID)
    inside = (
        (x["m1_det"] / (1 + z) < region["m1_source_max"])
        & (x["m2_det"] / (1 + z) > region["m2_source_min"])
        & (z < region["redshift_max"])
    )
    fewer = replace(gwtc3, injections=x.isel(injection=inside.values), coverage=region)
    kept, whole = (plain.sensitive_volume_time(c, "peak", POINTS["peak"]) for c in (fewer, gwtc3))
    assert 1 / 1.5 < uncovered_share(fewer, likelihood({})).item() / (1 - kept / whole) < 1.5


def test_it_speaks_up_only_when_it_matters(gwtc3, tmp_path):
    events = [s.event(0)[0]]
    catalog = s.prepare(events, s.write_o3(tmp_path / "i.h5"), distance_prior="euclidean")
    assert catalog.coverage["m1_source_max"] == pytest.approx(120, rel=0.01)
    assert catalog.coverage["redshift_max"] == pytest.approx(1.2, rel=0.01)
    light, heavy = uncovered_share(catalog, likelihood({"m_max": 50}, {"m_max": 400, "alpha": 1.5}))
    many = replace(gwtc3, coverage=catalog.coverage)
    assert not coverage_problem(many, np.array([light]), {})
    assert "lower R0" in coverage_problem(many, np.array([heavy]), {})


def test_a_small_share_matters_if_it_moves_h0(gwtc3):
    h0 = {"H0": np.linspace(40, 120, 50)}
    assert not coverage_problem(gwtc3, np.full(50, 0.02), h0)
    # A tilt of exp(−2.8 u) on a uniform u moves its mean by −0.72 standard deviations.
    assert "move H0 by about -0.7" in coverage_problem(gwtc3, np.linspace(0, 0.04, 50), h0)
    assert not coverage_problem(gwtc3, np.append(np.full(49, 0.01), 0.9), h0)


def test_a_catalog_without_bounds_has_nothing_to_say():
    catalog = s.by_hand([s.event(0)[0]])
    assert not coverage_problem(catalog, uncovered_share(catalog, likelihood({})), {})


def test_a_fit_that_reaches_beyond_its_injections_has_not_converged(small, reduced):
    """The injections stop where heavy binaries are still loud."""
    x = small.injections
    light = x["m1_det"] / (1 + np.interp(x["distance"], s.distance(GRID, s.LAL), GRID)) < 30
    narrow = replace(small, injections=x.isel(injection=light), coverage={"m1_source_max": 30})
    options = {"accept": "event-coverage", "progress": False, "seed": 1}
    result = pysiren.fit(narrow, reduced("peak", "H0"), **options)
    (problem,) = result.problems
    assert "--accept population-coverage" in problem
    options["accept"] += ",population-coverage"
    accepted = pysiren.fit(narrow, reduced("peak", "H0"), **options)
    assert accepted.converged
    assert "Accepted population-coverage" in str(accepted.summary())


def test_a_fit_takes_back_what_a_population_gains_beyond_the_injections(gwtc3):
    """With the injections above 60 solar masses taken away, top-heavy masses gain tens in ln L."""
    x = gwtc3.injections
    light = x["m1_det"] / (1 + np.interp(x["distance"], s.distance(GRID, s.LAL), GRID)) < 60
    region = gwtc3.coverage | {"m1_source_max": 60}
    fewer = replace(gwtc3, injections=x.isel(injection=light), coverage=region)
    fixed = {name: x for name, x in (POINTS["peak"] | {"m_max": 100}).items() if name != "alpha"}
    model, alpha = pysiren.load_model("peak", fix=fixed), np.array([1.6, 2.5])
    with workspace() as space:
        found = Likelihood(space, fewer, model).at(logit((alpha[:, None] - 1.5) / 10.5))
    whole = likelihood(*(fixed | {"alpha": each} for each in alpha))(gwtc3)
    np.testing.assert_allclose(found.uncovered_gain, found.log_likelihood - whole, rtol=0.3)
    np.testing.assert_allclose(
        found.log_unguarded, found.log_likelihood - found.uncovered_gain + 4, rtol=0, atol=0.01
    )


def test_the_detection_model_gives_its_own_gradient():
    rng = np.random.default_rng(0)
    m1 = rng.uniform(5, 300, 50)
    x = {"m1_det": m1, "m2_det": m1 * rng.uniform(0.1, 1, 50), "distance": rng.uniform(1, 9e3, 50)}
    shape = np.array([8, 0.8, 1.5, 0.5, 0.5, 3, 2])
    expected = approx_fprime(shape, lambda each: _log_detection(each, x)[0])
    np.testing.assert_allclose(_log_detection(shape, x)[1].T, expected, rtol=1e-4, atol=1e-5)
