"""Reading the programs that users write, and what options can do to them. Nothing here compiles."""

import difflib
import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pysiren
from pysiren import PysirenError, load_model
from pysiren.compiler.declarations import Sizes, declarations
from pysiren.compiler.source import flattened
from pysiren.compiler.toolchain import candidates
from pysiren.engine.derive import derive

ROOT = Path(__file__).parents[1]
OWN = ROOT / "tests" / "fixtures" / "own.stan"
EXAMPLES = {
    "spin-mean-with-q": "spin-transition",
    "spin-width-with-z": "spin-transition",
    "broken-power-law": "spin-transition",
    "three-components": "peak",
    "evolving-maximum": "peak",
    "smooth-spline": "spline-default-spin",
}


def stanc(path, *options):
    command = [candidates()[-1].cmdstan / "bin" / "stanc", *options, path]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def edited(tmp_path):
    """Makes a copy of `peak` with some text replaced."""

    def edit(*pairs):
        path = pysiren.new_model(tmp_path / "mine", "peak", overwrite=True)
        text = path.read_text()
        for old, new in pairs:
            assert old in text
            text = text.replace(old, new)
        path.write_text(text)
        return path

    return edit


def declaring(text):
    return "  real<lower=0, upper=4> z_p;", f"  real<lower=0, upper=4> z_p;\n{text}"


def stating(text):
    return "model {", f"model {{\n{text}"


@pytest.mark.parametrize(
    "path",
    [*ROOT.glob("stan/*.stan"), *ROOT.glob("stan/variants/*"), *ROOT.glob("examples/*"), OWN],
    ids=lambda path: str(path.relative_to(ROOT)),
)
def test_every_file_is_stan_and_has_the_parameters_that_stanc_finds(path):
    found = json.loads(stanc(path, "--info", f"--include-paths={ROOT / 'stan'}"))
    names = (name.split("[")[0].split(":")[0] for name in load_model(path).free)
    assert list(dict.fromkeys(names)) == list(found["parameters"])


@pytest.mark.parametrize(("name", "like"), EXAMPLES.items())
def test_an_example_is_a_short_edit(name, like, tmp_path):
    paths = pysiren.new_model(tmp_path / name, like), ROOT / "examples" / f"{name}.stan"
    lines = (path.read_text().splitlines() for path in paths)
    changes = difflib.SequenceMatcher(None, *lines).get_opcodes()
    assert 0 < sum(max(b - a, d - c) for tag, a, b, c, d in changes if tag != "equal") <= 15


def test_comments_bounds_and_standard_priors_are_not_compiled(edited):
    path = edited(
        ("lower=10, upper=200> H0;", "lower=20,\n upper=1.4e2> H0; /* a; { */"),
        ("  real Om = 0.3065;\n", ""),
        declaring("real<lower=0, upper=1> Om;"),
        stating("H0 ~ log_uniform(20, 140); target += normal_lpdf(Om | 0.3, 0.01);"),
    )
    model = load_model(path)
    assert str(model.parameters["H0"]) == "log-uniform(20, 140)"
    assert str(model.parameters["Om"]) == "normal(0.3, 0.01) on [0, 1]"
    assert derive(model.program).text == derive(load_model("peak").program).text


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([("mu_g, sigma_g, m_min", "mu_g + slope, sigma_g, m_min")], "not in scope"),
        ([("vector[G] peak =", "vector[G] peak")], "Syntax error"),
        ([declaring("real slope;")], "slope has no prior"),
        ([declaring("ordered[2] means;")], "means has no prior"),
        ([declaring("simplex[E] shares;")], "cannot work out the size E of shares"),
        ([declaring("matrix<lower=0, upper=1>[9999, 9999] x;")], "at most 2000"),
        ([("data.stan\n", "data.stan\nreal pivot;\n")], "no value for pivot"),
    ],
)
def test_a_mistake_is_refused_with_its_file_and_line(edited, pairs, message):
    path = edited(*pairs)
    text, new = path.read_text(), pairs[0][1].strip().splitlines()[-1]
    with pytest.raises(PysirenError, match=message) as error:
        load_model(path)
    line = 1 + text[: text.index(new)].count("\n")
    assert f"mine.stan, line {line}" in str(error.value).replace("'", "")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("target += log_likelihood;", "target += 0.5 * log_likelihood;", "must have the statement"),
        ("target += log_likelihood;", "", "must have the statement"),
        ("sums.stan\n", "sums.stan\nlog_likelihood += H0;\n", "must have the statement"),
        ("real Om = 0.3065;", "real Om = 0.1 * pi();", "must declare Om"),
        ("pysiren/data.stan", "blocks/inputs.stan", "form of pysiren 0.1.*new-model"),
        ("pysiren/data.stan", "mine.stan", "includes itself"),
        ("pysiren/data.stan", "nothing.stan", "includes nothing.stan"),
        ("pysiren/data.stan", "../data.stan", "in or below"),
    ],
)
def test_a_program_that_would_give_a_wrong_fit_is_refused(edited, old, new, message):
    with pytest.raises(PysirenError, match=message):
        load_model(edited((old, new)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"evolving_peak": True}, "cannot honour --evolving-peak"),
        ({"own_h0": ["peak"]}, "cannot honour --own-h0"),
        ({"split_h0": True}, "cannot honour --split-h0"),
        ({"fix": {"shares": [0.2, 0.3, 0.5]}}, "cannot honour --fix shares"),
        ({"fix": {"high": 0.5}}, "cannot honour --fix high"),
        ({"priors": {"pair": "normal(0, 1)"}}, "cannot honour --prior pair"),
        ({"priors": {"spread": "uniform(0, 1)"}}, "cannot honour --prior spread"),
        ({"priors": {"offsets[1]": "uniform(0, 1)"}}, r"cannot honour --prior offsets\[1]"),
        ({"priors": {"drift": "uniform(-1, 1)"}}, "drift must lie between -0.5 and 0.5"),
        ({"fix": {"offsets": [1, 2, 3]}}, "offsets needs 2 values"),
        ({"fix": {"K": 3}}, "Unknown parameter 'K'"),
    ],
)
def test_an_option_that_a_program_cannot_honour_is_refused_by_name(options, message):
    with pytest.raises(PysirenError, match=message):
        load_model(OWN, **options)


