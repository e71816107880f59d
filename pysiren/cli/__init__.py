"""The command line: a thin layer over the Python interface.

Command modules reach that interface as `pysiren.<name>` when they run, so that `--help` imports
no numerical library.
"""

import argparse
import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence

from pysiren.basics.errors import PysirenError, check_system, printable
from pysiren.cli import archives, catalogs, fits, galaxies, models, papers, simulations


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="pysiren", description="Measure the Hubble constant from black-hole mergers."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (simulations, archives, catalogs, galaxies, models, fits, papers):
        module.register(commands)
    args = parser.parse_args(argv)

    logger = logging.getLogger("pysiren")
    logger.handlers = [logging.StreamHandler()]
    logger.handlers[0].setFormatter(_Printable())
    logger.setLevel(logging.INFO)
    # A batch system's SIGTERM unwinds like Ctrl-C, which stops Stan and removes scratch files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Searching the libraries' objects for cycles, as they load and at exit, takes a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        check_system()
        return args.run(args) or 0
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (PysirenError, OSError) as error:
        print(f"pysiren: error: {printable(error)}", file=sys.stderr)
        return 1
    except MemoryError:
        print("pysiren: error: the input is too large for this machine's memory.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("pysiren: interrupted.", file=sys.stderr)
        return 130
