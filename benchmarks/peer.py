"""Time gwpopulation + JAX on `spin-transition`: `python benchmarks/peer.py CATALOG`."""

import argparse
import statistics
import sys
import timeit
from collections.abc import Mapping
from pathlib import Path

import jax

import pysiren

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import plain
from peers import Gwpopulation
from plain.points import POINTS

MODEL = "spin-transition"
DEFAULT_GRID = (1000, 500)  # gwpopulation's own default


def seconds_per_gradient(
    catalog: pysiren.Catalog,
    point: Mapping[str, float] = POINTS[MODEL],
    repeats: int = 10,
    double_precision: bool = True,
    grid: tuple[int, int] = DEFAULT_GRID,
) -> float:
    """The median time of one jitted value and gradient of ln L, with compilation left out.

    `Om` is a constant, as in the model's default priors. A timing counts only if the value is
    right and the gradient finite, so both are checked first.
    """
    likelihood = Gwpopulation(catalog, MODEL, grid, "jax", double_precision)
    free = {name: jax.numpy.asarray(float(value)) for name, value in point.items() if name != "Om"}
    gradient = jax.jit(jax.value_and_grad(lambda x: likelihood({**x, "Om": point["Om"]})[0]))

    value, slopes = gradient(free)
    expected, _ = plain.log_likelihood(catalog, MODEL, point)
    print(f"ln L: {value:.4f} from gwpopulation, {expected:.4f} from NumPy", file=sys.stderr)
    if not abs(value - expected) < 0.05:
        raise RuntimeError("gwpopulation is not computing the same likelihood.")
    if broken := [name for name, slope in slopes.items() if not jax.numpy.isfinite(slope)]:
        raise RuntimeError(f"gwpopulation's gradient is not finite in {', '.join(broken)}.")

    times = timeit.repeat(lambda: jax.block_until_ready(gradient(free)), number=1, repeat=repeats)
    return statistics.median(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--single-precision", action="store_true")
    args = parser.parse_args()
    seconds = seconds_per_gradient(
        pysiren.load_catalog(args.catalog),
        repeats=args.repeats,
        double_precision=not args.single_precision,
    )
    print(f"{1000 * seconds:.1f} ms a gradient")
