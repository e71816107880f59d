"""The next generation's networks, and forecasts."""

import lalsimulation
import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import FlatLambdaCDM
from plain.models import rate_evolution
from scipy.integrate import trapezoid
from test_detectors import STEP, lal_antenna, lal_noise, lal_strain

import pysiren
from pysiren.cli import main
from pysiren.simulation.outlook import outlook
from pysiren.simulation.plans import make_plan
from pysiren.simulation.sensitivities import networks

TRUTHS = make_plan("demo", {}).truths


def expected(network, years, most=10_000, model="peak", truths=(), **settings):
    return outlook(
        network, years, pysiren.load_model(model), None, dict(truths), most, settings, None
    )


@pytest.mark.parametrize(
    ("name", "sites", "curve"),
    [
        ("ET", ["E1", "E2", "E3"], lalsimulation.SimNoisePSDEinsteinTelescopeP1600143),
        ("CE", ["H1"], lalsimulation.SimNoisePSDCosmicExplorerP1600143),
    ],
)
def test_the_snr_is_lalsimulations(name, sites, curve):
    (network,), psd, angles = networks(name), lal_noise(curve, 2), (0.4, -1.0, 0.7)
    for m1, m2 in [(30, 20), (200, 150)]:
        strain = lal_strain("IMRPhenomXAS", m1, m2, [0] * 6, 0.8, lowest=2)
        signals = [lal_antenna(site, *angles)[:2] @ strain for site in sites]
        snr = np.sqrt(np.sum(4 * STEP * np.abs(signals) ** 2 / psd))
        (projection,) = network.projection(np.c_[[*angles, np.cos(0.8)]])
        assert network.optimal_snr(m1, m2, 0) * projection == pytest.approx(snr, rel=0.02)


def test_the_next_generation_finds_nearly_every_merger_of_heavy_black_holes():
    heavy = {"m_min": 10.0, "alpha": 1.5}
    z = np.linspace(0, 30, 3000)
    volume = FlatLambdaCDM(67.7, 0.3065).differential_comoving_volume(z).to_value("Gpc3/sr")
    mergers = 17 * trapezoid(4 * np.pi * volume * rate_evolution(z, TRUTHS) / (1 + z), z)
    found = expected("et+ce", 1, truths=heavy, snr=8)
    assert found.detected == pytest.approx(mergers, rel=0.03)
    assert found.plan.events == 10_000 and found.plan.snr > 50


def test_the_loudest_events_take_the_years_that_were_asked_for_and_reach_far():
    found = expected("CE", 0.02, most=1000)
    catalog = pysiren.simulate(found.plan, measurement="none", injections=100, seed=0)
    assert catalog.observing_time == pytest.approx(0.02, rel=0.05)
    beyond = FlatLambdaCDM(67.7, 0.3065).luminosity_distance(8).value
    assert catalog.events["true_distance"].max() > beyond


@pytest.mark.parametrize(
    ("model", "source"),
    [("spin-transition", "spin-transition"), ("two-spin", "two-spin"), ("multi-peak", "peak")],
)
def test_a_model_is_its_own_population_if_a_preset_has_its_values(model, source):
    assert expected("O5", 0.1, model=model).plan.model.name == source


def test_a_forecast_gives_the_errors_of_its_fits_and_says_what_limits_them(tmp_path, capsys):
    free = {"H0", "mu_g"}
    held = [f"--fix={n}={TRUTHS[n]}" for n in pysiren.load_model("peak").free if n not in free]
    command = ["forecast", "--network=ET", "--years=0.01", "--model=peak", *held, "--fix=w0=-1"]
    command += ["--events=20", "--samples=20", "--injections=150", "--catalogs=2"]
    assert main([*command, "-o", str(tmp_path)]) == 0
    text, table = capsys.readouterr().out, pd.read_csv(tmp_path / "forecast.csv")
    assert "The loudest 20 are kept" in text and "Limited by the finite samples" in text
    assert {"H0", "Om", "H(z=1)"} <= set(table["quantity"]) and "w0" not in text
    fits = [pysiren.load_fit(path) for path in sorted(tmp_path.glob("fits/*.nc"))]
    rates = [f.draws("H0") * np.sqrt(1 + 7 * f.draws("Om")) for f in fits]
    errors = [np.ptp(np.quantile(each, [0.1585, 0.8415])) / 2 for each in rates]
    rows = table.query("quantity == 'H(z=1)'")
    np.testing.assert_allclose(rows["error"], errors, rtol=1e-5)
    np.testing.assert_allclose(rows["truth"], FlatLambdaCDM(67.7, 0.3065).H(1).value, rtol=1e-5)


@pytest.mark.parametrize(
    ("network", "years", "options", "cause"),
    [
        ("LISA", 1, {}, "LISA"),
        ("O5", 0, {}, "years"),
        ("O1", 1e-4, {}, "detects only"),
        ("O5", 1, {"events": 10**6}, "events"),
        ("O5", 1, {"fix": {"H0": 70, "Om": 0.3, "w0": -1}}, "nothing to forecast"),
    ],
)
def test_refusals(network, years, options, cause, tmp_path):
    with pytest.raises(pysiren.PysirenError, match=cause):
        pysiren.forecast(network, years, "peak", tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
