"""Whole fits of small catalogs, and what they report."""

from dataclasses import replace

import arviz_stats
import numpy as np
import plain
import pytest
import xarray as xr
from astropy.cosmology import FlatLambdaCDM
from plain.blocks import taper as window
from plain.points import POINTS
from scipy import integrate, stats
from scipy.interpolate import CubicSpline
from scipy.special import logsumexp, softmax

import pysiren
from pysiren import PysirenError

GRID = np.linspace(10, 200, 381)


def fit(catalog, model, **options):
    return pysiren.fit(catalog, model, seed=1, progress=False, **options)


def assert_follows(result, name, grid, density):
    """The draws put the right share below the exact quartiles, within four Monte-Carlo errors."""
    assert result.converged
    cumulative = integrate.cumulative_trapezoid(density, grid, initial=0)
    ess = result.tree["diagnostics"]["ess_bulk"].sel(parameter=name).item()
    for p in (0.25, 0.5, 0.75):
        below = np.mean(result.draws(name) < np.interp(p * cumulative[-1], cumulative, grid))
        assert below == pytest.approx(p, abs=4 * np.sqrt(p * (1 - p) / ess))


@pytest.fixture(scope="module")
def along_h0(small):
    """ln L, V and the sensitive volume-time on GRID, from the plain likelihood."""
    points = [dict(small.truths) | {"H0": H0} for H0 in GRID]
    values, variances = np.transpose([plain.log_likelihood(small, "peak", p) for p in points])
    return (
        values,
        variances,
        np.array([plain.sensitive_volume_time(small, "peak", p) for p in points]),
    )


@pytest.mark.parametrize(
    ("text", "prior"),
    [
        ("log-uniform(10, 200)", stats.loguniform(10, 200)),
        ("normal(90, 15)", stats.norm(90, 15)),
    ],
)
def test_other_priors_against_quadrature(small, reduced, along_h0, text, prior):
    values, variances, _ = along_h0
    density = np.exp(values - values.max() + plain.log_guard(variances)) * prior.pdf(GRID)
    assert_follows(fit(small, reduced("peak", priors={"H0": text})), "H0", GRID, density)


def test_many_events_known_exactly_give_the_posterior_of_quadrature():
    catalog = pysiren.simulate("demo", events=200, measurement="none", injections=60_000, seed=0)
    truths = {name: catalog.truths[name] for name in pysiren.load_model("peak").free}
    others = {name: value for name, value in truths.items() if name != "alpha"}
    model = pysiren.load_model("peak", fix=others, max_variance=1000)
    result = fit(catalog, model)
    assert result.tree.attrs["subset_size"] < 5000
    alpha = np.linspace(2, 5, 151)
    exact = pysiren.loglike(catalog, model, {"alpha": alpha})["log_likelihood"]
    assert_follows(result, "alpha", alpha, softmax(exact))


def test_two_narrow_modes_get_the_weights_of_quadrature():
    """The peak can sit on either of two clumps of masses, and nothing lies between."""
    catalog = pysiren.simulate("demo", events=11, measurement="none", injections=20_000, seed=0)
    masses = 1.25 * np.array([24, 24.1, 24.2, 23.9, 23.8, 24.3, 44, 44.1, 44.2, 43.9, 43.8])
    distance = FlatLambdaCDM(67.7, 0.3065).luminosity_distance(0.25).value
    values = {"m1_det": masses, "m2_det": 0.8 * masses, "distance": np.full(11, distance)}
    catalog = replace(
        catalog, samples=catalog.samples.assign({k: ("sample", v) for k, v in values.items()})
    )
    fixed = {name: catalog.truths[name] for name in pysiren.load_model("peak").free}
    fixed |= {"sigma_g": 0.6, "lambda_g": 0.05, "alpha": 2.2}
    del fixed["mu_g"]
    model, grid = (
        pysiren.load_model("peak", fix=fixed, max_variance=1000),
        np.linspace(20, 50, 1201),
    )
    log_likelihood = [plain.log_likelihood(catalog, "peak", fixed | {"mu_g": x})[0] for x in grid]
    density = softmax(log_likelihood)
    share = density[grid > 34].sum()
    assert 0.03 < share < 0.97
    assert density[(grid > 28) & (grid < 40)].sum() < 1e-3

    result = fit(catalog, model)
    assert_follows(result, "mu_g", grid, density)
    upper = (result.draws("mu_g") > 34).astype(float)
    assert upper.mean() == pytest.approx(share, abs=4 * np.sqrt(share * (1 - share) / 400))
    found, expected = pysiren.evidence(result), logsumexp(log_likelihood) - np.log(len(grid))
    assert found.log_z == pytest.approx(expected, abs=0.02 + 4 * found.error)


