"""A `fullpop` fit of a simulated catalog, and its cost in values of gwcosmo's likelihood.

Make the catalog with `pysiren simulate gwtc5-like`. Run nothing else meanwhile.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import outcome, timed_fit

import pysiren

HUBBLE_CONSTANTS = (60, 65, 70, 75, 80)


def gwcosmo_values(
    python: Path, path: Path, hubble_constants: Iterable[float], *options: str | Path
) -> dict[str, Any]:
    """What `gwcosmo_values.py` finds, when that Python runs it."""
    script = Path(__file__).with_name("gwcosmo_values.py")
    command = [python, script, path, *map(str, hubble_constants), *options]
    log = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return json.loads(log.splitlines()[-1])


def gwcosmo_core_seconds(python: Path, path: Path) -> float:
    """For one value. The two codes' curves in H0 are printed, to show that the work is the same."""
    truths = dict(pysiren.load_catalog(path).truths)
    theirs = gwcosmo_values(python, path, HUBBLE_CONSTANTS)
    ours = pysiren.loglike(path, "fullpop", pd.DataFrame(truths | {"H0": HUBBLE_CONSTANTS}))
    for name, found in ("gwcosmo", theirs), ("pysiren", ours):
        curve = np.array(found["log_likelihood"])
        print(f"{name}: ln L at H0 = {HUBBLE_CONSTANTS}: {(curve - curve.mean()).round(2)}")
    return theirs["core_seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog", type=Path)
    parser.add_argument("python", type=Path, help="of an environment that has gwcosmo")
    parser.add_argument("--seeds", type=int, nargs="*", default=[1, 2, 3])
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the fits")
    args = parser.parse_args()

    theirs = gwcosmo_core_seconds(args.python, args.catalog)
    print(f"gwcosmo: {theirs:.2f} core-seconds a value", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for seed in args.seeds:
            cost, fit = timed_fit(args.catalog, "fullpop", seed, args.keep or Path(scratch))
            values = (
                f"{cost.core_seconds:.0f} core-seconds, {cost.core_seconds / theirs:.0f} values"
            )
            print(f"seed {seed}: {cost}, {values}; {outcome(fit)}", flush=True)


if __name__ == "__main__":
    main()
