"""Default fits of a wide set of problems, beside those of another checkout.

Each run is added to `runs.jsonl` in the folder, and is not made again. Costs are in core-seconds,
and are compared in units of a fixed piece of work that is timed with each run.
"""

import argparse
import json
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from cases import CASES, Case, catalogs, galaxy_prior, random_case
from threadpoolctl import threadpool_limits
from timing import timed

ROOT = Path(__file__).parents[1]
COMPILE = """
import sys, pysiren
from pysiren.engine.compiled import compile_model
compile_model(pysiren.load_model(sys.argv[1], evolving_peak="--evolving-peak" in sys.argv))
"""


def yardstick() -> float:
    """The core-seconds of some gathers and exponentials, which is what a model mostly does."""
    x, cells = np.linspace(0, 1, 50_000), np.random.default_rng(0).integers(50_000, size=50_000)
    began = time.process_time()
    with threadpool_limits(1):
        for _ in range(2000):
            np.exp(x[cells]) @ x
    return time.process_time() - began


def run(case: Case, seed: int, checkout: Path, output: Path, args: argparse.Namespace) -> dict:
    subprocess.run(
        [sys.executable, "-c", COMPILE, case.model, *case.options], cwd=checkout, check=True
    )
    catalog, before = args.folder / f"{case.catalog}.nc", yardstick()
    options = *case.options, "--seed", seed, "--cores", args.cores, "-o", output, "--overwrite"
    options += ("--galaxies", galaxy_prior(catalog)) if case.galaxies else ()
    cost = timed("fit", catalog, "--model", case.model, *options, cwd=checkout, limit=args.limit)
    return asdict(cost) | {"yardstick": (before + yardstick()) / 2}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    runs = runs.assign(cost=runs["core_seconds"] * runs["yardstick"].median() / runs["yardstick"])
    rows = {}
    for name, own in runs.groupby("case", sort=False):
        now, before = own[own["version"] == "now"], own[own["version"] == "before"]
        rows[name] = {
            "core-seconds": ", ".join(f"{each:.0f}" for each in now["cost"]),
            "seconds": now["seconds"].mean(),
            "GB": now["gigabytes"].max(),
            "converged": f"{(now['status'] == 0).sum()} of {len(now)}",
            "before": before["cost"].mean(),
            "before converged": (before["status"] == 0).all() if len(before) else "",
            "gain": before["cost"].mean() / now["cost"].mean(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lite", type=Path, help="the catalog gwtc3-lite")
    parser.add_argument("folder", type=Path, help="for the catalogs, the fits and their times")
    parser.add_argument("--before", type=Path, help="a checkout to run once on each case")
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES))
    parser.add_argument("--random", type=int, nargs="*", default=[], metavar="SEED")
    parser.add_argument("--seeds", type=int, nargs="*", default=[1, 2, 3])
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--limit", type=float, default=2400, help="core-seconds for each run")
    args = parser.parse_args()
    args.folder = args.folder.absolute()
    args.folder.mkdir(exist_ok=True)
    (log := args.folder / "runs.jsonl").touch()

    cases, makers = {name: CASES[name] for name in args.cases}, catalogs(args.lite)
    for case, make in map(random_case, args.random):
        cases[case.catalog], makers[case.catalog] = case, make
    plan = [("before", args.before, 1)] * bool(args.before) + [("now", ROOT, s) for s in args.seeds]
    for version, checkout, seed in plan:
        for name, case in cases.items():
            key = {"case": name, "version": version, "seed": seed}
            if any(key.items() <= json.loads(x).items() for x in log.read_text().splitlines()):
                continue
            if not (catalog := args.folder / f"{case.catalog}.nc").exists():
                makers[case.catalog]().save(catalog)
            found = run(case, seed, checkout, args.folder / f"{name}-{version}-{seed}.nc", args)
            with log.open("a") as file:
                print(json.dumps(key | found), file=file)
    found = table(pd.read_json(log, lines=True))
    print(found.to_string(float_format="{:.1f}".format, na_rep=""))
    print(f"Geometric mean of the gains: {np.exp(np.log(found['gain']).mean()):.1f}")


if __name__ == "__main__":
    main()
