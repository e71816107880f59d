"""Compile every program that the tests run, side by side. Those in the cache cost nothing."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import stan_harness

import pysiren
from pysiren.engine.build import build
from pysiren.engine.compiled import stan_files

ROOT = Path(__file__).parents[1]
COMPILER_MEMORY = 4e9

if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    paths = [ROOT / "examples" / "spin-mean-with-q.stan", *ROOT.glob("tests/fixtures/*.stan")]
    models = map(pysiren.load_model, [*reversed(pysiren.list_models()), *paths])
    programs = {str(files): files for files in [*map(stan_files, models), stan_harness.files()]}
    jobs = max(min(os.cpu_count(), int(psutil.virtual_memory().available / COMPILER_MEMORY)), 1)
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(build, programs.values()))
