import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, Flatw0waCDM
from scipy.differentiate import derivative
from scipy.integrate import quad
from stan_harness import call

from pysiren.engine.inputs import EXACT
from pysiren.physics.cosmology import (
    DEFAULT_COSMOLOGY,
    distance_table,
    expansion_rate,
    siren_distance,
)

Z = np.geomspace(1e-3, 12, 30)
TABLE_Z = distance_table(EXACT.redshift, 0.3, -1, 0)[0]
# The standard one, and the corners of the priors.
UNIVERSES = [
    DEFAULT_COSMOLOGY | changes
    for changes in [
        {},
        {"Om": 0},
        {"Om": 1, "Xi0": 0.5, "n": 10},
        {"Om": 0.1, "w0": -3, "wa": -3, "Xi0": 10, "n": 0.1},
        {"Om": 0.3, "w0": 0, "wa": 3, "Xi0": 10, "n": 10},
        {"Om": 0.5, "w0": -0.8, "wa": 0.6, "Xi0": 1.8, "n": 1.9},
        {"c_M": -5},
        {"c_M": 4, "w0": -1.5, "wa": 1},
        {"D": 3, "log10_R_c": 4, "n_D": 0.5},
        {"D": 6, "log10_R_c": 2.7, "n_D": 2, "c_M": 1, "Xi0": 1.5},
    ]
]


def flat(H0, universe):
    return Flatw0waCDM(H0=H0, Om0=universe["Om"], w0=universe["w0"], wa=universe["wa"])


def distance(z, H0, universe):
    cosmology, (*_, Xi0, n, c_M, D, log10_R_c, n_D) = flat(H0, universe), universe.values()

    def running(x):
        return c_M * cosmology.Ode(x) / cosmology.Ode0 / (2 * (1 + x))

    friction = np.vectorize(lambda x: quad(running, 0, x)[0])(z) if c_M else 0
    light = cosmology.luminosity_distance(z).value
    leakage = (1 + (light / (1 + z) / 10**log10_R_c) ** n_D) ** ((D - 4) / (2 * n_D))
    return light * (Xi0 + (1 - Xi0) / (1 + z) ** n) * np.exp(friction) * leakage


def slope(z, *cosmology):
    return derivative(lambda x: distance(np.exp(x), *cosmology), np.log(z), maxiter=2).df / z


@pytest.mark.parametrize("H0", [10, 200])
def test_hubble_distance(H0):
    assert call("hubble_distance", H0) == pytest.approx(
        FlatLambdaCDM(H0, 0.3).hubble_distance.value
    )


@pytest.mark.parametrize("universe", UNIVERSES[:6])
def test_expansion_and_propagation(universe):
    Om, w0, wa, Xi0, n, *_ = universe.values()
    expected = flat(70, universe).efunc(1.3)
    assert call("expansion_rate", [1.3, Om, w0, wa]) == pytest.approx(expected)
    assert expansion_rate(1.3, Om, w0, wa) == pytest.approx(expected)
    assert call("propagation", [1.3, Xi0, n]) == pytest.approx(Xi0 + (1 - Xi0) / 2.3**n)
    ours = distance_table(EXACT.redshift, Om, w0, wa)[1]
    np.testing.assert_allclose(call("integrate_distance", [Om, w0, wa], TABLE_Z), ours, atol=2e-4)


@pytest.mark.parametrize("H0", [10, 200])
@pytest.mark.parametrize("universe", UNIVERSES)
def test_redshift_and_volume_at_a_distance(universe, H0):
    d, d_slope, p = distance(Z, H0, universe), slope(Z, H0, universe), [*universe.values(), H0]
    found = call("log1p_redshift", p, TABLE_Z, d, size=len(Z))
    np.testing.assert_allclose(found, np.log1p(Z), atol=5e-5)
    volume = 4 * np.pi * flat(H0, universe).differential_comoving_volume(Z)
    expected = volume.to_value("Gpc3/sr") / ((1 + Z) * d_slope * d**2)
    found = call("volume_element", [*p, *np.log1p(Z)], TABLE_Z, d, size=len(Z))
    # A running Planck mass is integrated on the table, and enters to the third power.
    np.testing.assert_allclose(found, expected, rtol=2e-4 if universe["c_M"] else 1e-4)
    np.testing.assert_allclose(siren_distance(Z, H0, universe), [d, d_slope], rtol=1e-4)


@pytest.mark.parametrize("H0", [10, 200])
def test_the_table_covers_every_distance(H0):
    z = np.geomspace(1e-5, 300, 30)
    d = FlatLambdaCDM(H0, 0.3065).luminosity_distance(z).value
    found = call("log1p_redshift", [*DEFAULT_COSMOLOGY.values(), H0], TABLE_Z, d, size=len(z))
    np.testing.assert_allclose(np.expm1(found), z, rtol=2e-4)


@pytest.mark.parametrize("c_M", [-10, 50])
def test_a_running_planck_mass_has_a_closed_form_with_a_cosmological_constant(c_M):
    usual, changed = (
        call("log_wave_distances", [*(DEFAULT_COSMOLOGY | {"c_M": c}).values(), 70], TABLE_Z)
        for c in (0, c_M)
    )
    growth = np.log1p(TABLE_Z) - 2 / 3 * np.log(FlatLambdaCDM(70, 0.3065).efunc(TABLE_Z))
    np.testing.assert_allclose(changed - usual, c_M / (2 * (1 - 0.3065)) * growth, rtol=1e-4)


@pytest.mark.parametrize(("D", "H0"), [(3, 1e-9), (6, 1e12)])
def test_the_distance_must_rise_under_any_H0(D, H0):
    p = [*(DEFAULT_COSMOLOGY | {"D": D, "c_M": -8}).values(), H0]
    least, worst = call("least_rising", p, TABLE_Z), call("log_wave_distances", p, TABLE_Z)
    np.testing.assert_allclose(np.diff(least), np.diff(worst), atol=1e-6)


@pytest.mark.parametrize(("gamma", "kappa", "z_p"), [(2.7, 2.9, 1.9), (0, 0, 0), (12, 6, 1e3)])
def test_madau_dickinson(gamma, kappa, z_p):
    def rate(z):
        return (1 + z) ** gamma / (1 + ((1 + z) / (1 + z_p)) ** (gamma + kappa))

    np.testing.assert_allclose(call("madau_dickinson", [gamma, kappa, z_p], Z), rate(Z) / rate(0))
