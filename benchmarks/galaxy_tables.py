"""Time `pysiren galaxies` on ten million galaxies.

    python benchmarks/galaxy_tables.py [--format csv|fits] [--galaxies N] [OPTIONS OF THE COMMAND]

They cover the sky to magnitude 19, with a median redshift of 0.2. A fifth have spectroscopic
errors, and the rest photometric ones of 0.03 (1 + z), which cost more. The table is written to a
temporary folder first, which is not part of the time.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table
from prepare import write_text
from timing import timed


def write_galaxies(path: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    z = rng.gamma(4, 0.055, count)
    columns = {
        "ra": rng.uniform(0, 2 * np.pi, count),
        "dec": np.arcsin(rng.uniform(-1, 1, count)),
        "z": z,
        "sigma_z": rng.choice([0.0005, 0.03], count, p=[0.2, 0.8]) * (1 + z),
        "magnitude": 19 + np.log10(rng.uniform(1e-6, 1, count)) / 0.6,
    }
    if path.suffix == ".csv":
        write_text(path, pd.DataFrame(columns))
    else:
        Table(columns).write(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("--format", choices=("csv", "fits"), default="csv")
    parser.add_argument("--galaxies", type=int, default=10_000_000)
    args, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        write_galaxies(table := Path(folder, f"table.{args.format}"), args.galaxies)
        size = table.stat().st_size
        cost = timed("galaxies", table, *options, "-o", Path(folder, "galaxies.nc"))
    print(
        f"{args.galaxies:,} galaxies, {size / 1e9:.2f} GB of {args.format}: {cost}, "
        f"{cost.core_seconds:.0f} core-seconds"
    )


if __name__ == "__main__":
    main()
