"""The command that builds a public data set."""

import argparse
from functools import partial
from pathlib import Path

import pysiren
from pysiren.basics.files import check_output
from pysiren.cli.catalog_options import add_catalog_options, keywords, save_catalog
from pysiren.cli.common import Commands, add_command


def register(commands: Commands) -> None:
    parser = add_command(commands, "data", _data)
    parser.add_argument(
        "name",
        metavar="NAME",
        help="gwtc3-lite, gwtc3, gwtc3-snr11, gwtc3-snr10, gwtc4, gwtc5, gwtc4-cosmology or "
        "gwtc5-cosmology",
    )
    add = parser.add_argument
    add("--from", dest="source", type=Path, metavar="DIR", help="use the files in this folder")
    add("--cache", type=Path, metavar="DIR", help="where downloads go")
    raw = partial(parser.add_mutually_exclusive_group().add_argument, dest="discard_raw")
    raw("--discard-raw", action="store_const", const=True, help="delete each download once read")
    raw("--keep-raw", action="store_const", const=False, help="keep the downloads instead")
    add_catalog_options(parser)


def _data(args: argparse.Namespace) -> None:
    """Build the catalog of a public data set."""
    check_output(args.output, args.overwrite)
    save_catalog(pysiren.data(**keywords(args)), args)
