"""Studies on real Dask clusters, all on loopback; and the short form of the calibration."""

import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace

import calibration
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client
from scipy import stats

import pysiren
from pysiren.cli import main
from pysiren.studies.clusters import connected
from pysiren.studies.design import read_study


@pytest.fixture
def study_file(small, tmp_path, monkeypatch):
    """Writes a study of quick fits, in which only H0 is free."""
    monkeypatch.chdir(tmp_path)
    small.save("small.nc")
    fixed = ", ".join(f"{n} = {small.truths[n]}" for n in pysiren.load_model("peak").free[1:])

    def write(text="catalogs.small.file = 'small.nc'", draws=20):
        (tmp_path / "grid.toml").write_text(
            f"fit = {{ chains = 2, max_draws = {draws} }}\nmodels.peak.fix = {{ {fixed} }}\n{text}"
        )
        return tmp_path / "grid.toml"

    return write


def test_a_failure_stops_nothing_and_a_rerun_repeats_only_that(study_file, small, tmp_path, capsys):
    light = small.samples.assign(m2_det=small.samples.m2_det * 0 + 1.2)
    replace(small, samples=light).save("light.nc")
    study_file(
        "catalogs.light.file = 'light.nc'\n"
        "catalogs.made = { preset = 'demo', events = 3, samples = 50, injections = 2000 }"
    )
    assert main(["study", "grid.toml"]) == 1
    assert "light, peak, seed 1 failed: peak gives no weight" in capsys.readouterr().out
    table = pd.read_csv("grid/results.csv")
    row = table[table["parameter"] == "H0"].squeeze()
    draws = pysiren.load_fit(f"grid/{row['file']}").draws("H0")
    expected = np.median(draws), np.mean(draws < 67.7), 67.7
    assert row[["median", "rank", "truth"]].tolist() == pytest.approx(expected, rel=1e-6)
    assert row["status"] == "NOT CONVERGED"

    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("grid/*/*.nc")}
    again = pysiren.study("grid.toml")
    assert kept == {path: path.stat().st_mtime_ns for path in tmp_path.glob("grid/*/*.nc")}
    assert again.failures["catalog"].tolist() == ["light"]
    assert pd.read_csv(again.path).equals(table)


def test_a_changed_study_does_not_take_old_fits_for_its_own(study_file, small, tmp_path):
    def files(*arguments, **options):
        return {job.path for job in read_study(study_file(*arguments, **options), tmp_path)[0]}

    first, base = files(), "catalogs.small.file = 'small.nc'\n"
    assert first < files(base + "seeds = 2")
    assert not first & files(base + "models.peak.max_variance = 1")
    assert not first & files(draws=30)
    small.select_events(small.names[:5]).save("small.nc", overwrite=True)
    assert not first & files()


