"""Priors, options and model files. Nothing here compiles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pysiren
from pysiren import PysirenError, load_model
from pysiren.models.guard import Guard
from pysiren.models.priors import Prior

numbers = st.floats(1e-3, 1e3).map(lambda x: float(f"{x:.6g}"))


@given(st.sampled_from(["uniform", "log-uniform", "normal"]), numbers, numbers)
def test_a_prior_reads_back_from_its_text(family, a, width):
    prior = Prior(family, a, float(f"{a + width:.12g}"))
    assert Prior.parse("x", str(prior)) == prior


@pytest.mark.parametrize("text", ["LogUniform(20,140)", " log_uniform ( 2e1 , 140. ) "])
def test_spellings_of_a_prior(text):
    assert Prior.parse("H0", text) == Prior("log-uniform", 20, 140)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fix": {"h0": 70}}, "Did you mean 'H0'"),
        ({"priors": {"sigma_gg": "uniform(1,2)"}}, "Did you mean 'sigma_g'"),
        ({"priors": {"H0": "uniform(100,20)"}}, "impossible for H0"),
        ({"priors": {"H0": "uniform(-10,20)"}}, "H0 must lie between"),
        ({"priors": {"alpha": "log-uniform(0,2)"}}, "impossible for alpha"),
        ({"priors": {"alpha": "normal(0,0)"}}, "impossible for alpha"),
        ({"priors": {"lambda_g": "normal(9,1)"}}, "impossible for lambda_g"),
        ({"priors": {"alpha": "uniform(0,inf)"}}, "alpha needs a finite number"),
        ({"priors": {"alpha": "cauchy(0,1)"}}, "prior of alpha"),
        ({"priors": {"R0": "normal(20,5)"}}, "prior of R0"),
        ({"fix": {"Om": 1.5}}, "Cannot fix Om"),
        ({"fix": {"Om": "nan"}}, "Om needs a finite number"),
        ({"fix": {"xi_z": 0}, "evolving_peak": True}, "both fixed and freed"),
        ({"own_h0": ["spin"]}, "feature of peak 'spin'"),
        ({"own_h0": ["mass", "peak"]}, "more than one H0"),
        ({"guard": "smoth"}, "Did you mean 'smooth'"),
        ({"max_variance": 0}, "must be positive"),
        ({"splith0": True}, "Did you mean 'split_h0'"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(PysirenError, match=message):
        load_model("peak", **options)


def test_only_a_moving_peak_or_subpopulation_needs_another_program():
    changed = load_model(
        "spin-transition",
        split_h0=True,
        free=["Om", "w0"],
        fix={"alpha": 3},
        priors={"mu_g": "normal(34, 2)", "R0": "uniform(0, 100)"},
        guard="cut",
    )
    assert changed.program == load_model("spin-transition").program
    assert load_model("two-spin-table1").program == load_model("two-spin").program
    moving = [{"evolving_peak": True}, {"fix": {"xi_z": 0.2}}, {"own_h0": "edges"}]
    programs = [load_model("peak", **options).program for options in moving]
    assert programs[0] == programs[1] == programs[2] != load_model("peak").program
    back = load_model(load_model("peak", evolving_peak=True), fix={"xi_z": 0})
    assert back.program == load_model("peak").program


@pytest.mark.parametrize(
    ("model", "options", "names"),
    [
        ("peak", {"split_h0": True}, {"H0_mass", "H0_redshift"}),
        ("no-spin", {"split_h0": True}, {"H0_mass", "H0_redshift"}),
        ("two-spin", {"split_h0": True}, {"H0_mass", "H0_spin", "H0_redshift"}),
        ("spin-transition", {"own_h0": "spin"}, {"H0", "H0_spin"}),
        ("spin-transition", {"own_h0": ["peak", "edges+spin"]}, {"H0", "H0_peak", "H0_edges_spin"}),
        ("two-spin", {"own_h0": ["1", "2"]}, {"H0", "H0_1", "H0_2"}),
    ],
)
def test_groups_of_features(model, options, names):
    assert {name for name in load_model(model, **options).free if "H0" in name} == names


def test_spins_cannot_leave_their_subpopulation():
    with pytest.raises(PysirenError, match="follows each subpopulation"):
        load_model("two-spin", own_h0=["2", "spin"])


def test_a_prior_on_h0_reaches_every_split_h0():
    model = load_model("peak", split_h0=True, priors={"H0": "log-uniform(20, 140)"})
    assert {str(model.parameters[name]) for name in model.hubble_names} == {"log-uniform(20, 140)"}


def test_splines_turn_on_and_off():
    def knots(**options):
        return sum("[" in name for name in load_model("two-spin", **options).free)

    assert (knots(), knots(fix={"f_1": 0}), knots(free=["f_2"])) == (13, 0, 26)
    assert knots(fix={"f_1[3]": 0.5}) == 12


@pytest.mark.parametrize("name", pysiren.list_models())
def test_a_model_survives_json_and_new_model(name, tmp_path):
    model = load_model(name)
    assert pysiren.Model.from_json(model.to_json()) == model
    stan = pysiren.new_model(tmp_path / "my model", name)
    copy, expected = load_model(stan).described(), model.described()
    assert copy.items() - expected.items() <= {("features", copy["features"])}
    assert sorted(load_model(stan).free) == sorted(model.free)
    assert len(stan.read_text().splitlines()) <= 100


def test_a_toml_file_holds_a_model_and_its_options(tmp_path):
    path = tmp_path / "run.toml"
    path.write_text(
        '\ufeffModel = "spin-transition"\r\nsplit-h0 = true\r\nmax_variance = 2\r\n\r\n'
        '[priors]\r\nH0_spin = "log-uniform(20, 140)"\r\nalpha = 3.4\r\n[fix]\r\nbeta = 1\r\n',
        newline="",
    )
    options = {"fix": {"alpha": 3.4, "beta": 1}, "priors": {"H0_spin": "log-uniform(20,140)"}}
    expected = load_model("spin-transition", split_h0=True, max_variance=2, **options)
    assert (load_model(path).parameters, load_model(path).guard) == (
        expected.parameters,
        expected.guard,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('model = "peak"\nsplit_ho = true', "Did you mean 'split_h0'"),
        ('model = "peek"', "Did you mean 'peak'"),
        ('model = "run.toml"', "built on itself"),
        ('model = "peak"\nmax_variance = "much"', "run.toml: max_variance"),
        ('model = "peak"\n[priors]\nalfa = 2', "run.toml: Unknown parameter 'alfa'"),
        ("[priors]\nalpha = 2", "no model file .*run.stan"),
    ],
)
def test_bad_model_files(tmp_path, text, message):
    (tmp_path / "run.toml").write_text(text)
    with pytest.raises(PysirenError, match=message):
        load_model(tmp_path / "run.toml")


def test_new_model_overwrites_nothing_unasked(tmp_path):
    (tmp_path / "mine.toml").write_text("mine")
    with pytest.raises(PysirenError, match="exists"):
        pysiren.new_model(tmp_path / "mine", "peak")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_guards():
    smooth = np.exp(Guard().log_factor(np.array([0, 0.75, 1, 1.25])))
    np.testing.assert_allclose(smooth, [1, 0.9467, 0.5, np.exp(-1) / (1 + 1.25**10)], rtol=1e-4)

    def allowed(guard, variance, events, injections):
        return np.isfinite(
            guard.log_factor(
                guard.load(*map(np.array, (variance, min(events), injections, len(events))))
            )
        )

    assert allowed(Guard("cut", 1), 0.99, [1], 1) and not allowed(Guard("cut", 1), 1.01, [99], 99)
    counts = Guard("effective-samples")
    assert allowed(counts, 50, [21, np.inf], 9)
    assert not allowed(counts, 0, [19, np.inf], 9) and not allowed(counts, 0, [21, np.inf], 7)


def test_new_model_keeps_a_law_of_propagation_beside_the_program(tmp_path):
    options = {"free": ["c_M"], "fix": {"D": 5}}
    copy = load_model(pysiren.new_model(tmp_path / "mine", "peak", **options))
    assert (str(copy.parameters["c_M"]), copy.parameters["D"].fixed) == ("uniform(-10, 50)", 5)
