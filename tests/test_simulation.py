import numpy as np
import pandas as pd
import plain
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain.points import POINTS
from scipy import stats
from scipy.special import softmax

import pysiren
from pysiren.cli import main
from pysiren.physics import spin_draws
from pysiren.physics.masses import chirp_mass
from pysiren.physics.spins import isotropic_chi_eff_density
from pysiren.simulation.injections import Survey
from pysiren.simulation.measurement import log_sampling_prior, observe, posterior_samples
from pysiren.simulation.rejection import rejection_sample
from pysiren.simulation.sensitivities import networks

SIGNIFICANCE = 0.001
SNR_THRESHOLD = 10
(O3,) = networks("O3")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_means_agree(first, second, sizes):
    """Two Monte-Carlo sums, each over its own number of trials, agree within 4σ."""
    means = [x.sum() / size for x, size in zip((first, second), sizes, strict=True)]
    squares = [(x**2).sum() / size**2 for x, size in zip((first, second), sizes, strict=True)]
    error = np.sqrt(sum(squares) - np.sum(np.square(means) / sizes))
    assert error < 0.02 * abs(means[0])
    assert means[0] == pytest.approx(means[1], abs=4 * error)


@settings(max_examples=20)
@given(chi_eff=st.floats(-0.99, 0.99), q=st.floats(0.02, 1))
def test_spins_at_a_chosen_chi_eff(chi_eff, q):
    rng = np.random.default_rng(0)
    ratios = np.full(20_000, q)
    aligned = spin_draws.aligned_at(np.full(ratios.size, chi_eff), ratios, rng.random(ratios.size))
    spins = pd.DataFrame(spin_draws.spin_columns(aligned, ratios, rng.random(aligned.shape)))
    assert (spins.abs() <= 1).all(axis=None)
    implied = (spins.a_1 * spins.cos_tilt_1 + q * spins.a_2 * spins.cos_tilt_2) / (1 + q)
    np.testing.assert_allclose(implied, chi_eff, atol=1e-12)
    weights = spin_draws.isotropic_weight(aligned, ratios)
    expected = isotropic_chi_eff_density(chi_eff, q)
    assert weights.mean() == pytest.approx(expected, abs=4 * stats.sem(weights))


def test_rejection_sampling_follows_the_weights(rng):
    def propose():
        x = rng.random(500)
        return pd.DataFrame({"x": x}), x**9

    draws = rejection_sample(propose, 3000, rng).x
    assert draws.is_unique
    assert stats.kstest(draws, stats.powerlaw(10).cdf).pvalue > SIGNIFICANCE
    assert stats.ks_2samp(draws[:1500], draws[1500:]).pvalue > SIGNIFICANCE


@pytest.mark.parametrize(
    ("weights", "message"), [([0, 0], "zero"), ([1, np.nan], "finite"), ([1, 0], "too narrow")]
)
def test_rejection_sampling_gives_up(rng, weights, message):
    with pytest.raises(pysiren.PysirenError, match=message):
        rejection_sample(lambda: (pd.DataFrame({"x": [0, 1]}), np.array(weights)), 1000, rng)


def binaries_in_volume(m1, m2, edge, rng, network=O3):
    """Binaries with isotropic spins, uniform within the distance `edge`, with observed SNRs."""
    a_1, a_2, volume = rng.random((3, len(m1)))
    cos_1, cos_2 = rng.uniform(-1, 1, (2, len(m1)))
    x = pd.DataFrame({"m1_det": m1, "m2_det": m2, "distance": edge * np.cbrt(volume)})
    x = x.assign(a_1=a_1, a_2=a_2, cos_tilt_1=cos_1, cos_tilt_2=cos_2)
    x["chi_eff"] = (m1 * a_1 * cos_1 + m2 * a_2 * cos_2) / (m1 + m2)
    x["projection"] = rng.choice(network.projections, len(m1))
    x["snr"] = rng.normal(network.optimal_snr(m1, m2, x.chi_eff) * x.projection / x.distance)
    return x


