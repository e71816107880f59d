"""Stan's declarations: their types, and the numbers that each is made of."""

import ast
import math
import operator
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product

from pysiren.compiler.source import Span

_SQUARE = ("cholesky_factor_corr", "cholesky_factor_cov", "corr_matrix", "cov_matrix")
# Types whose values fill a bounded region, so that a flat prior on them is proper.
BOUNDED = (
    *("simplex", "unit_vector", "cholesky_factor_corr", "corr_matrix"),
    *("row_stochastic_matrix", "column_stochastic_matrix"),
)
_KIND = re.compile(
    r"(array|tuple|int|real|complex|simplex|\w*(ordered|vector|matrix|_corr|_cov))\b"
)
_CONSTRAINT = re.compile(r"< ?(lower|upper|offset|multiplier) ?=")
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Div: operator.floordiv,
}


@dataclass(frozen=True)
class Type:
    """Sizes and constraints are the expressions in the program."""

    text: str
    kind: str
    array: tuple[str, ...]
    sizes: tuple[str, ...]
    constraints: Mapping[str, str]
    members: tuple[Type, ...]  # of a tuple


@dataclass(frozen=True)
class Declaration:
    """One variable. Its statement may declare others too."""

    name: str
    type: Type
    value: str  # empty if it is given none
    statement: Span

    def __str__(self) -> str:
        return f"{self.type.text} {self.name}{f' = {self.value}' if self.value else ''};"


@dataclass(frozen=True)
class Element:
    """One number in a variable."""

    column: str  # its name in CmdStan's tables
    expression: str

    @property
    def name(self) -> str:
        return element_name(self.column)


def element_name(column: str) -> str:
    """`x[1,2]` for CmdStan's `x.1.2`. The parts of tuples and complex numbers come first."""
    indices = re.findall(r"\.(\d+)", column)
    return re.sub(r"\.\d+", "", column) + (f"[{','.join(indices)}]" if indices else "")


def split_name(name: str) -> tuple[str, tuple[int, ...]]:
    """An element's variable, and its indices."""
    variable, _, indices = name.partition("[")
    return variable, tuple(map(int, re.findall(r"\d+", indices)))


def declarations(statements: list[Span]) -> list[Declaration]:
    """The variables that these statements of a valid program declare."""
    found = []
    for statement in statements:
        if _KIND.match(statement.code) and re.match(r"\w+ ?[\w<\[(]", statement.code):
            kind, rest = _read_type(statement.code)
            for each in arguments(rest.removesuffix(";")):
                name, _, value = (part.strip() for part in each.partition("="))
                if re.fullmatch(r"\w+", name):  # or it assigns to a name that ends like a type
                    found.append(Declaration(name, kind, value, statement))
    return found


def arguments(text: str) -> list[str]:
    """The parts between the commas that no bracket encloses."""
    commas = [at for at in _outside_brackets(text) if text[at] == ","]
    return [text[a + 1 : b].strip() for a, b in pairwise([-1, *commas, len(text)])]


def enclosed(text: str) -> tuple[str, str]:
    """What is in the brackets with which `text` starts, and what follows them."""
    end = next(_outside_brackets(text), len(text))
    return text[1:end], text[end + 1 :].strip()


def _outside_brackets(text: str) -> Iterator[int]:
    """The positions after which no bracket is open. `<` is one only before a constraint."""
    waiting = []
    for at, character in enumerate(text):
        if character in "([{" or _CONSTRAINT.match(text, at):
            waiting.append(")]}>"["([{<".index(character)])
        elif waiting and character == waiting[-1]:
            waiting.pop()
        if not waiting:
            yield at


def _read_type(text: str) -> tuple[Type, str]:
    """The type with which `text` starts, and what follows it."""
    rest = text
    array: tuple[str, ...] = ()

    def listed(opening: str) -> tuple[str, ...]:
        nonlocal rest
        if not rest.startswith(opening):
            return ()
        inside, rest = enclosed(rest)
        return tuple(arguments(inside))

    def word() -> str:
        nonlocal rest
        found = re.split(r"\W", rest, maxsplit=1)[0]
        rest = rest[len(found) :].lstrip()
        return found

    if (kind := word()) == "array":
        array, kind = listed("["), word()
    members = tuple(_read_type(each)[0] for each in listed("("))
    pairs = (each.partition("=") for each in listed("<"))
    constraints = {key.strip(): value.strip() for key, _, value in pairs}
    sizes = listed("[")
    sizes *= 2 if kind in _SQUARE and len(sizes) == 1 else 1
    return Type(
        text[: len(text) - len(rest)].strip(), kind, array, sizes, constraints, members
    ), rest


class Sizes:
    """Works out sizes from the numbers in `transformed data`. Raises ValueError if it cannot."""

    def __init__(self, constants: list[Declaration]) -> None:
        self._constants = {each.name: each for each in constants}
        self._whole = cache(self._evaluated)

    def shape(self, kind: Type) -> tuple[int, ...]:
        return tuple(map(self._whole, (*kind.array, *kind.sizes)))

    def count(self, kind: Type) -> int:
        parts = sum(map(self.count, kind.members)) or 1 + kind.kind.startswith("complex")
        return math.prod(self.shape(kind)) * parts

    def elements(self, kind: Type, column: str, expression: str) -> Iterator[Element]:
        """In CmdStan's order, in which the first index runs fastest."""
        for backwards in product(*(range(1, size + 1) for size in reversed(self.shape(kind)))):
            indices = [str(index) for index in reversed(backwards)]
            label = ".".join([column, *indices])
            value = f"{expression}[{', '.join(indices)}]" if indices else expression
            for number, member in enumerate(kind.members, start=1):
                yield from self.elements(member, f"{label}:{number}", f"{value}.{number}")
            if kind.kind.startswith("complex"):
                yield from (Element(f"{label}.{x}", f"get_{x}({value})") for x in ("real", "imag"))
            elif not kind.members:
                yield Element(label, value)

    def _evaluated(self, expression: str) -> int:
        try:
            value = self._value(ast.parse(expression.replace("%/%", "//"), mode="eval").body)
        except (SyntaxError, LookupError, ZeroDivisionError, RecursionError) as error:
            raise ValueError(expression) from error
        if abs(value) >= 2**31:  # as for Stan's own integers
            raise ValueError(expression)
        return value

    def _value(self, node: ast.expr) -> int:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name):
                return self._whole(self._constants[name].value)
            case ast.BinOp(left, operation, right):
                return _ARITHMETIC[type(operation)](self._value(left), self._value(right))
            case ast.Call(ast.Name("size" | "rows" | "cols" as function), [ast.Name(name)]):
                kind = self._constants[name].type
                if (
                    kind.array
                    or kind.kind == "vector"
                    or len(kind.sizes) == 1 + (function != "size")
                ):
                    return self._whole((*kind.array, *kind.sizes)[function == "cols"])
        raise LookupError
