"""What the command modules share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pysiren.basics.errors import PysirenError

type Commands = argparse._SubParsersAction[argparse.ArgumentParser]

NOT_TO_BE_TRUSTED = 3  # the exit status of a fit that did not converge, or a model with a fault


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """Add a command whose help is the docstring of `run`, and whose exit status `run` returns."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def add_output(parser: argparse.ArgumentParser, example: str, required: bool = True) -> None:
    """Add `-o` and `--overwrite`."""
    parser.add_argument("-o", "--output", type=Path, required=required, metavar=example)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")


def add_cores(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cores", type=int, help="use no more than this many (default: all)")


def add_exclude(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--exclude", action="extend", nargs="+", metavar="EVENT", help="leave these events out"
    )


def add_accept(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--accept",
        action="append",
        metavar="CHECK",
        help="go on in spite of the check that an error names; this is stored and shown",
    )


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of these options that the user gave, as keywords."""
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def assignments(option: str, texts: list[str]) -> dict[str, str]:
    """From the texts NAME=VALUE of a repeated option."""
    found: dict[str, str] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise PysirenError(f"{option} takes NAME=VALUE, not '{text}'.")
        if found.setdefault(name, value) != value:
            raise PysirenError(f"{option} gives {name} twice: {found[name]} and {value}.")
    return found