@pytest.mark.parametrize("runs", ["O3", "O1=2+O3=1"])
def test_injections_predict_a_direct_count_of_detections(rng, runs):
    survey, edge = Survey(networks(runs), SNR_THRESHOLD), 3000
    years = np.array([network.years for network in survey.networks])
    y = pd.concat(
        binaries_in_volume(rng.uniform(30, 80, n), rng.uniform(10, 30, n), edge, rng, network)
        for network, n in zip(survey.networks, (years / years.sum() * 9e5).astype(int), strict=True)
    )
    trials, detected = len(y), y.snr > SNR_THRESHOLD

    x, generated = survey.found_binaries(400_000, rng)
    inside = x.m1_det.between(30, 80) & x.m2_det.between(10, 30) & (x.distance < edge)
    weights = inside * 3 * x.distance**2 / (edge**3 * 50 * 20) * np.exp(-x.log_reference)
    for moment in ["m1_det ** 0", "m1_det", "distance", "a_1", "chi_eff ** 2"]:
        direct, injected = detected * y.eval(moment), weights * x.eval(moment)
        assert_means_agree(direct, injected, np.array([trials, generated]))


def posterior_ranks(low, high, margin, events, rng, distance_power=2):
    """The ranks of the truths, for detected binaries drawn from the sampling prior.

    The prior is improper, so the events are limited in *observed* chirp mass: a cut on the data
    leaves every posterior as it is. The true one is limited a factor `margin` further out, which
    noise does not bridge.
    """

    def propose():
        chirp = np.exp(rng.uniform(np.log(low / margin), np.log(high * margin), 100_000))
        q = np.exp(rng.uniform(-8, 0, chirp.size))
        m1 = chirp / chirp_mass(1, q)
        edge = O3.optimal_snr(m1, q * m1, 1) / (SNR_THRESHOLD - 4)
        x = binaries_in_volume(m1, q * m1, edge, rng)
        weights = x.m1_det * x.m2_det * edge**3 * x.distance ** (distance_power - 2)
        return x, (weights * (x.snr > SNR_THRESHOLD)).to_numpy()

    ranks = []
    while len(ranks) < events:
        for _, binary in rejection_sample(propose, 100, rng).iterrows():
            seen = observe(binary, rng)
            if len(ranks) < events and low < np.exp(seen.log_chirp_mass.value) < high:
                samples = posterior_samples(seen, O3, 50, rng)
                assert samples.log_reference.equals(log_sampling_prior(samples.distance))
                table = pd.concat([binary.to_frame().T, samples], join="inner", ignore_index=True)
                table["chirp_mass"] = chirp_mass(table.m1_det, table.m2_det)
                table["q"] = table.m2_det / table.m1_det
                rank = table.rank().iloc[0]
                ranks.append((rank - rng.random(rank.size)) / len(table))
    return pd.DataFrame(ranks)


@pytest.mark.parametrize("events", [200, pytest.param(3000, marks=pytest.mark.study)])
@pytest.mark.parametrize("band", [(8, 12, 1.15), (40, 70, 2.0)], ids=["light", "heavy"])
def test_single_event_posteriors_are_calibrated(rng, band, events):
    ranks = posterior_ranks(*band, events, rng)
    p_values = ranks.apply(lambda rank: stats.kstest(rank, "uniform").pvalue)
    print(p_values.round(3).to_dict())
    assert len(p_values) == 10
    assert p_values.min() > SIGNIFICANCE


def test_the_calibration_notices_a_wrong_distance_prior(rng):
    # One power of distance moves the ranks by about 0.1, which takes some 1,000 events to show.
    ranks = posterior_ranks(8, 12, 1.15, 1000, rng, distance_power=1)
    assert stats.kstest(ranks.distance, "uniform").pvalue < SIGNIFICANCE


@pytest.fixture(scope="module")
def demo_catalog():
    return pysiren.simulate("demo", seed=0)


