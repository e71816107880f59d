"""Fitting, comparing, simulating and checking programs that users write."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from plain.blocks import taper as window
from plain.points import POINTS
from scipy import integrate, stats
from scipy.special import softmax
from test_editing import EXAMPLES, OWN, ROOT
from test_fit import assert_follows, fit

import pysiren
from pysiren import PysirenError
from pysiren.engine.compiled import compile_model, slow_lines
from pysiren.engine.inputs import SOFT
from pysiren.engine.nuts import Tuning
from pysiren.engine.processes import workspace
from pysiren.engine.stand_in import StandIn
from pysiren.inference.likelihood import Likelihood

FIXED = {"alpha": 3, "beta": 1, "scale": 0, "H0_slope": 0, "drift": 0}
IGNORED = {"shares[1]": 0.2, "shares[2]": 0.3, "shares[3]": 0.5, "pair[1]": 1, "pair[2]": 2}
IGNORED |= {"spread": 1, "offsets[1]": 0, "offsets[2]": 0, "low": 0.2, "high": 0.4}
IGNORED |= {"factor[1,1]": 1, "factor[2,1]": 0.6, "factor[1,2]": 0, "factor[2,2]": 0.8}
IGNORED |= {"mixed:1": 0.5, "mixed:2.real": 0, "mixed:2.imag": 0}
GRID = np.linspace(10, 200, 96)


def line_of(text):
    return 1 + next(i for i, line in enumerate(OWN.read_text().splitlines()) if text in line)


@pytest.fixture(scope="module")
def tiny():
    return pysiren.simulate("demo", events=3, samples=50, injections=300, seed=0)


@pytest.fixture(scope="module")
def model():
    return pysiren.load_model(OWN, fix=FIXED, max_variance=1000)


@pytest.fixture(scope="module")
def own_fit(tiny, model):
    return fit(tiny, model)


@pytest.fixture(scope="module")
def along_h0(tiny, model):
    return pysiren.loglike(tiny, model, IGNORED | {"H0": GRID})["log_likelihood"].to_numpy()


def test_jumps_and_nuts_see_one_density_and_a_rejected_start_stops_no_other(tiny):
    fixed = {name: value for name, value in FIXED.items() if name != "alpha"}
    model, rng = pysiren.load_model(OWN, fix=fixed), np.random.default_rng(0)
    with workspace() as space:
        exact = Likelihood(space, tiny, model)
        target = StandIn(space, model, exact.samples, SOFT, exact.target)
        points = target.prior.draw(100, rng)[0]
        rejected = target.prior.at(points)[0][:, list(model.parameters).index("alpha")] > 50
        np.testing.assert_array_equal(np.isneginf(target.at(points)[1]), rejected)
        draws = target.moved(points, Tuning(np.eye(points.shape[1]), 0.01, 2), 1, seed=1).flat
        np.testing.assert_allclose(target.at(draws.coordinates)[1], draws.log_density, rtol=1e-8)
    assert 0 < rejected.sum() < 50
    np.testing.assert_array_equal(draws.coordinates[rejected], points[rejected])
    assert draws.statistics["diverging"][rejected].all()
    assert (draws.coordinates != points).any(axis=1).sum() > 30


def test_a_prior_written_by_hand_shapes_the_posterior(own_fit, along_h0):
    assert_follows(own_fit, "H0", GRID, softmax(along_h0) * stats.t(4, 70, 40).pdf(GRID))


@pytest.mark.parametrize(
    ("name", "cdf"),
    [
        ("shares[1]", stats.beta(1, 5).cdf),
        ("shares[3]", stats.beta(3, 3).cdf),
        ("pair[2]", lambda x: stats.norm(10, 3).cdf(x) ** 2),
        ("spread", stats.expon(scale=2).cdf),
        ("offsets[2]", stats.t(3).cdf),
        ("low", stats.beta(1, 2).cdf),
        ("high", stats.beta(2, 1).cdf),
        ("correlation[1,2]", stats.beta(2, 2, -1, 2).cdf),
        ("mixed:1", stats.uniform().cdf),
        ("mixed:2.imag", stats.norm(-1, 0.1).cdf),
    ],
)
def test_parameters_that_the_likelihood_ignores_keep_their_priors(own_fit, name, cdf):
    for p in (0.05, 0.5, 0.95):
        below = 1.0 * (cdf(own_fit.draws(name)) < p)
        error = np.sqrt(p * (1 - p) / array_stats.ess(below, method="mean"))
        assert below.mean() == pytest.approx(p, abs=4 * error)


def test_they_leave_the_evidence_as_it_is(own_fit, along_h0):
    prior = stats.t(4, 70, 40).pdf(GRID)
    mean = integrate.simpson(np.exp(along_h0 - along_h0.max()) * prior) / integrate.simpson(prior)
    found = pysiren.evidence(own_fit, points=2000)
    assert found.error < 0.05
    assert found.log_z == pytest.approx(along_h0.max() + np.log(mean), abs=4 * found.error)


def test_what_the_program_generates_is_in_the_fit_and_its_file(own_fit, tmp_path):
    own_fit.save(tmp_path / "fit.nc")
    loaded = pysiren.load_fit(tmp_path / "fit.nc")
    draws = loaded.points()
    np.testing.assert_allclose(draws["twice_H0"], 2 * draws["H0"])
    np.testing.assert_allclose(draws["effects[2]"], draws["spread"] * draws["offsets[2]"])
    assert stats.kstest(draws["noise"] - draws["H0"], "norm").pvalue > 1e-3
    assert loaded.tree["posterior"]["correlation"].shape[2:] == (2, 2)
    assert loaded.tree["events"]["redshift"].min() > 0
    summary = loaded.summary()
    assert {"shares[2]", "twice_H0", "R0"} <= set(summary.parameters.index)
    low, high = stats.t(4, 70, 40).ppf(
        np.interp([0.05, 0.95], [0, 1], stats.t(4, 70, 40).cdf([10, 200]))
    )
    row = summary.hubble.loc["H0"]
    assert (row["high"] - row["low"]) / row["width/prior"] == pytest.approx(high - low, rel=0.15)


def test_an_option_replaces_a_prior_written_by_hand(tiny, model, along_h0):
    result = fit(tiny, model, priors={"H0": "uniform(100, 200)"}, fix={"offsets": 0, "spread": 1})
    assert_follows(result, "H0", GRID[45:], softmax(along_h0[45:]))


def test_every_mass_parameter_can_evolve_and_stay_normalised():
    """Against quadrature, with the slope, both edges and the secondary's taper all moving."""
    sources = pd.DataFrame({"m1": [9, 30, 100], "m2": [5, 28, 8], "z": [0.3, 1.1, 0.7]})
    point = FIXED | IGNORED | {"H0": 70}
    found = pysiren.density(OWN, point | {"drift": 0.4}, sources)

    def p_mass(m1, m2, stretch):
        def secondary(m):
            return m * window(np.array([m - 2 * stretch]), 3 * stretch).item()

        primary = stats.truncpareto(3 * stretch - 1, 50, scale=3 * stretch).pdf(m1)
        return primary * secondary(m2) / integrate.quad(secondary, 2, m1, points=[4, 6])[0]

    ratios = [p_mass(m1, m2, (1 + z) ** 0.4) / p_mass(m1, m2, 1) for m1, m2, z in sources.values]
    np.testing.assert_allclose(found / pysiren.density(OWN, point, sources), ratios, rtol=5e-3)


