"""Simulated galaxies, and events in their hosts."""

import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import plain
import pytest
from astropy.coordinates import angular_separation
from astropy.cosmology import FlatLambdaCDM
from hypothesis import given, settings
from hypothesis import strategies as st
from plain.cosmology import universe
from plain.points import POINTS
from scipy import integrate, stats
from scipy.spatial import KDTree

import pysiren
from pysiren.cli import main
from pysiren.simulation.galaxies import Universe
from pysiren.simulation.injections import Survey
from pysiren.simulation.plans import GalaxyPlan, make_plan
from pysiren.simulation.sensitivities import networks
from pysiren.simulation.sky import sky_samples

SIGNIFICANCE = 0.001
SPACE = FlatLambdaCDM(100, 0.3065)
FAINT, BRIGHT = 10 ** (-0.4 * (np.array([-19, -27]) + 23.39))
SMALL = {"events": 3, "samples": 30, "injections": 200, "seed": 2}
# A survey that sees every galaxy just where it is.
PERFECT = {"magnitude_limit": 99, "redshift_error": 1e-12}


def schechter_integral(top=BRIGHT, power=0):
    return integrate.quad(lambda x: x ** (power - 1.09) * np.exp(-x), FAINT, top)[0]


def luminosities(table):
    return 10 ** (-0.4 * (table["magnitude"] - SPACE.distmod(table["z"]).value + 23.39)).to_numpy()


def uniform(ranks):
    return stats.kstest(ranks, "uniform").pvalue > SIGNIFICANCE


def test_galaxies_have_the_density_luminosities_and_clusters_that_were_asked_for():
    plan = GalaxyPlan(z_cut=0.15, phi_star=3e-5, richness=6, cluster_size=2, **PERFECT)
    table = Universe(plan, {}, 0).table
    density = 3e-5 * schechter_integral()
    expected = density * SPACE.comoving_volume(0.15).value
    assert len(table) == pytest.approx(expected, abs=4 * np.sqrt(7 * expected))
    assert uniform(
        [schechter_integral(x) / schechter_integral() for x in luminosities(table)[::20]]
    )
    few = table.sample(500, random_state=0)  # hardly any share a cluster
    assert uniform((SPACE.comoving_volume(few["z"]) / SPACE.comoving_volume(0.15)).value)
    assert uniform(few["ra"] / (2 * np.pi)) and uniform((1 + np.sin(few["dec"])) / 2)

    ra, dec, radius = table["ra"], table["dec"], SPACE.comoving_distance(table["z"]).value
    tree = KDTree((radius * [np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)]).T)
    neighbours = tree.count_neighbors(tree, 4) / len(table) - 1
    members = 6 * stats.maxwell(scale=2 * np.sqrt(2)).cdf(4)
    assert neighbours == pytest.approx(members + density * 4 / 3 * np.pi * 4**3, rel=0.05)


def test_the_survey_keeps_the_bright_galaxies_and_blurs_their_redshifts():
    every = Universe(GalaxyPlan(z_cut=0.2, **PERFECT), {}, 0).table
    seen = Universe(GalaxyPlan(z_cut=0.2, magnitude_limit=16, redshift_error=0.002), {}, 0).table
    true = every[every["magnitude"] < 16].reset_index(drop=True)
    assert seen["ra"].equals(true["ra"]) and len(true) < len(every) / 2
    assert uniform(stats.norm.cdf((seen["z"] - true["z"]) / seen["sigma_z"]))


@pytest.mark.parametrize("events", [1000, pytest.param(5000, marks=pytest.mark.study)])
@pytest.mark.parametrize(
    ("weighting", "options"), [(1, {"xi_z": 0.5, "Xi0": 2.0, "n": 2.0, "H0": 90}), (0, {})]
)
def test_each_galaxy_hosts_its_share_of_the_events(weighting, options, events):
    """Against the plain likelihood's redshifts for a uniform universe, shared out by light."""
    edge, phi_star = 0.35, 5e-8
    few = PERFECT | {"z_cut": edge, "phi_star": phi_star, "richness": 40, "weighting": weighting}
    size = {"events": events, "measurement": "none", "injections": 150_000, "seed": 0}
    catalog = pysiren.simulate("peak", POINTS["peak"] | options, galaxies=few, **size)
    table = pysiren.simulated_galaxies(catalog)
    likelihood, truths = plain.Likelihood(catalog), catalog.truths
    weights = likelihood.weights("peak", truths, likelihood.injections)
    found_z, event_z = (
        universe(truths).redshift(x["distance"], truths["H0"])
        for x in (likelihood.injections, likelihood.samples)
    )
    edges = np.linspace(0, edge, 15)
    per_volume = np.histogram(found_z, edges, weights=weights)[0]
    per_volume /= np.diff(SPACE.comoving_volume(edges).value)
    light = luminosities(table) ** weighting / (phi_star * schechter_integral(power=weighting))
    shares = light * np.interp(table["z"], (edges[1:] + edges[:-1]) / 2, per_volume)

    hosts = pd.Index(table["ra"]).get_indexer(likelihood.samples["ra"])
    assert np.array_equal(hosts < 0, event_z > edge)
    np.testing.assert_allclose(table["z"][hosts[hosts >= 0]], event_z[hosts >= 0], rtol=1e-4)
    beyond = weights[found_z > edge].sum()
    test = stats.binomtest(np.sum(hosts < 0), events, beyond / (beyond + shares.sum()))
    assert test.pvalue > SIGNIFICANCE
    for key in (table["z"], luminosities(table), table["dec"]):
        order = np.argsort(np.asarray(key))
        places = np.argsort(order)[hosts[hosts >= 0]]
        places = places + np.random.default_rng(0).random(len(places))
        cumulative = np.append(0, np.cumsum(shares[order])) / shares.sum()
        assert uniform(np.interp(places, np.arange(len(cumulative)), cumulative))
    order = np.argsort(far := np.where(found_z > edge, found_z, np.inf))
    assert uniform(np.interp(event_z[hosts < 0], far[order], np.cumsum(weights[order]) / beyond))
    assert uniform((1 + np.sin(likelihood.samples["dec"][hosts < 0])) / 2)


