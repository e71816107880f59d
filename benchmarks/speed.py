"""pysiren beside gwpopulation + JAX on one catalog: a gradient, and whole `spin-transition` fits.

Compile times are left out on both sides. Run nothing else meanwhile.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from peer import MODEL, POINTS, seconds_per_gradient
from scipy.special import ndtri

import pysiren
from pysiren.engine.inputs import SOFT, sampling_data, write_data
from pysiren.engine.nuts import Tuning, run_nuts
from pysiren.engine.processes import workspace
from pysiren.engine.warp import Warp
from pysiren.inference.likelihood import Likelihood


def stan_seconds_per_gradient(catalog: pysiren.Catalog) -> float:
    """Over all samples, on one core: the slope of a chain's time against its gradients."""
    model = pysiren.load_model(MODEL)
    start = [ndtri(model.parameters[n].distribution.cdf(POINTS[MODEL][n])) for n in model.free]
    warp = Warp.identity(len(start))
    tuning = Tuning(np.array([start]), warp, np.eye(len(start)), step_size=1e-5, max_depth=5)
    timings = []
    with workspace(1) as space:
        found = Likelihood(space, catalog, model)
        data = sampling_data(model, found.samples, SOFT, found.drawn, catalog.observing_time, warp)
        path = write_data(space.new_path(".json"), data)
        for count in (2, 14):
            began = time.perf_counter()
            draws = run_nuts(space, found.executable, path, tuning, 0, count, 1, lambda share: None)
            # Each draw takes one more gradient than it has steps.
            timings.append((draws.gradients + count, time.perf_counter() - began))
    gradients, seconds = np.diff(timings, axis=0)[0]
    return seconds / gradients


def timed_fit(catalog: str, model: str, seed: int, output: Path) -> tuple[float, float]:
    """The command's wall time, and the peak of the memory of all its processes together, in GB."""
    arguments = ["fit", catalog, "--model", model, "--seed", str(seed), "-o", output, "--overwrite"]
    began, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "pysiren", *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.2)
    return time.perf_counter() - began, peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog")
    parser.add_argument("--seeds", type=int, nargs="*", default=[1, 2, 3, 4, 5])
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the fits")
    args = parser.parse_args()
    catalog = pysiren.load_catalog(args.catalog)

    ours, theirs = stan_seconds_per_gradient(catalog), seconds_per_gradient(catalog)
    print(f"gwpopulation + JAX: {1000 * theirs:.0f} ms a gradient, on all cores")
    print(f"Stan: {1000 * ours:.1f} ms a gradient, on one core: {theirs / ours:.1f} times faster")
    with tempfile.TemporaryDirectory() as scratch:
        for seed in args.seeds:
            output = (args.keep or Path(scratch)) / f"{MODEL}-{seed}.nc"
            seconds, memory = timed_fit(args.catalog, MODEL, seed, output)
            fit = pysiren.load_fit(output)
            print(
                f"seed {seed}: {seconds:.0f} s = {seconds / theirs:.0f} of their gradients, "
                f"{memory:.2f} GB, H0 {np.quantile(fit.draws('H0'), [0.05, 0.5, 0.95]).round(1)}, "
                f"{'converged' if fit.converged else 'NOT CONVERGED'}",
                flush=True,
            )


if __name__ == "__main__":
    main()
