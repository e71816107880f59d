"""The commands that make catalogs."""

import argparse
from pathlib import Path

import pysiren
from pysiren.cli.common import Commands, add_command, add_output
from pysiren.files import check_output


def register(commands: Commands) -> None:
    parser = add_command(commands, "data", _data)
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--from", dest="source", type=Path, metavar="DIR")
    add_output(parser, "catalog.nc")


def _data(args: argparse.Namespace) -> None:
    """Build the catalog of a public data set."""
    check_output(args.output, args.overwrite)
    pysiren.data(args.name, source=args.source).save(args.output, args.overwrite)
