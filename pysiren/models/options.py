"""The options that change a model without changing its Stan program."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypedDict, Unpack

from pysiren.basics.errors import PysirenError, unknown
from pysiren.models.guard import Guard
from pysiren.models.model import Model
from pysiren.models.priors import Parameter, Prior, finite_number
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
    parameters = dict(model.parameters)
    for name in freed:
        parameters |= {p.name: replace(p, fixed=None) for p in _named(model, parameters, name)}
    for name, text in priors.items():
        for parameter in _named(model, parameters, name):
            prior = Prior.parse(name, text)
            parameters[parameter.name] = replace(parameter, prior=prior, fixed=None)
    for name, value in fixed.items():
        for parameter in _named(model, parameters, name):
            parameters[parameter.name] = replace(parameter, fixed=finite_number(name, value))

    kind = options.get("guard", model.guard.kind)
    if kind == "effective-samples" and "max_variance" in options:
        raise PysirenError("The effective-samples guard has no max_variance.")
    threshold = options.get("max_variance", model.guard.max_variance)
    model = replace(
        model,
        parameters=parameters,
        guard=Guard(kind, finite_number("max_variance", threshold)),
        bright_sirens=(*model.bright_sirens, *options.get("bright_sirens", ())),
    )
    return _attach_sirens(model, options.get("siren_h0"))


def _listed(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _named(model: Model, parameters: Mapping[str, Parameter], name: str) -> list[Parameter]:
    """The parameter `name`, or every element of that vector, or each of the split H0s."""
    if name in parameters:
        return [parameters[name]]
    if name == "H0":
        return [parameters[each] for each in model.hubble_names]
    if elements := [p for p in parameters.values() if p.name.startswith(f"{name}[")]:
        return elements
    raise unknown("parameter", name, dict.fromkeys(each.split("[")[0] for each in parameters))


def _max_rate(text: str) -> float | None:
    if str(text).replace(" ", "") == "1/R0":
        return None
    prior = Prior.parse("R0", text)
    if prior.family != "uniform" or prior.a != 0:
        raise PysirenError(f"The prior of R0 is 1/R0 or uniform(0, maximum), not {prior}.")
    return prior.b


def _split_hubble(model: Model, groups: list[str], split_rest: bool) -> Model:
    """Give each group of features its own H0. The others share `H0`, unless `split_rest`."""
    program = model.program
    members = {"mass": program.mass_features} | {name: (name,) for name in program.features}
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
        for feature in program.features:
            chosen.setdefault(feature, "H0_mass" if feature in members["mass"] else f"H0_{feature}")
    hubble = {**model.hubble, **chosen}

    spins_follow = program.spins_follow_mass_features and "spin" in hubble
    if spins_follow and len({hubble[feature] for feature in members["mass"]}) > 1:
        if any("spin" in group.lower() for group in groups):
            raise PysirenError(
                f"In {model.name}, spins follow their subpopulation's H0 once those differ, "
                "so they cannot have another."
            )
        hubble["spin"] = hubble[program.mass_features[0]]

    parameters = {
        name: replace(model.parameters[model.hubble[feature]], name=name)
        for feature, name in hubble.items()
    }
    others = {name: p for name, p in model.parameters.items() if name not in model.hubble_names}
    return replace(model, hubble=hubble, parameters=parameters | others)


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
