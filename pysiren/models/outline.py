"""What pysiren reads from a valid Stan program, in order to apply options to it and run it."""

import re
from collections import Counter
from functools import cached_property

from pysiren.basics.errors import PysirenError
from pysiren.compiler.declarations import Declaration, Sizes, declarations, enclosed
from pysiren.compiler.source import Source, Span, identifiers
from pysiren.models.priors import Parameter
from pysiren.models.variables import LIMITS, Sampling, Variable

LIBRARY = "pysiren/"
MAX_ELEMENTS = 2000
COSMOLOGY = ("Om", "w0", "wa", "Xi0", "n")  # which every program declares
_TRANSFORMED = "transformed parameters"
_ADDS_LIKELIHOOD = r"target ?\+= ?log_likelihood ?;"


class Outline:
    """The parts of a program. The library's includes may be written out in it, or not."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def declared(self, block: str) -> list[Declaration]:
        return declarations(self.source.statements(block))

    def refusal(self, span: Span, problem: str) -> PysirenError:
        return PysirenError("{}, line {}: {}".format(*self.source.place(span.start), problem))

    def is_own(self, position: int) -> bool:
        return not self.source.place(position)[0].startswith(LIBRARY)

    def is_librarys(self, variable: Variable) -> bool:
        return not self.is_own(variable.declaration.statement.start)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """The parameters, then those constants that have the name of a built-in parameter."""
        constants, sampled = self.declared("transformed data"), self.declared("parameters")
        sizes = Sizes(constants)
        chosen = sampled + [each for each in constants if each.name in LIMITS and each.value]
        priors, entangled = self.statements_about({each.name for each in sampled})
        early = Counter(identifiers(self._code("transformed data")))
        in_types = {name for each in sampled for name in identifiers(each.type.text)}
        found, count = {}, 0
        for each in chosen:
            try:
                count += sizes.count(each.type)
            except ValueError as error:
                raise self.refusal(
                    each.statement,
                    f"pysiren cannot work out the size {error} of {each.name}. Write it with "
                    "numbers, or with integers that `transformed data` sets from numbers.",
                ) from None
            if count > MAX_ELEMENTS:
                raise self.refusal(
                    each.statement, f"a model has at most {MAX_ELEMENTS} parameters."
                )
            scalar = not sizes.shape(each.type)
            variable = Variable(
                each,
                tuple(sizes.elements(each.type, each.name, each.name)),
                tuple(priors.get(each.name, ())),
                tuple(entangled.get(each.name, ())),
                early[each.name] > bool(each.value) or (each.name in in_types and not scalar),
            )
            if not each.value or (variable.constant is not None and variable.bounds):
                found[each.name] = variable
        return found

    def statements_about(
        self, names: set[str]
    ) -> tuple[dict[str, list[Sampling]], dict[str, list[Span]]]:
        """By parameter, the statements that give its prior, and those that may change it."""
        priors: dict[str, list[Sampling]] = {}
        entangled: dict[str, list[Span]] = {}
        outputs = {each.name for each in self.outputs}
        others = [each for each in self.source.statements(_TRANSFORMED) if each != self.densities]
        behind = {name for each in others for name in identifiers(each.code)}
        for statement in self.source.statements("model"):
            call = re.fullmatch(r"target ?\+= ?at_most ?(\(.*);", statement.code)
            if call and not enclosed(call[1])[1]:  # a constraint applies to any prior
                continue
            sampling = Sampling.read(statement)
            if sampling and not {*names, *outputs} & set(identifiers(sampling.subject)):
                sampling = None  # a measurement, which weighs its arguments
            about = set(identifiers(sampling.subject if sampling else statement.code))
            if sampling and len(about & names) == 1 and not about & outputs:
                priors.setdefault((about & names).pop(), []).append(sampling)
            else:
                for name in about | (behind if about & outputs else set()):
                    entangled.setdefault(name, []).append(statement)
        for statement in others:
            if re.search(r"\bjacobian ?\+=|_(lp|jacobian) ?\(", statement.code):
                for name in identifiers(statement.code):
                    entangled.setdefault(name, []).append(statement)
        return priors, entangled

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Each element of the variables, with the prior or the value that the program gives it."""
        self._check()
        return {p.name: p for each in self.variables.values() for p in each.parameters()}

    @cached_property
    def densities(self) -> Span | None:
        """The statement that holds the population's densities, and sets `log_likelihood`."""
        for statement in self.source.statements(_TRANSFORMED):
            if re.search(r"\bp_mass\b", statement.code) and statement.code.startswith("{"):
                return statement
        return None

    @cached_property
    def outputs(self) -> list[Declaration]:
        """The program's own transformed parameters."""
        return [each for each in self.declared(_TRANSFORMED) if each.name != "log_likelihood"]

    @cached_property
    def exports(self) -> bool:
        """Whether a transformed parameter is set among the densities."""
        code = self.densities.code if self.densities else ""
        assigned = r"\b{}\b ?(\[[^;=]*\]|\.\d+)* ?[-+*/.]*=(?!=)"
        return any(re.search(assigned.format(each.name), code) for each in self.outputs)

    @cached_property
    def aliases(self) -> dict[str, re.Match[str]]:
        """By feature, the declaration `real H0_feature = H0;`, or `= H0_mass;` for a part of it."""
        found = self._search(r"\breal\s+H0_(\w+)\s*=\s*(H0|H0_mass)\s*;")
        return {match[1]: match for match in found}

    @property
    def mass_features(self) -> tuple[str, ...]:
        """The first one's H0 defines the source frame."""
        parts = tuple(name for name, match in self.aliases.items() if match[2] == "H0_mass")
        return parts or ("mass",)

    @property
    def features(self) -> tuple[str, ...]:
        """The parts of the population that can each have a Hubble constant of their own."""
        others = [name for name in self.aliases if name not in ("mass", "redshift", "sirens")]
        return tuple(dict.fromkeys([*self.mass_features, *others, "redshift"]))

    @property
    def reads_h0(self) -> bool:
        """Whether the program uses H0 itself, and not only that of some feature."""
        blocks = (span.code for name, span in self.source.blocks.items() if name != "functions")
        aliases = sum(match[2] == "H0" for match in self.aliases.values())
        uses = identifiers(" ".join(blocks)).count("H0") - 1  # one is its declaration
        return uses > aliases + len(self.variables["H0"].priors)

    @cached_property
    def event_averages(self) -> dict[str, re.Match[str]]:
        """By name, the declaration `vector[N] event_average_name = ...;`."""
        found = self._search(r"\bvector\s*\[\s*N\s*\]\s*event_average_(\w+)\s*(=)[^;]*;")
        return {match[1]: match for match in found}

    def _search(self, pattern: str) -> list[re.Match[str]]:
        return list(self.source.search(pattern, self.densities)) if self.densities else []

    def _code(self, block: str) -> str:
        return self.source.blocks[block].code if block in self.source.blocks else ""

    def _check(self) -> None:
        """Refuse what is valid Stan, but would make a fit wrong or impossible."""
        main = self.source.places[-1][0]
        if not self.densities or "mass" not in self.aliases:
            raise PysirenError(
                f"{main} is not a pysiren model: its `transformed parameters` needs a block in "
                "braces, from source_frame.stan to sums.stan. Start one with `pysiren new-model`."
            )
        model = self.source.statements("model")
        uses = [each for each in model if "log_likelihood" in identifiers(each.code)]
        changes = self.source.search(r"\blog_likelihood\s*[-+*/]?=(?!=)", self.densities)
        later = [x for x in self.source.statements(_TRANSFORMED) if x.start >= self.densities.end]
        if (
            len(uses) != 1
            or not re.fullmatch(_ADDS_LIKELIHOOD, uses[0].code)
            or any(self.is_own(each.start()) for each in changes)
            or any(each.code.startswith("log_likelihood") for each in later)
        ):
            raise PysirenError(
                f"{main} must have the statement `target += log_likelihood;` once, and leave that "
                "variable as sums.stan sets it. Anything else in the target counts as the prior."
            )
        for each in self.declared("data"):
            if self.is_own(each.statement.start):
                problem = f"pysiren has no value for {each.name}. Set it in `transformed data`."
                raise self.refusal(each.statement, problem)
        for name in ("H0", *COSMOLOGY):
            if name not in self.variables or self.variables[name].elements[0].name != name:
                raise PysirenError(
                    f"{main} must declare {name} as a real in `parameters`, or set it to a number "
                    "in `transformed data`."
                )
        for variable in self.variables.values():
            if variable.lacks_a_prior:
                raise self.refusal(
                    variable.declaration.statement,
                    f"{variable.name} has no prior. Give it two bounds or a statement in `model`.",
                )
        if len(self.mass_features) == 1 and self.mass_features != ("mass",):
            raise PysirenError(
                f"{main} names one part of the masses, H0_{self.mass_features[0]}. Declare another "
                "before it, such as `real H0_rest = H0_mass;`, for what stays in the source frame."
            )
