"""Compile the programs that the tests share, side by side. Those in the cache cost nothing."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import stan_harness

import pysiren
from pysiren.compiler.build import build
from pysiren.engine.derive import derive

ROOT = Path(__file__).parents[1]
COMPILER_MEMORY = 4e9

if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    paths = [ROOT / "examples" / "spin-mean-with-q.stan", *ROOT.glob("tests/fixtures/*.stan")]
    models = [
        pysiren.load_model("two-spin", own_h0="2"),
        pysiren.load_model("spin-transition", evolving_peak=True),
        *map(pysiren.load_model, [*reversed(pysiren.list_models()), *paths]),
        pysiren.load_model("peak", evolving_peak=True),
    ]
    programs = {stan_harness.text(): "the library"}
    programs |= {derive(model.program).text: model.program.main for model in models}
    jobs = max(min(os.cpu_count(), int(psutil.virtual_memory().available / COMPILER_MEMORY)), 1)
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(build, programs, programs.values()))
