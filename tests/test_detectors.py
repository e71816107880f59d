"""The shipped SNR table and the Fisher matrices, against LALSuite and bilby."""

import bilby
import lal
import lalsimulation
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from test_simulation import O3, SIGNIFICANCE

import pysiren
from pysiren.engine.processes import workspace
from pysiren.simulation import detectors, fisher
from pysiren.simulation.catalogs import pinned_model
from pysiren.simulation.injections import Survey
from pysiren.simulation.plans import make_plan
from pysiren.simulation.population import Population
from pysiren.simulation.sensitivities import RUNS, networks

TIME = 1.2e9
STEP = 1 / 8
FREQUENCIES = STEP * np.arange(2048 / STEP + 1)


def lal_antenna(site, latitude, longitude, psi):
    sidereal = lal.GreenwichMeanSiderealTime(TIME)
    detector = lal.cached_detector_by_prefix[site]
    response = lal.ComputeDetAMResponse(
        detector.response, longitude + sidereal, latitude, psi, sidereal
    )
    return *response, lal.TimeDelayFromEarthCenter(
        detector.location, longitude + sidereal, latitude, TIME
    )


@pytest.mark.parametrize("site", ["H1", "L1", "V1", "E2"])
def test_antenna_patterns_and_delays(site):
    for angles in np.random.default_rng(0).uniform(-1, 1, (20, 3)) * [1.5, 3, 3]:
        np.testing.assert_allclose(
            detectors.antenna(site, *angles), lal_antenna(site, *angles), atol=1e-6
        )


def lal_noise(fill, lowest=10):
    series = lal.CreateREAL8FrequencySeries("", 0, 0, STEP, lal.SecondUnit, len(FREQUENCIES))
    fill(series, lowest)
    return np.where(series.data.data > 0, series.data.data, np.inf)


def lal_strain(approximant, m1, m2, spins, inclination, phase=0.0, smooth=False, lowest=10):
    options = lal.CreateDict()
    if smooth:  # LALSimulation otherwise interpolates between frequencies, to about 1%
        lalsimulation.SimInspiralWaveformParamsInsertPhenomXHMThresholdMband(options, 0)
        lalsimulation.SimInspiralWaveformParamsInsertPhenomXPHMThresholdMband(options, 0)
    masses = m1 * lal.MSUN_SI, m2 * lal.MSUN_SI
    both = lalsimulation.SimInspiralChooseFDWaveform(
        *(*masses, *spins, 1e6 * lal.PC_SI, inclination, phase, 0, 0, 0),
        *(STEP, lowest, 2048, 20, options, lalsimulation.GetApproximantFromString(approximant)),
    )
    return np.array([each.data.data for each in both])


@pytest.fixture(scope="module")
def o3_noise():
    """LALSimulation's curves, scaled to the ranges by LALSimulation's own waveform."""
    ligo = lal_noise(lalsimulation.SimNoisePSDaLIGOaLIGOO3LowT1800545)
    curves = {"H1": ligo, "L1": ligo, "V1": lal_noise(lalsimulation.SimNoisePSDAdVO3LowT1800545)}
    neutron_stars = np.abs(lal_strain("IMRPhenomXAS", 1.4, 1.4, [0] * 6, 0)[0]) ** 2
    return {
        site: psd * np.sum(4 * STEP * neutron_stars / psd) / (8 * 2.264 * RUNS["O3"][site][1]) ** 2
        for site, psd in curves.items()
    }