def typical_errors(catalog):
    x = catalog.samples.to_dataframe()
    x["log_chirp_mass"] = np.log(chirp_mass(x.m1_det, x.m2_det))
    x["q"], x["log_distance"] = x.m2_det / x.m1_det, np.log(x.distance)
    by_event = x.groupby(np.repeat(catalog.names, catalog.events.n_samples))
    widths = by_event[["log_chirp_mass", "q", "chi_eff", "log_distance", "a_1"]].std()
    # The errors depend on mass, so compare like with like.
    return widths.groupby(pd.cut(np.exp(by_event.log_chirp_mass.median()), [20, 50])).median()


def test_errors_are_like_those_of_gwtc3(demo_catalog, gwtc3):
    np.testing.assert_allclose(typical_errors(demo_catalog), typical_errors(gwtc3), rtol=0.25)


def test_the_demo_catalog(demo_catalog, tmp_path):
    demo_catalog.save(tmp_path / "catalog.nc")
    catalog = pysiren.load_catalog(tmp_path / "catalog.nc")
    assert catalog.events.n_samples.values.tolist() == [1000] * 69
    assert (catalog.events.snr > SNR_THRESHOLD).all()
    truths = catalog.truths
    assert (truths["H0"], truths["Om"]) == (67.7, 0.3065)
    assert plain.log_likelihood(catalog, "spin-transition", truths)[1] < 1
    expected = truths["R0"] * plain.sensitive_volume_time(catalog, "spin-transition", truths)
    assert expected == pytest.approx(69, rel=0.06)


@pytest.mark.parametrize("H0", [10, 200])
def test_injections_cover_the_prior_of_H0(demo_catalog, H0):
    likelihood = plain.Likelihood(demo_catalog)
    point = demo_catalog.truths | {"H0": H0}
    weights = likelihood.weights("spin-transition", point, likelihood.injections)
    assert 69**2 * np.sum((weights / weights.sum()) ** 2) < 0.5


@pytest.mark.parametrize(
    ("model", "options"),
    [("spin-transition", {}), ("peak", {"xi_z": 0.5, "w0": -0.6, "Xi0": 2.0, "n": 2.0})],
)
def test_events_follow_the_population(model, options):
    catalog = pysiren.simulate(
        model, POINTS[model] | options, events=2000, seed=0, measurement="none", injections=200_000
    )
    assert (catalog.events.n_samples == 1).all()
    assert np.array_equal(catalog.samples.distance, catalog.events.true_distance)
    likelihood = plain.Likelihood(catalog)
    weights = likelihood.weights(model, catalog.truths, likelihood.injections)
    for name in ("m1_det", "m2_det", "distance", "chi_eff"):
        order = np.argsort(likelihood.injections[name])
        expected = likelihood.injections[name][order], np.cumsum(weights[order]) / weights.sum()
        ranks = np.interp(likelihood.samples[name], *expected)
        assert stats.kstest(ranks, "uniform").pvalue > SIGNIFICANCE, name


@pytest.mark.parametrize("events", [150, pytest.param(3000, marks=pytest.mark.study)])
def test_H0_is_recovered_when_the_population_is_known(events):
    # Where a sharp m_max is well populated, one event in thousands has no sample below it. That
    # failure of the Monte-Carlo sum would drown what is tested here.
    truths = {"m_max": 200.0}
    catalog = pysiren.simulate(
        "demo", truths, events=events, seed=0, samples=500, injections=500 * events
    )
    log_ratio = np.linspace(-12, 12, 25) / np.sqrt(events)
    points = (catalog.truths | {"H0": H0} for H0 in 67.7 * np.exp(log_ratio))
    posterior = softmax([plain.log_likelihood(catalog, "spin-transition", p)[0] for p in points])
    assert posterior[[0, -1]].max() < 1e-4, "the grid must hold the whole posterior"
    mean = posterior @ log_ratio
    width = np.sqrt(posterior @ (log_ratio - mean) ** 2)
    print(f"ln(H0 / truth) = {mean:.3f} ± {width:.3f}")
    assert abs(mean) < stats.norm.isf(SIGNIFICANCE / 2) * width


