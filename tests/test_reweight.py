"""Other priors from the draws of one fit, and how much the priors matter."""

import json
from pathlib import Path

import arviz_stats
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, softmax
from test_fit import fit

import pysiren
from pysiren import PysirenError
from pysiren.cli import main
from pysiren.engine.prior import JointPrior
from pysiren.engine.processes import workspace
from pysiren.inference.likelihood import Likelihood
from pysiren.results.coordinates import with_values

EDGES = {"H0": np.linspace(10, 200, 20), "mu_g": np.linspace(20, 50, 11)}
EDGES["gamma"] = np.linspace(0, 12, 9)


@pytest.fixture(scope="module")
def cells(small_fit):
    """The middle of each cell of a grid over the free parameters, and ln(L × guard) there."""
    middles = np.meshgrid(*((x[1:] + x[:-1]) / 2 for x in EDGES.values()))
    points = dict(zip(EDGES, map(np.ravel, middles), strict=True))
    held = small_fit.model.parameters.values()
    values = np.broadcast_arrays(*(points.get(p.name, p.fixed) for p in held))
    with workspace() as space:  # `loglike` has finer grids, and is slower
        exact = Likelihood(space, small_fit.catalog, small_fit.model)(np.transpose(values))
    return points, exact.log_target


@pytest.fixture(scope="module")
def once(small_fit, tmp_path_factory):
    """By the command line, from a fit with a group that pysiren does not know."""
    folder, tree = tmp_path_factory.mktemp("reweighted"), small_fit.tree.copy()
    tree["mine"] = xr.Dataset({"twice": 2 * tree["posterior/H0"], "other": ("x", [1, 2])})
    pysiren.Fit(tree).save(folder / "fit.nc")
    priors = ["--prior", "H0=log-uniform(30, 200)", "--prior", "gamma=uniform(0, 9)"]
    status = main(["reweight", str(folder / "fit.nc"), *priors, "-o", str(folder / "other.nc")])
    result = pysiren.load_fit(folder / "other.nc")
    assert status == (0 if result.converged else 3)
    return result


def assert_agrees(result, cells, log_prior):
    """With quadrature, within four errors: each mean, and the evidence."""
    points, terms = cells[0], cells[1] + log_prior - logsumexp(log_prior)
    for name, values in points.items():
        error = (
            result.draws(name).std() / result.tree["diagnostics/ess_bulk"].loc[name].item() ** 0.5
        )
        assert result.draws(name).mean() == pytest.approx(softmax(terms) @ values, abs=4 * error)
    found = pysiren.evidence(result)
    assert found.log_z == pytest.approx(logsumexp(terms), abs=4 * found.error)


def test_once_and_twice_against_quadrature(once, cells):
    points, before = cells[0], once.tree.copy(deep=True)
    log_prior = stats.loguniform(30, 200).logpdf(points["H0"])
    log_prior += stats.uniform(0, 9).logpdf(points["gamma"])
    assert_agrees(once, cells, log_prior)
    twice = pysiren.reweight(once, {"mu_g": "normal(35, 4)"})
    assert_agrees(twice, cells, log_prior + stats.norm(35, 4).logpdf(points["mu_g"]))
    assert pysiren.evidence(once).error < min(0.06, pysiren.evidence(twice).error)
    assert str(twice.summary()).count("Reweighted from") == 2
    xr.testing.assert_identical(once.tree, before)


def test_it_is_a_whole_fit_of_the_new_model(once, small_fit):
    assert str(once.model.parameters["H0"]) == "log-uniform(30, 200)"
    assert stats.kstest(once.tree["prior/H0"][0, ::5], stats.loguniform(30, 200).cdf).pvalue > 1e-3
    np.testing.assert_array_equal(once.tree["mine/twice"], 2 * once.draws("H0"))
    assert once.tree["mine/other"].values.tolist() == [1, 2]
    exact = pysiren.loglike(once.catalog, once.model, points := once.points(5))["log_likelihood"]
    np.testing.assert_allclose(
        once.statistic("total_log_likelihood")[points.index], exact, atol=0.02
    )
    by_event = once.tree["log_likelihood/events"].sum("event").values.ravel()
    np.testing.assert_allclose(by_event[points.index], exact, atol=0.02)
    ess = arviz_stats.ess(once.tree, var_names="H0")["H0"].item()
    assert once.summary().parameters["ess_bulk"]["H0"] == pytest.approx(ess)
    weights = once.tree["raw_sample_stats/weight"].values
    assert once.tree["diagnostics/efficiency"] == pytest.approx(
        1 / np.sum(weights**2) / weights.size
    )
    assert once.tree["diagnostics/efficiency"] < small_fit.tree["diagnostics/efficiency"]
    assert "k-hat" in once.summary().heading[-3]


@pytest.mark.study
def test_the_prior_of_the_rate_and_an_evidence_made_anew(small_fit):
    """Against weights on the draws of R0 itself, which `reweight` does not use."""
    rates = small_fit.draws("R0")
    top = round(np.quantile(rates, 0.8))
    weights = rates * (rates < top) / top
    result = pysiren.reweight(small_fit, {"R0": f"uniform(0, {top})"})
    assert result.draws("R0").max() < top
    for name in ("R0", "H0"):
        expected = np.average(small_fit.draws(name), weights=weights)
        assert result.draws(name).mean() == pytest.approx(
            expected, abs=4 * small_fit.draws(name).std() / np.sqrt(400)
        )
    expected = pysiren.evidence(small_fit).log_z + np.log(weights.mean())
    for found in (pysiren.evidence(result), pysiren.evidence(result, points=500)):
        assert found.log_z == pytest.approx(expected, abs=4 * np.hypot(found.error, 0.03))