def test_a_binary_that_moves_keeps_its_noise():
    survey = Survey(networks("O3"), 12)
    found, _ = survey.found_binaries(500, np.random.default_rng(0))
    moved = survey.moved_out(found, 1.2 * found["distance"].to_numpy())
    signal = survey.networks[0].optimal_snr(found.m1_det, found.m2_det, found.chi_eff)
    signal *= found.projection / found.distance
    expected = found.snr - signal + signal / 1.2
    pd.testing.assert_series_equal(moved.snr, expected[expected > 12], check_names=False)


@settings(max_examples=5, deadline=None, derandomize=True)
@given(log_area=st.floats(-3, 5))
def test_sky_samples_are_calibrated(log_area):
    rng = np.random.default_rng(0)
    truth = pd.DataFrame({"ra": rng.uniform(0, 2 * np.pi, 300), "snr": rng.uniform(10, 30, 300)})
    truth["dec"] = np.arcsin(rng.uniform(-1, 1, 300))
    ra, dec = np.reshape(sky_samples(truth, 10**log_area, 100, rng), (2, 300, 100))
    # The truth is as good as a sample, and so as far from the first.
    true = angular_separation(ra[:, 0], dec[:, 0], truth["ra"].values, truth["dec"].values)
    others = angular_separation(ra[:, :1], dec[:, :1], ra[:, 1:], dec[:, 1:])
    assert uniform((np.sum(others < true[:, None], axis=1) + rng.random(300)) / 100)


def test_the_sky_area_holds_nine_samples_in_ten():
    event = pd.DataFrame({"ra": [1.0], "dec": [0.3], "snr": [20.0]})
    ra, dec = sky_samples(event, 400, 20_000, np.random.default_rng(0))
    radii = np.degrees(angular_separation(ra, dec, ra.mean(), dec.mean()))
    assert np.pi * np.quantile(radii, 0.9) ** 2 == pytest.approx(100, rel=0.04)


@pytest.mark.parametrize("measurement", ["quick", "fisher"])
def test_samples_lie_round_their_hosts(measurement):
    if measurement == "fisher":
        pytest.importorskip("lalsimulation")
    sharp = {"z_cut": 0.1, "sky_area": 1}
    catalog = pysiren.simulate("demo", galaxies=sharp, measurement=measurement, **SMALL)
    truth = (np.repeat(catalog.events[name].values, 30) for name in ("true_ra", "true_dec"))
    errors = angular_separation(catalog.samples.ra.values, catalog.samples.dec.values, *truth)
    assert 0 < errors.min() < errors.max() < np.radians(2)


def test_the_command_writes_the_table_and_says_how_to_build_its_prior(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    lines = ["preset = 'dark-sirens'", *(f"{key} = {value}" for key, value in SMALL.items())]
    lines += ["[truths]", "Om = 0.4", "[Galaxies]", "Z-cut = 0.1", "weighting = 0"]
    (tmp_path / "plan.toml").write_text("\n".join(lines))
    command = ["simulate", "plan.toml", "-o", "c.nc", "--galaxy-table"]
    assert main([*command, "table.txt"]) == 1 and not (tmp_path / "c.nc").exists()
    assert main([*command, "my table.csv"]) == 0
    catalog = pysiren.load_catalog("c.nc")
    table = pysiren.simulated_galaxies("c.nc")
    pd.testing.assert_frame_equal(pd.read_csv("my table.csv"), table)
    assert catalog.provenance["galaxies"]["sky_area"] == 100  # the preset's

    assert main(shlex.split(capsys.readouterr().out.splitlines()[-1])[1:]) == 0
    built = pysiren.load_galaxies("galaxies.nc")
    expected = pysiren.galaxies(
        table, magnitude_limit=17, phi_star=1.16e-5, z_cut=0.1, weighting=0, Om=0.4
    )
    np.testing.assert_allclose(built.contrast, expected.contrast, rtol=1e-4, atol=1e-4)

    for change, message in ({"seed": 3}, "other galaxies"), ({"galaxies": None}, "not simulated"):
        with pytest.raises(pysiren.PysirenError, match=message):
            pysiren.simulated_galaxies(replace(catalog, provenance=catalog.provenance | change))


def test_galaxies_are_switched_on_and_off():
    assert make_plan("demo", {}).galaxy_plan is None
    assert make_plan("demo", {"galaxies": {}}).galaxy_plan == GalaxyPlan()
    assert make_plan("dark-sirens", {"galaxies": False}).galaxy_plan is None
    assert make_plan("dark-sirens", {"galaxies": True}).galaxy_plan == GalaxyPlan(sky_area=100)


@pytest.mark.parametrize(
    ("galaxies", "message"),
    [
        ("galaxies.nc", "true, false or a table"),
        ({"richnes": 3}, "galaxies: .* Did you mean 'richness'"),
        ({"z_cut": -1}, "galaxies: z_cut"),
        ({"magnitude_limit": np.nan}, "finite"),
        ({"weighting": True}, "number"),
        ({"phi_star": 0.0116}, "08 galaxies.*Change phi_star"),
        ({"phi_star": 1e-12}, "from 100"),
    ],
)
def test_bad_requests_are_refused(galaxies, message):
    with pytest.raises(pysiren.PysirenError, match=message):
        pysiren.simulate("demo", galaxies=galaxies, **SMALL)
