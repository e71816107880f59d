"""The built wheel works outside the checkout, and writes nothing where it is installed."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
DEMO = """
import pathlib, sys, miniature, pysiren, pysiren.cli
assert pathlib.Path(pysiren.__file__).parent.parent.name == "site", pysiren.__file__
miniature.shrink(setattr, pathlib.Path.cwd())
sys.exit(pysiren.cli.main(["demo"]))
"""


def test_the_demo_runs_from_the_wheel(tmp_path):
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path]
    subprocess.run([*pip, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["pysiren"]
    installed = set(site.rglob("*"))

    paths = os.pathsep.join(map(str, [site, ROOT / "tests"]))
    command, environment = [sys.executable, "-B", "-c", DEMO], os.environ | {"PYTHONPATH": paths}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 3, done.stderr  # its chains are too short to converge
    assert (tmp_path / "pysiren-demo" / "report.html").is_file()
    assert set(site.rglob("*")) == installed
