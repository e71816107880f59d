"""The problems of the gauntlet: those that the sampler was tuned on, and others drawn at random."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

import pysiren
from pysiren.simulation.galaxies import simulated_prior


@dataclass(frozen=True)
class Case:
    catalog: str
    model: str  # a name, or a path from the top of the repository
    options: tuple[str, ...] = ()
    galaxies: bool = False  # whether it is fitted with those that it was simulated in


CASES = {
    "peak": Case("lite", "peak"),
    "spin-transition": Case("lite", "spin-transition"),
    "split-h0": Case("lite", "spin-transition", ("--split-h0",)),
    "evolving-peak": Case("lite", "spin-transition", ("--evolving-peak",)),
    "two-spin": Case("lite", "two-spin"),
    "two-spin-table1": Case("lite", "two-spin-table1"),
    "two-peaks": Case("lite", "broken-power-law-two-peaks"),
    "low-peak": Case("lite", "peak", ("--prior", "mu_g=uniform(5,15)")),
    "loudest": Case("loudest", "two-spin"),
    "tong2025": Case("tong2025", "spin-transition", ("--evolving-peak",)),
    "uneven": Case("uneven", "broken-power-law-two-peaks"),
    "eight-events": Case("eight-events", "examples/spin-mean-with-q.stan"),
    "250-events": Case("250-events", "spin-transition"),
    "gaussian-process": Case("lite", "gaussian-process"),
    "spin-magnitude-transition": Case("lite", "spin-magnitude-transition"),
    "fullpop": Case("gwtc5-like", "fullpop"),
    "running-planck-mass": Case(
        "running", "peak", ("--free", "c_M", "--prior", "H0=uniform(65,77)")
    ),
    "galaxies": Case("dark-sirens", "spin-transition", galaxies=True),
    "no-galaxies": Case("dark-sirens", "spin-transition"),
    "extra-dimensions": Case(
        "lite", "peak", ("--free", "D", "--free", "log10_R_c", "--free", "n_D")
    ),
}


def uneven() -> pysiren.Catalog:
    """30 events with 50 to 5,000 samples."""
    catalog = pysiren.simulate("demo", seed=7, events=30, samples=5000)
    counts = np.geomspace(50, 5000, 30).astype(int)
    rows = [start + np.arange(count) for start, count in zip(catalog.offsets, counts, strict=False)]
    return replace(
        catalog,
        events=catalog.events.assign(n_samples=("event", counts)),
        samples=catalog.samples.isel(sample=np.concatenate(rows)),
    )


def demo(events: int, samples: int, injections: int, seed: int) -> Callable[[], pysiren.Catalog]:
    sizes = {"events": events, "samples": samples, "injections": injections}
    return partial(pysiren.simulate, "demo", seed=seed, **sizes)


def catalogs(lite: Path) -> dict[str, Callable[[], pysiren.Catalog]]:
    return {
        "lite": partial(pysiren.load_catalog, lite),
        "loudest": partial(pysiren.with_simulated_injections, lite, "O1+O2+O3", 11, seed=1),
        "tong2025": partial(pysiren.simulate, "tong2025", seed=1),
        "uneven": uneven,
        "eight-events": demo(8, 200, 3000, seed=5),
        "250-events": demo(250, 5000, 1_000_000, seed=1),
        "gwtc5-like": partial(pysiren.simulate, "gwtc5-like", seed=1),
        "dark-sirens": partial(pysiren.simulate, "dark-sirens", seed=1),
        "running": partial(pysiren.simulate, "demo", {"c_M": 3}, events=100, seed=1),
    }


def galaxy_prior(path: Path) -> Path:
    """Beside a catalog that was simulated with galaxies."""
    if not (prior := path.with_suffix(".galaxies.nc")).exists():
        simulated_prior(path).save(prior)
    return prior


def random_case(seed: int) -> tuple[Case, Callable[[], pysiren.Catalog]]:
    """A catalog of 4 to 150 events, any model or example, and two priors cut to a random half.

    A parameter that the model holds fixed can be among them, and is then freed.
    """
    rng = np.random.default_rng(seed)
    events, samples = (int(np.exp(rng.uniform(*np.log(ends)))) for ends in ((4, 150), (300, 3000)))
    root = Path(__file__).parents[1]
    examples = sorted(str(path.relative_to(root)) for path in root.glob("examples/*.stan"))
    name = str(rng.choice([*pysiren.list_models(), *examples]))
    model = pysiren.load_model(root / name if name in examples else name)
    flat = [p for p in model.parameters.values() if p.prior and p.prior.family == "uniform"]
    options = []
    for number in rng.choice(len(flat), 2, replace=False):
        low, high = flat[number].distribution.ppf(rng.uniform(0, 0.5) + np.array([0, 0.5]))
        options += ["--prior", f"{flat[number].name}=uniform({low:.4g},{high:.4g})"]
    make = demo(events, samples, 20_000 + 1000 * events, seed)
    return Case(f"random-{seed}", name, tuple(options)), make
