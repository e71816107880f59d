"""Weighted and repeated samples."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plain
import pytest
import synthetic as s
from hypothesis import given, settings
from hypothesis import strategies as st
from plain.points import POINTS
from test_formats import assert_same_likelihood

import pysiren
from pysiren import PysirenError

SAMPLES = s.event(0)[0]
COPIES = np.tile([1, 4, 2], 20)
REPEATED = SAMPLES.loc[SAMPLES.index.repeat(COPIES)]


def prepare(source, injections=None):
    injections = s.plain_table() if injections is None else injections
    return s.prepare([source], injections, distance_prior="euclidean")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Weights", COPIES * 1e-200),
        ("importance_weight", COPIES),
        ("log_weight", np.log(COPIES)),
        ("logwt", np.log(COPIES) + 3.8e6),
        ("ln weight", np.log(COPIES) - 2000),
        ("logw", np.log(COPIES)),
        ("log10_weights", np.log10(COPIES)),
    ],
)
@pytest.mark.parametrize("ending", ["csv", "h5", "json"])
def test_weights_count_as_copies(tmp_path, name, values, ending):
    x, path = SAMPLES.assign(**{name: values}), tmp_path / f"a.{ending}"
    source = s.write_table(path, x) if ending == "csv" else s.write_pesummary(path, {"run": x})
    assert_same_likelihood(prepare(source), s.by_hand([REPEATED]), ["peak"])


def test_rows_of_no_weight_may_hold_anything():
    junk = SAMPLES[:3].assign(mass_2=[-1, np.nan, 5], a_1=1.5, log_weight=-np.inf)
    x = pd.concat([junk, SAMPLES.assign(log_weight=0.0)])
    assert prepare(x).fingerprint == prepare(SAMPLES).fingerprint


def test_the_mass_rule_follows_the_weights():
    early = pd.concat([SAMPLES, SAMPLES]).assign(mass_2=2.5, logwt=-50.0)
    assert prepare(pd.concat([early, SAMPLES.assign(logwt=0.0)])).names


def test_two_columns_of_weights_must_agree():
    prepare(SAMPLES.assign(weight=COPIES, logwt=np.log(COPIES) - 9))
    with pytest.raises(PysirenError, match="hold other weights"):
        prepare(SAMPLES.assign(weight=1.0, logwt=np.log(COPIES)))


def test_injections_may_have_log_weights():
    table = s.plain_table()
    logged = table.assign(ln_weight=np.log(table["weight"])).drop(columns="weight")
    assert_same_likelihood(prepare(SAMPLES, logged), s.by_hand([SAMPLES]), ["peak"])


def test_a_sirens_samples_may_have_log_weights(tmp_path):
    x = pd.DataFrame({"distance": [40, 50.0], "logwt": [900, 900 + np.log(3)]})
    siren = pysiren.bright_siren(s.write_table(tmp_path / "a.csv", x), (3000, 150), "euclidean")
    assert siren.weights == pytest.approx((0.25, 0.75))


@settings(max_examples=20)
@given(st.lists(st.integers(0, 59), min_size=2, max_size=200))
def test_merging_copies_keeps_the_likelihood(rows):
    catalog = s.by_hand([SAMPLES.iloc[rows], s.event(1)[0]])
    assert catalog.distinct.events["n_samples"].values.tolist() == [len(set(rows)), 60]
    assert_same_likelihood(catalog.distinct, catalog, ["spin-transition"])


def test_copies_do_not_lower_the_variance():
    once = s.by_hand([SAMPLES])
    rows = np.tile(np.arange(once.injections.sizes["injection"]), 3)
    thrice = replace(
        s.by_hand([pd.concat([SAMPLES] * 3)]),
        injections=once.injections.isel(injection=rows),
        n_generated=3 * once.n_generated,
    )
    found = pysiren.loglike(thrice, "peak", POINTS["peak"]).squeeze()
    value, variance = plain.log_likelihood(once, "peak", POINTS["peak"])
    assert found["variance"] == pytest.approx(variance, rel=0.01)
    assert found["log_likelihood"] == pytest.approx(value, abs=0.02)


def test_gwpopulations_injections_may_not_bring_weights_of_their_own():
    x = {"mass_1": [30.0, 31], "mass_ratio": [0.8, 0.9], "redshift": [0.3, 0.4], "prior": [1, 1]}
    with pytest.raises(PysirenError, match="'prior' may allow for it already"):
        pysiren.from_gwpopulation([x], x | {"weights": [1, 2]}, cosmology="Planck15")
