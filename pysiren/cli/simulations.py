"""The commands that simulate: `demo` and `simulate`."""

import argparse
from pathlib import Path

import pysiren
from pysiren.cli.common import NOT_CONVERGED, Commands, add_command, add_output
from pysiren.files import check_output


def demo(args: argparse.Namespace) -> int:
    """Simulate a GWTC-3-sized catalog, fit it, and compare H0 with the truth."""
    fit = pysiren.demo(args.output, seed=args.seed, overwrite=args.overwrite)
    return 0 if fit.converged else NOT_CONVERGED


def simulate(args: argparse.Namespace) -> None:
    """Simulate a catalog with measurement errors, and its injections."""
    check_output(args.output, args.overwrite)
    catalog = pysiren.simulate(args.preset, events=args.events, seed=args.seed)
    catalog.save(args.output, args.overwrite)
    print(f"Wrote {args.output}: {catalog}")


def register(commands: Commands) -> None:
    parser = add_command(commands, "demo", demo)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("pysiren-demo"),
        metavar="DIR",
        help="the folder for the catalog, the fit and the plot (default: %(default)s)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier demo's files")
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="default: %(default)s")

    parser = add_command(commands, "simulate", simulate)
    parser.add_argument("preset", metavar="PRESET", help="the population to simulate: demo")
    parser.add_argument("--events", type=int, metavar="N", help="default: the preset's number")
    parser.add_argument("--seed", type=int, metavar="N", help="default: a new one, which is stored")
    add_output(parser, "catalog.nc")
