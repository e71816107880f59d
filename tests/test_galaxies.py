"""The likelihood with a galaxy catalog, and fits of it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plain
import pytest
from astropy.cosmology import FlatLambdaCDM
from hypothesis import given, settings
from hypothesis import strategies as st
from plain.hosts import HostedLikelihood
from scipy.special import softmax
from scipy.stats import norm

import pysiren
from pysiren.cli import main
from pysiren.studies.design import read_study
from pysiren.studies.jobs import run_job

COSMOLOGY = {"Om": 0.3065, "w0": -1, "wa": 0}
Z = np.geomspace(0.005, 1.5, 1500)
VOLUME = FlatLambdaCDM(100, 0.3065).differential_comoving_volume(Z).value * Z


def prior_of(hosts, **options):
    nside = round((len(hosts) / 12) ** 0.5)
    return pysiren.Galaxies.of_hosts(Z, [hosts], VOLUME, nside, COSMOLOGY, **options)


def clumps(seed, count=12, width=0.03, complete=0.8, pixels=48):
    """Hosts by pixel and redshift, a share of which lie in clumps out to z = 1."""
    centres = np.random.default_rng(seed).uniform(np.log(0.02), 0, (pixels, count, 1))
    bumps = norm.pdf(np.log(Z), centres, width).mean(axis=1) * -np.log(0.02)
    return VOLUME * (1 + complete * (bumps - 1) * (Z < 1.2))


@pytest.fixture(scope="module")
def placed(small):
    """Each event's samples lie within a few pixels of each other."""
    rng, counts = np.random.default_rng(0), small.events["n_samples"].values
    ra, dec = np.repeat(rng.uniform([0, -1], [6, 1], (len(counts), 2)), counts, axis=0).T
    scatter = rng.uniform(-0.25, 0.25, (2, len(ra)))
    sky = {"ra": ("sample", ra + scatter[0]), "dec": ("sample", dec + scatter[1])}
    return replace(small, samples=small.samples.assign(sky))


@pytest.fixture(scope="module")
def hosted(placed, reduced):
    """A fit of H0 alone, whose posterior has several peaks; and its plain likelihood."""
    model = reduced("peak", "H0", galaxies=prior_of(hosts := clumps(1)))
    fit = pysiren.fit(placed, model, seed=1, min_ess=1500, progress=False)
    return fit, HostedLikelihood(placed, Z, hosts, VOLUME)


@pytest.mark.parametrize(
    ("model", "options", "change"),
    [
        ("peak", {}, {}),
        ("spin-transition", {"split_h0": True}, {"H0_mass": 60, "H0_spin": 80}),
        ("peak", {}, {"Xi0": 1.6, "n": 1.5}),
        ("peak", {}, {"D": 4.4, "log10_R_c": 2.5, "c_M": 1}),
        ("peak", {"priors": {"H0": "uniform(60, 61)"}}, {}),
    ],
)
def test_ln_l_and_its_variance_follow_the_definition(placed, model, options, change):
    hosts, name = clumps(0, width=0.004), "H0_redshift" if "split_h0" in options else "H0"
    points = [placed.truths | change | {name: value} for value in (45, 67.7, 69, 110)]
    found = pysiren.loglike(
        placed, model, pd.DataFrame(points), galaxies=prior_of(hosts), **options
    )
    likelihood = HostedLikelihood(placed, Z, hosts, VOLUME)
    values, variances = np.transpose([likelihood(model, point) for point in points])
    assert np.ptp(found.log_likelihood - values) < 0.02
    np.testing.assert_allclose(found.variance, variances, rtol=0.02)
    assert np.ptp(values - [plain.log_likelihood(placed, model, x)[0] for x in points]) > 0.5


