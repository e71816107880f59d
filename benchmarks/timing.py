"""Timing a whole `pysiren` command, from outside."""

import os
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
    core_seconds: float
    gigabytes: float  # the peak of all the command's processes together
    status: int  # 3 for a fit that did not converge; negative for one that was stopped

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.gigabytes:.2f} GB"


def timed(*arguments: object, cwd: Path | None = None, limit: float = np.inf) -> Cost:
    """The pysiren in `cwd`, if there is one, is stopped after `limit` core-seconds."""
    command = [sys.executable, "-m", "pysiren", *map(str, arguments)]
    began, earlier, peak = time.perf_counter(), sum(os.times()[2:4]), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, cwd=cwd)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
            if (used := sum(sum(each.cpu_times()[:4]) for each in family)) > limit:
                for each in family:
                    each.kill()
                return Cost(time.perf_counter() - began, used, peak / 1e9, process.wait())
        time.sleep(0.2)
    if process.returncode not in (0, 3):
        sys.exit(f"pysiren {arguments[0]} failed.")
    used = sum(os.times()[2:4]) - earlier
    return Cost(time.perf_counter() - began, used, peak / 1e9, process.returncode)


def timed_fit(catalog: Path, model: str, seed: int, folder: Path) -> tuple[Cost, pysiren.Fit]:
    """With default settings, and without compiling."""
    compile_model(pysiren.load_model(model))
    output = folder / f"{catalog.stem}-{model}-{seed}.nc"
    cost = timed("fit", catalog, "--model", model, "--seed", seed, "-o", output, "--overwrite")
    return cost, pysiren.load_fit(output)


def outcome(fit: pysiren.Fit) -> str:
    quantiles = np.quantile(fit.draws("H0"), [0.05, 0.5, 0.95]).round(1)
    return f"H0 {quantiles}, {'converged' if fit.converged else 'NOT CONVERGED'}"
