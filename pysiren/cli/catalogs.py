"""The commands that build and show catalogs."""

import argparse
import re
from pathlib import Path

import pysiren
from pysiren.basics.files import check_output
from pysiren.cli.catalog_options import (
    ASSIGNMENT,
    add_catalog_options,
    keywords,
    save_catalog,
)
from pysiren.cli.common import Commands, add_command, assignments


def register(commands: Commands) -> None:
    parser = add_command(commands, "prepare", _prepare)
    add = parser.add_argument
    add("events", nargs="+", metavar="[NAME=]FILE", help="one event's samples, or a catalog")
    add("--injections", type=Path, metavar="FILE", help="by default, those of the catalog")
    add_catalog_options(parser)
    add(
        "--events",
        dest="event_list",
        metavar="LIST",
        help="gwtc3, gwtc3-snr11, gwtc3-snr10, or a table with name, far, snr",
    )
    add("--preselected", action="store_true", help="events of unknown FAR or SNR pass the cuts")
    add("--min-mass", type=float, metavar="M", help="least median lighter mass (default: 3)")
    add(
        "--mass-prior",
        action="append",
        metavar="[EVENT=]PRIOR",
        help="components, source-frame or chirp-mass",
    )
    add(
        "--spin-prior",
        action="append",
        metavar="[EVENT=]PRIOR",
        help="isotropic, ias, flat-chi-eff, aligned-flat or volumetric",
    )
    add(
        "--column",
        action="append",
        metavar="[EVENT=]NAME=COLUMN",
        help="the files' own name for a quantity, as in m1_det=m1z; NAME= ignores a column",
    )
    add("--injection-column", action="append", metavar="NAME=COLUMN", help="as --column")
    add("--injection-label", metavar="PATH", help="the table of injections inside their file")
    add(
        "--cosmology", metavar="NAME", help="for samples without detector-frame masses or distances"
    )
    add("--injection-cosmology", metavar="NAME", help="for injections, if not a Planck15")
    add("--n-generated", type=float, metavar="N", help="injections made, if the file does not say")
    add("--observing-time", type=float, metavar="YEARS", help="if the file does not say")

    parser = add_command(commands, "events", _events)
    parser.add_argument("catalog", type=Path, metavar="CATALOG")


def _prepare(args: argparse.Namespace) -> None:
    """Build a catalog from your own event samples and injections."""
    check_output(args.output, args.overwrite)
    named = [None if Path(text).exists() else ASSIGNMENT.fullmatch(text) for text in args.events]
    args.events = [m.groups() if m else text for m, text in zip(named, args.events, strict=True)]
    options = keywords(args)
    options["columns"] = _mappings("--column", options.pop("column", []))
    options["injection_columns"] = assignments(
        "--injection-column", split_mappings(options.pop("injection_column", []))
    )
    save_catalog(pysiren.prepare(**options), args)


def split_mappings(texts: list[str]) -> list[str]:
    """One option may hold several mappings, with commas between."""
    return [part for text in texts for part in re.split(r",(?=[^,]*=)", text)]


def _mappings(option: str, texts: list[str]) -> dict[str, dict[str, str]]:
    """By event, with "*" for all."""
    by_event: dict[str, list[str]] = {}
    for text in texts:
        event, rest = (
            text.split("=", 1) if split_mappings([text])[0].count("=") > 1 else ("*", text)
        )
        by_event.setdefault(event, []).append(rest)
    return {event: assignments(option, split_mappings(own)) for event, own in by_event.items()}


def _events(args: argparse.Namespace) -> None:
    """Show a catalog's events, their priors and its threshold."""
    print(pysiren.load_catalog(args.catalog).describe())
