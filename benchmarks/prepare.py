"""Time `pysiren prepare` on 250 events of 20,000 samples and 2 million injections.

    python benchmarks/prepare.py [--format hdf5|json|text] [--events N] [--injections N]

The HDF5 files are as wide as the releases', and every injection is found, which is the worst case.
The inputs, up to 4 GB, are written to a temporary folder first and are not part of the time.
"""

import argparse
import tempfile
from pathlib import Path

import h5py
import numpy as np
import orjson
import pandas as pd
from timing import timed

SAMPLES = 20_000
PRIOR = "UniformSourceFrame(minimum=10, maximum=10000, cosmology='Planck15_LAL')"
SUFFIXES = {"hdf5": "h5", "json": "json", "text": "dat"}


def draw(rng: np.random.Generator, count: int, **ranges: tuple[float, float]) -> pd.DataFrame:
    return pd.DataFrame({name: rng.uniform(*bounds, count) for name, bounds in ranges.items()})


def write_text(path: Path, table: pd.DataFrame) -> None:
    rows = orjson.dumps(np.ascontiguousarray(table), option=orjson.OPT_SERIALIZE_NUMPY)
    path.write_bytes(",".join(table).encode() + b"\n" + rows[2:-2].replace(b"],[", b"\n"))


def write_event(path: Path, rng: np.random.Generator) -> None:
    spins = {f"{name}_{i}": (0, 0.99) for name in ("a", "cos_tilt") for i in "12"}
    others = {f"other_{i}": (0, 1) for i in range(53 if path.suffix == ".h5" else 8)}
    masses = {"mass_1": (40, 50), "mass_2": (20, 40), "luminosity_distance": (500, 3000)}
    table = draw(rng, SAMPLES, **masses, **spins, **others)
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["C00:Mixed/posterior_samples"] = table.to_records(index=False)
            file["C00:Mixed/priors/analytic/luminosity_distance"] = [PRIOR.encode()]
    elif path.suffix == ".json":
        content = {"posterior": {"__dataframe__": True, "content": table.to_dict("list")}}
        path.write_bytes(orjson.dumps(content))
    else:
        write_text(path, table)


def write_injections(path: Path, rng: np.random.Generator, count: int) -> None:
    spins = {f"spin{i}{axis}": (-0.5, 0.5) for i in "12" for axis in "xyz"}
    drawn = {"mass1_source": (20, 90), "mass2_source": (5, 20), "redshift": (0.1, 1.5), **spins}
    table = draw(rng, count, **drawn, weights=(0.5, 2), **{"_".join(["lnpdraw", *drawn]): (-9, -5)})
    if path.suffix == ".dat":
        write_text(path, table.assign(far=0.5))
        return
    searches = {f"search{i}_far": (0, 1) for i in range(9)}
    table = table.join(draw(rng, count, **searches, **{f"other_{i}": (0, 1) for i in range(20)}))
    with h5py.File(path, "w") as file:
        file["events"] = table.to_records(index=False)


def write_inputs(events: list[Path], injections: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    write_injections(injections, rng, count)
    for path in events:
        write_event(path, rng)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--format", choices=SUFFIXES, default="hdf5")
    parser.add_argument("--events", type=int, default=250)
    parser.add_argument("--injections", type=int, default=2_000_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        events = [Path(folder, f"event-{i}.{SUFFIXES[args.format]}") for i in range(args.events)]
        injections = Path(folder, "injections.dat" if args.format == "text" else "injections.h5")
        write_inputs(events, injections, args.injections)
        size = sum(path.stat().st_size for path in (*events, injections))
        options = "--distance-prior source-frame --far 1 --preselected"
        options += " --n-generated 1e9 --observing-time 3"
        output = Path(folder, "catalog.nc")
        cost = timed("prepare", *events, *options.split(), "--injections", injections, "-o", output)
    print(
        f"{args.events} events × {SAMPLES:,} samples, {args.injections:,} injections, "
        f"{size / 1e9:.1f} GB of {args.format}: {cost}"
    )


if __name__ == "__main__":
    main()
