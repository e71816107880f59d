"""A model as a plain Stan program, with its options written into the text."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pysiren.compiler.source import Edit, Span, flattened
from pysiren.models.model import Model
from pysiren.models.outline import LIBRARY, Outline
from pysiren.models.priors import Parameter
from pysiren.models.variables import Variable

type _Line = tuple[str, str]  # a block, and a statement for it


def literal_program(model: Model, with_library: bool) -> str:
    """The program, in one file. `with_library` writes out the library's includes too, which the
    text needs for several Hubble constants, or to change a constant of the library."""
    program = model.program
    variables = program.outline.variables  # which refuses a program that cannot be read
    source = flattened(
        program.sources,
        program.main,
        lambda name: name if with_library or not name.startswith(LIBRARY) else None,
    )
    outline, changed, lines = Outline(source), {}, []
    for name, variable in variables.items():
        if program.outline.is_librarys(variable) and not with_library:
            continue
        if name == "H0" and model.hubble_names != ["H0"]:
            wanted = [[model.parameters[each]] for each in model.hubble_names]
        elif (elements := _of(model, variable)) != variable.parameters():
            wanted = [elements]
        else:
            continue
        changed[name] = any(p.written and p.fixed is None for p in wanted[0])
        lines += [line for each in wanted for line in _declared(variable, each)]

    edits = list(_removals(outline, changed))
    for block, text in lines:
        # Constants come after the grids, and everything else before what may depend on it.
        span = source.blocks[block]
        last = span.start + len(source.text[span.start : span.end].rstrip())
        at = last if block == "transformed data" else span.start
        edits.append((at, at, f"\n  {text}"))
    if with_library and len({*model.hubble_names, "H0"}) > 1:
        edits += _with_own_names(model, outline)
    return re.sub(r"\n[ \t]*\0+[ \t]*(//.*)?(?=\n)", "", source.edited(edits)).replace("\0", "")


def literal_name(model: Model, parameter: Parameter) -> str:
    """The name of a free parameter in that program."""
    name = parameter.name.partition("[")[0]
    variable = model.program.outline.variables.get(name)
    whole = not variable or _alike(_of(model, variable))
    return parameter.name if whole else _apart(parameter)


def _of(model: Model, variable: Variable) -> list[Parameter]:
    return [model.parameter(each.name) for each in variable.elements]


def _alike(elements: Sequence[Parameter]) -> bool:
    return len({replace(each, name="x") for each in elements}) == 1


def _apart(element: Parameter) -> str:
    return element.name.replace("[", "_at_").removesuffix("]")


def _declared(variable: Variable, elements: list[Parameter]) -> Iterator[_Line]:
    first, count, kind = elements[0], len(elements), variable.declaration.type
    if not kind.array and not kind.sizes:
        yield from _one(first, first.name, "real{}", "{}")
        return
    declared = f"array[{count}] real{{}}" if kind.array else f"vector{{}}[{count}]"
    if _alike(elements):
        repeated = f"rep_{'array' if kind.array else 'vector'}({{}}, {count})"
        yield from _one(first, variable.name, declared, repeated)
        return
    for each in elements:
        if each.fixed is None:
            yield from _one(each, _apart(each), "real{}", "{}")
    values = ", ".join(_apart(x) if x.fixed is None else repr(x.fixed) for x in elements)
    value = f"{{{values}}}" if kind.array else f"[{values}]'"
    yield "transformed parameters", f"{declared.format('')} {variable.name} = {value};"


def _one(parameter: Parameter, name: str, declared: str, repeated: str) -> Iterator[_Line]:
    if parameter.fixed is not None:
        value = repeated.format(repr(float(parameter.fixed)))
        yield "transformed data", f"{declared.format('')} {name} = {value};"
        return
    ends = zip(("lower", "upper"), parameter.support, strict=True)
    bounds = ", ".join(f"{key}={end:.15g}" for key, end in ends if math.isfinite(end))
    yield "parameters", f"{declared.format(f'<{bounds}>' if bounds else '')} {name};"
    if (prior := parameter.prior) and prior.family != "uniform":
        yield "model", f"{name} ~ {prior.family.replace('-', '_')}({prior.a:.15g}, {prior.b:.15g});"


def _removals(outline: Outline, changed: dict[str, bool]) -> Iterator[Edit]:
    """Of these variables' declarations, and of their priors unless their value here is true."""
    statements: dict[Span, list[str]] = {}
    everything = outline.declared("transformed data") + outline.declared("parameters")
    for each in everything:
        statements.setdefault(each.statement, []).extend([str(each)] * (each.name not in changed))
    for span in {each.statement for each in everything if each.name in changed}:
        yield span.start, span.end, " ".join(statements[span]) or "\0"
    priors = outline.statements_about(set(changed))[0]
    for name, kept in changed.items():
        for prior in () if kept else priors.get(name, ()):
            yield prior.statement.start, prior.statement.end, "\0"


def _with_own_names(model: Model, outline: Outline) -> Iterator[Edit]:
    """Each feature's H0 is replaced by the parameter that supplies it."""
    aliases = outline.aliases.values()
    yield from ((each.start(), each.end(), "\0") for each in aliases)
    assert outline.densities
    for found in outline.source.search(r"\bH0_(\w+)", outline.densities):
        inside = any(each.start() <= found.start() < each.end() for each in aliases)
        if found[1] in outline.aliases and not inside:
            yield found.start(), found.end(), model.hubble_of(found[1])
