"""A Stan program's text: its includes, its blocks and statements, and edits to them."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from pysiren.basics.errors import PysirenError

MAX_LENGTH = 1_000_000  # characters, with every include written out
_MAX_NESTING = 30

_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_STRING = r'"[^"\n]*"'
_INCLUDE = r'#include\s*(?:"([^"\r\n]*)"|<([^>\r\n]*)>|(\S*))'
_NOT_CODE = re.compile(f"{_COMMENT}|{_INCLUDE}|{_STRING}", re.DOTALL | re.ASCII)
_IDENTIFIER = re.compile(r"\b[A-Za-z]\w*")

type Place = tuple[str, int]  # a file's name, and a line in it
type Edit = tuple[int, int, str]  # the start and end of some text, and what replaces it


@dataclass(frozen=True)
class Span:
    """A stretch of a source. Its `code` has no comments or strings, and single spaces."""

    start: int
    end: int
    code: str


@dataclass(frozen=True)
class Source:
    """A program as one text, with the place that each of its lines came from."""

    text: str
    places: tuple[Place, ...]

    @cached_property
    def code(self) -> str:
        """The text with comments, strings and includes blanked, so that positions agree."""
        return _NOT_CODE.sub(lambda found: re.sub(".", " ", found[0]), self.text)

    @cached_property
    def blocks(self) -> dict[str, Span]:
        """What lies between the braces of each block."""
        found, depth, last = {}, 0, 0
        for brace in re.finditer("[{}]", self.code):
            depth += 1 if brace[0] == "{" else -1
            if brace[0] == "{" and depth == 1:
                name, last = " ".join(self.code[last : brace.start()].split()), brace.end()
            elif depth == 0:
                found[name], last = self.span(last, brace.start()), brace.end()
        return found

    def span(self, start: int, end: int) -> Span:
        return Span(start, end, " ".join(self.code[start:end].split()))

    def statements(self, block: str) -> list[Span]:
        """The outermost statements and declarations of a block, each with its last `;` or `}`."""
        if block not in self.blocks:
            return []
        found, start, depth, assigns = [], None, 0, False
        for at in range(self.blocks[block].start, self.blocks[block].end):
            if (character := self.code[at]).isspace():
                continue
            start = at if start is None else start
            depth += (character in "([{") - (character in ")]}")
            assigns |= character in "=~" and not depth  # after which braces hold an array
            if not depth and (character == ";" or (character == "}" and not assigns)):
                found.append(self.span(start, at + 1))
                start, assigns = None, False
        return found

    def search(self, pattern: str, within: Span) -> Iterator[re.Match[str]]:
        return re.compile(pattern).finditer(self.code, within.start, within.end)

    def place(self, position: int) -> Place:
        return self.places[self.text.count("\n", 0, position)]

    def edited(self, edits: Iterable[Edit]) -> str:
        """The text with these changes. Those at one position keep their order."""
        pieces, done = [], 0
        for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
            pieces += [self.text[done:start], new]
            done = max(done, end)
        return "".join(pieces) + self.text[done:]

    def stripped(self, edits: Iterable[Edit] = ()) -> Source:
        """With edits of one line each, and without comments, indents or empty lines."""
        text = self.edited((a, b, new + "\n" * self.text.count("\n", a, b)) for a, b, new in edits)
        text = _NOT_CODE.sub(lambda x: re.sub(".", " ", x[0]) if x[0][0] == "/" else x[0], text)
        lines = zip(map(str.strip, text.split("\n")), self.places, strict=True)
        kept = [(line, place) for line, place in lines if line]
        return Source("\n".join(line for line, _ in kept), tuple(place for _, place in kept))


def flattened(
    files: Mapping[str, str], main: str, choose: Callable[[str], str | None] = lambda name: name
) -> Source:
    """`main` with each include replaced by the file that `choose` names, or kept if by None."""
    lines: list[tuple[str, Place]] = []
    length = 0

    def add(name: str, indent: str, depth: int) -> None:
        nonlocal length
        if name not in files:
            raise PysirenError(f"{main} needs {name}, which it does not hold.")
        text, done = files[name], 0
        length += len(text) + 100
        if length > MAX_LENGTH or depth > _MAX_NESTING:
            raise PysirenError(
                f"{main} includes itself, or has over {MAX_LENGTH:,} characters with its includes."
            )

        def copy(end: int) -> None:
            first, piece = text.count("\n", 0, done) + 1, text[done:end]
            rows = textwrap.indent(piece, indent).split("\n")
            # What shares its line with an include is dropped, if it is only the space around it.
            for k, row in enumerate(rows):
                if row.strip() or 0 < k < len(rows) - 1:
                    lines.append((row, (name, first + k)))

        for found, included in _includes(text):
            if chosen := choose(included):
                copy(found.start())
                before = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
                add(chosen, indent + " " * (len(before) - len(before.lstrip())), depth + 1)
                done = found.end()
        copy(len(text))

    add(main, "", 0)
    lines.append(("", (main, 1)))
    return Source("\n".join(line for line, _ in lines), tuple(place for _, place in lines))


def included_names(text: str) -> list[str]:
    return [name for _, name in _includes(text)]


def _includes(text: str) -> Iterator[tuple[re.Match[str], str]]:
    for found in _NOT_CODE.finditer(text):
        if found[0].startswith("#"):
            yield found, "".join(found.groups(""))


def identifiers(text: str) -> list[str]:
    return _IDENTIFIER.findall(_NOT_CODE.sub(" ", text))


def check_names(files: Mapping[str, str]) -> None:
    """Refuse names that lead out of a program's folder: it may be from someone else's fit."""
    for name, text in files.items():
        if _leads_out(name) or not name.isprintable():
            raise PysirenError(
                f"{name!r} cannot name a Stan file: it must lie in or below the model's folder, "
                "and have no control character."
            )
        # Wherever Stan might read one: looking ahead finds those that quotes would hide.
        for included in map("".join, re.findall(f"(?={_INCLUDE})", text, re.ASCII)):
            if _leads_out(included):
                raise PysirenError(
                    f"{name} includes {included}. "
                    "Keep included files in or below the model's folder."
                )


def _leads_out(name: str) -> bool:
    return name.startswith("/") or ".." in name.split("/")