def test_a_seed_fixes_the_catalog():
    small = {"events": 3, "samples": 20, "injections": 100}
    first = pysiren.simulate("demo", **small)
    seed = first.provenance["seed"]
    assert pysiren.simulate("demo", seed=seed, **small).fingerprint == first.fingerprint
    assert pysiren.simulate("demo", seed=seed + 1, **small).fingerprint != first.fingerprint


@pytest.mark.parametrize(
    ("population", "options", "message"),
    [
        ("dmeo", {}, "Did you mean 'demo'"),
        ("demo", {"truths": {"alhpa": 3}}, "Did you mean 'alpha'"),
        ("demo", {"truths": {"H0": np.nan}}, "H0 needs a finite number"),
        ("demo", {"truths": {"zeta": 2}}, "zeta must lie between"),
        ("demo", {"truths": {"R0": 0}}, "R0 must be positive"),
        ("peak", {"truths": {"H0": 70}}, "needs true values of .*alpha"),
        ("demo", {"events": 0}, "events: "),
        ("demo", {"events": 2.5}, "events: "),
        ("demo", {"events": 10**9}, "events: .* 20000"),
        ("demo", {"samples": 1}, "samples: "),
        ("demo", {"injections": 10**12}, "injections: "),
        ("demo", {"seed": -1}, "seed: "),
        ("demo", {"measurement": "quik"}, "'quick', 'none' or 'fisher', not 'quik'"),
        ("demo", {"evnts": 3}, "Did you mean 'events'"),
        ("demo", {"snr": 3}, "snr must lie between 8"),
        ("demo", {"sensitivity": "O7"}, "Unknown observing run 'O7'"),
        ("demo", {"sensitivity": "O3+O4"}, "years that O4 lasts"),
        ("demo", {"sensitivity": {"K1": "k1.txt"}}, "Unknown detector 'K1'"),
        ("li2024", {"truths": {"mu_a_1": 0.9}}, "break a constraint"),
    ],
)
def test_bad_requests_are_refused(population, options, message):
    with pytest.raises(pysiren.PysirenError, match=message):
        pysiren.simulate(population, **options)


def test_a_universe_has_one_H0():
    with pytest.raises(pysiren.PysirenError, match="one H0"):
        pysiren.simulate(pysiren.load_model("peak", split_h0=True), POINTS["peak"])


def test_the_simulate_command(tmp_path, capsys):
    output = tmp_path / "catalog.nc"
    command = ["simulate", "demo", "--events", "2", "--seed", "4", "-o", str(output)]
    assert main(command) == 0
    expected = pysiren.simulate("demo", events=2, seed=4)
    assert pysiren.load_catalog(output).fingerprint == expected.fingerprint
    assert main(command) == 1
    assert "exists" in capsys.readouterr().err


def test_a_file_says_what_keywords_say(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "mine.toml").write_text('model = "peak"\npriors.alpha = 3.0')
    truths = {name: value for name, value in POINTS["peak"].items() if name != "alpha"}
    settings = {"events": 2, "samples": 20, "injections": 100, "seed": 1, "snr": 12}
    lines = ['Model = "models/mine.toml"', 'sensitivity = "o2"']
    lines += [f"{key} = {value}" for key, value in settings.items()]
    lines += ["[truths]", *(f"{name} = {value}" for name, value in truths.items())]
    (tmp_path / "plan.toml").write_text("\n".join(lines))
    assert main(["simulate", str(tmp_path / "plan.toml"), "-o", str(tmp_path / "c.nc")]) == 0
    expected = pysiren.simulate(
        tmp_path / "models" / "mine.toml", truths, sensitivity="O2", **settings
    )
    assert pysiren.load_catalog(tmp_path / "c.nc").fingerprint == expected.fingerprint
    assert expected.truths["alpha"] == 3
    assert expected.events["snr"].min() > 12


