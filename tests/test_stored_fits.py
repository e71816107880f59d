"""Fits that users have stored open whole, and need no compiler to be read."""

import json
import shutil
from pathlib import Path

import arviz
import h5py
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import pysiren
from pysiren import PysirenError

FIXTURES = Path(__file__).parent / "fixtures"
OLD = FIXTURES / "fit-format-1.nc"


@pytest.fixture
def edited(tmp_path):
    """The old fit, as if of a program that its user had changed."""
    with h5py.File(path := shutil.copy(OLD, tmp_path / "mine.nc"), "a") as file:
        file.attrs["model"] = file.attrs["model"].replace("(1 - lambda_g)", "(1.0 - lambda_g)")
    return path


@pytest.mark.parametrize("which", ["built-in", "own", "format 2"])
def test_reading_a_fit_loses_nothing_and_compiles_nothing(which, edited, tmp_path, monkeypatch):
    path = {"built-in": OLD, "own": edited, "format 2": FIXTURES / "fit-format-2.nc"}[which]
    monkeypatch.setenv("PYSIREN_CACHE", str(cache := tmp_path / "cache"))
    fit = pysiren.load_fit(path)
    with xr.open_datatree(path) as stored:
        for group in stored.subtree:
            for name, variable in group.variables.items():
                assert variable.equals(fit.tree[group.path][name].variable)
        assert stored.attrs["model"] in fit.tree.attrs.values()
    for name in dir(fit):
        getattr(fit, name)
    assert "NOT CONVERGED" in str(fit.summary())
    assert fit.catalog.fingerprint == fit.tree.attrs["catalog_hash"]
    for name in ("draws.csv", "popsummary.h5"):
        pysiren.export(fit, tmp_path / name)
    fit.save(tmp_path / "again.nc")
    xr.testing.assert_equal(pysiren.load_fit(tmp_path / "again.nc").tree, fit.tree)
    assert not cache.exists()


def test_an_old_fit_of_a_built_in_model_has_the_likelihood_and_evidence_of_today():
    stored = pysiren.load_fit(OLD)
    found = pysiren.loglike(stored.catalog, stored.model, stored.points(1))["log_likelihood"]
    assert found.item() == pytest.approx(stored.statistic("total_log_likelihood")[0], abs=0.02)
    old = pysiren.evidence(stored, points=1000)
    grid = np.meshgrid(10 + 190 * np.arange(0.5, 30) / 30, 20 + np.arange(0.5, 30))
    table = pysiren.loglike(
        stored.catalog, stored.model, dict(zip(stored.model.free, map(np.ravel, grid), strict=True))
    )
    guard = stored.model.guard
    terms = table["log_likelihood"] + guard.log_factor(table["variance"] / guard.max_variance)
    assert old.log_z == pytest.approx(np.logaddexp.reduce(terms) - np.log(900), abs=4 * old.error)


def test_an_old_fit_of_a_users_program_says_what_it_cannot_show(edited, tmp_path, caplog):
    pysiren.report(edited, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == 7
    for text in (page, caplog.text):
        assert "Left out: predictive, mass-distance, masses, influence, merger-rate" in text
    with pytest.raises(PysirenError, match=r"pysiren 0\.1.*new-model"):
        pysiren.evidence(edited)


def test_a_fit_runs_the_library_that_it_holds(small_fit):
    tree, model = small_fit.tree.copy(), json.loads(small_fit.tree.attrs["model"])
    sources, name = model["program"]["sources"], "pysiren/functions/mass.stan"
    sources[name] = sources[name].replace("paired(vector", "paired(not Stan")
    tree.attrs = tree.attrs | {"model": json.dumps(model)}
    with pytest.raises(PysirenError, match=r"mass\.stan"):
        pysiren.evidence(pysiren.Fit(tree), points=100)


@pytest.mark.parametrize(
    "name", ["energy", "trace", "dist", "forest", "pair", "rank", "ess", "prior_posterior"]
)
def test_arviz_plots_a_fit(small_fit, name):
    getattr(arviz, f"plot_{name}")(small_fit.tree)
    assert any(axes.has_data() for axes in plt.gcf().axes)
    plt.close("all")