def test_a_search_on_a_share_of_many_samples_ends_in_the_exact_posterior(reduced):
    catalog = pysiren.simulate("demo", events=3, samples=10_000, injections=3000, seed=0)
    model, grid = reduced("peak", "H0"), GRID[::5]
    exact = pysiren.loglike(catalog, model, {"H0": grid})
    density = softmax(exact["log_likelihood"] + plain.log_guard(exact["variance"].to_numpy()))
    assert_follows(fit(catalog, model), "H0", grid, density)


def test_a_posterior_goes_far_beyond_a_normal_priors_mean(gwtc3):
    others = {name: value for name, value in POINTS["peak"].items() if name != "alpha"}
    model = pysiren.load_model("peak", fix=others, priors={"alpha": "normal(13, 1)"})
    grid = np.linspace(2.5, 6.5, 41)
    exact = pysiren.loglike(gwtc3, model, {"alpha": grid})
    guarded = exact["log_likelihood"] + plain.log_guard(exact["variance"].to_numpy())
    assert_follows(fit(gwtc3, model), "alpha", grid, softmax(guarded - (grid - 13) ** 2 / 2))


def test_a_fit_goes_on_to_the_effective_draws_asked_for(small, reduced, along_h0):
    values, variances, _ = along_h0
    result = fit(small, reduced("peak", "H0"), min_ess=2500)
    assert result.tree["diagnostics"]["ess_tail"].item() >= 2500
    assert_follows(result, "H0", GRID, softmax(values + plain.log_guard(variances)))
    short = fit(small, reduced("peak", "H0"), min_ess=2500, max_draws=200)
    assert any("under 2500" in problem for problem in short.problems)


def test_a_hard_cut_on_the_variance(small, reduced, along_h0):
    values, variances, _ = along_h0
    density = np.exp(values - values.max())
    cut = np.average(variances[density > 0], weights=density[density > 0])
    result = fit(small, reduced("peak", "H0", guard="cut", max_variance=cut))
    assert result.tree["sample_stats"]["variance"].max() < cut
    assert_follows(result, "H0", GRID, density * (variances < cut))


def test_the_rule_on_effective_samples(small, reduced):
    result = fit(small, reduced("peak", "H0", "mu_g", "sigma_g", guard="effective-samples"))
    assert result.converged
    likelihood = plain.Likelihood(small)
    for draw in np.argsort(-result.tree["sample_stats"]["guard_load"].values[0])[:5]:
        point = dict(small.truths) | {n: result.draws(n)[0, draw] for n in result.model.free}
        weights = likelihood.weights("peak", point, likelihood.samples).reshape(12, -1)
        assert np.min(weights.sum(1) ** 2 / (weights**2).sum(1)) > 20 * 0.99


def test_a_uniform_prior_on_the_rate(small, reduced, along_h0):
    values, variances, vt = along_h0
    top = 12 / np.interp(67.7, GRID, vt)  # low enough to bite
    result = fit(small, reduced("peak", "H0", priors={"R0": f"uniform(0, {top})"}))
    rates = np.linspace(0, top, 400)
    poisson = stats.poisson.pmf(12, rates[:, None] * vt)
    joint = np.exp(values - values.max() + plain.log_guard(variances)) * poisson
    assert_follows(result, "H0", GRID, joint.sum(axis=0))
    mean = np.average(rates, weights=joint.sum(axis=1))
    assert result.draws("R0").mean() == pytest.approx(mean, rel=0.04)