def test_truths_are_drawn_from_the_priors_within_the_constraints():
    tiny = {"events": 1, "measurement": "none", "injections": 10, "injection_seed": 0}
    given = {k: v for k, v in POINTS["two-spin"].items() if k not in ("mu_a_1", "mu_a_2")}
    catalogs = [
        pysiren.simulate("two-spin", given, draw_truths=True, seed=seed, **tiny)
        for seed in range(6)
    ]
    means = np.array([[c.truths["mu_a_1"], c.truths["mu_a_2"]] for c in catalogs])
    assert len(np.unique(means)) == 12
    assert np.all(means[:, 0] < means[:, 1])
    assert all(c.injections.equals(catalogs[0].injections) for c in catalogs)


def test_thinned_injections_are_enough_and_unbiased_away_from_the_truth():
    options = {"events": 120, "measurement": "none", "seed": 0}
    thinned = pysiren.simulate("tong2025", **options)
    broad = pysiren.simulate("tong2025", injections=300_000, injection_seed=1, **options)
    assert (
        thinned.injections.sizes["injection"]
        < 0.7 * 300_000 * thinned.n_generated / broad.n_generated
    )
    assert plain.log_likelihood(thinned, "spin-transition", thinned.truths)[1] < 0.4
    for change in ({}, {"H0": 100, "mu_chi": -0.1, "log10_sigma_u": -0.7}):
        weights = [
            plain.Likelihood.weights(
                "spin-transition", c.truths | change, plain.Likelihood(c).injections
            )
            for c in (thinned, broad)
        ]
        assert_means_agree(*weights, np.array([thinned.n_generated, broad.n_generated]))


def test_true_values_reach_a_fit_with_split_h0s(small, small_fit):
    model = pysiren.load_model(small_fit.model, split_h0=True)
    tree = small_fit.tree.copy()
    tree.attrs = tree.attrs | {"model": model.to_json()}
    assert pysiren.Fit(tree).truths["H0_redshift"] == small.truths["H0"]


def test_injections_for_real_events(gwtc3):
    catalog = pysiren.with_simulated_injections(gwtc3, "O1+O2+O3", 11, injections=100, seed=0)
    assert len(catalog.names) == 42
    assert len(catalog.provenance["left_out"]) == 27
    assert "Approximate" in catalog.provenance["caveat"]
    with pytest.raises(pysiren.PysirenError, match="lacks events below SNR 10"):
        pysiren.with_simulated_injections(gwtc3, "O3", 8)


def test_simulated_selection_is_like_the_searches(gwtc3):
    """FAR < 1/yr is usually taken as an SNR above 9 or 10, so those two should bracket it."""
    volumes = []
    for snr in (10, 8):
        events = [gwtc3.samples.isel(sample=slice(1000)).to_dataframe()]
        table = pysiren.simulate_injections("O1+O2+O3", snr, injections=30_000, seed=0)
        catalog = pysiren.prepare(events, table, snr=snr, preselected=True)
        volumes.append(plain.sensitive_volume_time(catalog, "peak", POINTS["peak"]))
    real = plain.sensitive_volume_time(gwtc3, "peak", POINTS["peak"])
    assert volumes[0] < real < volumes[1]


def test_injections_alone_are_a_table_that_prepare_reads(small, tmp_path):
    command = "simulate injections --sensitivity O4 --snr 12 --injections 500 --seed 1 -o"
    command = [*command.split(), str(tmp_path / "found.csv")]
    assert main(command) == 1
    assert main([*command, "--observing-time", "2"]) == 0
    event = small.samples.isel(sample=slice(200)).to_dataframe()
    prepared = pysiren.prepare([event], tmp_path / "found.csv", snr=12, preselected=True)
    direct = pysiren.with_simulated_injections(small, "O4=2", 12, injections=500, seed=1)
    assert (prepared.n_generated, prepared.observing_time) == (direct.n_generated, 2)
    np.testing.assert_allclose(prepared.injections.log_reference, direct.injections.log_reference)
