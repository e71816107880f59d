"""Damaged files, and files from other people."""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import synthetic as s
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import pysiren
from pysiren import PysirenError
from pysiren.cli import main
from pysiren.studies.design import read_study

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "fit.nc"
    pysiren.load_fit(FIXTURES / "fit-format-1.nc").save(path)
    return path


def flipped(path, position):
    content = bytearray(path.read_bytes())
    content[position] ^= 4
    (copy := path.with_name("flipped.nc")).write_bytes(content)
    return copy


def test_a_flipped_byte_is_noticed_in_numbers_names_and_text(stored):
    fit, content = pysiren.load_fit(stored), stored.read_bytes()
    needles = [
        fit.draws("H0").tobytes()[:16],
        fit.catalog.injections["log_reference"].values.tobytes()[:16],
        fit.tree["diagnostics"]["efficiency"].values.tobytes(),
        np.float64(fit.catalog.observing_time).tobytes(),
        fit.catalog.names[1].encode(),
        fit.catalog.threshold.encode(),
        b'"max_variance": 4',
    ]
    for needle in needles:
        with pytest.raises(PysirenError, match="damaged"):
            pysiren.load_fit(flipped(stored, content.index(needle) + len(needle) - 1))


def test_a_stored_fit_is_plain_netcdf_that_others_may_write_again(stored, tmp_path):
    old = pysiren.load_fit(FIXTURES / "fit-format-1.nc")
    with xr.open_datatree(stored) as tree:
        xr.testing.assert_equal(tree.load(), old.tree)
        tree.attrs["model"] = tree.attrs["model"].replace('"name": "peak"', '"name": "mine"')
        tree.to_netcdf(tmp_path / "again.nc", engine="h5netcdf")
    assert pysiren.load_fit(tmp_path / "again.nc").model.name == "mine"


def forged(stored, path, change):
    with h5py.File(shutil.copy(stored, path), "a") as file:
        model = json.loads(file.attrs["model"])
        change(model)
        file.attrs["model"] = json.dumps(model)
    return path


@pytest.mark.parametrize(
    "change",
    [
        lambda program, target: program["sources"].update({str(target): "x"}),
        lambda program, target: program["sources"].update({f"a/{'../' * 30}{target}": "x"}),
        lambda program, target: program["sources"].update(a=f'data {{ #include "{target}" }}'),
        lambda program, target: program["sources"].update(a=f"#include\n{'../' * 30}{target}"),
    ],
)
def test_a_fit_can_neither_write_nor_read_the_users_files(stored, tmp_path, change):
    (target := tmp_path / "thesis.tex").write_text("Chapter 1")
    path = forged(stored, tmp_path / "fit.nc", lambda model: change(model["program"], target))
    with pytest.raises(PysirenError, match="in or below the model's folder") as refusal:
        pysiren.evidence(path)
    assert target.read_text() == "Chapter 1"
    assert "Chapter" not in str(refusal.value)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.pop("program"),
        lambda model: model["program"].update(sources={}),
        lambda model: model.update(parameters=[]),
        lambda model: model["parameters"].pop("H0"),
        lambda model: model.update(hubble={}),
    ],
)
def test_a_fit_with_a_broken_model_is_refused(stored, tmp_path, change):
    with pytest.raises(PysirenError, match=r"fit\.nc"):
        pysiren.summary(forged(stored, tmp_path / "fit.nc", change))


def test_a_fits_text_cannot_steer_the_terminal(stored, tmp_path, capsys):
    path = forged(stored, tmp_path / "fit.nc", lambda model: model.update(name="a\x1b[2J\rb"))
    assert main(["summary", str(path)]) == 0
    assert capsys.readouterr().out.startswith(r"a\x1b[2J\rb on")


@pytest.mark.parametrize(
    ("add", "cause"),
    [
        (lambda file, other: file.update(a=h5py.ExternalLink(str(other), "/")), "links"),
        (lambda file, other: file.create_dataset("a", 8, "u1", external=other), "other files"),
        (lambda file, other: file.create_dataset("a", 10**11, "f8", chunks=10**6), "too large"),
    ],
)
def test_a_stored_file_holds_its_own_values(stored, tmp_path, add, cause):
    with h5py.File(shutil.copy(stored, tmp_path / "fit.nc"), "a") as file:
        add(file, stored)
    with pytest.raises(PysirenError, match=cause):
        pysiren.load_fit(tmp_path / "fit.nc")