def test_the_local_rate_is_a_gamma_variable(small, small_fit):
    points = small_fit.points()
    vt = [plain.sensitive_volume_time(small, "peak", dict(x)) for _, x in points.iterrows()]
    assert stats.kstest(points["R0"] * vt, stats.gamma(12).cdf).pvalue > 1e-3


def test_the_same_seed_gives_the_same_fit_on_any_cores(small, small_fit):
    again = fit(small, small_fit.model, cores=1)
    xr.testing.assert_equal(again.tree["posterior"], small_fit.tree["posterior"])


def test_a_fit_is_an_arviz_tree_that_survives_its_file(small, small_fit, tmp_path):
    small_fit.save(tmp_path / "fit.nc")
    loaded = pysiren.load_fit(tmp_path / "fit.nc")
    xr.testing.assert_equal(loaded.tree, small_fit.tree)
    assert (loaded.model, loaded.catalog.fingerprint) == (small_fit.model, small.fingerprint)
    assert str(loaded.summary()) == str(small_fit.summary())

    table = arviz_stats.summary(xr.open_datatree(tmp_path / "fit.nc"), round_to="none")
    assert table.loc["H0", "mean"] == pytest.approx(small_fit.draws("H0").mean())
    assert table.loc["H0", "ess_bulk"] >= 400
    with pytest.raises(PysirenError, match="exists"):
        small_fit.save(tmp_path / "fit.nc")


