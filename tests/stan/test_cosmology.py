import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, Flatw0waCDM
from scipy.differentiate import derivative
from stan_harness import call

from pysiren.engine.inputs import EXACT
from pysiren.physics.cosmology import distance_table, expansion_rate, siren_distance

Z = np.geomspace(1e-3, 12, 30)
# Om, w0, wa, Xi0, n: the standard one, and the corners of the priors.
UNIVERSES = [
    (0.3065, -1, 0, 1, 2),
    (0, -1, 0, 1, 2),
    (1, -1, 0, 0.5, 10),
    (0.1, -3, -3, 10, 0.1),
    (0.3, 0, 3, 10, 10),
    (0.5, -0.8, 0.6, 1.8, 1.9),
]


def flat(H0, Om, w0, wa):
    return Flatw0waCDM(H0=H0, Om0=Om, w0=w0, wa=wa)


def distance(z, H0, Om, w0, wa, Xi0, n):
    light = flat(H0, Om, w0, wa).luminosity_distance(z).value
    return light * (Xi0 + (1 - Xi0) / (1 + z) ** n)


def slope(z, *cosmology):
    return derivative(lambda x: distance(np.exp(x), *cosmology), np.log(z), maxiter=2).df / z


@pytest.mark.parametrize("H0", [10, 200])
def test_hubble_distance(H0):
    assert call("hubble_distance", H0) == pytest.approx(
        FlatLambdaCDM(H0, 0.3).hubble_distance.value
    )


@pytest.mark.parametrize("universe", UNIVERSES)
def test_expansion_and_propagation(universe):
    Om, w0, wa, Xi0, n = universe
    expected = flat(70, Om, w0, wa).efunc(1.3)
    assert call("expansion_rate", [1.3, Om, w0, wa]) == pytest.approx(expected)
    assert expansion_rate(1.3, Om, w0, wa) == pytest.approx(expected)
    assert call("propagation", [1.3, Xi0, n]) == pytest.approx(Xi0 + (1 - Xi0) / 2.3**n)


@pytest.mark.parametrize("H0", [10, 200])
@pytest.mark.parametrize("universe", UNIVERSES)
def test_redshift_from_distance(universe, H0):
    table_z, _ = distance_table(EXACT.redshift, 0.3, -1, 0)
    table = call("integrate_distance", universe, table_z)
    np.testing.assert_allclose(call("distances", universe, table_z, 0 * table_z), table)
    log_d = np.log(distance(Z, H0, *universe))
    found = call("log1p_redshift", [H0, *log_d], table, np.log(table_z), size=len(Z))
    np.testing.assert_allclose(found, np.log1p(Z), atol=5e-5)


@pytest.mark.parametrize("H0", [10, 200])
def test_pythons_table_covers_every_distance(H0):
    z = np.geomspace(1e-5, 300, 30)
    table_z, table = distance_table(EXACT.redshift, 0.3065, -1, 0)
    log_d = np.log(FlatLambdaCDM(H0, 0.3065).luminosity_distance(z).value)
    found = call("log1p_redshift", [H0, *log_d], table, np.log(table_z), size=len(z))
    np.testing.assert_allclose(np.expm1(found), z, rtol=2e-4)


@pytest.mark.parametrize("H0", [10, 200])
@pytest.mark.parametrize("universe", UNIVERSES)
def test_volume_element(universe, H0):
    d, d_slope = distance(Z, H0, *universe), slope(Z, H0, *universe)
    volume = 4 * np.pi * flat(H0, *universe[:3]).differential_comoving_volume(Z)
    expected = volume.to_value("Gpc3/sr") / ((1 + Z) * d_slope * d**2)
    np.testing.assert_allclose(call("volume_element", [H0, *universe], Z, d), expected, rtol=1e-4)
    point = dict(zip(("Om", "w0", "wa", "Xi0", "n"), universe, strict=True))
    np.testing.assert_allclose(siren_distance(Z, H0, point), [d, d_slope], rtol=1e-4)


@pytest.mark.parametrize(("gamma", "kappa", "z_p"), [(2.7, 2.9, 1.9), (0, 0, 0), (12, 6, 1e3)])
def test_madau_dickinson(gamma, kappa, z_p):
    def rate(z):
        return (1 + z) ** gamma / (1 + ((1 + z) / (1 + z_p)) ** (gamma + kappa))

    np.testing.assert_allclose(call("madau_dickinson", [gamma, kappa, z_p], Z), rate(Z) / rate(0))
