"""pysiren beside gwpopulation + JAX on one catalog: a gradient, and whole `spin-transition` fits.

Compile times are left out on both sides. Run nothing else meanwhile.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from peer import MODEL, POINTS, seconds_per_gradient
from scipy.special import logit
from timing import outcome, timed_fit

import pysiren
from pysiren.engine.inputs import SOFT
from pysiren.engine.nuts import Tuning
from pysiren.engine.processes import workspace
from pysiren.engine.stand_in import StandIn
from pysiren.inference.likelihood import Likelihood

# No fit takes a gradient over all of a large catalog, and timing it would take minutes.
MAX_STAN_SAMPLES = 300_000


def stan_seconds_per_gradient(catalog: pysiren.Catalog) -> float:
    """Over all samples, on one core: the slope of a chain's time against its gradients."""
    model = pysiren.load_model(MODEL)
    shares = [model.parameters[n].distribution.cdf(POINTS[MODEL][n]) for n in model.free]
    tuning, timings = Tuning(np.eye(len(shares)), step_size=1e-5, max_depth=5), []
    with workspace(1) as space:
        found = Likelihood(space, catalog, model)
        target = StandIn(space, model, found.samples, SOFT, found.target)
        for count in (2, 14):
            began = time.perf_counter()
            steps = target.moved(logit([shares]), tuning, count, 1).statistics["n_steps"]
            # Each draw takes one more gradient than it has steps.
            timings.append((steps.sum() + count, time.perf_counter() - began))
    gradients, seconds = np.diff(timings, axis=0)[0]
    return seconds / gradients


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=[1, 2, 3, 4, 5])
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the fits")
    args = parser.parse_args()
    catalog = pysiren.load_catalog(args.catalog)

    theirs = seconds_per_gradient(catalog)
    print(f"gwpopulation + JAX: {1000 * theirs:.0f} ms a gradient, on all cores", flush=True)
    if catalog.samples.sizes["sample"] <= MAX_STAN_SAMPLES:
        ours = stan_seconds_per_gradient(catalog)
        print(f"Stan: {1000 * ours:.1f} ms a gradient, on one core: {theirs / ours:.1f}× faster")
    with tempfile.TemporaryDirectory() as scratch:
        for seed in args.seeds:
            cost, fit = timed_fit(args.catalog, MODEL, seed, args.keep or Path(scratch))
            gradients = f"the time of {cost.seconds / theirs:.0f} of their gradients"
            print(f"seed {seed}: {cost}, {gradients}; {outcome(fit)}", flush=True)


if __name__ == "__main__":
    main()
