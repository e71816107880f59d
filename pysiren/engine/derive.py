"""The program that pysiren compiles, made mechanically from the one that the user wrote.

It has the same density. But each adjustable variable becomes a slot, whose prior or value is data,
and the pieces in `stan/pysiren/engine/` let it report its sums and its prior. Comments, bounds and
the numbers in standard priors are not in it, so changing those needs no compiling.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from pysiren.compiler.source import Edit, Source, Span, flattened, identifiers
from pysiren.models.outline import LIBRARY, Outline
from pysiren.models.program import Program
from pysiren.models.variables import Variable

_SWAPPED = {f"{LIBRARY}sums.stan": f"{LIBRARY}engine/sums.stan"}
# `pysiren_slot`, for the `parameters` block, which comes before it.
_EARLY_SLOTS = (
    "slot_values(lower_upper_bound_constrain(pysiren_position, pysiren_low, pysiren_high), "
    "pysiren_source, pysiren_fixed)"
)
# What the sampler's target has beyond the prior, which has the condition on the distance already.
_BEYOND_PRIOR = (
    "array[pysiren_sampling * (1 - pysiren_generating)] real pysiren_beyond_prior; "
    "if (size(pysiren_beyond_prior)) pysiren_beyond_prior[1] = "
    "log_likelihood - ({});"
)
_DENSITY = re.compile(r"_(lu?p[dm]f|lc?cdf)$")  # which `~` leaves out
COPY = "pysiren_copy_"  # and its name: a transformed parameter among the generated quantities


def slots(outline: Outline) -> list[str]:
    """The elements of the adjustable variables, and each feature's H0 as `H0 feature`."""
    adjustable = [each for _, each in sorted(outline.variables.items()) if each.adjustable]
    features = outline.aliases if outline.variables["H0"].adjustable else ()
    elements = [element.name for each in adjustable for element in each.elements]
    return elements + [f"H0 {feature}" for feature in features]


def derive(program: Program) -> Source:
    program.outline.parameters  # noqa: B018 (which refuses a program that pysiren cannot run)
    source = flattened(program.sources, program.main, lambda name: _SWAPPED.get(name, name))
    outline = Outline(source)
    number = {name: i for i, name in enumerate(slots(outline), start=1)}
    adjustable = {name: each for name, each in sorted(outline.variables.items()) if each.adjustable}
    averages, densities = outline.event_averages, outline.densities
    assert densities

    def piece(name: str) -> str:
        text = flattened(program.sources, f"{LIBRARY}engine/{name}.stan").stripped().text
        return text.replace("\n", " ")

    def start(block: str, *texts: str) -> Edit:
        return source.blocks[block].start, source.blocks[block].start, " ".join(texts)

    def end(block: str, *texts: str) -> Edit:
        return source.blocks[block].end, source.blocks[block].end, " ".join(texts)

    sirens = f"pysiren_slot[{number['H0 sirens']}]" if "H0 sirens" in number else "H0"
    prior_alone = piece("without_likelihood")
    beyond = _BEYOND_PRIOR.format(re.findall(r"log_likelihood ?=([^;]*);", prior_alone)[0].strip())
    totals = piece("outputs").replace("pysiren_siren_H0", sirens)
    outputs = " ".join([totals, beyond, *_outputs(outline)])
    last = len(source.text)
    edits = [
        end("functions", piece("functions")),
        end("data", piece("data")),
        *_without_declarations(outline, adjustable, number),
        start(
            "transformed parameters",
            piece("results"),
            *(_from_slots(each, number) for each in adjustable.values()),
            *(f"vector[pysiren_summing * N] pysiren_average_{name};" for name in averages),
        ),
        (densities.end, densities.end, prior_alone),
        *_densities(outline, number),
        *_priors(adjustable, number),
        start("model", piece("priors").replace("pysiren_values", _values(outline))),
        start("generated quantities", outputs)
        if "generated quantities" in source.blocks
        else (last, last, f"generated quantities {{ {outputs} }}"),
    ]
    if "parameters" in source.blocks:
        edits.append(start("parameters", piece("parameters")))
    else:
        after = source.blocks["transformed data"].end + 1
        edits.append((after, after, f"parameters {{ {piece('parameters')} }}"))
    whole = source.stripped(edits)
    return whole.stripped(_unused_functions(whole))