@pytest.mark.parametrize("name", ["a.csv.gz", "a.json.gz", "a.h5"])
def test_a_file_that_expands_without_end_is_refused(tmp_path, name):
    if name.endswith("h5"):
        with h5py.File(tmp_path / name, "w") as file:
            for column in ("mass_1", "mass_2", "distance"):
                file.create_dataset(f"posterior/{column}", 10**11, "f8", chunks=10**6)
    else:
        (tmp_path / name).write_bytes(gzip.compress(b"30,20,500\n" * 10**6) * 100)
    with pytest.raises(PysirenError, match=rf"{name}.*too large"):
        s.prepare([tmp_path / name], s.plain_table())


@pytest.mark.parametrize(
    "setting",
    [
        "job_script_prologue = ['touch x']",
        "python = 'touch x;'",
        "submit_command = 'touch x'",
        'queue = "long\\ntouch x"',
        "memory = '8GB; touch x'",
        "worker_extra_args = ['--preload', 'x.py']",
        "worker_extra_args = ['--host', '$(touch x)']",
        "scheduler_options.preload = 'x.py'",
        "security = false",
    ],
)
def test_a_study_cannot_run_commands(tmp_path, setting):
    text = f"catalogs.a.preset = 'demo'\nmodels.peak = {{}}\n[cluster]\nkind = 'slurm'\n{setting}"
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(PysirenError, match=r"\[cluster\].*your own Dask configuration"):
        read_study(tmp_path / "study.toml", tmp_path)


def test_a_study_cannot_choose_a_scheduler_elsewhere(tmp_path):
    text = "catalogs.a.preset = 'demo'\nmodels.peak = {}\ncluster.address = 'tcp://elsewhere.invalid:1'"
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(PysirenError, match="--scheduler"):
        read_study(tmp_path / "study.toml", tmp_path)


VALUES = ["'x'", "''", "-1", "0", "1.5", "nan", "inf", "true", "[]", "[1]", "['x']", "[[1]]", "{}"]
VALUES += [
    "{ a = 1 }",
    "{ a = [1] }",
    "[{ a = 1 }]",
    "1979-05-27",
    "9223372036854775807",
    '"\\u0000"',
]
MODEL_KEYS = (
    "model priors priors.H0 priors.R0 priors.H0.prior fix fix.H0 free own_h0 split_h0 guard"
)
MODEL_KEYS += " max_variance bright_sirens siren_h0 evolving_peak derived description"
PLAN_KEYS = "preset model file truths truths.H0 truths.R0 events measurement sensitivity snr seed"
PLAN_KEYS += " sensitivity.H1 samples injections injection_variance draw_truths"
KEYS = [
    *(f"models.peak.{key}" for key in MODEL_KEYS.split()),
    *(f"catalogs.a.{key}" for key in PLAN_KEYS.split()),
    *(f"fit.{key}" for key in ("chains", "max_draws", "min_ess", "compress", "accept")),
    *(f"cluster.{key}" for key in ("kind", "cores", "address")),
    *("seeds", "evidence", "fit", "cluster", "models.b", "catalogs.b"),
]


@settings(max_examples=300)
@given(st.sampled_from(KEYS), st.sampled_from(VALUES))
def test_a_value_of_any_type_is_read_or_refused(tmp_path_factory, key, value):
    lines = {"models.peak.model": "'peak'", "catalogs.a.preset": "'demo'", key: value}
    path = tmp_path_factory.getbasetemp() / "typed.toml"
    path.write_text("\n".join(map(" = ".join, lines.items())))
    try:
        read_study(path, path.parent)
    except PysirenError as error:
        assert "typed.toml" in str(error)


@pytest.mark.parametrize(
    "line", ["seeds = true", "catalogs.a.events = true", "models.peak.fix.H0 = true"]
)
def test_true_is_no_number(tmp_path, line):
    (path := tmp_path / "a.toml").write_text(
        f"catalogs.a.preset = 'demo'\nmodels.peak.model = 'peak'\n{line}"
    )
    with pytest.raises(PysirenError, match="should be a number"):
        read_study(path, tmp_path)


def test_windows_is_told_about_wsl(monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "win32")
    assert main(["models"]) == 1
    assert "WSL" in capsys.readouterr().err


def test_make_refuses_an_old_python_and_leaves_nothing(tmp_path):
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(FIXTURES.parents[1] / name, tmp_path)
    (old := tmp_path / "python3").write_text("#!/bin/sh\nexit 1\n")
    old.chmod(0o755)
    done = subprocess.run(["make", f"PYTHON={old}"], cwd=tmp_path, capture_output=True, text=True)
    assert "Python 3.14 or newer" in done.stderr
    assert not (tmp_path / ".venv").exists()
