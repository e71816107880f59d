"""Timing a whole `pysiren` command, from outside."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

import pysiren
from pysiren.engine.compiled import compile_model


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # the peak of all the command's processes together

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.gigabytes:.2f} GB"


def timed(*arguments: object) -> Cost:
    command = [sys.executable, "-m", "pysiren", *map(str, arguments)]
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.1)
    if process.returncode not in (0, 3):  # 3 is a fit that did not converge
        sys.exit(f"pysiren {arguments[0]} failed.")
    return Cost(time.perf_counter() - began, peak / 1e9)


def timed_fit(catalog: Path, model: str, seed: int, folder: Path) -> tuple[Cost, pysiren.Fit]:
    """With default settings, and without compiling."""
    compile_model(pysiren.load_model(model))
    output = folder / f"{catalog.stem}-{model}-{seed}.nc"
    cost = timed("fit", catalog, "--model", model, "--seed", seed, "-o", output, "--overwrite")
    return cost, pysiren.load_fit(output)


def outcome(fit: pysiren.Fit) -> str:
    quantiles = np.quantile(fit.draws("H0"), [0.05, 0.5, 0.95]).round(1)
    return f"H0 {quantiles}, {'converged' if fit.converged else 'NOT CONVERGED'}"
