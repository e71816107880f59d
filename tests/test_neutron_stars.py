"""`fullpop`, and events with neutron stars from the simulator to the figures."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plain
import pytest
from plain.points import POINTS
from scipy import stats
from scipy.special import softmax

import pysiren
from pysiren.physics.masses import chirp_mass
from pysiren.results.distributions import distribution

# Mostly neutron stars, some of them lighter than any other model allows.
LIGHT = POINTS["fullpop"] | {"m_min": 0.5, "alpha_1": 4.0, "lambda_g": 0.002, "alpha_2": 3.0}


@pytest.fixture(scope="module")
def light():
    return pysiren.simulate("fullpop", LIGHT, events=12, samples=300, injections=20_000, seed=0)


def test_the_density_against_its_reference_table(shared):
    table = pd.read_csv(shared / "reference" / "fullpop-density.csv")
    for _, rows in table.groupby("alpha_1"):
        point = POINTS["fullpop"] | rows.iloc[0].to_dict()
        found = pysiren.density("fullpop", point, rows[["m1", "m2"]].assign(z=0.1))
        expected = np.exp(rows["expected_log_density"].to_numpy())
        # The table leaves out the normalisation.
        scale = np.median(found[expected > 0] / expected[expected > 0])
        np.testing.assert_allclose(found / scale, expected, rtol=1e-4, atol=1e-30)


def test_the_likelihood_of_light_events(light):
    assert (light.events.true_m2_det < 1).any()
    found = pysiren.loglike(light, "fullpop", LIGHT).iloc[0]
    value, variance = plain.log_likelihood(light, "fullpop", LIGHT)
    assert found["log_likelihood"] == pytest.approx(value, abs=0.02)
    assert found["variance"] == pytest.approx(variance, rel=0.01)


def test_their_chirp_masses_are_measured_to_a_thousandth(light):
    masses = np.log(chirp_mass(light.samples.m1_det.values, light.samples.m2_det.values))
    by_event = masses.reshape(len(light.names), -1)
    stars = by_event.mean(axis=1) < np.log(3)
    widths = by_event.std(axis=1) * light.events.snr.values / 10
    assert stars.any()
    np.testing.assert_allclose(widths[stars], 1e-3, rtol=0.2)


def test_light_injections_measure_the_same_volume_as_the_usual_ones(light):
    usual = pysiren.simulate("peak", POINTS["peak"], events=1, injections=50_000, seed=0)
    volumes = [
        plain.sensitive_volume_time(replace(each, observing_time=1), "peak", POINTS["peak"])
        for each in (light, usual)
    ]
    assert volumes[0] == pytest.approx(volumes[1], rel=0.05)


def test_simulated_events_follow_the_population():
    catalog = pysiren.simulate(
        "fullpop", LIGHT, events=400, seed=0, measurement="none", injections=100_000
    )
    likelihood = plain.Likelihood(catalog)
    weights = likelihood.weights("fullpop", LIGHT, likelihood.injections)
    for name in ("m1_det", "m2_det", "distance"):
        order = np.argsort(likelihood.injections[name])
        expected = likelihood.injections[name][order], np.cumsum(weights[order]) / weights.sum()
        ranks = np.interp(likelihood.samples[name], *expected)
        assert stats.kstest(ranks, "uniform").pvalue > 0.001, name


def test_a_compressed_fit_agrees_with_quadrature(light):
    fixed = {name: LIGHT[name] for name in pysiren.load_model("fullpop").free}
    del fixed["m_min"]  # an edge that light events pin down
    fit = pysiren.fit(light, "fullpop", fix=fixed, seed=1, progress=False)
    assert fit.converged
    assert fit.tree.attrs["subset_size"] < 10_000
    m_min = 0.4 + np.arange(0.5, 60) / 60
    log_target = [plain.Likelihood(light).guarded("fullpop", LIGHT | {"m_min": x}) for x in m_min]
    mean = np.average(m_min, weights=softmax(log_target))
    draws = fit.draws("m_min")
    assert draws.mean() == pytest.approx(mean, abs=4 * draws.std() / 400**0.5)


def test_the_plotted_masses_reach_down_to_the_neutron_stars():
    model = pysiren.load_model("fullpop")
    points = pd.DataFrame([{name: p.fixed for name, p in model.parameters.items()} | LIGHT])
    found = distribution(model, points, "m1")["density"][0]
    m1, q = found["m1"].values[:, None], np.linspace(0.0005, 0.9995, 1000)
    sources = pd.DataFrame({"m1": np.repeat(m1, len(q)), "m2": np.ravel(m1 * q), "z": 0.2})
    expected = plain.density("fullpop", LIGHT, sources).reshape(len(m1), -1).sum(axis=1) * m1[:, 0]
    expected /= np.trapezoid(expected, m1[:, 0])
    np.testing.assert_allclose(found, expected, atol=0.02 * expected.max())


@pytest.mark.study
@pytest.mark.parametrize("features", [{"gap": 150}, {"low_peak": 20, "high_peak": 120}])
def test_the_gap_and_each_peak_can_have_their_own_h0(gwtc3, light, features):
    for catalog, point in (gwtc3, POINTS["fullpop"]), (light, LIGHT):
        own = {f"H0_{name}": value for name, value in features.items()}
        table = pd.DataFrame([point | own, point | dict.fromkeys(own, point["H0"])])
        found = pysiren.loglike(catalog, "fullpop", table, own_h0=[*features])["log_likelihood"]
        expected = [plain.log_likelihood(catalog, "fullpop", p)[0] for p in (point | own, point)]
        np.testing.assert_allclose(found, expected, rtol=0, atol=0.02)


def test_injections_for_events_with_neutron_stars_reach_their_masses(light):
    again = pysiren.with_simulated_injections(light, "O3", 10, injections=50_000, seed=1)
    volumes = [
        plain.sensitive_volume_time(replace(each, observing_time=1), "fullpop", LIGHT)
        for each in (light, again)
    ]
    assert volumes[1] == pytest.approx(volumes[0], rel=0.15)
