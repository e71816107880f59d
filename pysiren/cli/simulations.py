"""The commands that simulate: `demo`, `simulate`, `study` and `forecast`."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import pysiren
from pysiren.basics.errors import PysirenError
from pysiren.basics.files import atomic_output, check_output
from pysiren.cli.common import (
    NOT_TO_BE_TRUSTED,
    Commands,
    add_accept,
    add_command,
    add_cores,
    add_output,
    assignments,
    given,
)
from pysiren.cli.model_options import add_model, chosen_options

if TYPE_CHECKING:
    from pandas import DataFrame

_FOR_CATALOGS = ("events", "measurement", "samples", "truth", "galaxy_table")
_FOR_INJECTIONS = ("for_events", "observing_time", "accept")


def register(commands: Commands) -> None:
    parser = add_command(commands, "demo", _demo)
    add = parser.add_argument
    add("-o", "--output", default="pysiren-demo", metavar="DIR", help="default: %(default)s")
    add("--overwrite", action="store_true", help="replace an earlier demo's files")
    add("--seed", type=int, default=1, metavar="N", help="default: %(default)s")
    add_cores(parser)

    parser = add_command(commands, "simulate", _simulate)
    add = parser.add_argument
    add(
        "population",
        metavar="PRESET|FILE.toml",
        help="demo or another preset, or your own file; or `injections`, for those alone",
    )
    add_output(parser, "catalog.nc")
    add("--events", type=int, metavar="N", help="default: the preset's number")
    add("--seed", type=int, metavar="N", help="default: a new one, which is stored")
    add("--truth", action="append", metavar="NAME=VALUE", help="change a true value")
    add("--measurement", help="quick, none or fisher")
    add("--samples", type=int, metavar="N", help="for each event")
    add("--injections", type=int, metavar="N", help="found ones; default: enough for the events")
    add("--snr", type=float, help="the network SNR that makes a detection")
    add(
        "--galaxy-table",
        type=Path,
        metavar="FILE.csv",
        help="put the events in galaxies, and write those that a survey sees",
    )
    detectors = parser.add_mutually_exclusive_group().add_argument
    detectors("--sensitivity", metavar="RUNS", help="O1 to O5, ET, CE or ET-CE; or O1+O2+O3")
    detectors("--noise", action="append", metavar="H1|L1|V1=FILE", help="your own noise curves")
    add_cores(parser)
    add = parser.add_argument_group("for injections alone").add_argument
    add("--for-events", type=Path, metavar="CATALOG", help="write its loud events with them")
    add("--observing-time", type=float, metavar="YEARS", help="known for O1 to O3")
    add_accept(parser)

    parser = add_command(commands, "study", _study)
    add = parser.add_argument
    add("study", type=Path, metavar="STUDY.toml")
    add("-o", "--output", type=Path, metavar="DIR", help="default: the study's name")
    add("--scheduler", metavar="ADDRESS", help="use this running Dask scheduler")
    add_cores(parser)

    parser = add_command(commands, "forecast", _forecast)
    add = parser.add_argument
    add("--network", required=True, metavar="NAME", help="O4, O5, ET, CE or ET+CE")
    add("--years", type=float, required=True, metavar="T", help="of observing")
    add("-o", "--output", type=Path, metavar="DIR", help="default: forecast")
    add("--population", metavar="PRESET|FILE.toml", help="default: the model, at a preset's values")
    add("--truth", action="append", metavar="NAME=VALUE", help="change a true value, or R0")
    add("--catalogs", type=int, metavar="N", help="how many to simulate and fit (default: 4)")
    add("--events", type=int, metavar="N", help="keep at most the loudest N (default: 10,000)")
    add("--snr", type=float, help="the network SNR that makes a detection (default: 10)")
    add("--samples", type=int, metavar="N", help="for each event; default: enough for the events")
    add("--injections", type=int, metavar="N", help="found ones; default: enough for the events")
    add("--seed", type=int, metavar="N", help="of the first catalog (default: 1)")
    add("--scheduler", metavar="ADDRESS", help="use this running Dask scheduler")
    add_cores(parser)
    add_model(parser)


def _demo(args: argparse.Namespace) -> int:
    """Simulate a GWTC-3-sized catalog, fit it, and write a report."""
    fit = pysiren.demo(args.output, **given(args, "seed", "overwrite", "cores"))
    return 0 if fit.converged else NOT_TO_BE_TRUSTED


def _simulate(args: argparse.Namespace) -> None:
    """Simulate a catalog and its injections, or injections alone."""
    check_output(args.output, args.overwrite)
    alone = args.population == "injections"
    for name in given(args, *(_FOR_CATALOGS if alone else _FOR_INJECTIONS)):
        option, goes = name.replace("_", "-"), "does not go" if alone else "goes only"
        raise PysirenError(f"--{option} {goes} with `simulate injections`.")
    if args.noise:
        args.sensitivity = assignments("--noise", args.noise)
    options = given(args, "sensitivity", "snr", "injections", "seed", "observing_time")
    if not alone:
        truths = assignments("--truth", args.truth or [])
        options |= given(args, "events", "measurement", "samples", "cores")
        if args.galaxy_table:
            _check_galaxy_table(args)
            options["galaxies"] = True
        catalog = pysiren.simulate(args.population, truths, **options)  # type: ignore[arg-type]
    elif not options.keys() >= {"sensitivity", "snr"}:
        raise PysirenError("Injections alone need --snr, and --sensitivity or --noise.")
    elif args.for_events:
        catalog = pysiren.with_simulated_injections(
            args.for_events, **options, **given(args, "accept")
        )
    elif args.output.suffix.lower() != ".csv":
        raise PysirenError("Without --for-events, injections go in a table: end -o in .csv.")
    else:
        table = pysiren.simulate_injections(**options)
        _write_table(table, "found injections", args.output, args.overwrite)
        return
    catalog.save(args.output, args.overwrite)
    print(f"Wrote {args.output}: {catalog}")
    if args.galaxy_table:
        table = pysiren.simulated_galaxies(catalog)
        _write_table(table, "galaxies", args.galaxy_table, args.overwrite)
        words = ["pysiren", "galaxies", str(args.galaxy_table)]
        for name, value in catalog.provenance["galaxy_options"].items():
            words.append(f"--{name.replace('_', '-')}={value}")
        print(f"Build their prior with:\n  {shlex.join(words)} -o galaxies.nc")


def _check_galaxy_table(args: argparse.Namespace) -> None:
    if args.galaxy_table.suffix.lower() != ".csv":
        raise PysirenError("The galaxies go in a table: end --galaxy-table in .csv.")
    if check_output(args.galaxy_table, args.overwrite).resolve() == args.output.resolve():
        raise PysirenError("The catalog and the galaxy table need different names.")


def _write_table(table: DataFrame, rows: str, path: Path, overwrite: bool) -> None:
    with atomic_output(path, overwrite) as scratch:
        table.to_csv(scratch, index=False)
    print(f"Wrote {path}: {len(table):,} {rows}.")


def _study(args: argparse.Namespace) -> int:
    """Fit a grid of catalogs, models and seeds, and collect one table."""
    found = pysiren.study(args.study, **given(args, "output", "scheduler", "cores"))
    print(found)
    return 1 if len(found.failures) else 0 if found.converged else NOT_TO_BE_TRUSTED


def _forecast(args: argparse.Namespace) -> int:
    """Say how well a future network will measure the cosmology."""
    found = pysiren.forecast(
        args.network,
        args.years,
        args.model,
        truths=assignments("--truth", args.truth or []),  # type: ignore[arg-type]
        **given(args, "output", "population", "catalogs", "events", "snr", "samples"),
        **given(args, "injections", "seed", "scheduler", "cores"),
        **chosen_options(args),
    )
    print(found)
    return 0 if found.study.converged else NOT_TO_BE_TRUSTED
