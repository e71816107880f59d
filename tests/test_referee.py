"""Leaving events out, predictive checks, and tables."""

import csv
import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scipy import stats
from scipy.special import softmax
from test_fit import fit

import pysiren
from pysiren import PysirenError
from pysiren.cli import main
from pysiren.results.predictive_checks import _p_value
from pysiren.workflows.exclusion import without
from pysiren.workflows.fitting import ready_to_fit


def changed(result, **attributes):
    tree = result.tree.copy()
    tree.attrs = tree.attrs | attributes
    return pysiren.Fit(tree)


@pytest.mark.study
def test_a_fit_without_an_event_says_so(small, reduced, tmp_path, capsys):
    small.save(tmp_path / "catalog.nc")
    held = reduced("peak", "H0").parameters.values()
    options = [f"--fix={p.name}={p.fixed}" for p in held if p.fixed is not None]
    options += ["--max-draws=20", "--chains=2", "--seed=1", "--exclude", small.names[3]]
    files = [str(tmp_path / "catalog.nc"), "-o", str(tmp_path / "fit.nc")]
    assert main(["fit", *files, "--model=peak", *options]) == 3
    assert re.search(f"11 events(.|\n)*Left out.*{small.names[3]}", capsys.readouterr().out)
    rest = small.select_events(small.names[:3] + small.names[4:])
    assert pysiren.load_fit(tmp_path / "fit.nc").catalog.fingerprint == rest.fingerprint


def test_the_summary_names_what_was_left_out(small_fit, small):
    tree = small_fit.tree.copy()
    tree["catalog"] = without(small, small.names[3]).to_tree()
    assert re.search(f"Left out.*{small.names[3]}", str(pysiren.Fit(tree).summary()))


def test_a_few_quiet_events_are_no_cut_on_loudness_but_many_are(gwtc3):
    model, quietest = (
        pysiren.load_model("peak"),
        list(gwtc3.events["snr"].to_series().nsmallest(30).index),
    )
    assert len(ready_to_fit(without(gwtc3, quietest[:2]), model).names) == 67
    with pytest.raises(PysirenError, match="loud-events"):
        ready_to_fit(without(gwtc3, quietest), model)
    assert without(gwtc3, "gw150914").record.excluded == ["GW150914_095045"]
    refused = {"GW190413": "full name", "GW15": "Unknown event", "every": "nothing to fit"}
    for name, cause in refused.items():
        with pytest.raises(PysirenError, match=cause):
            fit(gwtc3, "peak", exclude=gwtc3.names if name == "every" else name)


def test_influence_on_the_ends_of_an_interval(small_fit):
    """Draws of a normal distribution, and an event without which it would lie 0.3 higher."""
    tree = small_fit.tree.copy(deep=True)
    x = np.random.default_rng(0).normal(size=small_fit.draws("H0").shape)
    tree["posterior/H0"].values[:] = 70 + x
    tree["log_likelihood/events"].values[..., 0] = -0.3 * x
    tree["log_likelihood/events"].values[..., 1] = -0.25 * x**2 / 2  # and be wider
    model = pysiren.load_model(small_fit.model, max_variance=1e6).to_json()
    table = pysiren.influence(changed(pysiren.Fit(tree), model=model), probability=0.8)
    wider = stats.norm.ppf(0.9) * (0.75**-0.5 - 1)
    for name, shifts in zip(small_fit.catalog.names, [(0.3, 0.3), (-wider, wider)], strict=False):
        for end, expected in zip(("low", "high"), shifts, strict=True):
            assert 0 < (error := table[f"{end} error"][name]) < 0.12
            assert table[end][name] == pytest.approx(expected, abs=4 * error)


def test_predictive_checks_pass_the_truth_and_name_what_is_wrong(small_fit, tmp_path, capsys):
    """The draws are those of the true population, beside a catalog that can tell."""
    catalog = pysiren.simulate("demo", events=80, measurement="none", injections=6000, seed=0)
    tree = small_fit.tree.isel(draw=slice(2))
    tree["catalog"] = catalog.to_tree()
    truths = {name: catalog.truths[name] for name in pysiren.load_model("spin-transition").free}

    def checked(name, **wrong):
        fixed = {p: (truths | wrong)[p] for p in pysiren.load_model(name).free}
        tree["posterior"]["H0"] = tree["posterior/H0"] * 0 + fixed.pop("H0")
        return changed(pysiren.Fit(tree), model=pysiren.load_model(name, fix=fixed).to_json())

    right = pysiren.predictive(checked("spin-transition"))
    assert {"m1_det", "m2_det", "q", "distance", "chi_eff"} <= set(right.index)
    assert right["p"].min() > 0.05 / len(right)
    assert right["observed 50%"]["distance"] == pytest.approx(
        np.median(catalog.samples["distance"]), rel=0.05
    )
    faults = {"m1_det": {"lambda_g": 0}, "q": {"beta": -3}, "distance": {"gamma": 9}}
    for name, wrong in (faults | {"chi_eff": {"mu_chi": -0.1}}).items():
        assert pysiren.predictive(checked("spin-transition", **wrong))["p"][name] < 0.005
    small_fit.save(tmp_path / "fit.nc")
    assert main(["predictive", str(tmp_path / "fit.nc")]) == 0
    assert re.search(r"^m2_det .* False$", capsys.readouterr().out, re.MULTILINE)