def test_simulating_takes_true_values_of_any_type_or_draws_them():
    small = {"events": 2, "measurement": "none", "injections": 100, "seed": 0}
    truths = FIXED | {k: v for k, v in IGNORED.items() if "shares" not in k} | {"H0": 70}
    given = pysiren.simulate(OWN, truths | {"shares": [0.1, 0.2, 0.7]}, **small).truths
    assert given["shares[3]"] == 0.7
    drawn = pysiren.simulate(OWN, FIXED, draw_truths=True, **small).truths
    assert sum(drawn[f"shares[{i}]"] for i in (1, 2, 3)) == pytest.approx(1)
    with pytest.raises(PysirenError, match="not a valid simplex"):
        pysiren.simulate(OWN, truths | {"shares": [0.5, 0.5, 0.5]}, **small)


def test_errors_while_running_point_at_the_users_line(tiny, model):
    with pytest.raises(PysirenError, match=rf"too steep.*own.stan', line {line_of('reject')}\)"):
        pysiren.loglike(tiny, model, IGNORED | {"H0": 70, "alpha": 55})


def test_a_density_that_is_not_normalised_has_no_rate(tiny, model):
    result = fit(tiny, model, fix={"scale": 2}, max_draws=20, chains=2)
    assert "R0" not in result.names
    assert "R0 is left out" in str(result.summary())


