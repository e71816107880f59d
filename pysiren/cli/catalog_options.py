"""What the commands that build a catalog share."""

import argparse
import re
from typing import Any

import pysiren
from pysiren.basics.errors import PysirenError
from pysiren.cli.common import add_accept, add_exclude, add_output

ASSIGNMENT = re.compile(r"([^=(/]+)=(.+)")


def add_catalog_options(parser: argparse.ArgumentParser) -> None:
    add_output(parser, "catalog.nc")
    add = parser.add_argument
    add(
        "--distance-prior",
        action="append",
        metavar="[EVENT=]PRIOR",
        help="euclidean or source-frame: for files that do not settle it, or for one event",
    )
    add("--label", action="append", metavar="[EVENT=]LABEL", help="the analysis to use")
    add("--far", type=float, metavar="PER_YEAR", help="keep events and injections below this FAR")
    add("--snr", type=float, help="keep events and injections from this network SNR up")
    add_exclude(parser)
    add("--samples", type=int, metavar="N", help="keep at most this many samples of each event")
    add("--seed", type=int, metavar="N", help="for the choice of samples (default: 1)")
    add_accept(parser)


def save_catalog(catalog: pysiren.Catalog, args: argparse.Namespace) -> None:
    catalog.save(args.output, args.overwrite)
    print(f"{catalog.describe()}\nWrote {args.output}.")


def keywords(args: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, as the keywords of the Python function."""
    ours = ("run", "output", "overwrite")
    options = {name: v for name, v in vars(args).items() if name not in ours and v is not None}
    for name in options.keys() & {"distance_prior", "mass_prior", "spin_prior", "label"}:
        options[name] = _per_event(name, options[name])
    return options


def _per_event(option: str, texts: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in texts:
        event, value = match.groups() if (match := ASSIGNMENT.fullmatch(text)) else ("*", text)
        if values.setdefault(event, value) != value:
            raise PysirenError(
                f"--{option.replace('_', '-')} is given as both {values[event]} and {value}. "
                "Name the event that each is for, as EVENT=VALUE."
            )
    return values