@pytest.mark.parametrize(("events", "error", "injections"), [(30, 0.1, 1000), (60, 2, 300)])
def test_the_predictive_p_is_uniform_at_the_truth(events, error, injections):
    """A unit normal population, measured with normal errors, and injections from a wider one."""
    rng, samples, found = np.random.default_rng(0), 30, []
    group = np.repeat(np.arange(events + 1), [samples] * events + [injections])
    for _ in range(100):
        means = rng.normal(0, np.hypot(1, error), (events, 1)) / (1 + error**2)
        drawn = rng.normal(means, error / np.hypot(1, error), (events, samples))
        injected = rng.normal(0, 2, injections)
        weights = np.append(np.full(drawn.size, 1 / samples), softmax(-3 / 8 * injected**2))
        found.append(_p_value(np.append(drawn, injected), weights, group, rng))
    assert stats.kstest(found, "uniform").pvalue > 0.01


@pytest.fixture(scope="module")
def compared(small_fit):
    better = small_fit.tree.copy()
    better["evidence"]["log_z"] = better["evidence/log_z"] + 2.5
    fits = {"first": small_fit, "better": pysiren.Fit(better)}
    fits["short"] = changed(small_fit, problems=json.dumps(["R-hat is 1.2."]))
    return pysiren.table(fits | {"other": changed(small_fit, catalog_hash="0")})


def markdown_cells(text):
    """Row by row, as a parser of Markdown reads them. Any markup shows by its name."""
    rows = []
    for token in MarkdownIt().enable(["table", "strikethrough"]).parse(text):
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(
                "".join(x.content if x.type == "text" else x.type for x in token.children)
            )
    return rows


def test_a_table_has_results_priors_and_bayes_factors(compared, small_fit):
    low, median, high = np.quantile(small_fit.draws("H0"), [0.05, 0.5, 0.95])
    row = next(csv.DictReader(io.StringIO(compared.csv())))
    assert [float(row[name]) for name in ("low", "median", "high")] == pytest.approx(
        [low, median, high]
    )
    assert (row["quantity"], row["prior"]) == ("H0", "uniform(10, 200)")
    rows = markdown_cells(compared.markdown())
    assert rows[3] == ["Status", "converged", "converged", "NOT CONVERGED", "converged"]
    assert rows[4][1] == "0" and rows[4][2].startswith("2.50")
    assert rows[4][3:] == ["NOT CONVERGED", "different catalogs"]
    assert rows[6][:2] == ["H0", f"{median:.0f} +{high - median:.0f} −{median - low:.0f}"]
    assert f"${median:.0f}^{{+{high - median:.0f}}}_{{-{median - low:.0f}}}$" in compared.latex()
    assert "NOT CONVERGED" in compared.latex() and "NOT CONVERGED" in compared.csv()


@settings(max_examples=25)
@given(st.text("\\`*_[]()<>|&~$%#^{}!=+-@;,\"' \naé", min_size=1).filter(str.strip))
def test_names_stay_text(compared, name):
    frame = compared.frame.query("fit == 'first' and quantity == 'H0'")
    table = replace(compared, frame=frame.assign(fit=name, model=name, prior=name))
    rows = markdown_cells(table.markdown())
    assert rows[0][1] == rows[1][1] == rows[-1][1] == " ".join(name.split())
    cell = next(csv.DictReader(io.StringIO(table.csv())))["fit"]
    assert cell in (name, f"'{name}") and cell.lstrip()[0] not in "=+-@"
    heading = table.latex().splitlines()[2].removeprefix(" & ").removesuffix(r" \\")
    harmless = r"\\[&%$#_{}]|\\(text(backslash|ascii\w+|less|greater|bar)|`)\{\}|\{[][*]?\}"
    assert not set(re.sub(harmless, "", heading)) & set("\\&%$#_{}~^<>|")


def test_the_table_command(small_fit, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    small_fit.save("a_b.nc")
    assert main(["table", "a_b.nc", "--parameter", "mu_g"]) == 0
    assert re.findall(r"^\| (mu_g|H0) ", capsys.readouterr().out, re.MULTILINE) == ["mu_g"] * 2
    assert main(["table", "a_b.nc", "-o", "table.TEX"]) == 0
    assert r" & a\_b \\" in (tmp_path / "table.TEX").read_text()
    refused = [({"path": "table.TEX"}, "exists"), ({"path": "table.txt"}, r"\.tex, \.md or \.csv")]
    refused += [({"parameters": "mug"}, "Did you mean"), ({"probability": 90}, "0.01 to 0.99")]
    for options, cause in refused:
        with pytest.raises(PysirenError, match=cause):
            pysiren.table(small_fit, **options)
