import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import plain
import pytest
from astropy.cosmology import FlatLambdaCDM
from scipy import stats
from scipy.special import softmax
from test_fit import GRID, assert_follows, fit

import pysiren
from pysiren import PysirenError
from pysiren.results.summaries import interval

DISTANCES = np.random.default_rng(0).normal(40, 5, 2000)


def velocities(distances, H0, Om=0.3065, Xi0=1, n=2):
    """cz at each gravitational-wave distance, from astropy."""
    z = np.geomspace(1e-4, 2, 4000)
    curve = FlatLambdaCDM(H0, Om).luminosity_distance(z).value * (Xi0 + (1 - Xi0) / (1 + z) ** n)
    return 299792.458 * np.interp(distances, curve, z)


@pytest.fixture
def gw170817(shared):
    return shared / "data" / "formats" / "GW170817_GWTC-1.hdf5"


def test_gw170817_alone_is_close_to_the_published_value(gw170817):
    h0 = pysiren.load_model("peak", priors={"H0": "log-uniform(10, 200)"}).parameters["H0"]
    found = interval(pysiren.bright_siren(gw170817).posterior(h0.distribution), 0.683, hdi=True)
    # 70 +12 −8 came from earlier samples, so allow a third of its width on either side.
    assert found == pytest.approx({"mode": 70, "low": 62, "high": 82}, abs=3)


def test_gw170817_is_downloaded_by_name(gw170817, tmp_path, monkeypatch):
    folder = tmp_path / "site" / "public" / "0157" / "P1800370" / "005"
    folder.mkdir(parents=True)
    shutil.copy(gw170817, folder)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("PYSIREN_DCC_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("PYSIREN_CACHE", str(tmp_path / "cache"))
        downloaded = pysiren.bright_siren("GW170817")
        server.shutdown()
    assert downloaded == pysiren.bright_siren(gw170817)


def test_the_siren_is_sampled_with_the_h0_that_it_names(small, reduced):
    siren = pysiren.bright_siren(DISTANCES, (4000, 150), "euclidean")
    options = {"split_h0": True, "bright_sirens": [siren]}
    with pytest.raises(PysirenError, match="H0_mass, H0_redshift"):
        pysiren.load_model("peak", **options)
    model = reduced("peak", "H0", fix={"H0_mass": 67.7}, siren_h0="H0_redshift", **options)
    result = fit(small, model)
    points = [dict(small.truths) | {"H0_mass": 67.7, "H0_redshift": H0} for H0 in GRID]
    values, variances = np.transpose([plain.log_likelihood(small, "peak", p) for p in points])
    bright = stats.norm([velocities(DISTANCES, H0) for H0 in GRID], 150).pdf(4000).mean(axis=1)
    density = np.exp(values - values.max() + plain.log_guard(variances)) * bright
    assert_follows(result, "H0_redshift", GRID, density)
    assert result.tree["diagnostics"]["efficiency"] > 0.8
    assert "bright siren alone" in str(result.summary())


@pytest.mark.parametrize(
    ("velocity", "cosmology"),
    [(3000, {}), (15000, {}), (55000, {}), (30000, {"Om": 0.8}), (15000, {"Xi0": 1.6, "n": 3})],
)
def test_a_siren_gives_back_h0_at_any_redshift_in_the_models_cosmology(small, velocity, cosmology):
    grid = np.geomspace(1, 3000, 5000)
    true_distance = np.interp(velocity, velocities(grid, 70, **cosmology), grid)
    distances = true_distance * np.exp(0.01 * stats.norm.ppf((np.arange(500) + 0.5) / 500))
    siren = pysiren.bright_siren(distances, (velocity, velocity / 200), "euclidean")
    H0 = np.linspace(66, 74, 33)
    points = dict(small.truths) | cosmology | {"H0": H0}
    alone, both = (pysiren.loglike(small, "peak", points, bright_sirens=s) for s in ([], [siren]))
    weights = softmax(both["log_likelihood"] - alone["log_likelihood"])
    assert weights @ H0 == pytest.approx(70, abs=0.03)


def test_a_siren_is_not_also_an_event(small, tmp_path):
    (tmp_path / "S0003.csv").write_text("distance\n40\n41\n")
    siren = pysiren.bright_siren(tmp_path / "S0003.csv", (3000, 150), "euclidean")
    with pytest.raises(PysirenError, match="S0003 is both"):
        fit(small, "peak", bright_sirens=[siren])


def test_samples_under_another_prior_are_reweighted(tmp_path):
    path = tmp_path / "host.csv"
    path.write_text("Distance;other\n" + "".join(f"{d};x\n" for d in DISTANCES))
    siren = pysiren.bright_siren(path, (3000, 150), "uniform")
    expected = np.average(
        stats.norm(velocities(DISTANCES, 70), 150).pdf(3000), weights=DISTANCES**2
    )
    assert siren.log_likelihood([70]) == pytest.approx(np.log(expected), abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((DISTANCES, (3000, 150)), "distance prior"),
        ((DISTANCES, None, "euclidean"), "--host-velocity"),
        ((DISTANCES, (90000, 150), "euclidean"), "between 0 and 60,000"),
        (([40, np.nan], (3000, 150), "euclidean"), "positive numbers"),
    ],
)
def test_bad_sirens(arguments, message):
    with pytest.raises(PysirenError, match=message):
        pysiren.bright_siren(*arguments)
