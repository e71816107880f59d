"""Fits of odd catalogs, and each command that reads a fit, from the shell and from Python."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

from cases import uneven
from timing import outcome, timed, timed_fit

import pysiren

simulate = partial(pysiren.simulate, "demo", seed=7)
# It shares its program with two-spin, and can take hours.
MODELS = [name for name in pysiren.list_models() if name != "two-spin-table1"]


CATALOGS = {
    "one-event": partial(simulate, events=1),
    "five-events": partial(simulate, events=5),
    "no-error": partial(simulate, events=40, measurement="none"),
    "uneven": uneven,
}


def time_commands(fit: Path, folder: Path) -> None:
    """Python's time leaves out starting up, but not reading the files."""
    catalog, points, loaded = folder / "catalog.nc", folder / "points.csv", pysiren.load_fit(fit)
    loaded.catalog.save(catalog, overwrite=True)
    loaded.points(20).to_csv(points)
    model = loaded.model.name

    def writing(function: str, output: str, *arguments: object) -> tuple[list[object], partial]:
        call = partial(getattr(pysiren, function), *arguments, folder / output, overwrite=True)
        return [function, *arguments, "-o", folder / output, "--overwrite"], call

    for command, call in [
        (["events", catalog], lambda: pysiren.load_catalog(catalog).describe()),
        (
            ["loglike", catalog, "--model", model, "--at", points],
            partial(pysiren.loglike, catalog, model, points),
        ),
        (["summary", fit], partial(pysiren.summary, fit)),
        (["influence", fit], partial(pysiren.influence, fit)),
        (["compare", fit], partial(pysiren.compare, [fit])),
        writing("export", "draws.csv", fit),
        writing("plot", "masses.png", "masses", fit),
        writing("report", "report.html", fit),
    ]:
        cost, began = timed(*command), time.perf_counter()
        call()
        print(f"{command[0]}: {cost}; in Python {time.perf_counter() - began:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", default=MODELS)
    parser.add_argument("--catalogs", nargs="*", choices=CATALOGS, default=list(CATALOGS))
    parser.add_argument("--commands", type=Path, nargs="*", default=[], metavar="FIT")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.catalogs:
            CATALOGS[name]().save(catalog := Path(scratch, f"{name}.nc"))
            for model in args.models:
                cost, fit = timed_fit(catalog, model, 1, Path(scratch))
                print(f"{name}, {model}: {cost}; {outcome(fit)}", flush=True)
        for path in args.commands:
            print(path)
            time_commands(path, Path(scratch))


if __name__ == "__main__":
    main()