def _unused_functions(source: Source) -> Iterator[Edit]:
    """They would only be compiled."""
    definitions: dict[str, list[Span]] = {}
    for each in source.statements("functions"):
        name = next(x for x in re.findall(r"(\w+) ?\(", each.code) if x != "tuple")
        definitions.setdefault(_DENSITY.sub("", name), []).append(each)
    pending, used = [source.code[source.blocks["functions"].end :]], set[str]()
    for code in pending:  # which grows
        for name in {_DENSITY.sub("", word) for word in identifiers(code)} - used:
            used.add(name)
            pending += [each.code for each in definitions.get(name, ())]
    return ((x.start, x.end, "") for name in definitions.keys() - used for x in definitions[name])


def _without_declarations(
    outline: Outline, adjustable: dict[str, Variable], number: dict[str, int]
) -> Iterator[Edit]:
    """The adjustable variables go. A bound that depends on one reads its slot."""

    def from_slot(found: re.Match[str]) -> str:
        return f"{_EARLY_SLOTS}[{number[found[0]]}]" if found[0] in number else found[0]

    for block in ("transformed data", "parameters"):
        for span, group in groupby(outline.declared(block), key=lambda each: each.statement):
            declared = list(group)
            text = " ".join(str(each) for each in declared if each.name not in adjustable)
            if block == "parameters":
                yield span.start, span.end, re.sub(r"\b[A-Za-z]\w*\b(?! ?\()", from_slot, text)
            elif any(each.name in adjustable for each in declared):
                yield span.start, span.end, text


def _from_slots(variable: Variable, number: dict[str, int]) -> str:
    kind, count = variable.declaration.type, len(variable.elements)
    first = number[variable.elements[0].name]
    values = f"pysiren_slot[{first}:{first + count - 1}]"
    if kind.array:
        return f"array[{count}] real {variable.name} = {values};"
    if kind.sizes:
        return f"vector[{count}] {variable.name} = as_vector({values});"
    return f"real {variable.name} = pysiren_slot[{first}];"


def _densities(outline: Outline, number: dict[str, int]) -> Iterator[Edit]:
    """They are left out wherever only the prior is wanted, unless that may depend on them."""
    assert outline.densities
    if not outline.exports:
        yield (at := outline.densities.start), at, "if (pysiren_sampling || pysiren_summing) "
    for feature, found in outline.aliases.items():
        if slot := number.get(f"H0 {feature}"):
            yield *found.span(2), f"pysiren_slot[{slot}]"
    names = identifiers(outline.densities.code)
    for name, found in outline.event_averages.items():
        keep = f"if (pysiren_summing) pysiren_average_{name} ="
        if names.count(f"event_average_{name}") == 1:  # so the sampler need not compute it
            yield found.start(), found.end(2), keep
        else:
            yield found.end(), found.end(), f" {keep} event_average_{name};"


def _priors(adjustable: dict[str, Variable], number: dict[str, int]) -> Iterator[Edit]:
    for variable in adjustable.values():
        for span in (each.statement for each in variable.priors):
            if variable.standard_prior:
                yield span.start, span.end, ""
            else:
                slot = number[variable.elements[0].name]
                yield span.start, span.start, f"if (pysiren_as_written[{slot}]) "


def _values(outline: Outline) -> str:
    """An expression for every free parameter."""
    others = [each for each in outline.variables.values() if not each.adjustable]
    listed = [x.expression for each in others if each.constant is None for x in each.elements]
    return f"append_array(pysiren_free, {{{', '.join(listed)}}})" if listed else "pysiren_free"


def _outputs(outline: Outline) -> Iterator[str]:
    for name in outline.event_averages:
        yield f"array[pysiren_summing * n_groups] real pysiren_sums_{name};"
        sums = f"group_sums(pysiren_weight .* pysiren_average_{name}, sum_factor, group_start)"
        yield f"if (pysiren_summing) pysiren_sums_{name} = {sums};"
    for each in outline.outputs:
        text = re.sub(r"^(array ?\[)?", "array[pysiren_generating, ", each.type.text, count=1)
        text = text if each.type.array else text.replace(", ", "] ", 1)
        yield f"{text} {COPY}{each.name};"
        yield f"if (pysiren_generating) {COPY}{each.name}[1] = {each.name};"