@settings(max_examples=4)
@given(st.integers(0, 1000), st.lists(st.floats(30, 150), min_size=2, max_size=4))
def test_a_point_does_not_depend_on_the_others_that_are_asked_for(placed, seed, values):
    model = pysiren.load_model("peak", galaxies=prior_of(clumps(seed)))
    points = pd.DataFrame([placed.truths | {"H0": value} for value in values])
    together, alone = (pysiren.loglike(placed, model, x).iloc[0] for x in (points, points[:1]))
    np.testing.assert_allclose(together, alone, atol=1e-3)


def test_no_galaxies_give_the_spectral_siren(placed):
    points = pd.DataFrame([placed.truths | {"H0": value} for value in (40, 70, 120)])
    empty = prior_of(np.tile(VOLUME, (12, 1)))
    with_it, without = (pysiren.loglike(placed, "peak", points, galaxies=x) for x in (empty, None))
    pd.testing.assert_frame_equal(with_it, without)


def test_one_galaxy_gives_the_bright_siren(small):
    """As near as GW170817, since a bright siren's formula leaves out terms of order z."""
    rng, event = np.random.default_rng(0), small.select_events(small.names[0])
    distances, z, error = 43 * np.exp(0.12 * rng.normal(size=200)), 0.01, 0.0003
    first = event.samples.isel(sample=np.zeros(200, dtype=int))
    columns = {"distance": distances, "log_reference": 2 * np.log(distances)}
    columns |= dict.fromkeys(("ra", "dec"), np.full(200, 0.3))
    columns |= {"m1_det": np.full(200, 21.0), "m2_det": np.full(200, 18.0)}
    event = replace(event, samples=first.assign({k: ("sample", x) for k, x in columns.items()}))
    alone = prior_of(np.tile(norm.pdf(Z, z, error) * Z, (12, 1)) * VOLUME[np.argmax(z < Z)])
    alone = replace(alone, sky_mean=np.ones_like(alone.sky_mean))
    hubble = np.linspace(55, 90, 8)
    points = pd.DataFrame([small.truths | {"H0_mass": 70, "H0_redshift": h} for h in hubble])
    dark, spectral = (
        pysiren.loglike(event, "peak", points, split_h0=True, galaxies=x) for x in (alone, None)
    )
    # A galaxy's normal is a posterior, and a siren's is multiplied by z², which moves it by 2σ²/z.
    width = np.hypot(error, 0.02 * z)
    velocity = 299792.458 * np.array([z - 2 * width**2 / z, width])
    siren = pysiren.bright_siren(distances, velocity, "euclidean")
    assert np.ptp(bright := siren.log_likelihood(hubble)) > 2
    assert np.ptp(dark.log_likelihood - spectral.log_likelihood - bright) < 0.05


def test_a_compressed_fit_has_the_posterior_of_quadrature(placed, hosted):
    fit, likelihood = hosted
    grid = np.linspace(10, 200, 381)
    density = softmax([likelihood.guarded("peak", placed.truths | {"H0": h}) for h in grid])
    assert fit.converged and fit.tree.attrs["subset_size"] < 4000
    below = np.searchsorted(np.sort(fit.draws("H0").ravel()), grid + 0.25) / fit.draws("H0").size
    assert np.abs(below - np.cumsum(density)).max() < 1.95 / np.sqrt(1500)  # Kolmogorov, at 0.1%


