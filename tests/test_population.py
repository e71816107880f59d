"""The densities are normalised, in the source frame and at every distance."""

import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.cosmology import FlatLambdaCDM, z_at_value
from plain.points import POINTS
from scipy.stats import qmc
from test_loglike import for_stan

import pysiren
from pysiren.engine.densities import population_integral
from pysiren.engine.evaluate import Evaluator
from pysiren.engine.inputs import EXACT
from pysiren.engine.processes import workspace
from pysiren.engine.samples import make_samples
from pysiren.inference.points import parameter_values


def rate_per_distance(point, distance):
    cosmology = FlatLambdaCDM(point["H0"], point["Om"])
    z = z_at_value(cosmology.luminosity_distance, distance * units.Mpc).value
    slope = distance / (1 + z) + (1 + z) * cosmology.hubble_distance.value / cosmology.efunc(z)
    volume = 4 * np.pi * cosmology.differential_comoving_volume(z).to_value("Gpc3/sr")
    steep, turn = point["gamma"] + point["kappa"], 1 + point["z_p"]
    psi = (1 + z) ** point["gamma"] * (1 + turn**-steep) / (1 + ((1 + z) / turn) ** steep)
    return volume * psi / ((1 + z) * slope)


@pytest.mark.parametrize("name", pysiren.list_models())
def test_every_model_integrates_to_one(name):
    model = pysiren.load_model(name)
    (values,) = parameter_values(model, for_stan(name, [POINTS[name]]))
    with workspace() as space:
        total, _ = population_integral(space, model, values, z=1e-3, points=2**18)
    assert total == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("name", "own_h0", "values"),
    [
        ("peak", [], {"xi_z": -0.8, "lambda_g": 0.6, "sigma_g": 8}),
        ("peak", ["peak"], {"H0_peak": 10, "lambda_g": 0.6}),
        ("peak", ["peak"], {"H0_peak": 200, "lambda_g": 0.6, "xi_z": 0.3}),
        pytest.param(
            "no-spin", ["2"], {"H0_2": 10, "r_2": 0.4, "beta": 3}, marks=pytest.mark.study
        ),
        pytest.param(
            "no-spin", ["2"], {"H0_2": 200, "r_2": 0.4, "beta": -2}, marks=pytest.mark.study
        ),
    ],
)
def test_mass_density_integrates_to_one_at_each_distance(name, own_h0, values):
    distances, count = [100, 2000, 8000, 20000], 2**16
    u = qmc.Sobol(2, rng=0).random(count).T
    m1 = 2 * 1000 ** u[0]
    m2 = m1 * (2 / m1) ** u[1]
    cell = m1 * np.log(1000) * m2 * np.log(m1 / 2) / count
    group = np.repeat(np.arange(len(distances)), count)
    columns = {"m1_det": np.tile(m1, 4), "m2_det": np.tile(m2, 4)}
    samples = make_samples(
        columns | {"distance": np.take(distances, group) * 1.0}, group, np.tile(cell, 4)
    )

    model = pysiren.load_model(name, own_h0=own_h0)
    points = parameter_values(model, POINTS[name] | values)
    with workspace() as space:
        (sums,) = Evaluator(space, model, samples, EXACT)(points).sums
    rate = rate_per_distance(POINTS[name], np.array(distances))
    np.testing.assert_allclose(sums / rate, 1, atol=0.005)


def test_density_refuses_what_it_cannot_evaluate():
    sources = pd.DataFrame({"m1": [30.0], "m2": [20.0], "z": [0.3]})
    with pytest.raises(pysiren.PysirenError, match="lack chi_eff"):
        pysiren.density("spin-transition", POINTS["spin-transition"], sources)
    with pytest.raises(pysiren.PysirenError, match="'z' must be"):
        pysiren.density("peak", POINTS["peak"], sources.assign(z=np.nan))


@pytest.mark.parametrize("model", ["spin-transition", "peak-default-spin"])
def test_a_spin_that_is_left_out_is_named(model):
    sources = pd.DataFrame({"m1": [30.0, 31], "m2": 20.0, "z": 0.3, "a_1": 0.2, "a_2": 0.1})
    sources = sources.assign(cos_tilt_1=0.5, cos_tilt_2=0.1)
    assert np.all(pysiren.density(model, POINTS[model], sources) > 0)
    for partial in (sources.drop(columns="a_2"), sources.assign(a_2=[0.1, np.nan])):
        with pytest.raises(pysiren.PysirenError, match="a_2"):
            pysiren.density(model, POINTS[model], partial)
    assert np.all(pysiren.density("peak", POINTS["peak"], partial) > 0)