def test_a_killed_worker_costs_only_time(study_file, tmp_path):
    path = study_file("seeds = 3\ncatalogs.small.file = 'small.nc'")
    dask = [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", "scheduler.json"]
    processes = [psutil.Popen([*dask, "scheduler", "--port", "0", *local])]
    processes += [
        psutil.Popen([*dask, "worker", "--nthreads", "1", "--no-nanny", *local]) for _ in "ab"
    ]
    killed = []

    def kill_one_while_it_samples():
        while not killed and processes[0].poll() is None:
            for worker in processes[1:]:
                with suppress(psutil.Error):
                    if not killed and any("sample" in c.cmdline() for c in worker.children()):
                        worker.kill()
                        killed.append(worker)
            time.sleep(0.01)

    try:
        with Client(scheduler_file="scheduler.json", set_as_default=False, timeout=300) as client:
            client.wait_for_workers(2, timeout=300)
            address = client.scheduler.address
        threading.Thread(target=kill_one_while_it_samples, daemon=True).start()
        found = pysiren.study(path, scheduler=address)
    finally:
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
                process.wait()
    assert killed
    assert found.failures.empty
    assert found.table.query("parameter == 'H0'")["seed"].tolist() == [1, 2, 3]


def test_a_dropped_connection_costs_only_time(study_file):
    dropped = []

    def drop_it_while_a_fit_samples():
        while not dropped:
            with suppress(psutil.Error):
                if any("sample" in c.cmdline() for c in psutil.Process().children(recursive=True)):
                    dropped.extend(x for x in Client._instances if x.status == "running")
            time.sleep(0.01)
        dropped[0].loop.add_callback(dropped[0].scheduler_comm.comm.abort)

    threading.Thread(target=drop_it_while_a_fit_samples, daemon=True).start()
    assert pysiren.study(study_file("catalogs.small.file = 'small.nc'")).failures.empty
    assert dropped


SUBMIT = {
    "slurm": (
        "sbatch",
        "scancel",
        'bash job.txt >worker.log 2>&1 &\necho "Submitted batch job $!"',
    ),
    "htcondor": (
        "condor_submit",
        "condor_rm",
        r"""line=$(sed -n "s/^Arguments = \"-c '\(.*\)'\"$/\1/p" "${@: -1}")"""
        '\nbash -c "$line" >worker.log 2>&1 &\necho "1 job(s) submitted to cluster $!."',
    ),
}


@pytest.mark.parametrize("kind", SUBMIT)
def test_a_batch_system(study_file, tmp_path, monkeypatch, kind):
    """With stand-ins for its two commands, which run dask-jobqueue's own script on this machine."""
    submit, cancel, script = SUBMIT[kind]
    (tmp_path / "bin").mkdir()
    for name, text in {submit: f'cp "${{@: -1}}" job.txt\n{script}', cancel: "true"}.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/bash\n{text}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    path = study_file(
        f"catalogs.small.file = 'small.nc'\n[cluster]\nkind = '{kind}'\njobs = 5\ncores = 2\n"
        "scheduler_options.host = '127.0.0.1'\nworker_extra_args = ['--host', '127.0.0.1']"
    )
    assert pysiren.study(path).failures.empty
    assert "tls://127.0.0.1" in (tmp_path / "job.txt").read_text()


def test_saving_and_loading_leave_dask_alone(small_fit, tmp_path):
    small_fit.save(tmp_path / "fit.nc")
    script = (
        "import pysiren, sys; fit = pysiren.load_fit('fit.nc'); fit.save('copy.nc'); "
        "fit.catalog.save('catalog.nc'); assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_local_cluster_is_closed_to_others(tmp_path):
    with connected({}, 2, 1, tmp_path) as (client, cores):
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        listening = [
            c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"
        ]
        assert client.scheduler.address.startswith("tls://127.0.0.1")
    assert set(listening) == {"127.0.0.1"}
    assert cores == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "catalogs: Field required"),
        ("catalogs.a.file = 'none.nc'", r"\[catalogs.a\]: there is no file"),
        ("catalogs.a = { preset = 'demo', evnts = 3 }", "Did you mean 'events'"),
        ("catalogs.a = { preset = 'demo', file = 'small.nc' }", "not both"),
        ("catalogs.'../a'.preset = 'demo'", "cannot name a file"),
        (
            "catalogs.a.preset = 'demo'\nmodels.b.model = 'peek'",
            r"\[models.b\]: .*Did you mean 'peak'",
        ),
        ("catalogs.a.preset = 'demo'\nseeds = [1, 1]", "no seed twice"),
        ("catalogs.a.preset = 'demo'\nseeds = 1000000", "seeds"),
        ("catalogs.a.preset = 'demo'\ncluster.kind = 'slrum'", "Did you mean 'slurm'"),
    ],
)
def test_bad_studies(study_file, text, message):
    with pytest.raises(pysiren.PysirenError, match=message):
        pysiren.study(study_file(text))


@pytest.mark.parametrize("setting", ["min_ess = 50", "chains = 1", "accept = 'all'"])
def test_an_impossible_setting_is_refused_before_any_work(tmp_path, setting):
    path = tmp_path / "grid.toml"
    path.write_text(f"catalogs.a.preset = 'demo'\nmodels.peak = {{}}\nfit.{setting}")
    with pytest.raises(pysiren.PysirenError, match=r"\[fit\]"):
        pysiren.study(path, tmp_path / "grid")
    assert not (tmp_path / "grid").exists()


@pytest.mark.study
def test_a_short_calibration_passes_and_its_control_fails(tmp_path):
    """Six catalogs can show only a gross error. `studies/calibration.py` has a hundred."""
    shutil.copy(calibration.PRIOR, tmp_path)
    text = (calibration.HERE / "calibration.toml").read_text()
    (tmp_path / "short.toml").write_text(text.replace("seeds = 100", "seeds = 6"))
    found = pysiren.study(tmp_path / "short.toml", tmp_path / "short")
    assert found.converged
    ranks = calibration.ranks(found.table)
    assert ranks.shape == (6, 13)
    assert calibration.p_values(found.table).min() > 0.01 / 13
    assert stats.kstest(ranks.to_numpy().ravel(), "uniform").pvalue > 0.001
    assert calibration.width_over_prior(found.table).median() < 0.75
    assert calibration.p_values(calibration.control(tmp_path / "short", 2)).min() < 0.01 / 13
