"""The Stan likelihood against the reference tables, gwpopulation and the plain NumPy one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plain
import pytest
from peers import Gwpopulation
from plain.points import POINTS, scattered

import pysiren
from pysiren.catalogs.columns import COMPONENT_SPINS
from pysiren.models.program import CHI_EFF
from pysiren.physics.cosmology import GENERAL_RELATIVITY

TABLES = [
    "peak",
    "peak.evolving",
    "spin-transition",
    "spin-transition.split",
    "spin-transition.evolving.split",
    "two-spin",
    "no-spin",
    "peak-default-spin",
    "spline-default-spin",
    "fullpop",
    "gaussian-process",
    "spin-magnitude-transition",
    "peak.c_M",
    "peak.extra-dimensions",
]


def for_stan(model, points):
    """The plain likelihood breaks a stick to get the Dirichlet shares."""
    table = pd.DataFrame(points)
    if model == "broken-power-law-two-peaks":
        table["lambda_g_low"] = table["lambda_g"] * table["lambda_low"]
        table["lambda_g_high"] = table["lambda_g"] - table["lambda_g_low"]
    return table


def assert_matches_plain(catalog, model, points, **options):
    found = pysiren.loglike(catalog, model, for_stan(model, points), **options)
    values, variances = np.transpose([plain.log_likelihood(catalog, model, p) for p in points])
    assert np.isfinite(values).all()
    np.testing.assert_allclose(found["log_likelihood"], values, rtol=0, atol=0.02)
    np.testing.assert_allclose(found["variance"], variances, rtol=0.01)


@pytest.fixture(scope="module")
def offset(shared, gwtc3):
    first = pd.read_csv(shared / "reference" / "loglike" / "peak.csv").head(1)
    return pysiren.loglike(gwtc3, "peak", first)["log_likelihood"].item()


@pytest.mark.parametrize("name", TABLES)
def test_reference_tables(shared, gwtc3, offset, name):
    path = shared / "reference" / "loglike" / f"{name}.csv"
    options = {"split_h0": "split" in name, "evolving_peak": "evolving" in name}
    found, table = pysiren.loglike(gwtc3, name.split(".")[0], path, **options), pd.read_csv(path)
    np.testing.assert_allclose(
        found["log_likelihood"] - offset, table["expected_log_likelihood"], rtol=0, atol=0.05
    )
    np.testing.assert_allclose(found["variance"], table["expected_variance"], rtol=0.02)


@pytest.mark.parametrize("model", ["peak", "multi-peak"])
def test_gwpopulation_at_random_points(gwtc3, model):
    points = scattered(model, 5, seed=1)
    values, variances = np.transpose(list(map(Gwpopulation(gwtc3, model), points)))
    found = pysiren.loglike(gwtc3, model, pd.DataFrame(points))
    np.testing.assert_allclose(found["log_likelihood"], values, rtol=0, atol=0.02)
    np.testing.assert_allclose(found["variance"], variances, rtol=0.01)


@pytest.mark.parametrize("model", pysiren.list_models())
def test_every_model_in_other_cosmologies(gwtc3, model):
    changes = [
        {},
        {"Om": 0.6, "w0": -1.8, "wa": 1.5},
        {"Xi0": 2.5, "n": 1.5},
        {"Om": 0.1, "w0": -0.4, "wa": -2, "Xi0": 0.6, "n": 7},
        {"c_M": 2, "w0": -0.8, "D": 3.5, "log10_R_c": 3.3, "n_D": 3},
    ]
    usual = {"w0": -1, "wa": 0} | GENERAL_RELATIVITY
    points = [usual | p | change for p, change in zip(scattered(model, 5), changes, strict=True)]
    assert_matches_plain(gwtc3, model, points)


def test_a_fixed_cosmology_comes_from_pythons_table(gwtc3):
    fixed = {"Om": 0.5, "w0": -1.4, "wa": 0.7}
    assert_matches_plain(gwtc3, "peak", [POINTS["peak"] | fixed], fix=fixed)


@pytest.mark.parametrize("change", [{"alpha": 1}, {"beta": -1}, {"delta_m": 0}, {"H0": 10}])
def test_corners(gwtc3, change):
    point = POINTS["peak"] | {"m_min": 3.0, "m_max": 190.0} | change
    assert_matches_plain(gwtc3, "peak", [point])


@pytest.mark.parametrize(
    ("model", "own_h0", "values"),
    [
        ("peak", ["peak", "edges"], {"H0_peak": 120, "H0_edges": 50, "xi_z": 0.2}),
        ("spin-transition", ["peak", "edges"], {"H0_peak": 30, "H0_edges": 90}),
        ("two-spin", ["1", "2"], {"H0_1": 60, "H0_2": 130}),
        ("spin-magnitude-transition", ["spin"], {"H0_spin": 130}),
        pytest.param(
            "spin-magnitude-transition", ["peak"], {"H0_peak": 130}, marks=pytest.mark.study
        ),
        pytest.param("no-spin", ["1", "2"], {"H0_1": 110, "H0_2": 25}, marks=pytest.mark.study),
        (
            "two-spin",
            ["mass", "spin", "redshift"],
            {"H0_mass": 70, "H0_spin": 110, "H0_redshift": 30},
        ),
    ],
)
def test_one_h0_for_each_feature(gwtc3, model, own_h0, values):
    point = POINTS[model] | {"m_min": 3.5, "m_min_1": 3.5}
    assert_matches_plain(gwtc3, model, [point | values], own_h0=own_h0)

    equal = {name: 67.7 for name in values if name != "xi_z"}
    split = pysiren.loglike(gwtc3, model, point | equal, own_h0=own_h0)
    np.testing.assert_allclose(split, pysiren.loglike(gwtc3, model, point), rtol=0, atol=2e-3)


def test_extra_dimensions_give_each_h0_its_own_distances(gwtc3):
    point = POINTS["spin-transition"] | {"D": 5, "H0_mass": 90, "H0_spin": 150, "H0_redshift": 30}
    assert_matches_plain(gwtc3, "spin-transition", [point], split_h0=True)


def test_any_grouping_of_features(gwtc3):
    point = POINTS["spin-transition"]
    apart = {"H0_mass": 60, "H0_redshift": 60, "H0_spin": 110}
    expected = pysiren.loglike(gwtc3, "spin-transition", point | apart, split_h0=True)
    for own_h0, values in [
        (["spin"], {"H0": 60, "H0_spin": 110}),
        (["mass+redshift"], {"H0_mass_redshift": 60, "H0": 110}),
    ]:
        found = pysiren.loglike(gwtc3, "spin-transition", point | values, own_h0=own_h0)
        np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("model", ["spin-transition", "two-spin"])
def test_injections_without_spins(gwtc3, model):
    bare = replace(gwtc3, injections=gwtc3.injections.drop_vars([*CHI_EFF, *COMPONENT_SPINS]))
    assert_matches_plain(bare, model, [POINTS[model]])


def test_a_column_overrides_a_fixed_value_and_others_are_ignored(gwtc3):
    point = POINTS["peak"]
    expected = pysiren.loglike(gwtc3, "peak", point)
    found = pysiren.loglike(gwtc3, "peak", point | {"note": "x"}, fix={"alpha": 9, "Om": 0.9})
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3)


def test_a_point_that_gives_an_event_no_weight(gwtc3):
    found = pysiren.loglike(gwtc3, "peak", POINTS["peak"] | {"m_min": 20})
    assert found.to_numpy().tolist() == [[-np.inf, np.inf]]
