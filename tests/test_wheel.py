"""The built wheel works outside the checkout with no extras, and writes nothing where it lies."""

import os
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
SESSION = """
import importlib.util, pathlib, pysiren
from pysiren.cli import main
assert pathlib.Path(pysiren.__file__).parent.parent.name == "site", pysiren.__file__
assert not any(map(importlib.util.find_spec, ["dask", "cryptography", "popsummary", "lal"]))

pysiren.simulate("demo", events=3, samples=100, injections=1000).save("catalog.nc")
pysiren.new_model("mine", "peak")
study = '''
fit = { chains = 2, max_draws = 20 }
catalogs.a.file = "catalog.nc"
models.mine.model = "mine.stan"
'''
pathlib.Path("grid.toml").write_text(study)
assert main(["study", "grid.toml"]) == 3
assert main(["report", *map(str, pathlib.Path("grid/fits").glob("*.nc")), "-o", "report.html"]) == 0
pathlib.Path("batch.toml").write_text(study + "cluster.kind = 'slurm'")
assert main(["study", "batch.toml"]) == 1
"""


def required_by(distribution, extra=""):
    """Every installed distribution that it needs, directly or not."""
    for requirement in map(Requirement, distribution.requires or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
            yield (needed := metadata.distribution(requirement.name))
            for each in requirement.extras or [""]:
                yield from required_by(needed, each)


def test_a_simulation_a_fit_and_a_report_run_from_the_wheel(tmp_path):
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path]
    subprocess.run([*pip, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["pysiren"]
    installed = set(site.rglob("*"))

    # Python gets these libraries in place of its own site-packages.
    (libraries := tmp_path / "libraries").mkdir()
    needed = required_by(metadata.Distribution.at(next(site.glob("*.dist-info"))))
    for library in {each.name: each for each in needed}.values():
        for top in {file.parts[0] for file in library.files}:
            if not (libraries / top).exists():
                (libraries / top).symlink_to(library.locate_file(top))
    command = [sys.executable, "-B", "-S", "-c", SESSION]
    environment = os.environ | {"PYTHONPATH": f"{site}{os.pathsep}{libraries}"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "report.html").is_file()
    assert "-m pip install 'pysiren-gw[clusters]'" in done.stderr.splitlines()[-1]
    assert "Warning" not in done.stderr
    assert set(site.rglob("*")) == installed
