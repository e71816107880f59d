"""The tests' own likelihood, checked before anything is checked against it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plain
import pytest
from astropy.cosmology import Flatw0waCDM
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from plain.cosmology import Redshifts, universe
from plain.points import POINTS
from plain.spins import isotropic_chi_eff

TABLES = [
    "no-spin",
    "peak",
    "peak.evolving",
    "peak-default-spin",
    "spin-transition",
    "spin-transition.split",
    "spin-transition.evolving.split",
    "spline-default-spin",
    "two-spin",
]
FEATURES = {"peak": ("H0_peak", "H0_edges"), "two-spin": ("H0_1", "H0_2")}


def reference_table(shared, name):
    return pd.read_csv(shared / "reference" / "loglike" / f"{name}.csv")


@pytest.mark.parametrize("name", TABLES)
def test_matches_the_reference_tables(shared, gwtc3, name):
    origin = reference_table(shared, "peak").iloc[0].to_dict()
    offset, _ = plain.log_likelihood(gwtc3, "peak", origin)
    table = reference_table(shared, name)
    model = name.split(".")[0]
    values, variances = np.transpose(
        [plain.log_likelihood(gwtc3, model, point) for point in table.to_dict("records")]
    )
    np.testing.assert_allclose(values - offset, table.expected_log_likelihood, rtol=0, atol=0.005)
    np.testing.assert_allclose(variances, table.expected_variance, rtol=0.002)


@hypothesis_settings(max_examples=25)
@given(H0=st.floats(10, 200), Om=st.floats(0.01, 1), w0=st.floats(-3, 0), wa=st.floats(-3, 3))
def test_cosmology_matches_astropy(H0, Om, w0, wa):
    z = np.geomspace(1e-3, 20, 8)
    theirs = Flatw0waCDM(H0=H0, Om0=Om, w0=w0, wa=wa)
    ours = universe({"Om": Om, "w0": w0, "wa": wa})
    distance = theirs.luminosity_distance(z).value
    volume = 4e-9 * np.pi * theirs.differential_comoving_volume(z).value
    np.testing.assert_allclose(ours.redshift(distance, H0), z, rtol=1e-6)
    np.testing.assert_allclose(ours.derivatives(distance, z, H0)[0], volume, rtol=1e-6)


@hypothesis_settings(max_examples=25)
@given(Xi0=st.floats(0.5, 10), n=st.floats(0.1, 10))
def test_modified_propagation_and_its_jacobian(Xi0, n):
    z = np.geomspace(1e-3, 20, 8)
    cosmos = universe({"Xi0": Xi0, "n": n})
    distance = cosmos.distance(z, 70)
    ratio = distance / universe({}).distance(z, 70)
    np.testing.assert_allclose(ratio, Xi0 + (1 - Xi0) / (1 + z) ** n)
    slope = (cosmos.distance(z * 1.0001, 70) - cosmos.distance(z * 0.9999, 70)) / (0.0002 * z)
    np.testing.assert_allclose(cosmos.derivatives(distance, z, 70)[1], slope, rtol=1e-6)


def test_isotropic_chi_eff_density():
    chi_eff, q = np.array([[0, 0.5], [0.1, 0.8], [-0.5, 1], [0.9, 0.2], [0.99999, 0.8]]).T
    expected = [2.01986039, 1.52402659, 0.177532967, 0.00267662241, 6.8344442e-16]
    np.testing.assert_allclose(isotropic_chi_eff(chi_eff, q), expected, rtol=1e-6)


@pytest.mark.parametrize("distance", [300.0, 8000.0])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("peak", {"alpha": 1.0, "beta": -1.0, "delta_m": 0.0}),
        ("peak", {"xi_z": -0.9, "lambda_g": 0.6}),
        ("peak", {"H0_peak": 15.0, "H0_edges": 190.0, "mu_g": 20.0, "lambda_g": 0.6}),
        ("multi-peak", {}),
        ("broken-power-law-two-peaks", {}),
        ("spline-default-spin", {}),
        ("two-spin-table1", {}),
        ("two-spin", {"H0_1": 150.0, "H0_2": 30.0, "r_2": 0.4}),
    ],
)
def test_mass_densities_integrate_to_one(model, options, distance):
    point = POINTS[model] | options
    log_m1, q = np.meshgrid(np.linspace(0.5, 7, 2000), (np.arange(250) + 0.5) / 250)
    m1 = np.exp(log_m1.ravel())
    z = Redshifts(np.full(m1.size, distance), point)
    density = plain.MODELS[model][0]({"m1_det": m1, "m2_det": m1 * q.ravel()}, z, point)
    assert np.sum(density * m1**2) * (6.5 / 1999) / 250 == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("spin-transition", {"log10_sigma_u": -0.8}),
        ("peak-default-spin", {}),
        ("two-spin", {}),
        ("two-spin", {"H0_spin": 200.0}),
    ],
)
@pytest.mark.parametrize("m1", [7.0, 30.0, 70.0])
def test_spin_densities_average_to_one_over_isotropic_spins(model, options, m1):
    a_1, a_2, u_1, u_2 = np.random.default_rng(0).random((4, 20_000))
    sources = pd.DataFrame({"m1": np.full(a_1.size, m1), "m2": 0.9 * m1, "z": 0.5})
    spinning = sources.assign(a_1=a_1, a_2=a_2, cos_tilt_1=2 * u_1 - 1, cos_tilt_2=2 * u_2 - 1)
    point = POINTS[model] | options
    ratio = plain.density(model, point, spinning) / plain.density(model, point, sources)
    assert ratio.mean() == pytest.approx(1, abs=4 * ratio.std() / np.sqrt(ratio.size))


@pytest.mark.parametrize("model", FEATURES)
def test_nearly_equal_feature_H0s_give_back_the_shared_model(gwtc3, model):
    point = POINTS[model]
    first, second = FEATURES[model]
    split = point | {first: point["H0"], second: point["H0"] * (1 + 1e-9)}
    assert plain.log_likelihood(gwtc3, model, split) == pytest.approx(
        plain.log_likelihood(gwtc3, model, point), abs=1e-5
    )


def test_injections_without_spins_see_the_masses_alone(gwtc3):
    spinless = replace(
        gwtc3, injections=gwtc3.injections[["m1_det", "m2_det", "distance", "log_reference"]]
    )
    point = POINTS["two-spin"]
    assert plain.sensitive_volume_time(spinless, "two-spin", point) == pytest.approx(
        plain.sensitive_volume_time(gwtc3, "no-spin", point)
    )


def test_sensitive_volume_gives_the_published_rate(gwtc3):
    """GWTC-3 (arXiv:2111.03634) has 17.9 to 44 mergers per Gpc³ and year at z = 0.2."""
    point = POINTS["peak"]
    local_rate = 69 / plain.sensitive_volume_time(gwtc3, "peak", point)
    assert 17.9 < local_rate * 1.2 ** point["gamma"] < 44


def test_guard():
    guard = np.exp(plain.log_guard(np.array([0, 3, 4, 6, np.inf])))
    np.testing.assert_allclose(guard, [1, 0.9467, 0.5, np.exp(-4) / (1 + 1.5**10), 0], rtol=1e-4)
