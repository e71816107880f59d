"""The options that change a model without editing its Stan program."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict, Unpack

import numpy as np

from pysiren.basics.errors import PysirenError, unknown
from pysiren.basics.files import PathLike
from pysiren.catalogs.galaxies import Galaxies
from pysiren.compiler.declarations import split_name
from pysiren.models.guard import Guard
from pysiren.models.hosts import with_galaxies
from pysiren.models.model import Model
from pysiren.models.priors import UNBOUNDED, Parameter, Prior, finite_number
from pysiren.models.program import built_in_programs
from pysiren.models.sirens import BrightSiren


class ModelOptions(TypedDict, total=False):
    """The keywords that every function which takes a model also takes."""

    split_h0: bool  # one H0 each for the masses, the spins and the redshifts
    own_h0: Sequence[str]  # features that get an H0 of their own; "mass+spin" share one
    evolving_peak: bool  # frees xi_z
    free: Sequence[str]
    priors: Mapping[str, str]
    fix: Mapping[str, float]
    guard: str
    max_variance: float
    bright_sirens: Sequence[BrightSiren]
    siren_h0: str  # the H0 that bright sirens constrain, when there are several
    galaxies: Galaxies | PathLike | None  # a prior on the hosts, or its file; None removes it


def with_options(model: Model, **options: Unpack[ModelOptions]) -> Model:
    """`model` with these options on top of those it has."""
    for key in options:
        if key not in ModelOptions.__annotations__:
            raise unknown("model option", key, ModelOptions.__annotations__)
    groups = _listed(options.get("own_h0", ()))
    if groups or options.get("split_h0"):
        model = _split_hubble(model, groups, options.get("split_h0", False))

    priors, fixed = dict(options.get("priors", {})), options.get("fix", {})
    if "R0" in priors:
        model = replace(model, max_rate=_max_rate(priors.pop("R0")))
    freed = _listed(options.get("free", ())) + (["xi_z"] if options.get("evolving_peak") else [])
    if both := [name for name in fixed if name in priors or name in freed]:
        raise PysirenError(f"{both[0]} is both fixed and freed. Choose one.")
    if options.get("evolving_peak") and "xi_z" not in model.parameters:
        raise PysirenError(
            f"{model.name} cannot honour --evolving-peak, which frees xi_z: it has no such "
            "parameter. `pysiren new-model NAME --like peak --evolving-peak` writes one that has."
        )
    parameters = dict(model.parameters)
    for name in freed:
        if held := [p for p in named(model, name) if p.fixed is not None]:
            _check_adjustable(model, held, f"--free {name}")
            parameters |= {p.name: replace(p, fixed=None) for p in held}
    for name, text in priors.items():
        chosen, prior = named(model, name), Prior.parse(name, text)
        _check_adjustable(model, chosen, f"--prior {name}")
        _check_replaceable(model, chosen, f"--prior {name}")
        changes: Any = {"prior": prior, "fixed": None, "bounds": UNBOUNDED, "written": ""}
        parameters |= {p.name: replace(p, **changes) for p in chosen}
    for name, given in fixed.items():
        for parameter, value in paired_values(model, name, given):
            if value != parameter.fixed:
                _check_adjustable(model, [parameter], f"--fix {name}")
            parameters[parameter.name] = replace(parameters[parameter.name], fixed=value)

    kind = options.get("guard", model.guard.kind)
    if Guard(kind).counts and "max_variance" in options:
        raise PysirenError(f"The {kind} guard has no max_variance.")
    threshold = options.get("max_variance", model.guard.max_variance)
    model = replace(
        model,
        parameters=parameters,
        guard=Guard(kind, finite_number("max_variance", threshold)),
        bright_sirens=(*model.bright_sirens, *options.get("bright_sirens", ())),
    )
    model = _attach_sirens(choose_program(model), options.get("siren_h0"))
    return with_galaxies(model, options.get("galaxies", model.galaxies), {*freed, *priors})


def _listed(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def named(model: Model, name: str) -> list[Parameter]:
    """The parameter `name`, or every element of that variable, or each of the split H0s."""
    parameters = model.parameters
    if name in parameters:
        return [parameters[name]]
    if name == "H0":
        return [parameters[each] for each in model.hubble_names]
    if elements := [p for p in parameters.values() if p.name.startswith(f"{name}[")]:
        return elements
    raise unknown("parameter", name, dict.fromkeys(split_name(each)[0] for each in parameters))


def paired_values(model: Model, name: str, given: object) -> list[tuple[Parameter, float]]:
    """Each parameter of this name with its value, from one number or a list of them."""
    chosen = named(model, name)
    values = np.ravel(np.array(given, dtype=object), order="F").tolist()
    if np.ndim(np.array(given, dtype=object)) == 0:
        values *= len(chosen)
    if len(values) != len(chosen):
        raise PysirenError(f"{name} needs {len(chosen)} values, not {len(values)}.")
    return [(p, finite_number(name, value)) for p, value in zip(chosen, values, strict=True)]


def _check_adjustable(model: Model, parameters: list[Parameter], option: str) -> None:
    for parameter in parameters:
        if not parameter.adjustable:
            raise PysirenError(
                f"{model.name} cannot honour {option}. Options reach reals and vectors whose "
                "bounds are numbers, and which `transformed data` does not use. Edit "
                f"{split_name(parameter.name)[0]} in {model.program.main} instead."
            )


def _check_replaceable(model: Model, parameters: list[Parameter], option: str) -> None:
    """A prior that the program spells out can be replaced only if it stands alone, and whole."""
    if any(parameter.written for parameter in parameters):
        variable = model.program.outline.variables[split_name(parameters[0].name)[0]]
        if variable.entangled or len(parameters) < len(variable.elements):
            raise PysirenError(
                f"{model.name} cannot honour {option}, whose prior is part of another: "
                f"{parameters[0].written} Edit that in {model.program.main} instead."
            )


def choose_program(model: Model) -> Model:
    """A built-in model with its variant's program if the options need that, else with its own."""
    if model.built_in is None or len(programs := built_in_programs(model.built_in)) < 2:
        return model
    plain, variant = programs
    extra = variant.outline.parameters.keys() - plain.outline.parameters.keys()
    needed = len({model.hubble[each] for each in model.mass_features}) > 1 or any(
        model.parameters[name].fixed != variant.outline.parameters[name].fixed for name in extra
    )
    is_variant = model.program.outline.mass_features == variant.outline.mass_features
    return model if needed == is_variant else replace(model, program=variant if needed else plain)