def test_files_that_are_not_fits(small, small_fit, tmp_path):
    small.save(tmp_path / "catalog.nc")
    small_fit.save(tmp_path / "cut.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "cut.nc").read_bytes()[:9000])
    for name, cause in {
        "catalog": "not a pysiren fit",
        "cut": "truncated",
        "none": "no fit",
    }.items():
        with pytest.raises(PysirenError, match=cause):
            pysiren.load_fit(tmp_path / f"{name}.nc")


def test_the_summary(small_fit):
    summary = small_fit.summary(probability=0.68)
    expected = np.quantile(small_fit.draws("H0"), [0.16, 0.5, 0.84])
    np.testing.assert_allclose(
        summary.parameters.loc["H0", ["low", "median", "high"]].astype(float), expected
    )
    assert 0 < summary.hubble.loc["H0", "±median"] < 0.3 * np.ptp(expected)
    assert summary.events["neff"].is_monotonic_increasing
    narrowest = small_fit.summary(0.68, hdi=True).parameters.loc["H0"]
    assert narrowest["high"] - narrowest["low"] <= np.ptp(expected) * 1.01
    assert narrowest["low"] < narrowest["mode"] < narrowest["high"]


def test_split_h0s_report_their_tension_and_what_they_learned(small, reduced):
    # No mass in this catalog is near m_t, so the spins cannot tell anything about H0.
    model = reduced("spin-transition", "H0", fix={"m_t": 890}, own_h0=["spin"])
    result = fit(small, model, min_ess=4000)  # information is noisier than a quantile
    summary = result.summary()
    learned = summary.hubble["bits learned"]
    points = [dict(small.truths) | {"H0": H0, "m_t": 890} for H0 in GRID]
    guarded = plain.Likelihood(small).guarded
    posterior = softmax([guarded("spin-transition", point) for point in points])
    expected = stats.entropy(posterior, np.ones(len(GRID)), base=2)
    assert learned.tolist() == pytest.approx([expected, 0], abs=0.06)
    p = 2 * np.mean(stats.uniform(10, 190).cdf(result.draws("H0")))
    assert summary.tensions.loc["H0 − H0_spin", "p"] == pytest.approx(min(p, 2 - p), abs=0.15)


def test_subpopulations_give_their_derived_quantities(small):
    point = POINTS["two-spin"] | {"m_min_1": 3, "m_max_2": 150, "r_2": 0.2}
    fixed = {name: value for name, value in point.items() if name not in ("Om", "f_1[4]")}
    result = fit(small, "two-spin", fix=fixed, max_draws=100, max_variance=100)
    assert result.tree["posterior"]["f_1"].sizes["f_1_index"] == 1

    Om, knot = result.draws("Om")[0, 0], result.draws("f_1[4]")[0, 0]
    expected = FlatLambdaCDM(67.7, Om).H([0.5, 2]).value
    np.testing.assert_allclose(result.hubble_parameter([0.5, 2])[0, 0], expected)

    m = np.linspace(3, 60, 20_000)
    knots = np.geomspace(5, 100, 15)
    heights = [0, *((point | {"f_1[4]": knot})[f"f_1[{i}]"] for i in range(1, 14)), 0]
    bend = np.nan_to_num(CubicSpline(knots, heights, bc_type="natural", extrapolate=False)(m))
    first = np.cumsum(m**-2.5 * np.exp(bend) * window(m - 3, 4.8) * window(60 - m, 5))
    found = [result.draws(name)[0, 0] for name in ("m_99", "m_995")]
    np.testing.assert_allclose(found, np.interp([0.99, 0.995], first / first[-1], m), rtol=2e-3)


def test_membership_of_the_second_subpopulation():
    """One black hole of each kind and one between, all known exactly, at a known redshift."""
    point = POINTS["two-spin"] | {f"f_1[{i}]": 0 for i in range(1, 14)}
    exact = pysiren.simulate("demo", events=2, measurement="none", injections=3000, seed=0)
    distance = FlatLambdaCDM(67.7, 0.3065).luminosity_distance(0.25).value
    values = {"m1_det": [100, 50], "m2_det": [12.5, 12.5], "distance": [distance] * 2}
    values |= {"a_1": [0.1, 0.5]}
    samples = exact.samples.drop_vars("chi_eff").assign(
        {k: ("sample", v) for k, v in values.items()}
    )
    fixed = {name: value for name, value in point.items() if name != "kappa"}
    result = fit(replace(exact, samples=samples), "two-spin", fix=fixed, max_draws=20)

    def one(m):
        return m**-2.5 * (window(np.array([m - 4.2]), 4.8) * window(np.array([60.0 - m]), 5)).item()

    first = (
        0.95 * one(40) / integrate.quad(one, 4.2, 60)[0] * stats.truncnorm(-1, 4, 0.2, 0.2).pdf(0.5)
    )
    second = 0.05 * 40**-1.5 / integrate.quad(lambda m: m**-1.5, 24, 98)[0]
    second *= stats.truncnorm(-2.8, 1.2, 0.7, 0.25).pdf(0.5)
    events = result.tree["events"]
    np.testing.assert_allclose(events["primary_in_2"], [1, second / (first + second)], rtol=1e-3)
    np.testing.assert_allclose(events["secondary_in_2"], 0, atol=1e-9)
    assert result.tree["events"]["neff"].values.tolist() == [np.inf, np.inf]


def test_an_event_that_can_get_no_weight_is_refused_by_name(small):
    light = small.samples.copy(deep=True)
    light["m2_det"][200:400] = 1.4
    with pytest.raises(PysirenError, match=f"no weight to {small.names[1]} at"):
        fit(replace(small, samples=light), "peak")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chains": 1}, "chains must"),
        ({"max_draws": 0}, "max_draws"),
        ({"min_ess": 399}, "min_ess must lie between 400"),
        ({"cores": 0}, "cores"),
    ],
)
def test_bad_settings(small, options, message):
    with pytest.raises(PysirenError, match=message):
        fit(small, "peak", **options)


def test_a_spin_model_needs_spins(small):
    bare = replace(small, samples=small.samples[["m1_det", "m2_det", "distance", "log_reference"]])
    with pytest.raises(PysirenError, match="chi_eff"):
        fit(bare, "spin-transition")
