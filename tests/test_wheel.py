"""The built wheel works outside the checkout, and writes nothing where it is installed."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
SESSION = """
import pathlib, pysiren
assert pathlib.Path(pysiren.__file__).parent.parent.name == "site", pysiren.__file__
catalog = pysiren.simulate("demo", events=3, samples=100, injections=1000)
fit = pysiren.fit(catalog, pysiren.new_model("mine", "peak"), chains=2, max_draws=20)
pysiren.report(fit, "report.html")
"""


def test_a_simulation_a_fit_and_a_report_run_from_the_wheel(tmp_path):
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path]
    subprocess.run([*pip, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["pysiren"]
    installed = set(site.rglob("*"))

    command, environment = [sys.executable, "-B", "-c", SESSION], os.environ | {"PYTHONPATH": site}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "report.html").is_file()
    assert set(site.rglob("*")) == installed
