"""The commands that fit and read fits, as a user runs them."""

import io
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from plain.points import POINTS

import pysiren
from pysiren.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, small):
    """Runs a command in a folder with a space in its name, which holds catalog.nc."""
    (tmp_path / "my work").mkdir()
    monkeypatch.chdir(tmp_path / "my work")
    small.save("catalog.nc")

    def command(line):
        status = main(line.split())
        captured = capsys.readouterr()
        return status, captured.out, captured.err

    return command


def test_fit_summary_and_compare(run, small_fit):
    fixed = {n: p.fixed for n, p in small_fit.model.parameters.items() if p.fixed is not None}
    options = " ".join(f"--fix {name}={value}" for name, value in fixed.items())
    status, out, err = run(f"fit catalog.nc --model peak {options} --seed 1 -o fit.nc")
    assert (status, out) == (0, f"{small_fit.summary()}\n")
    assert "Sampling" in err
    assert run("summary fit.nc")[1] == out
    assert "Modes and narrowest 68.3%" in run("summary fit.nc --hdi --probability 0.683")[1]
    status, out, _ = run("compare fit.nc --points 200")
    assert status == 0
    assert "ln B, V = 2" in out


def test_a_fit_that_ends_short_is_saved_marked_and_fails(run):
    status, out, err = run(
        "fit catalog.nc --model peak --max-draws 20 --chains 2 --seed 1 -o fit.nc"
    )
    assert status == 3
    for text in (out, err, run("summary fit.nc")[1], run("compare fit.nc --points 100")[1]):
        assert "NOT CONVERGED" in text
    assert "--max-draws" in out
    assert "NOT CONVERGED" in repr(pysiren.load_fit("fit.nc"))


def test_loglike_reads_a_table_as_a_spreadsheet_saves_it(run, small):
    points = pd.DataFrame([POINTS["peak"] | {"m_min": 3, "H0": H0} for H0 in (50, 90)])
    text = points.rename(columns=str.upper).assign(note="a b").to_csv(sep=";", index=False)
    with open("points.csv", "w", encoding="utf-8-sig", newline="\r\n") as file:  # noqa: PTH123
        file.write(f"My points\n\n{text}\n")
    status, out, _ = run("loglike catalog.nc --model peak --at points.csv")
    assert (status, out.splitlines()[0]) == (0, "log_likelihood,variance")
    np.testing.assert_allclose(
        pd.read_csv(io.StringIO(out)), pysiren.loglike(small, "peak", points)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alpha": np.nan}, "alpha is 'nan' at point 1"),
        ({"H0": -3}, "H0 is '-3.0' at point 1"),
        ({"mu_g": None}, "no column for mu_g"),
    ],
)
def test_loglike_refuses_bad_points(run, change, message):
    point = {name: value for name, value in (POINTS["peak"] | change).items() if value is not None}
    pd.DataFrame([point]).to_csv("points.csv", index=False)
    status, _, err = run("loglike catalog.nc --model peak --at points.csv")
    assert status == 1
    assert message in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit catalog.nc --model peak -o catalog.nc", "catalog.nc exists"),
        ("fit catalog.nc --model peak -o nowhere/fit.nc", "does not exist"),
        ("fit catalog.nc --model peak --fix alpha -o fit.nc", "NAME=VALUE"),
        ("fit catalog.nc --model peak --fix Alpha=3 -o fit.nc", "Did you mean 'alpha'"),
        ("fit catalog.nc --model peak --host-velocity 1 2 -o fit.nc", "go with --bright-siren"),
        ("fit missing.nc --model peak -o fit.nc", "no catalog file missing.nc"),
    ],
)
def test_refusals(run, line, message):
    status, _, err = run(line)
    assert status == 1
    assert message in err
    assert os.listdir() == ["catalog.nc"]  # noqa: PTH208


def test_models_and_new_model(run):
    assert all(name in run("models")[1] for name in pysiren.list_models())
    assert run("new-model mine --like two-spin-table1")[0] == 0
    mine, theirs = (run(f"models {x} --split-h0")[1] for x in ("mine.stan", "two-spin-table1"))
    assert {x for x in mine.splitlines() if "features" not in x} < set(theirs.splitlines())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_fit_leaves_nothing_behind(run, tmp_path, stop):
    (scratch := tmp_path / "scratch").mkdir()
    command = ["fit", "catalog.nc", "--model", "spin-transition", "--no-compress", "-o", "fit.nc"]
    process = psutil.Popen(
        [sys.executable, "-m", "pysiren", *command],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def chains():
        lines = (" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
        return [line for line in lines if str(scratch) in line and "method=sample" in line]

    while not chains():
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(stop)
    assert process.wait(60) == 130
    assert not chains()
    assert os.listdir() == ["catalog.nc"]  # noqa: PTH208
    assert not list(scratch.iterdir())


def test_help_imports_no_numerical_library():
    code = "import sys, pysiren.cli; assert 'numpy' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
