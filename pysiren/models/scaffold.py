"""`new_model`: a copy of a model, to edit."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike, atomic_output, check_output
from pysiren.models.guard import Guard
from pysiren.models.literal import literal_program
from pysiren.models.loading import ModelLike, load_model
from pysiren.models.model import Model
from pysiren.models.options import ModelOptions

_HEADER = """\
// Declare parameters, give their priors in `model`, and edit p_mass, p_spin and psi. They can use:
//   each sample [N]: m1, m2, q, z, chi_eff, a_1, a_2, cos_tilt_1, cos_tilt_2; after
//                    spin_frame.stan also spin_m1, spin_m2 and spin_z, which follow H0_spin
//   mass grid [G]:   m, dm; read back with interpolate(table, m1_cell, m1_position)
"""


def new_model(
    name: PathLike, like: ModelLike, overwrite: bool = False, **options: Unpack[ModelOptions]
) -> Path:
    """Write `name`.stan, with the parameters, priors and densities of the model `like`.

    Options that a Stan program does not hold, if there are any, go in `name`.toml.
    """
    model = load_model(like, **options)
    if model.bright_sirens or model.galaxies:
        raise PysirenError(
            "Start from a model with no bright siren and no galaxies: those are options of a fit."
        )
    stem = Path(str(name).removesuffix(".stan"))
    stan, toml = (check_output(f"{stem}{suffix}", overwrite) for suffix in (".stan", ".toml"))
    text, settings = literal_program(with_one_h0(model), with_library=False), _settings(model)
    with atomic_output(stan, overwrite) as source:
        source.write_text(_HEADER + text.removeprefix(_HEADER), encoding="utf-8")
        if settings or toml.exists():  # an old one would go on applying
            with atomic_output(toml, overwrite) as beside:
                beside.write_text(f"# Options of {stan.name}.\n{settings}", encoding="utf-8")
    return stan


def with_one_h0(model: Model) -> Model:
    if model.hubble_names == ["H0"]:
        return model
    parameters = dict(model.parameters) | {"H0": model.program.outline.parameters["H0"]}
    return replace(model, parameters=parameters, hubble=dict.fromkeys(model.hubble, "H0"))


def _settings(model: Model) -> str:
    settings: dict[str, object] = {}
    if model.guard != Guard():
        settings["guard"] = model.guard.kind
        if not model.guard.counts:
            settings["max_variance"] = model.guard.max_variance
    if model.hubble_names != ["H0"]:
        features = model.program.outline.features
        groups = {h0: [x for x in features if model.hubble[x] == h0] for h0 in model.hubble_names}
        settings["own_h0"] = ["+".join(group) for h0, group in groups.items() if h0 != "H0"]
        for h0, group in groups.items():
            parameter, name = model.parameters[h0], "_".join(["H0", *group]) if h0 != "H0" else h0
            settings[f"priors.{name}"] = parameter.fixed or str(parameter.prior)
    outline = model.program.outline
    for variable in filter(outline.is_librarys, outline.variables.values()):
        if (own := model.parameter(variable.name)).fixed != variable.constant:
            settings[f"priors.{own.name}"] = str(own.prior) if own.fixed is None else own.fixed
    if model.max_rate:
        settings["priors.R0"] = f"uniform(0, {model.max_rate:g})"
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