def reaching(model: Model, values: np.ndarray) -> Model:
    """The model that can be evaluated at these rows of values, which may override fixed ones."""
    columns = zip(model.parameters.values(), values.T, strict=True)
    others = {p.name: x[x != p.fixed] for p, x in columns if p.fixed is not None}
    return with_options(model, fix={name: x[0] for name, x in others.items() if len(x)})


def _max_rate(text: str) -> float | None:
    if str(text).replace(" ", "") == "1/R0":
        return None
    prior = Prior.parse("R0", text)
    if prior.family != "uniform" or prior.a != 0:
        raise PysirenError(f"The prior of R0 is 1/R0 or uniform(0, maximum), not {prior}.")
    return prior.b


def _split_hubble(model: Model, groups: list[str], split_rest: bool) -> Model:
    """Give each group of features its own H0. The others share `H0`, unless `split_rest`."""
    option, shared = "--own-h0" if groups else "--split-h0", model.parameters[model.hubble_names[0]]
    if shared.written or not shared.adjustable:
        raise PysirenError(
            f"{model.name} cannot honour {option}. That copies the prior of H0, which must be "
            "uniform, log-uniform or normal, with numbers as its arguments and bounds."
        )
    members = {"mass": model.mass_features} | {name: (name,) for name in model.hubble}
    chosen: dict[str, str] = {}
    for group in groups:
        names = [name.strip().lower().removeprefix("h0_") for name in re.split("[+,]", group)]
        for name in names:
            if name not in members:
                raise unknown(f"feature of {model.name}", name, members)
            if any(feature in chosen for feature in members[name]):
                raise PysirenError(f"The feature '{name}' is given more than one H0.")
            chosen |= dict.fromkeys(members[name], "_".join(["H0", *names]))
    if split_rest:
        for feature in model.hubble:
            chosen.setdefault(feature, "H0_mass" if feature in members["mass"] else f"H0_{feature}")
    hubble = {**model.hubble, **chosen}

    def with_hubble() -> Model:
        parameters = {
            name: replace(model.parameters[model.hubble[feature]], name=name)
            for feature, name in hubble.items()
        }
        others = {name: p for name, p in model.parameters.items() if name not in model.hubble_names}
        if taken := parameters.keys() & others.keys():
            raise PysirenError(f"{model.name} cannot honour {option}: it has its own {min(taken)}.")
        return replace(model, hubble=hubble, parameters=parameters | others)

    outline = choose_program(with_hubble()).program.outline
    if "H0" not in hubble.values() and outline.reads_h0:
        raise PysirenError(
            f"{model.name} cannot honour {option}: it uses H0 itself, which would no longer exist. "
            "Write H0_mass or H0_redshift there."
        )
    # A variant can lack a feature, whose H0 then has nothing to act on.
    for feature in hubble.keys() - {*outline.features, *model.mass_features}:
        if any(feature in group.lower() for group in groups):
            raise PysirenError(
                f"In {model.name}, the feature {feature} follows each subpopulation's H0 once "
                "those differ, so it cannot have another."
            )
        hubble[feature] = hubble[model.mass_features[0]]
    return with_hubble()


def _attach_sirens(model: Model, name: str | None) -> Model:
    name = name or model.siren_h0
    if name is not None and name not in model.hubble_names:
        raise unknown("Hubble constant", name, model.hubble_names)
    if name is None and model.bright_sirens and len(model.hubble_names) > 1:
        raise PysirenError(
            "Name the Hubble constant that the bright siren constrains, with --siren-h0: "
            f"one of {', '.join(model.hubble_names)}."
        )
    return replace(model, siren_h0=name)
