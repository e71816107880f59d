"""A model's executable: the names that its priors supply, and advice on the compiler's messages."""

import re
from itertools import groupby
from pathlib import Path

from pysiren.engine.build import Executable, StanError, build
from pysiren.models.model import Model

_CAUSES = {
    r"Function '(\w+)'": r"the function \1() has no fast form",
    "for loop": "it handles a vector element by element",
    "only contains data and scalar": "write `a * x` as `rep_vector(a, N) .* x` when x is data",
}


def compile_model(model: Model) -> Executable:
    """The model's executable, compiled now unless it is in the cache."""
    try:
        return build(stan_files(model))
    except StanError as error:
        raise StanError(f"{error}{_advice(str(error), model)}") from None


def stan_files(model: Model) -> dict[str, str]:
    """Every file of the program. They depend on the parameters' names, but not on their priors."""
    declarations = []
    numbered = enumerate(model.variables, start=1)
    for name, elements in groupby(numbered, key=lambda item: item[1].split("[")[0]):
        numbers, names = zip(*elements, strict=True)
        if names[0] == name:
            declarations.append(f"real {name} = variable[{numbers[0]}];")
        else:
            span = f"{numbers[0]}:{numbers[-1]}"
            declarations.append(f"vector[{len(numbers)}] {name} = as_vector(variable[{span}]);")
    reports = [f"scalars[{i}] = {name};" for i, name in enumerate(model.program.derived, start=3)]
    for i, name in enumerate(model.program.event_averages, start=3):
        reports += [
            f"vector[N] weighted_{name} = weight .* {name};",
            f"totals[{i}] = group_sums(weighted_{name}, sum_factor, group_start);",
        ]
    return {
        **model.program.files,
        "generated/parameters.stan": "\n".join([*declarations, ""]),
        "generated/reports.stan": "\n".join([*reports, ""]),
    }


def slow_lines(model: Model, layout_report: str) -> list[str]:
    """The lines of the model's own files that lose the struct-of-arrays layout, each with why."""
    found: dict[str, str] = {}
    for number, reason, names in re.findall(
        r"\(Line (\d+)\): SoA warning: (.*): (.*)", layout_report
    ):
        for pattern, advice in _CAUSES.items():
            if cause := re.search(pattern, reason):
                # The compiler names the line but not the file: the variables tell which it is.
                stems = [re.sub(r"_sym\d+_*", "", name) for name in names.split(", ")]
                for file, text in model.program.sources.items():
                    line = "".join(text.splitlines()[int(number) - 1 : int(number)])
                    words = re.findall(r"[A-Za-z]\w*", line.split("//")[0])
                    if any(f"_{stem}".endswith(f"_{word}") for stem in stems for word in words):
                        place = f"{file}, line {number} loses Stan's fast memory layout"
                        found.setdefault(place, cause.expand(advice))
    return [f"{place}: {advice}" for place, advice in found.items()]


def _advice(message: str, model: Model) -> str:
    priors = Path(model.program.main).with_suffix(".toml")
    if missing := re.search(r"Identifier ['\"](\w+)['\"] not in scope", message):
        return f"\nIf {missing[1]} is a new parameter, give it a prior under [priors] in {priors}."
    if taken := re.search(r"Identifier ['\"](\w+)['\"] is already in use", message):
        return f"\nThe name {taken[1]} is taken, by the library or by a line in {priors}."
    return ""