def test_a_stored_fit_has_its_galaxies_and_says_what_they_add(placed, hosted, tmp_path):
    hosted[0].save(tmp_path / "fit.nc")
    fit, likelihood = pysiren.load_fit(tmp_path / "fit.nc"), hosted[1]
    points = fit.points(40)
    found = pysiren.loglike(fit.catalog, fit.model, points).log_likelihood
    records = points.to_dict("records")
    assert np.ptp(found - [likelihood("peak", x)[0] for x in records]) < 0.03
    gains = [likelihood("peak", x)[0] - plain.log_likelihood(placed, "peak", x)[0] for x in records]
    table = fit.summary().galaxies
    assert table.loc["all events", "ln factor"] == pytest.approx(np.mean(gains), abs=0.3)
    assert set(table.index[1:]) == set(placed.names) and "galaxies alone" in str(fit.summary())
    pysiren.report(fit, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "plot galaxies" in page and f"<td>{table.iloc[0, 0]:.3g}</td>" in page
    elsewhere = replace(placed, samples=placed.samples.assign(dec=placed.samples["dec"] * 0 - 1.5))
    with pytest.raises(pysiren.PysirenError, match="own file"):
        pysiren.loglike(elsewhere, fit.model, points)
    del fit.tree["galaxies"]
    fit.save(tmp_path / "bare.nc")
    with pytest.raises(pysiren.PysirenError, match="galaxies are not those"):
        pysiren.load_fit(tmp_path / "bare.nc")


def test_galaxies_too_sharp_for_the_samples_are_a_problem(placed, reduced):
    sharp = prior_of(clumps(2, count=6, width=0.004, complete=0.97, pixels=768), smooth=0.005)
    fit = pysiren.fit(placed, reduced("peak", "H0"), galaxies=sharp, max_draws=20, progress=False)
    assert any("too sharp for the samples" in problem for problem in fit.problems)


def test_inputs_that_do_not_go_together_are_refused(small, placed, tmp_path, capsys):
    galaxies, point = prior_of(clumps(0)), small.truths
    with pytest.raises(pysiren.PysirenError, match=small.names[0]):
        pysiren.loglike(small, "peak", point, galaxies=galaxies)
    for options in ({"fix": {"Om": 0.25}}, {"free": ["Om"]}, {"free": ["w0"]}):
        with pytest.raises(pysiren.PysirenError, match="was built for"):
            pysiren.load_model("peak", galaxies=galaxies, **options)
    assert pysiren.load_model("two-spin", galaxies=galaxies).parameters["Om"].fixed == 0.3065
    with pytest.raises(pysiren.PysirenError, match="Om is free"):
        pysiren.load_model("two-spin", galaxies=galaxies, free=["Om"])
    with pytest.raises(pysiren.PysirenError, match="was built for Om"):
        pysiren.loglike(placed, "peak", point | {"Om": 0.2}, galaxies=galaxies)
    hosts = np.tile(VOLUME, (3072, 1))
    hosts[
        np.setdiff1d(
            range(3072),
            prior_of(hosts)
            .towards(placed.samples["ra"].values, placed.samples["dec"].values)
            .pixels,
        )
    ] *= 2
    prior_of(hosts).save(tmp_path / "elsewhere.nc")
    placed.save(tmp_path / "catalog.nc")
    (tmp_path / "model.toml").write_text('model = "peak"\ngalaxies = "elsewhere.nc"\n')
    for model in (["peak", "--galaxies", tmp_path / "elsewhere.nc"], [tmp_path / "model.toml"]):
        command = ["fit", tmp_path / "catalog.nc", "-o", tmp_path / "fit.nc", "--model", *model]
        assert main(list(map(str, command))) == 1
        assert "overlap with no event" in capsys.readouterr().err


def test_a_study_gives_each_simulated_catalog_its_own_galaxies(tmp_path):
    (tmp_path / "study.toml").write_text(
        "[fit]\nchains = 2\nmax_draws = 20\n"
        '[catalogs.dark]\npreset = "dark-sirens"\nevents = 3\nsamples = 50\ninjections = 600\n'
        "galaxies = { z_cut = 0.2 }\n"
        '[models.hosted]\nmodel = "peak"\ngalaxies = true\n'
    )
    (job,), _ = read_study(tmp_path / "study.toml", tmp_path)
    for folder in ("catalogs", "fits"):
        (tmp_path / folder).mkdir()
    run_job(job, 1)
    fit = pysiren.load_fit(job.path)
    whole = pysiren.galaxies(
        pysiren.simulated_galaxies(fit.catalog), **fit.catalog.provenance["galaxy_options"]
    )
    np.testing.assert_array_equal(fit.model.galaxies.sky_mean, whole.sky_mean)
