"""The commands that bring data in and out."""

import argparse
import re
from pathlib import Path
from typing import Any

import pysiren
from pysiren.basics.errors import PysirenError
from pysiren.basics.files import check_output
from pysiren.cli.common import Commands, add_accept, add_command, add_output

_ASSIGNMENT = re.compile(r"([^=(/]+)=(.+)")


def register(commands: Commands) -> None:
    parser = add_command(commands, "data", _data)
    parser.add_argument(
        "name", metavar="NAME", help="gwtc3-lite, gwtc3, gwtc3-snr11, gwtc3-snr10, gwtc4 or gwtc5"
    )
    add = parser.add_argument
    add("--from", dest="source", type=Path, metavar="DIR", help="use the files in this folder")
    add("--cache", type=Path, metavar="DIR", help="where downloads go")
    add("--discard-raw", action="store_true", help="delete each download once it has been read")
    _add_shared_options(parser)

    parser = add_command(commands, "prepare", _prepare)
    add = parser.add_argument
    add("events", nargs="+", metavar="[NAME=]EVENT_FILE", help="one file of samples for each event")
    add("--injections", type=Path, required=True, metavar="FILE")
    _add_shared_options(parser)
    add(
        "--events",
        dest="event_list",
        metavar="LIST",
        help="gwtc3, gwtc3-snr11, gwtc3-snr10, or a table with name, far, snr",
    )
    add("--preselected", action="store_true", help="events of unknown FAR or SNR pass the cuts")
    add("--min-mass", type=float, metavar="M", help="least median lighter mass (default: 3)")
    add("--mass-prior", action="append", metavar="[EVENT=]PRIOR", help="components or chirp-mass")
    add(
        "--cosmology", metavar="NAME", help="for samples without detector-frame masses or distances"
    )
    add("--injection-cosmology", metavar="NAME", help="for injections, if not a Planck15")
    add("--n-generated", type=float, metavar="N", help="injections made, if the file does not say")
    add("--observing-time", type=float, metavar="YEARS", help="if the file does not say")

    parser = add_command(commands, "events", _events)
    parser.add_argument("catalog", type=Path, metavar="CATALOG")

    parser = add_command(commands, "export", _export)
    parser.add_argument("fit", type=Path, metavar="FIT")
    add_output(parser, "draws.csv|popsummary.h5")


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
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
    add("--exclude", action="extend", nargs="+", metavar="EVENT", help="leave these events out")
    add_accept(parser)


def _data(args: argparse.Namespace) -> None:
    """Build the catalog of a public data set."""
    check_output(args.output, args.overwrite)
    _save(pysiren.data(**_options(args)), args)


def _prepare(args: argparse.Namespace) -> None:
    """Build a catalog from your own event samples and injections."""
    check_output(args.output, args.overwrite)
    named = [None if Path(text).exists() else _ASSIGNMENT.fullmatch(text) for text in args.events]
    args.events = [m.groups() if m else text for m, text in zip(named, args.events, strict=True)]
    _save(pysiren.prepare(**_options(args)), args)


def _events(args: argparse.Namespace) -> None:
    """Show a catalog's events, their priors and its threshold."""
    print(pysiren.load_catalog(args.catalog).describe())


def _export(args: argparse.Namespace) -> None:
    """Write a fit's draws as CSV or as popsummary HDF5, by the output's ending."""
    pysiren.export(args.fit, args.output, args.overwrite)


def _save(catalog: pysiren.Catalog, args: argparse.Namespace) -> None:
    catalog.save(args.output, args.overwrite)
    print(f"{catalog.describe()}\nWrote {args.output}.")


def _options(args: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, as the keywords of the Python function."""
    ours = ("run", "output", "overwrite")
    options = {name: v for name, v in vars(args).items() if name not in ours and v is not None}
    for name in options.keys() & {"distance_prior", "mass_prior", "label"}:
        options[name] = _per_event(name, options[name])
    return options


def _per_event(option: str, texts: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in texts:
        event, value = match.groups() if (match := _ASSIGNMENT.fullmatch(text)) else ("*", text)
        if values.setdefault(event, value) != value:
            raise PysirenError(
                f"--{option.replace('_', '-')} is given as both {values[event]} and {value}. "
                "Name the event that each is for, as EVENT=VALUE."
            )
    return values
