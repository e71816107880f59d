"""`new_model`: a copy of a model, to edit."""

import json
import math
import re
import textwrap
from dataclasses import MISSING, fields
from itertools import groupby
from pathlib import Path

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike, atomic_output, check_output
from pysiren.models.loading import ModelLike, load_model
from pysiren.models.model import Model
from pysiren.models.priors import Parameter
from pysiren.models.program import INCLUDE, Program

_STAN_HEADER = """\
// Started from {like}. Edit p_mass, p_spin and psi; priors are in {priors}.
//   each sample [N]: m1, m2, q, z, chi_eff, a_1, a_2, cos_tilt_1, cos_tilt_2; after
//                    spin_frame.stan also spin_m1, spin_m2 and spin_z, which follow H0_spin
//   mass grid [G]:   m, dm; read back with interpolate(table, m1_cell, m1_position)
"""
_TOML_HEADER = """\
# A line here makes a parameter that {stan} can use by name:
#   name = "uniform(0, 1)"    or "log-uniform(1, 10)", "normal(0, 1)", or a number to fix it
# Values outside a parameter's limits have no meaning, so priors that reach them are refused.
"""


def new_model(name: PathLike, like: ModelLike, overwrite: bool = False) -> tuple[Path, Path]:
    """Write `name`.stan with all the densities of the model `like`, and `name`.toml, its priors."""
    model = load_model(like)
    if model.hubble_names != ["H0"] or model.bright_sirens:
        raise PysirenError("Start from a model with one H0 and no bright siren: both are options.")
    stem = Path(str(name).removesuffix(".stan"))
    stan, toml = (check_output(f"{stem}{suffix}", overwrite) for suffix in (".stan", ".toml"))
    with atomic_output(stan, overwrite) as source, atomic_output(toml, overwrite) as priors:
        header = _STAN_HEADER.format(like=model.name, priors=toml.name)
        source.write_text(header + _expanded(model.program, model.program.main), encoding="utf-8")
        priors.write_text(_TOML_HEADER.format(stan=stan.name) + _settings(model), encoding="utf-8")
    return stan, toml


def _expanded(program: Program, name: str) -> str:
    """A file with the model's other files written out in place, and the machinery left included."""

    def replace(include: re.Match[str]) -> str:
        if include[2] not in program.sources:
            return include[0]
        return textwrap.indent(_expanded(program, include[2]), include[1])

    return INCLUDE.sub(replace, program.sources[name])


def _settings(model: Model) -> str:
    settings = {
        each.name: getattr(model.program, each.name)
        for each in fields(Program)
        if each.default not in (MISSING, getattr(model.program, each.name))
    }
    if model.guard != type(model.guard)():
        settings["guard"] = model.guard.kind
        if model.guard.kind != "effective-samples":
            settings["max_variance"] = model.guard.max_variance
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    lines += ["", "[priors]"]
    if model.max_rate:
        lines.append(f'R0 = "uniform(0, {model.max_rate:g})"')
    for name, group in groupby(model.parameters.values(), key=lambda p: p.name.split("[")[0]):
        first, *rest = group
        lines.append(f"{name} = {_entry(first, len(rest) + 1 if first.name != name else 0)}")
        lines += [f'"{p.name}" = {_entry(p, 0)}' for p in rest if _entry(p, 0) != _entry(first, 0)]
    return "\n".join([*lines, ""])


def _entry(parameter: Parameter, size: int) -> str:
    low, high = parameter.limits
    parts = {
        "prior": parameter.prior and f'"{parameter.prior}"',
        "fixed": parameter.fixed is not None and f"{parameter.fixed:.12g}",
        "limits": (low, high) != (-math.inf, math.inf) and f"[{low:.12g}, {high:.12g}]",
        "size": size,
    }
    given = {key: value for key, value in parts.items() if value}
    if len(given) == 1:
        return str(*given.values())
    return f"{{ {', '.join(f'{key} = {value}' for key, value in given.items())} }}"
