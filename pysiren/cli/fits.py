"""The commands that fit models and read fits."""

import argparse
from pathlib import Path

import pysiren
from pysiren.basics.errors import printable
from pysiren.cli.common import (
    NOT_TO_BE_TRUSTED,
    Commands,
    add_accept,
    add_command,
    add_cores,
    add_exclude,
    add_output,
    given,
)
from pysiren.cli.model_options import add_model, chosen_model


def register(commands: Commands) -> None:
    parser = add_command(commands, "fit", _fit)
    parser.add_argument("catalog", type=Path)
    add_model(parser)
    add_output(parser, "fit.nc")
    parser.add_argument("--seed", type=int, help="the same seed gives the same fit")
    parser.add_argument("--chains", type=int, help="default 4")
    parser.add_argument("--max-draws", type=int, help="for each chain; default 10,000")
    parser.add_argument("--min-ess", type=int, help="effective draws of each H0; default 400")
    parser.add_argument("--no-compress", action="store_true", help="sample on all samples (slow)")
    add_exclude(parser)
    add_accept(parser)
    add_cores(parser)

    parser = add_command(commands, "loglike", _loglike)
    parser.add_argument("catalog", type=Path)
    add_model(parser)
    parser.add_argument("--at", type=Path, required=True, metavar="points.csv")
    add_cores(parser)

    parser = add_command(commands, "summary", _summary)
    parser.add_argument("fit", type=Path)
    parser.add_argument("--probability", type=float, default=0.9, help="of the intervals (0.9)")
    parser.add_argument("--hdi", action="store_true", help="modes and narrowest intervals")

    parser = add_command(commands, "compare", _compare)
    parser.add_argument("fits", type=Path, nargs="+", metavar="fit")
    parser.add_argument("--points", type=int, help="estimate each evidence anew, from so many")
    add_cores(parser)

    parser = add_command(commands, "report", _report)
    parser.add_argument("fits", type=Path, nargs="+", metavar="fit")
    add_output(parser, "report.html")
    add_cores(parser)

    parser = add_command(commands, "plot", _plot)
    parser.add_argument("figure", help="such as hubble, corner or masses; a wrong name lists all")
    parser.add_argument("fits", type=Path, nargs="+", metavar="fit")
    add_output(parser, "figure.pdf|figure.png")
    parser.add_argument("--names", nargs="+", metavar="NAME", help="of corner, trace or rank")
    parser.add_argument("--variable", help="of distribution, such as m2 or chi_eff")
    parser.add_argument("--size", type=float, nargs=2, metavar=("WIDTH", "HEIGHT"), help="inches")
    add_cores(parser)


def _fit(args: argparse.Namespace) -> int:
    """Infer H0 and the population from a catalog."""
    model = chosen_model(args)  # first, so that a syntax error waits for nothing else
    fit = pysiren.fit(
        args.catalog,
        model,
        compress=not args.no_compress,
        **given(args, "seed", "chains", "max_draws", "min_ess", "exclude", "accept"),
        **given(args, "cores", "output", "overwrite"),
    )
    print(fit.summary())
    return 0 if fit.converged else NOT_TO_BE_TRUSTED


def _loglike(args: argparse.Namespace) -> None:
    """Print the exact ln L and its variance at given points, as CSV."""
    table = pysiren.loglike(args.catalog, chosen_model(args), args.at, cores=args.cores)
    print(table.to_csv(index=False, float_format="%.10g", na_rep="nan"), end="")


def _summary(args: argparse.Namespace) -> None:
    """Print a fit's result, and whether to trust it."""
    print(pysiren.summary(args.fit, args.probability, args.hdi))


def _compare(args: argparse.Namespace) -> None:
    """Print each fit's evidence, and its Bayes factor over the first."""
    table = pysiren.compare(args.fits, **given(args, "points", "cores"))
    table["converged"] = table["converged"].map({True: "yes", False: "NOT CONVERGED"})
    print(printable(table.to_string(float_format="{:.2f}".format, na_rep="too few draws")))


def _report(args: argparse.Namespace) -> None:
    """Write one HTML page about one or several fits."""
    pysiren.report(args.fits, args.output, **given(args, "overwrite", "cores"))
    print(f"Wrote {args.output}.")


def _plot(args: argparse.Namespace) -> None:
    """Write one of the report's figures as PDF or PNG."""
    options = given(args, "names", "variable", "size", "overwrite", "cores")
    pysiren.plot(args.figure, args.fits, args.output, **options)
    print(f"Wrote {args.output}.")