@pytest.mark.parametrize(
    ("priors", "cause"),
    [
        ({"H0": "normal(67.7, 0.5)"}, "weights are poor"),
        ({"H0": "uniform(300, 400)"}, "weights are poor"),
        ({"gamma": "uniform(-10, 12)"}, r"gamma reaches where the old one, uniform\(0, 12\)"),
        ({"Om": "uniform(0, 1)"}, "holds Om fixed"),
        ({"H0": "uniform(10, 200)"}, "differs"),
        ({"h0": "uniform(20, 140)"}, "Did you mean 'H0'"),
    ],
)
def test_refusals(small_fit, priors, cause, tmp_path):
    with pytest.raises(PysirenError, match=cause):
        pysiren.reweight(small_fit, priors, output=tmp_path / "other.nc")
    assert not any(tmp_path.iterdir())


@settings(max_examples=10)
@given(st.floats(1, 60), st.floats(120, 900), st.sampled_from(["uniform", "normal"]))
def test_stan_finds_the_values_at_their_new_coordinates(reduced, low, high, family):
    priors = {"H0": f"{family}({low}, {high})", "gamma": "normal(0, 1)", "sigma_g": "normal(3, 1)"}
    model = reduced("peak", priors=priors)
    wanted = {"H0": np.array([61.0, 119]), "gamma": np.array([-3.0, 4]), "sigma_g": np.r_[0.1, 9]}
    x, inside = with_values(model, np.zeros((2, 3)), wanted)
    with workspace() as space:
        values, log_density = JointPrior(space, model).at(x, jacobian=False)
    found = dict(zip(model.parameters, values.T, strict=True))
    assert inside.all()
    np.testing.assert_allclose([found[name] for name in wanted], list(wanted.values()))
    expected = sum(model.parameters[name].distribution.logpdf(v) for name, v in wanted.items())
    assert np.diff(log_density) == pytest.approx(np.diff(expected))


def test_power_scaling_is_that_of_arviz(once):
    tree = once.tree.copy()
    tree["log_prior"] = xr.Dataset({"H0": -np.log(tree["posterior/H0"])})
    table = pysiren.sensitivity(once)
    for group in ("prior", "likelihood"):
        expected = arviz_stats.psense(tree, group=group, var_names=list(table.index))
        for name in table.index:
            assert table[group][name] == pytest.approx(expected[name].item(), rel=0.05)


def test_a_uniform_prior_shows_by_its_bounds(small_fit, tmp_path, capsys):
    """H0 is made half a normal distribution, which the top of its prior cuts at the peak."""
    tree, rng = small_fit.tree.copy(deep=True), np.random.default_rng(0)
    noise = rng.normal(size=(2, *small_fit.draws("H0").shape))
    tree["posterior/H0"].values[:] = 200 - 20 * np.abs(noise[0])
    tree["posterior/mu_g"].values[:] = 35 + 2 * noise[1]
    table = pysiren.sensitivity(made := pysiren.Fit(tree))
    assert table["prior"].max() < 1e-4
    assert table["verdict"][["H0", "mu_g"]].tolist() == ["cut off at the high bound", ""]
    assert (table["low"]["H0"], table["high"]["H0"]) == pytest.approx((0, 1), abs=0.25)
    whole = stats.halfnorm()
    expected = (whole.mean() - stats.truncnorm(whole.std(), np.inf).mean()) / whole.std()
    assert table["shift"]["H0"] == pytest.approx(expected, abs=0.1)
    made.save(tmp_path / "fit.nc")
    assert main(["sensitivity", str(tmp_path / "fit.nc")]) == 0
    assert "cut off at the high bound" in capsys.readouterr().out


@pytest.mark.study
def test_split_hubble_constants_against_a_refit_and_their_report(small, reduced, tmp_path):
    model = pysiren.load_model(reduced("peak", "H0", "mu_g"), split_h0=True)
    priors = {"H0": "log-uniform(30, 180)"}
    result = pysiren.reweight(fit(small, model, min_ess=2000), priors)
    refit = fit(small, model, priors=priors, min_ess=2000)
    assert result.converged and result.model == refit.model
    for name in model.free:
        ess = [each.tree["diagnostics/ess_bulk"].loc[name].item() for each in (result, refit)]
        error = refit.draws(name).std() * np.sqrt(np.sum(np.reciprocal(ess)))
        assert result.draws(name).mean() == pytest.approx(refit.draws(name).mean(), abs=4 * error)
    row = pysiren.compare([refit, result]).iloc[1]
    assert abs(row["ln B"]) < 4 * row["ln B error"]
    pysiren.report(result, tmp_path / "report.html")
    assert "Reweighted from" in (tmp_path / "report.html").read_text()


@pytest.mark.study
@pytest.mark.parametrize(
    ("old", "new"),
    [("normal(70, 3)", "uniform(10, 200)"), ("uniform(10, 200)", "uniform(10, 1000)")],
)
def test_it_does_not_invent_what_the_old_prior_kept_out(small, reduced, old, new):
    narrow = fit(small, reduced("peak", "mu_g", priors={"H0": old}))
    with pytest.raises(PysirenError, match="Fit again"):
        pysiren.reweight(narrow, {"H0": new})


@pytest.mark.study
def test_an_old_fit_that_had_not_converged_still_has_not(tmp_path):
    stored = Path(__file__).parent / "fixtures" / "fit-format-1.nc"
    pysiren.reweight(stored, {"H0": "uniform(11, 199)"}, output=tmp_path / "other.nc")
    tree = pysiren.load_fit(tmp_path / "other.nc").tree
    assert "had not converged" in json.loads(tree.attrs["problems"])[0]
