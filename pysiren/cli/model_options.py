"""The options that every command which takes a model shares."""

import argparse
from typing import TYPE_CHECKING, Any

import pysiren
from pysiren.basics.errors import PysirenError
from pysiren.cli.common import assignments

if TYPE_CHECKING:
    from pysiren.models.model import Model


def add_model(parser: argparse.ArgumentParser) -> None:
    """Add `--model` and its options."""
    parser.add_argument("--model", required=True, help="a name, a .stan file or a .toml file")
    add_model_options(parser)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model options", argument_default=argparse.SUPPRESS)
    add = group.add_argument
    add("--split-h0", action="store_true", help="one H0 each for masses, spins and redshifts")
    add("--own-h0", action="append", metavar="FEATURE", help="such as spin, peak or mass+spin")
    add("--evolving-peak", action="store_true", help="let the peak move with redshift")
    add("--fix", action="append", metavar="NAME=VALUE", help="hold a parameter at a value")
    add("--prior", action="append", metavar="NAME=PRIOR", help="such as 'H0=log-uniform(20,140)'")
    add("--free", action="append", metavar="NAME", help="sample a fixed parameter, such as Om")
    add("--guard", help="smooth (the default), cut, effective-samples or lvk")
    add("--max-variance", type=float, metavar="V", help="where the guard acts (default 4)")
    add(
        "--galaxies",
        metavar="FILE",
        help="from `pysiren galaxies`, or a line-of-sight file of gwcosmo",
    )
    add("--bright-siren", metavar="FILE", help="distance samples, or GW170817 to download those")
    add("--host-velocity", type=float, nargs=2, metavar=("V", "ERROR"), help="in km/s")
    add("--siren-distance-prior", metavar="PRIOR", help="if the file does not record it")
    add("--siren-h0", metavar="NAME", help="the H0 that the siren constrains, if there are several")


def chosen_model(args: argparse.Namespace) -> Model:
    """The model that the command line describes."""
    return pysiren.load_model(args.model, **chosen_options(args))


def chosen_options(args: argparse.Namespace) -> dict[str, Any]:
    given = vars(args)
    plain = ("split_h0", "own_h0", "evolving_peak", "free", "guard", "max_variance", "siren_h0")
    options: Any = {key: given[key] for key in (*plain, "galaxies") if key in given}
    options["fix"] = assignments("--fix", given.get("fix", []))
    options["priors"] = assignments("--prior", given.get("prior", []))
    host = given.get("host_velocity"), given.get("siren_distance_prior")
    if "bright_siren" in given:
        options["bright_sirens"] = [pysiren.bright_siren(args.bright_siren, *host)]
    elif any(host):
        raise PysirenError("--host-velocity and --siren-distance-prior go with --bright-siren.")
    return options
