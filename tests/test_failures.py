"""A fit that is stopped, or whose machine lets it down, says why and loses nothing."""

import logging
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil
import pytest
import xarray as xr
from test_fit import fit

import pysiren
from pysiren import PysirenError
from pysiren.basics.scratch import scratch_folder
from pysiren.compiler.build import build
from pysiren.engine import processes
from pysiren.inference import checkpoints


def test_a_fit_stopped_after_every_stage_is_the_same_fit(small, small_fit, unfinished, caplog):
    def saved():
        return [path.read_bytes() for path in unfinished.glob("*.pickle")]

    def ctrl_c_once_more_is_saved(record):
        if record.levelno == logging.DEBUG and saved() != before:
            raise KeyboardInterrupt

    caplog.set_level(logging.DEBUG, "pysiren")
    result, stops = None, -1
    with caplog.filtering(SimpleNamespace(filter=ctrl_c_once_more_is_saved)):
        while result is None and stops < 30:
            before, stops = saved(), stops + 1
            with suppress(KeyboardInterrupt):
                result = fit(small, small_fit.model)
    assert stops >= 2  # at least two pilots and a block
    xr.testing.assert_equal(result.tree["posterior"], small_fit.tree["posterior"])
    assert not list(unfinished.iterdir())


def test_a_killed_command_resumes_and_its_scratch_is_cleared(small, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    (scratch / "pysiren-demo").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    small.save(tmp_path / "catalog.nc")
    arguments = "-m pysiren fit catalog.nc --model peak --max-draws 20 --chains 2 -o fit.nc"
    command = [sys.executable, *arguments.split()]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as first:
        seen = b""
        while b"Pilot 2" not in seen:
            assert first.poll() is None
            seen += first.stderr.read1()
        first.kill()
    assert len(list(scratch.iterdir())) > 1
    second = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert second.returncode == 3
    assert "Resuming" in second.stderr
    assert "Pilot 1" not in second.stderr
    assert [path.name for path in scratch.iterdir()] == ["pysiren-demo"]


def test_scratch_that_is_in_use_is_left_alone(tmp_path):
    with scratch_folder(tmp_path) as first, scratch_folder(tmp_path) as second:
        assert {*tmp_path.iterdir()} == {first, second}


def test_other_requests_and_damaged_progress_start_afresh(unfinished, caplog):
    with suppress(KeyboardInterrupt), checkpoints.checkpoint("a") as saved:
        saved.save(1)
        with checkpoints.checkpoint("a") as twin, checkpoints.checkpoint("b") as other:
            assert (twin.load(), other.load(), saved.load()) == (None, None, 1)
        raise KeyboardInterrupt
    saved.path.write_bytes(b"cut short")
    with checkpoints.checkpoint("a") as again:
        assert again.load() is None
    assert "unreadable" in caplog.text


def test_a_fit_that_fails_by_itself_starts_afresh(small, reduced, unfinished):
    with pytest.raises(PysirenError, match="no population that passes the guard"):
        fit(small, reduced("peak", "H0", guard="cut", max_variance=1e-3))
    assert not list(unfinished.glob("*.pickle"))


def test_stopping_ends_no_process_that_pysiren_did_not_start():
    def interrupt():
        raise KeyboardInterrupt

    with processes.workspace(2) as space:
        command = [sys.executable, "-c", "input()", str(space.folder / "1.csv")]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as watcher:
            with pytest.raises(KeyboardInterrupt):
                space.run([lambda: time.sleep(0.5), interrupt])
            watcher.communicate(b"\n")
    assert watcher.returncode == 0


def test_a_crashed_chain_is_named(small, unfinished):
    def crash():
        while True:
            for child in psutil.Process().children():
                with suppress(psutil.Error):
                    if "sample" in child.cmdline():
                        return child.send_signal(signal.SIGKILL)
            time.sleep(0.005)

    threading.Thread(target=crash, daemon=True).start()
    with pytest.raises(PysirenError, match="stopped by the signal 9"):
        fit(small, "peak", compress=False)


@contextmanager
def no_file_larger_than(size):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_fit_that_cannot_be_saved_is_not_lost(small, reduced, tmp_path, monkeypatch, capsys):
    (tmp_path / "fit.nc").write_text("an older fit")
    options = {"max_draws": 20, "chains": 2, "output": tmp_path / "fit.nc", "overwrite": True}
    save = pysiren.Fit.save

    def save_on_a_full_disk(*arguments):
        with no_file_larger_than(10_000):
            save(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(pysiren.Fit, "save", save_on_a_full_disk)
        with pytest.raises(PysirenError, match=r"Cannot write .*fit.nc: File too large"):
            fit(small, reduced("peak", "H0"), **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["an older fit"]
    pysiren.fit(small, reduced("peak", "H0"), seed=1, **options)
    assert "%|" not in capsys.readouterr().err  # no stage was run again
    assert pysiren.load_fit(tmp_path / "fit.nc").model.free == ["H0"]


def test_a_full_scratch_disk_is_named(monkeypatch):
    monkeypatch.setattr(processes.shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    with pytest.raises(PysirenError, match=r"is full.*TMPDIR"), processes.workspace():
        raise ValueError("a row of Stan's output is short")


def test_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # unlike a read-only folder, this stops the superuser too
    monkeypatch.setitem(os.environ, "PYSIREN_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(PysirenError, match="Set PYSIREN_CACHE"):
        build("parameters { real x; }", "model")
