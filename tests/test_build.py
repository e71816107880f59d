"""Finding, installing and using CmdStan."""

import os
import subprocess
import sys

import pytest

from pysiren.compiler import build as building
from pysiren.compiler.toolchain import candidates, install

PROGRAM = "parameters { real x; } model { x ~ std_normal(); }"


def fake_cmdstan(folder, version):
    (folder / "bin").mkdir(parents=True)
    (folder / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
    (folder / "bin" / "stanc").write_text("")
    return folder


@pytest.mark.parametrize(("version", "used"), [("2.38.0", True), ("2.30.1", False)])
def test_the_users_cmdstan_comes_first_if_it_is_recent(tmp_path, monkeypatch, version, used):
    monkeypatch.setenv("CMDSTAN", str(fake_cmdstan(tmp_path / "cmdstan", version)))
    assert (candidates()[0].cmdstan == tmp_path / "cmdstan") == used
    assert candidates()[-1].environment is not None


def test_a_broken_cmdstan_is_passed_over_aloud(tmp_path, monkeypatch, caplog):
    install(candidates()[-1])
    monkeypatch.setenv("CMDSTAN", str(fake_cmdstan(tmp_path / "cmdstan", "2.38.0")))
    # Only the working compiler can find the mistake.
    with pytest.raises(building.StanError, match="line 1"):
        building.build("parameters { real x }", "bad")
    assert "Using pysiren's own CmdStan" in caplog.text


@pytest.mark.study
def test_two_processes_install_and_compile_at_once_under_paths_with_spaces(tmp_path):
    (scratch := tmp_path / "my scratch").mkdir()
    environment = {key: value for key, value in os.environ.items() if key != "CMDSTAN"}
    environment |= {"PYSIREN_CACHE": str(tmp_path / "my cache"), "TMPDIR": str(scratch)}
    code = (
        "import logging, subprocess; from pysiren.compiler.build import build;"
        "logging.basicConfig(level='INFO');"
        f"subprocess.run([build({PROGRAM!r}, 'mine').path, 'info'], check=True)"
    )
    pair = [
        subprocess.Popen([sys.executable, "-c", code], env=environment, stderr=subprocess.PIPE)
        for _ in range(2)
    ]
    log = b"".join(process.communicate()[1] for process in pair).decode()
    assert [process.returncode for process in pair] == [0, 0], log
    assert (log.count("Installing CmdStan"), log.count("Compiling")) == (1, 1)
