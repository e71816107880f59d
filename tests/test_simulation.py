import numpy as np
import pandas as pd
import pytest
from bilby.gw.detector import get_empty_interferometer
from bilby.gw.utils import greenwich_mean_sidereal_time
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import pysiren
from pysiren.simulation import detectors, spin_draws
from pysiren.simulation.injections import SNR_THRESHOLD, found_binaries
from pysiren.simulation.measurement import log_sampling_prior, observe, posterior_samples
from pysiren.simulation.rejection import rejection_sample
from pysiren.spins import isotropic_chi_eff_density

SIGNIFICANCE = 0.001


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


def test_projections_match_bilby(rng):
    sites = [get_empty_interferometer(name) for name in detectors.SITES]
    reaches = [reach**2 for *_, reach in detectors.SITES.values()]
    time = 1.2e9
    for latitude, longitude, psi, cos_i in rng.uniform(-1, 1, (20, 4)) * [1.5, 3, 3, 1]:
        sky = longitude + greenwich_mean_sidereal_time(time), latitude, time, psi
        powers = [
            (site.antenna_response(*sky, "plus") * (1 + cos_i**2) / 2) ** 2
            + (site.antenna_response(*sky, "cross") * cos_i) ** 2
            for site in sites
        ]
        ours = detectors.projection(*np.array([[latitude], [longitude], [psi], [cos_i]]))
        assert ours[0] == pytest.approx(np.sqrt(np.average(powers, weights=reaches)), abs=0.001)


@settings(max_examples=20)
@given(chi_eff=st.floats(-0.99, 0.99), q=st.floats(0.02, 1))
def test_spins_at_a_chosen_chi_eff(chi_eff, q):
    rng = np.random.default_rng(0)
    ratios = np.full(20_000, q)
    aligned = spin_draws.aligned_at(np.full(ratios.size, chi_eff), ratios, rng)
    spins = pd.DataFrame(spin_draws.spin_columns(aligned, ratios, rng))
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


def binaries_in_volume(m1, m2, edge, rng):
    """Binaries with isotropic spins, uniform within the distance `edge`, with observed SNRs."""
    a_1, a_2, volume = rng.random((3, len(m1)))
    cos_1, cos_2 = rng.uniform(-1, 1, (2, len(m1)))
    x = pd.DataFrame({"m1_det": m1, "m2_det": m2, "distance": edge * np.cbrt(volume)})
    x = x.assign(a_1=a_1, a_2=a_2, cos_tilt_1=cos_1, cos_tilt_2=cos_2)
    x["chi_eff"] = (m1 * a_1 * cos_1 + m2 * a_2 * cos_2) / (m1 + m2)
    x["projection"] = detectors.draw_projections(len(m1), rng)
    x["snr"] = rng.normal(detectors.optimal_snr(m1, m2, x.chi_eff) * x.projection / x.distance)
    return x


def test_injections_predict_a_direct_count_of_detections(rng):
    trials, edge = 800_000, 3000
    y = binaries_in_volume(rng.uniform(30, 80, trials), rng.uniform(10, 30, trials), edge, rng)
    detected = y.snr > SNR_THRESHOLD

    x, generated = found_binaries(400_000, rng)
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
        m1 = chirp / detectors.chirp_mass(1, q)
        edge = detectors.optimal_snr(m1, q * m1, 1) / (SNR_THRESHOLD - 4)
        x = binaries_in_volume(m1, q * m1, edge, rng)
        weights = x.m1_det * x.m2_det * edge**3 * x.distance ** (distance_power - 2)
        return x, (weights * (x.snr > SNR_THRESHOLD)).to_numpy()

    ranks = []
    while len(ranks) < events:
        for _, binary in rejection_sample(propose, 100, rng).iterrows():
            seen = observe(binary, rng)
            if len(ranks) < events and low < np.exp(seen.log_chirp_mass.value) < high:
                samples = posterior_samples(seen, 50, rng)
                assert samples.log_reference.equals(log_sampling_prior(samples.distance))
                table = pd.concat([binary.to_frame().T, samples], join="inner", ignore_index=True)
                table["chirp_mass"] = detectors.chirp_mass(table.m1_det, table.m2_det)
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
    ranks = posterior_ranks(8, 12, 1.15, 300, rng, distance_power=1)
    assert stats.kstest(ranks.distance, "uniform").pvalue < SIGNIFICANCE
