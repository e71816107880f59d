"""What the command modules share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

NOT_CONVERGED = 3  # the exit status


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """Add a command whose help is the docstring of `run`, and whose exit status `run` returns."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def add_output(parser: argparse.ArgumentParser, example: str) -> None:
    """Add the required `-o` and `--overwrite`."""
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=example)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