def test_check_passes_a_sound_program_and_names_what_is_idle_or_slow(tiny, model):
    found = pysiren.check(tiny, model, free=["drift"])
    assert found.ok
    idle, slow = found.warnings
    assert all(name in idle for name in ("shares[1]", "pair[2]", "high", "mixed:1"))
    assert "H0" not in idle and "drift" not in idle
    assert f"own.stan, line {line_of('p_mass[j] =')} loses" in slow


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ({"scale": -2}, "NaN or infinite"),
        ({"scale": 0.5}, "p_spin is not normalised"),
        ({"H0_slope": 0.015}, "p_mass is not normalised: at z = 1.5"),
        ({"H0_slope": -1}, "p_mass is negative"),
    ],
)
def test_check_finds_each_fault(tiny, model, values, fault):
    assert fault in " ".join(pysiren.check(tiny, model, fix=values).faults)


@pytest.mark.parametrize("name", pysiren.list_models())
def test_the_built_in_models_pass_their_check(name, small):
    found = pysiren.check(small, name)
    assert (found.faults, found.warnings) == ([], [])


def test_check_plots_the_priors_populations(small, tmp_path):
    found = pysiren.check(small, "spin-transition", evolving_peak=True, plot=tmp_path / "a.png")
    assert (found.faults, found.warnings) == ([], [])
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


# For each example, the values that give back the model that it was made from, and others.
VALUES = {
    "spin-mean-with-q": ({"slope_q": 0}, {"slope_q": -0.3}),
    "spin-width-with-z": ({"slope_z": 0}, {"slope_z": 0.5}),
    "broken-power-law": ({"alpha_high": 3.4, "m_break": 30}, {"alpha_high": 5}),
    "evolving-maximum": ({"m_max_slope": 0}, {"m_max_slope": -0.8}),
    "three-components": (
        {"share[1]": 0.96, "share[2]": 1e-12, "share[3]": 0.04, "mu[1]": 10, "mu[2]": 34}
        | {"sigma[1]": 1, "sigma[2]": 3.6},
        {"share[1]": 0.66, "share[2]": 0.3},
    ),
    "smooth-spline": (
        {"roughness": 0.5} | {f"steps[{i}]": 0.2 for i in range(1, 14)},
        {"roughness": 2},
    ),
}


# Each example takes a minute to compile.
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.study] * (i > 0)) for i, n in enumerate(EXAMPLES)]
)
def test_an_example_is_fast_and_holds_the_model_that_it_came_from(name, small):
    model, (same, other) = pysiren.load_model(Path(ROOT, "examples", f"{name}.stan")), VALUES[name]
    assert not slow_lines(compile_model(model), model.program.main)
    point = POINTS[EXAMPLES[name]] | {"m_min": 3, "lambda_g": 0.04, "mu_g": 34, "sigma_g": 3.6}
    point |= {f"f[{i}]": 0.1 * i for i in range(1, 14)}
    plain, alike, unlike = (
        pysiren.loglike(small, each, point | values)["log_likelihood"].item()
        for each, values in [(EXAMPLES[name], {}), (model, same), (model, same | other)]
    )
    assert alike == pytest.approx(plain, abs=2e-3)
    assert abs(unlike - plain) > 0.01


def test_a_hand_written_prior_is_power_scaled_or_refused_by_name(own_fit):
    table = pysiren.sensitivity(own_fit)
    assert table["verdict"]["pair[1]"].startswith("mostly prior")
    with pytest.raises(PysirenError, match="cannot honour --prior shares"):
        pysiren.reweight(own_fit, {"shares": "uniform(0, 1)"})


@pytest.mark.study
def test_a_hand_written_prior_is_reweighted(own_fit, along_h0):
    """`low` bounds another parameter, and the likelihood depends on neither."""
    result = pysiren.reweight(own_fit, {"H0": "uniform(20, 140)", "low": "uniform(0, 0.8)"})
    inside = (GRID >= 20) & (GRID <= 140)
    density, ess = softmax(along_h0[inside]), result.tree["diagnostics/ess_bulk"].min().item()
    assert result.draws("H0").mean() == pytest.approx(
        density @ GRID[inside], abs=4 * result.draws("H0").std() / ess**0.5
    )
    np.testing.assert_allclose(result.draws("twice_H0"), 2 * result.draws("H0"))
    assert result.draws("low").max() < 0.8
    expected = np.log(integrate.trapezoid(np.exp(along_h0[inside]), GRID[inside]) / 120)
    found = pysiren.evidence(result)
    assert found.log_z == pytest.approx(expected, abs=4 * found.error)
