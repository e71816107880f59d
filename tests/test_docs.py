"""The manual's commands and examples, and the notebooks, each run at a reduced size."""

import re
import runpy
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
import miniature
import nbformat
import numpy as np
import pytest
import synthetic
from nbclient import NotebookClient

import pysiren
from pysiren.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A TOML example whose first line names a file is saved under that name.
FILE_NAME = re.compile(r"# (\S+\.toml)\n")


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """The files that the pages take for granted."""
    folder = tmp_path_factory.mktemp("stock")
    miniature.catalog().save(folder / "gwtc3.nc")
    for name, model in {"peak": "peak", "fit": "spin-transition"}.items():
        miniature.hurried_fit(miniature.catalog(), model, output=folder / f"{name}.nc")
    shutil.copytree(ROOT / "studies", folder / "studies")
    for name in ("samples", "run"):
        (folder / name).mkdir()
    euclidean = synthetic.event(0)[0]
    synthetic.write_gwtc1(folder / "samples" / "GW150914_GWTC-1.h5", euclidean)
    synthetic.write_table(folder / "run" / "posterior.dat", euclidean, sep=" ")
    synthetic.write_table(folder / "other.csv", synthetic.event(1)[0])
    synthetic.write_table(folder / "third.csv", synthetic.event(2)[0])
    synthetic.write_o3(folder / "injections.hdf")
    synthetic.write_table(folder / "injections.csv", synthetic.plain_table())
    survey = np.random.default_rng(0).uniform(
        [0, 0, 0, 0.01, 12], [0.2, 0.2, 0.3, 0.03, 17], (200, 5)
    )
    np.savetxt(
        folder / "survey.csv", survey, "%g", ",", header="ra,dec,z,sigma_z,magnitude", comments=""
    )
    (folder / "distances.csv").write_text("distance\n50\n55\n60\n")
    for name in ("h1.txt", "l1.txt"):
        np.savetxt(folder / name, [[10, 1e-21], [100, 4e-24], [2000, 2e-23]])
    return folder


@pytest.fixture
def workplace(stock, tmp_path, monkeypatch):
    shutil.copytree(stock, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    miniature.shrink(monkeypatch.setattr)
    yield tmp_path
    plt.close("all")


def run_command(line, monkeypatch):
    words = [
        str(each)
        for word in shlex.split(line, comments=True)
        for each in (sorted(Path().glob(word)) if "*" in word else [word])
    ]
    if words[0] == "pysiren":
        if "-o" in words and words[1] not in ("study", "forecast"):
            words.append("--overwrite")
        assert main(words[1:]) in (0, 3), line
    elif words[0] == "python" and words[1].startswith("studies/"):
        monkeypatch.setattr(sys, "argv", words[1:])
        runpy.run_path(words[1], run_name="__main__")
    elif words[0] == "python":  # benchmarks and the building of tables
        assert (ROOT / words[1]).is_file(), line
    elif words[0] == "make":
        assert re.search(f"^{words[1]}:", (ROOT / "Makefile").read_text(), re.MULTILINE), line
    else:
        assert words[0] in ("pip", "dask"), line


def cases(paths):
    """Those that repeat the papers or the calibration make dozens of fits; `paper` is slow."""
    long = ("reproduction", "results", "paper", "forecasts", "2-tong-2025", "3-li-2024")
    return [pytest.param(p, id=p.stem, marks=[pytest.mark.study] * (p.stem in long)) for p in paths]


@pytest.mark.parametrize("page", cases(PAGES))
def test_a_page_runs(page, workplace, monkeypatch):
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                run_command(line, monkeypatch)
        elif language == "python":
            exec(code, names)
        elif language == "toml":
            tomllib.loads(code)
            if named := FILE_NAME.match(code):
                Path(named[1]).write_text(code)
        else:
            assert language in ("text", "stan", "bibtex")


@pytest.mark.study
def test_the_demo_recovers_its_truth(tmp_path):
    fit = pysiren.demo(tmp_path)
    low, high = np.quantile(fit.draws("H0"), [0.005, 0.995])
    assert fit.converged and low < 67.7 < high


def test_the_demo_ends_with_a_report_and_overwrites_nothing(workplace):
    pysiren.demo(folder := workplace / "new folder")
    assert "the truth is 67.7" in (folder / "report.html").read_text()
    written = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert written.keys() == {"catalog.nc", "fit.nc", "H0.png", "report.html"}
    assert main(["demo", "-o", str(folder)]) == 1
    assert written == {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_hides_no_command_and_has_no_dead_link(page):
    prose = BLOCK.sub("", page.read_text())
    assert not re.search(r"^ {4,}(pysiren|python|make) ", prose, re.MULTILINE)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings}


def test_the_stan_in_the_manual_is_that_of_the_models():
    paths = [*ROOT.glob("examples/*.stan"), *ROOT.glob("stan/*.stan")]
    lines = {line.strip() for path in paths for line in path.read_text().splitlines()}
    for page in PAGES:
        for code in (code for kind, code in BLOCK.findall(page.read_text()) if kind == "stan"):
            assert {line.strip() for line in code.splitlines()} - {"..."} <= lines


@pytest.mark.parametrize("path", cases(sorted(ROOT.glob("notebooks/*.ipynb"))))
def test_a_notebook_runs(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    setup = (
        f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r})\n"
        "import miniature; miniature.shrink(setattr)"
    )
    notebook.cells.insert(0, nbformat.v4.new_code_cell(setup))
    place = {"metadata": {"path": str(tmp_path)}}
    NotebookClient(notebook, timeout=900, resources=place).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