def test_h0_cannot_be_split_away_from_a_line_that_reads_it(edited):
    path = edited(("ones_vector(N)", "rep_vector(H0 / H0, N)"))
    with pytest.raises(PysirenError, match="uses H0 itself"):
        load_model(path, split_h0=True)
    assert load_model(path, own_h0="redshift").hubble_names == ["H0", "H0_redshift"]


def test_a_prior_on_a_transformed_parameter_is_not_replaced_in_part(edited):
    path = edited(
        ("  real log_likelihood;", "  real width = sigma_g / mu_g;\n  real log_likelihood;"),
        stating("width ~ normal(0.1, 0.02);"),
    )
    with pytest.raises(PysirenError, match="cannot honour --prior mu_g"):
        load_model(path, priors={"mu_g": "uniform(20, 40)"})


@pytest.mark.parametrize(
    "statement",
    [
        "target += normal_lpdf(beta | 1, 2) - log(alpha);",
        "3.4 ~ normal(alpha, 0.5);",
        "if (beta > 0) gamma ~ normal(3, 1); else alpha ~ normal(3, 1);",
        "target += at_most(beta, gamma, softness) - log(alpha);",
    ],
)
def test_a_prior_that_hides_in_another_statement_is_not_taken_for_uniform(edited, statement):
    model = load_model(edited(stating(statement)))
    assert "uniform" not in str(model.parameters["alpha"])
    with pytest.raises(PysirenError, match="cannot honour --prior alpha"):
        load_model(model, priors={"alpha": "uniform(2, 5)"})


def test_a_copy_takes_the_options_into_its_text(tmp_path):
    options = {"evolving_peak": True, "free": ["w0"], "fix": {"alpha": 3.4}, "own_h0": ["peak"]}
    options["priors"] = {"mu_g": "normal(34, 2)", "H0_peak": "log-uniform(20, 140)"}
    model = load_model("peak", guard="cut", **options)
    copy = load_model(pysiren.new_model(tmp_path / "mine", model))
    assert copy.described() == model.described()


def test_a_copy_of_a_users_program_keeps_the_priors_that_it_spells_out(tmp_path):
    model = load_model(OWN, fix={"offsets[1]": 0.5, "low": 0.2}, priors={"H0": "uniform(20, 99)"})
    text = pysiren.new_model(tmp_path / "mine", model).read_text()
    assert "offsets ~ student_t" in text and "H0 ~" not in text
    assert "offsets_at_2" in load_model(tmp_path / "mine.stan").free


def test_parameters_may_come_from_a_file_of_the_users_own(edited, tmp_path):
    (tmp_path / "more.stan").write_text("real<lower=0, upper=1> H0_slope;")
    assert load_model(edited(declaring('#include "more.stan"'))).free[-1] == "H0_slope"


KINDS = {"real": 1, "vector[3]": 3, "matrix[2, 3]": 6, "cov_matrix[2]": 4, "complex": 2}
KINDS |= {"real<lower=fmax(1, 2), upper=(3 > 2 ? 4 : 5)>": 1, "simplex[K %/% 2 + size(x)]": 5}
types = st.recursive(
    st.sampled_from(list(KINDS.items())),
    lambda inner: (
        st.tuples(inner, inner).map(lambda x: (f"tuple({x[0][0]}, {x[1][0]})", x[0][1] + x[1][1]))
        | inner.filter(lambda x: x[0][0] != "a").map(lambda x: (f"array[2] {x[0]}", 2 * x[1]))
    ),
    max_leaves=4,
)


@given(types, st.sampled_from([" ", "\n", " /* ; } */ ", " // real y;\n"]))
def test_any_declaration_has_its_number_of_distinct_elements(kind, space):
    text = f"transformed data {{ int K = 4; array[3] int x = {{1, 2, 3}}; }} parameters {{ {kind[0]} a, b; }}"  # noqa: E501
    source = flattened({"main": text.replace(" ", space)}, "main")
    sizes = Sizes(declarations(source.statements("transformed data")))
    first, second = declarations(source.statements("parameters"))
    assert (first.name, second.name, sizes.count(first.type)) == ("a", "b", kind[1])
    assert len({each.name for each in sizes.elements(first.type, "a", "a")}) == kind[1]
