"""The commands that take a fit to a paper: its checks, its tables and its data release."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pysiren
from pysiren.basics.errors import printable
from pysiren.cli.common import (
    NOT_TO_BE_TRUSTED,
    Commands,
    add_command,
    add_cores,
    add_output,
    assignments,
    given,
)

if TYPE_CHECKING:
    import pandas as pd


def register(commands: Commands) -> None:
    parser = add_command(commands, "reweight", _reweight)
    parser.add_argument("fit", type=Path)
    parser.add_argument(
        "--prior",
        action="append",
        required=True,
        metavar="NAME=PRIOR",
        help="such as 'H0=log-uniform(20,140)'",
    )
    add_output(parser, "other.nc")
    parser.add_argument("--seed", type=int, help="for the choice of draws (default 0)")
    add_cores(parser)

    parser = add_command(commands, "sensitivity", _sensitivity)
    parser.add_argument("fit", type=Path)

    parser = add_command(commands, "influence", _influence)
    parser.add_argument("fit", type=Path)
    parser.add_argument("--parameter", metavar="NAME", help="default: the first free H0")
    parser.add_argument("--probability", type=float, help="of the interval (0.9)")

    parser = add_command(commands, "predictive", _predictive)
    parser.add_argument("fit", type=Path)
    add_cores(parser)

    parser = add_command(commands, "table", _table)
    add = parser.add_argument
    add("fits", type=Path, nargs="+", metavar="fit")
    add_output(parser, "table.tex|table.md|table.csv", required=False)
    add("--parameter", action="append", dest="parameters", metavar="NAME", help="default: all")
    add("--probability", type=float, help="of the intervals (0.9)")
    add_cores(parser)

    parser = add_command(commands, "export", _export)
    parser.add_argument("fit", type=Path)
    add_output(parser, "draws.csv|popsummary.h5")
    parser.add_argument(
        "--draws", type=int, help="how many have rates and event samples in popsummary (200)"
    )
    add_cores(parser)


def _reweight(args: argparse.Namespace) -> int:
    """Turn a fit into one with other priors, without sampling again."""
    priors = assignments("--prior", args.prior)
    fit = pysiren.reweight(args.fit, priors, **given(args, "seed", "cores", "output", "overwrite"))
    print(fit.summary())
    return 0 if fit.converged else NOT_TO_BE_TRUSTED


def _sensitivity(args: argparse.Namespace) -> None:
    """Print how the priors and their bounds shape each parameter."""
    _show(args.fit, pysiren.sensitivity, "{:.2f}")


def _influence(args: argparse.Namespace) -> None:
    """Print how leaving out each event would move H0 and its interval."""
    _show(args.fit, pysiren.influence, "{:.2f}", **given(args, "parameter", "probability"))


def _predictive(args: argparse.Namespace) -> None:
    """Test the observed masses, distances and spins against those that a fit predicts."""
    _show(args.fit, pysiren.predictive, "{:.4g}", cores=args.cores)


def _show(path: Path, check: Callable[..., pd.DataFrame], number: str, **options: object) -> None:
    table = check(fit := pysiren.load_fit(path), **options)
    if not fit.converged:
        print("The fit has NOT CONVERGED: do not quote these numbers.")
    print(printable(table.to_string(float_format=number.format, na_rep="")))


def _table(args: argparse.Namespace) -> None:
    """Write results, priors and Bayes factors as LaTeX, Markdown or CSV; or print them."""
    options = given(args, "parameters", "probability", "overwrite", "cores")
    table = pysiren.table(args.fits, args.output, **options)
    print(f"Wrote {args.output}." if args.output else table)


def _export(args: argparse.Namespace) -> None:
    """Write a fit's draws as CSV, or as popsummary HDF5 with rates and event samples."""
    pysiren.export(args.fit, args.output, **given(args, "overwrite", "draws", "cores"))
