"""A model's executable, and Stan's messages about it in terms of the user's own files."""

import re
from dataclasses import dataclass
from pathlib import Path
from signal import SIGABRT, SIGFPE, SIGILL, SIGSEGV, strsignal

from pysiren.basics.errors import MachineError, PysirenError
from pysiren.compiler.build import MAIN, StanError, build, check_syntax, is_built
from pysiren.compiler.source import Source
from pysiren.engine.derive import derive
from pysiren.models.model import Model
from pysiren.models.outline import LIBRARY

_CAUSES = {
    r"Function '(\w+)'": r"the function \1() has no fast form",
    "for loop": "it handles a vector element by element",
    "only contains data and scalar": "write `a * x` as `rep_vector(a, N) .* x` when x is data",
}


@dataclass(frozen=True)
class Compiled:
    """The executable of a model, and the text that it was made from."""

    path: Path
    cmdstan_version: str
    layout_report: str
    source: Source

    def failure(self, log: str, signal: int = 0) -> PysirenError:
        """The error for a process that failed, with its last complaint and so the line."""
        if signal > 0:
            crashed = signal in (SIGABRT, SIGFPE, SIGILL, SIGSEGV)
            return (PysirenError if crashed else MachineError)(
                f"Stan was stopped by the signal {signal} ({strsignal(signal)}). If nobody stopped "
                "it, the machine may have run out of memory: try fewer --cores."
            )
        complaints = re.findall(r"^(?:.*: )?Exception: .*", log, re.MULTILINE)
        message = complaints[-1] if complaints else log[-1000:]
        return PysirenError(f"Stan stopped: {_located(message, self.source)}")


def compile_model(model: Model) -> Compiled:
    """The model's executable, compiled now unless it is in the cache."""
    try:
        source = model.program.remembered(derive)
    except LookupError, ValueError, AssertionError:  # a stored program may not even be Stan
        check_syntax(model.program.sources)
        raise
    try:
        made = build(source.text, model.program.main)
    except StanError as error:
        check_syntax(model.program.sources)
        raise _underivable(error, source) from None
    return Compiled(made.path, made.cmdstan_version, made.layout_report, source)


def is_compiled(model: Model) -> bool:
    """Whether the model's executable is in the cache. Nothing is run to find out."""
    try:
        return is_built(model.program.remembered(derive).text)
    except PysirenError, LookupError, ValueError, AssertionError:
        return False


def slow_lines(stan: Compiled, main: str) -> list[str]:
    """The lines of the model's own files that lose the struct-of-arrays layout, each with why."""
    source, report = stan.source, stan.layout_report
    if not re.search(r"^vector\[(N|G|n_all|inline_\w+|rows\(.*)\] \w+: AoS", report, re.MULTILINE):
        return []
    found: dict[str, str] = {}
    for number, reason in re.findall(r"\(Line (\d+)\): SoA warning: (.*)", report):
        file, line = source.places[int(number) - 1]
        for pattern, advice in _CAUSES.items():
            if (cause := re.search(pattern, reason)) and not file.startswith(LIBRARY):
                found.setdefault(f"{file}, line {line}", cause.expand(advice))
    unplaced = "a vector that a library function is given is data, or is built element by element"
    return [
        f"{place} loses Stan's fast memory layout: {advice}"
        for place, advice in (found or {main: unplaced}).items()
    ]


def _underivable(error: StanError, source: Source) -> StanError:
    """For valid Stan that fails once its constants are parameters, as the options need."""
    heading, *_, cause = re.split(r"^ *-{10,}$", f"{error}\n----------\n", flags=re.MULTILINE)[:3]
    return StanError(
        f"{_located(heading.partition(chr(10))[2], source)}{cause.strip()}\n"
        "Constants with the name of a built-in parameter are not data to pysiren, and names that "
        "start with pysiren_ are its own. Give yours another name."
    )


def _located(message: str, source: Source) -> str:
    def place(found: re.Match[str]) -> str:
        return "'{}', line {}".format(*source.places[int(found[1]) - 1])

    return re.sub(
        rf"'{MAIN}', line (\d+)(, column \d+( to (line \d+, )?column \d+)?)?", place, message
    )
