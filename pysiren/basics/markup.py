"""Users' text as it must be written in LaTeX, Markdown and CSV to stay text."""

import re

from pysiren.basics.errors import printable

_LATEX = {each: f"\\{each}" for each in "&%$#_{}"} | {each: f"{{{each}}}" for each in "[]*"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\`{}"}


def latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(str.maketrans(_LATEX)))


def markdown(text: str) -> str:
    """An underscore within a word is no mark, and stays as it is."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))


def no_formula(text: str) -> str:
    """A cell that a spreadsheet shows, and does not compute."""
    return re.sub(r"^(?=\s*[-+=@])", "'", text)


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))
