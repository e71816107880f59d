"""`pysiren stan`: the files run in cmdstanpy alone, and give the posterior of `fit`."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from test_editing import OWN, stanc
from test_fit import fit
from test_samplers import assert_same_posterior

import pysiren
from pysiren.cli import main
from pysiren.compiler.toolchain import candidates

PLAIN = """
import sys, numpy
from cmdstanpy import CmdStanModel
run = CmdStanModel(stan_file="DIR/model.stan").sample(
    data="DIR/data.json", inits="DIR/inits.json", seed=1, iter_warmup=200, iter_sampling=400
)
numpy.savez("draws", **run.stan_variables())
assert "pysiren" not in sys.modules
"""


@pytest.fixture(scope="module")
def tiny():
    return pysiren.simulate("demo", events=4, samples=100, injections=1000, seed=0)


@pytest.mark.study
def test_plain_cmdstanpy_agrees_with_the_fit(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.save("catalog.nc")
    free = ["H0", "mu_g", "gamma"]
    fixed = {n: tiny.truths[n] for n in pysiren.load_model("peak").free if n not in free}
    options = {"fix": fixed, "priors": {"H0": "log-uniform(20, 140)", "gamma": "normal(3, 2)"}}
    words = [f"--fix={k}={v}" for k, v in fixed.items()]
    words += [f"--prior={k}={v}" for k, v in options["priors"].items()]
    assert main(["stan", "catalog.nc", "--model", "peak", *words, "-o", "DIR"]) == 0
    data = json.loads((tmp_path / "DIR" / "data.json").read_text())
    assert data == pysiren.stan_data(tiny, "peak", **options)

    prefix = candidates()[-1].environment
    script = f'for f in "{prefix}"/etc/conda/activate.d/*.sh; do . "$f"; done; "$0" -c "$1"'
    environment = {"CONDA_PREFIX": str(prefix), "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    subprocess.run(["bash", "-c", script, sys.executable, PLAIN], env=environment, check=True)
    draws = np.load("draws.npz")
    plain = xr.Dataset({name: (("chain", "draw"), draws[name].reshape(4, -1)) for name in free})
    assert_same_posterior(plain, fit(tiny, "peak", **options).tree["posterior"], free)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("spin-transition", {"split_h0": True, "own_h0": ["edges"], "free": ["w0"]}),
        ("two-spin", {"fix": {"f_1[3]": 0.5}, "free": ["f_2"]}),
        (OWN, {"fix": {"scale": 0, "H0_slope": 0, "alpha": 3, "low": 0.1}}),
    ],
    ids=["split", "splines", "own"],
)
def test_the_files_declare_and_start_every_parameter(tiny, tmp_path, model, options):
    program, data, inits = pysiren.stan(tiny, model, tmp_path, **options)
    declared = json.loads(stanc(program, "--info"))
    assert declared["inputs"].keys() == json.loads(data.read_text()).keys()
    assert declared["parameters"].keys() == json.loads(inits.read_text()).keys()
    assert set(pysiren.load_model(model, **options).hubble_names) <= declared["parameters"].keys()
    with pytest.raises(pysiren.PysirenError, match="exists"):
        pysiren.stan(tiny, model, tmp_path, **options)
