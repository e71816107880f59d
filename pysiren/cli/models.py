"""The commands about models themselves."""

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
    add_output,
    given,
)
from pysiren.cli.model_options import add_model, add_model_options, chosen_model


def register(commands: Commands) -> None:
    parser = add_command(commands, "models", _models)
    parser.add_argument("model", nargs="?", help="show this model's parameters")
    add_model_options(parser)

    parser = add_command(commands, "new-model", _new_model)
    parser.add_argument("name")
    parser.add_argument(
        "--like", dest="model", required=True, metavar="MODEL", help="the model to start from"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing files")
    add_model_options(parser)

    parser = add_command(commands, "check", _check)
    parser.add_argument("catalog", type=Path)
    add_model(parser)
    parser.add_argument("--plot", type=Path, metavar="prior.png", help="the prior's populations")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing plot")
    add_cores(parser)

    parser = add_command(commands, "stan", _stan)
    parser.add_argument("catalog", type=Path)
    add_model(parser)
    add_output(parser, "FOLDER")
    add_accept(parser)
    add_cores(parser)


def _models(args: argparse.Namespace) -> None:
    """List the built-in models, or one model's parameters."""
    rows = chosen_model(args).described() if args.model else pysiren.list_models()
    width = max(map(len, rows))
    print(printable("\n".join(f"{name:{width}}  {text}" for name, text in rows.items())))


def _new_model(args: argparse.Namespace) -> None:
    """Write a model's Stan file, to edit."""
    stan = pysiren.new_model(args.name, chosen_model(args), args.overwrite)
    print(f"Wrote {stan}. Edit it, then check and fit it with --model {stan}.")
    if stan.with_suffix(".toml").exists():
        print(f"Its other options are in {stan.with_suffix('.toml')}.")


def _check(args: argparse.Namespace) -> int:
    """Test a model's densities over its prior, before waiting for a fit."""
    model = chosen_model(args)  # first, so that a syntax error waits for nothing else
    found = pysiren.check(args.catalog, model, **given(args, "plot", "overwrite", "cores"))
    print(found)
    return 0 if found.ok else NOT_TO_BE_TRUSTED


def _stan(args: argparse.Namespace) -> None:
    """Write a program, its data and starting values, for Stan without pysiren."""
    model, options = chosen_model(args), given(args, "accept", "overwrite", "cores")
    paths = pysiren.stan(args.catalog, model, args.output, **options)
    print(f"Wrote {', '.join(map(str, paths))}.")
