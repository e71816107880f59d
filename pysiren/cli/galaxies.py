"""The command that makes a prior from a galaxy catalog."""

import argparse
from pathlib import Path

import pysiren
from pysiren.basics.errors import printable
from pysiren.cli.catalogs import split_mappings
from pysiren.cli.common import Commands, add_command, add_output, assignments, given

_NUMBERS = {
    "smooth": ("S", "the width in ln z of the smoothing (default: 0.02)"),
    "weighting": ("EPSILON", "hosts go as this power of luminosity (default: 1)"),
    "magnitude_limit": ("M", "to which the whole sky is complete (default: each pixel's median)"),
    "phi_star": ("PHI", "in h^3/Mpc^3 (default: from each pixel's own galaxies)"),
    "k_correction": ("C", "k(z) is C log10(1+z); -6 for the K band (default: 0)"),
    "z_cut": ("Z", "ignore the table above this redshift"),
    "Om": ("OM", "the matter density (default: 0.3065)"),
    "w0": ("W0", "dark energy's equation of state (default: -1)"),
    "wa": ("WA", "and its slope (default: 0)"),
}


def register(commands: Commands) -> None:
    parser = add_command(commands, "galaxies", _galaxies)
    add = parser.add_argument
    add("source", type=Path, metavar="FILE", help="a table of galaxies, or a prior of gwcosmo's")
    add_output(parser, "galaxies.nc")
    add("--nside", type=int, metavar="N", help="of the HEALPix pixels (default: 32)")
    for name, (metavar, text) in _NUMBERS.items():
        add(f"--{name.replace('_', '-')}", type=float, metavar=metavar, help=text)
    add(
        "--schechter",
        type=float,
        nargs=4,
        metavar=("ALPHA", "M_STAR", "M_BRIGHT", "M_FAINT"),
        help="at H0 = 100 (default: the K band's -1.09 -23.39 -27 -19)",
    )
    add(
        "--column",
        action="append",
        metavar="NAME=COLUMN",
        help="the table's own name for ra, dec, z, sigma_z or magnitude",
    )
    add("--label", metavar="PATH", help="the table inside its file, if that holds several")


def _galaxies(args: argparse.Namespace) -> None:
    """Build the prior on hosts along each line of sight from a galaxy catalog."""
    options = given(args, *_NUMBERS, "nside", "schechter", "label", "output", "overwrite")
    columns = args.column and assignments("--column", split_mappings(args.column))
    prior = pysiren.galaxies(args.source, columns=columns, **options)
    print(printable(f"Wrote {args.output} from {prior}."))
