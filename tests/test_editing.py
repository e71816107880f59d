"""Models that users write."""

import difflib
from pathlib import Path

import numpy as np
import pytest
from plain.points import POINTS
from test_fit import fit

import pysiren
from pysiren import PysirenError
from pysiren.engine.build import translate
from pysiren.engine.compiled import compile_model, slow_lines, stan_files
from pysiren.engine.toolchain import candidates

EXAMPLES = Path(__file__).parents[1] / "examples"
# For each example, the values that give back spin-transition, and others that do not.
VARIANTS = {
    "spin-mean-with-q": ({"slope_q": 0}, {"slope_q": -0.3}),
    "spin-width-with-z": ({"slope_z": 0}, {"slope_z": 0.5}),
    "broken-power-law": ({"alpha_high": 3.4, "m_break": 30}, {"alpha_high": 5, "m_break": 30}),
}
LOOP = Path(__file__).parent / "fixtures" / "loop.stan"


# Each example takes a minute or two to compile.
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.study] * (i > 0)) for i, n in enumerate(VARIANTS)]
)
def test_an_example_is_a_short_edit_that_fits(name, small, tmp_path):
    changed = 0
    for fresh in pysiren.new_model(tmp_path / name, "spin-transition"):
        both = (path.read_text().splitlines() for path in (fresh, EXAMPLES / fresh.name))
        changed += sum(line[0] in "+-" for line in difflib.ndiff(*both))
    assert 0 < changed <= 15

    model, point, (same, other) = (
        EXAMPLES / f"{name}.stan",
        POINTS["spin-transition"],
        VARIANTS[name],
    )
    point = point | {"m_min": 3}
    plain, alike, unlike = (
        pysiren.loglike(small, each, point | values)["log_likelihood"].item()
        for each, values in [("spin-transition", {}), (model, same), (model, other)]
    )
    assert alike == pytest.approx(plain, abs=1e-4)
    assert abs(unlike - plain) > 0.01

    result = fit(small, model, fix={k: v for k, v in point.items() if k != "H0"})
    assert result.converged
    assert result.names == ["H0", *same, "R0"]


@pytest.mark.parametrize(
    "model", [*pysiren.list_models(), *sorted(EXAMPLES.glob("*.stan"))], ids=lambda m: Path(m).stem
)
def test_every_vector_keeps_the_fast_layout(model, tmp_path):
    model = pysiren.load_model(model)
    if model.name in pysiren.list_models():
        report = compile_model(model).layout_report
    else:
        report = translate(stan_files(model), candidates()[-1], tmp_path)
    assert ": SoA" in report
    assert ": AoS" not in report


def test_a_slow_edit_is_right_and_its_line_is_named(small, caplog):
    model = pysiren.load_model(LOOP)
    line = 1 + next(
        i for i, text in enumerate(LOOP.read_text().splitlines()) if "p_mass[j] =" in text
    )
    assert any(
        f"loop.stan, line {line} " in text
        for text in slow_lines(model, compile_model(model).layout_report)
    )

    point = POINTS["peak"] | {"lambda_g": 0, "delta_m": 0, "m_min": 3, "m_max": 150}
    np.testing.assert_allclose(
        pysiren.loglike(small, model, point), pysiren.loglike(small, "peak", point), atol=0.01
    )
    # Its density is not normalised, which changes nothing but R0.
    result = fit(small, model, fix={"gamma": 3, "kappa": 3, "z_p": 2}, max_draws=50)
    assert f"loop.stan, line {line} loses" in caplog.text
    assert "R0" not in result.names
    assert "R0 is left out" in str(result.summary())


def test_errors_while_running_point_at_the_users_line(small):
    line = 1 + next(i for i, text in enumerate(LOOP.read_text().splitlines()) if "reject" in text)
    with pytest.raises(PysirenError, match=rf"(?s)too steep.*loop.stan', line {line},"):
        pysiren.loglike(small, LOOP, POINTS["peak"] | {"alpha": 99})


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("mu_chi, 10", "mu_chi + slope, 10", "give it a prior under .priors. in mine.toml"),
        ("vector[N] light =", "vector[N] light", "Syntax error"),
    ],
)
def test_compiler_errors_point_at_the_users_line(tmp_path, old, new, advice):
    stan, _ = pysiren.new_model(tmp_path / "mine", "spin-transition")
    text = stan.read_text()
    stan.write_text(text.replace(old, new))
    with pytest.raises(PysirenError, match=advice) as error:
        compile_model(pysiren.load_model(stan))
    assert f"mine.stan', line {1 + text[: text.index(old)].count(chr(10))}," in str(error.value)


def test_a_prior_that_the_program_does_not_use_is_left_out(tmp_path, caplog):
    stan, toml = pysiren.new_model(tmp_path / "mine", "peak")
    toml.write_text(toml.read_text() + 'spare = "uniform(0, 1)"\n')
    assert "spare" not in pysiren.load_model(stan).parameters
    assert "does not use spare" in caplog.text


@pytest.mark.parametrize(("typed", "meant"), [("h0", "H0"), ("Om0", "Om"), ("alpah", "alpha")])
def test_a_misspelt_prior_does_not_leave_the_default_in_place(tmp_path, typed, meant):
    (tmp_path / "mine.stan").write_text(pysiren.load_model("peak").program.sources["peak.stan"])
    (tmp_path / "mine.toml").write_text(f"[priors]\n{typed} = 0.5")
    with pytest.raises(pysiren.PysirenError, match=f"'{typed}'.*Did you mean '{meant}'"):
        pysiren.load_model(tmp_path / "mine.stan")