@pytest.mark.parametrize("approximant", ["IMRPhenomXAS", "IMRPhenomXPHM"])
def test_the_error_of_the_table(o3_noise, approximant):
    """Over detections of the demo's population. The first model has only the aligned spins."""
    rng, (model, _, _) = np.random.default_rng(0), pinned_model(make_plan("demo", {}))
    with workspace() as space:
        values = np.array([each.fixed for each in model.parameters.values()])
        population = Population(space, model, values, Survey((O3,), 10))
        binaries, _ = population.events(200, rng)
    errors = []
    for _, binary in binaries.iterrows():
        x = fisher._parameters(binary, rng)
        spins = x[2:8] * ([0, 0, 1] * 2 if approximant == "IMRPhenomXAS" else 1)
        strain = lal_strain(approximant, binary.m1_det, binary.m2_det, spins, x[8], phase=x[12])
        power = sum(
            np.sum(4 * STEP * np.abs(lal_antenna(site, *x[9:12])[:2] @ strain) ** 2 / psd)
            for site, psd in o3_noise.items()
        )
        ours = O3.optimal_snr(binary.m1_det, binary.m2_det, binary.chi_eff) * binary.projection
        errors.append(ours / np.sqrt(power) - 1)
    volume = np.mean(np.add(errors, 1) ** -3)  # the waveform's sensitive volume over the table's
    print(f"{np.mean(errors):+.2%} ± {np.std(errors):.2%}; volume {volume:.3f}")
    assert volume == pytest.approx(1, abs=0.1)
    # Precession and higher modes are not in the table: they scatter each SNR, and must average out.
    if approximant == "IMRPhenomXAS":
        assert abs(np.mean(errors)) < 0.005
        assert np.std(errors) < 0.015


def test_later_runs_reach_further():
    assert np.all(np.diff([networks(run)[0].reach for run in RUNS]) > 0)


@pytest.mark.parametrize("form", ["asd", "psd", "spreadsheet"])
def test_the_users_noise_curves_give_the_same_snrs(o3_noise, tmp_path, form):
    files = {site.lower(): tmp_path / f"{site}.txt" for site in o3_noise}
    for path, psd in zip(files.values(), o3_noise.values(), strict=True):
        table = pd.DataFrame(
            {"Frequency": FREQUENCIES, "Noise": psd ** (1 if form == "psd" else 0.5)}
        )
        table = table[np.isfinite(psd)]
        if form == "spreadsheet":
            text = table.iloc[::-1, ::-1].to_csv(sep=";", decimal=",", index=False)
            path.write_text(f"My curve\n\n{text}", encoding="utf-8-sig")
        else:
            np.savetxt(path, table)
    (own,), masses = networks(files), np.geomspace(3, 200, 20)
    np.testing.assert_allclose(
        own.optimal_snr(masses, masses / 2, 0.3),
        O3.optimal_snr(masses, masses / 2, 0.3),
        rtol=0.005,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10 1e-23 5\n20 1e-23 5", "two columns"),
        ("10 0.5\n20 0.5", "strain per"),
        ("10 -1e-23\n20 1e-23", "negative"),
        ("0.001 1e-20\n0.1 1e-20", "no values between"),
        ("f,asd\n#VALUE!,1e-21\n20,1e-23\n90,1e-23", "must hold numbers"),
        ("10 about\n20 1e-23\n90 1e-23", "must hold numbers"),
        ("frequency asd", "no row"),
    ],
)
def test_bad_noise_curves(tmp_path, text, message):
    (tmp_path / "h1.txt").write_text(text)
    with pytest.raises(pysiren.PysirenError, match=f"h1.txt: .*{message}"):
        networks({"H1": tmp_path / "h1.txt"})


def test_the_fisher_matrix_predicts_the_mismatch(o3_noise):
    """|Δĥ|² = Δxᵀ Γ Δx for small steps, with ĥ from full waveforms on a fine, even grid."""
    x = np.array([np.log(25), -0.5, 0.3, -0.2, 0.4, 0.1, 0.3, -0.2, 0.8, 0.4, 1.0, 0.3, 0.7, 0])

    def unit_signal(x):
        q = np.exp(x[1])
        m1 = bilby.gw.conversion.chirp_mass_and_mass_ratio_to_total_mass(np.exp(x[0]), q) / (1 + q)
        strain, parts = lal_strain("IMRPhenomXPHM", m1, q * m1, x[2:8], x[8], x[12], True), []
        for site, psd in o3_noise.items():
            *response, delay = lal_antenna(site, *x[9:12])
            shift = np.exp(-2j * np.pi * FREQUENCIES * (delay + x[13]))
            parts.append(response @ strain * shift / np.sqrt(psd))
        return np.concatenate(parts) / np.linalg.norm(parts)

    slopes = fisher.jacobian(x, O3)
    for step in (
        np.random.default_rng(0).normal(size=(4, 14)) * 0.002 / np.linalg.norm(slopes, axis=0)
    ):
        expected = np.linalg.norm(unit_signal(x + step) - unit_signal(x - step))
        assert np.linalg.norm(slopes @ (2 * step)) == pytest.approx(expected, rel=0.03)


def test_fisher_samples_follow_the_prior_when_the_waveform_says_little(monkeypatch):
    """Only the masses are measured, so that spins should be isotropic but for their loudness."""
    slopes = np.diag([3.0, 3.0, *[0] * 12])
    monkeypatch.setattr(fisher, "_ROUGH", np.where(np.arange(14) // 8 == 0, 100, fisher._ROUGH))
    monkeypatch.setattr(fisher, "jacobian", lambda x, network: slopes)
    monkeypatch.setattr(type(O3), "optimal_snr", lambda self, m1, m2, chi: np.full(len(m1), 1e4))
    binary = pd.Series(dict(m1_det=30, m2_det=20, snr=20, orientation=0, a_1=0.5, a_2=0.5))  # noqa: C408
    binary["cos_tilt_1"] = binary["cos_tilt_2"] = 0
    samples = fisher.fisher_samples(binary, O3, 3000, np.random.default_rng(0))
    for name in ("a_1", "a_2", "cos_tilt_1", "cos_tilt_2"):
        law = stats.uniform(0, 1) if name[0] == "a" else stats.uniform(-1, 2)
        assert stats.kstest(samples[name], law.cdf).pvalue > SIGNIFICANCE, name


@pytest.mark.parametrize("events", [60, pytest.param(1500, marks=pytest.mark.study)])
def test_fisher_samples_are_calibrated(events):
    """Each truth has a uniform rank, once the samples are weighted to the population."""
    rng, mass, ratio = np.random.default_rng(0), stats.lognorm(0.6, scale=40), stats.beta(3, 1)
    true_snr = 6 * rng.random(30 * events) ** (-1 / 3)
    snr = rng.normal(true_snr)
    ranks = []
    for rho, seen in zip(true_snr[snr > 11][:events], snr[snr > 11], strict=False):
        side = rng.choice(len(O3.projections), p=O3.projections**3 / np.sum(O3.projections**3))
        m1, q, a, c = mass.ppf(rng.random()), rng.power(3), rng.random(2), rng.uniform(-1, 1, 2)
        truth = {"m1_det": m1, "m2_det": q * m1, "chi_eff": (a * c) @ [1, q] / (1 + q)}
        truth["distance"] = O3.optimal_snr(*truth.values()) * O3.projections[side] / rho
        truth |= {"a_1": a[0], "a_2": a[1], "cos_tilt_1": c[0], "cos_tilt_2": c[1]}
        x = fisher.fisher_samples(
            pd.Series(truth | {"snr": seen, "orientation": side}), O3, 200, rng
        )
        # These are the laws of detected masses, which hold a factor of the volume reached.
        weights = mass.pdf(x.m1_det) * ratio.pdf(x.m2_det / x.m1_det) / x.m1_det
        weights /= O3.optimal_snr(x.m1_det, x.m2_det, x.chi_eff) ** 3
        ranks.append({k: np.average(x[k] < value, weights=weights) for k, value in truth.items()})
    ranks = pd.DataFrame(ranks)
    print(ranks.agg(["mean", "sem"]).round(3))
    assert stats.kstest(ranks, "uniform").pvalue.min() > SIGNIFICANCE


@pytest.mark.parametrize("events", [25, pytest.param(400, marks=pytest.mark.study)])
def test_fisher_catalogs_recover_h0_when_the_population_is_known(events):
    catalog = pysiren.simulate(
        "li2024", events=events, samples=1000, injections=800 * events, seed=0
    )
    assert catalog.events["snr"].min() > 11
    log_ratio = np.linspace(-8, 8, 33) / np.sqrt(events)
    points = pd.DataFrame([catalog.truths | {"H0": H0} for H0 in 70 * np.exp(log_ratio)])
    log_likelihood = pysiren.loglike(catalog, "two-spin", points)["log_likelihood"]
    posterior = np.exp(log_likelihood - log_likelihood.max())
    mean = np.average(log_ratio, weights=posterior)
    width = np.sqrt(np.average((log_ratio - mean) ** 2, weights=posterior))
    print(f"ln(H0 / truth) = {mean:.3f} ± {width:.3f}")
    assert width < 0.7 * log_ratio.std(), "the data must say more than the grid"
    assert abs(mean) < stats.norm.isf(SIGNIFICANCE / 2) * width
