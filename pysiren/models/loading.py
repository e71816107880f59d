"""Finding a model by name or path, and reading the priors beside its Stan files."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Unpack

from pydantic import Field

from pysiren.basics.errors import PysirenError, blame, unknown
from pysiren.basics.files import PathLike
from pysiren.basics.settings import Settings
from pysiren.basics.tables import read_toml
from pysiren.models.model import Model
from pysiren.models.options import ModelOptions, with_options
from pysiren.models.priors import Parameter, Prior, finite_number
from pysiren.models.program import STAN_DIR, Program, read_sources
from pysiren.models.siren_files import bright_siren

logger = logging.getLogger(__name__)

ModelLike = Model | PathLike
PROGRAM_KEYS = ("mass_features", "spins_follow_mass_features", "derived", "event_averages")


class _Entry(Settings):
    """The long form of a line under [priors]."""

    prior: str | None = None
    fixed: float | None = None
    limits: tuple[float, float] | None = None
    size: int | None = Field(default=None, ge=1, le=1000)


class _Siren(Settings):
    samples: str
    velocity: tuple[float, float] | None = None
    distance_prior: str | None = None


class ModelFile(Settings):
    """What a model's TOML file may hold."""

    model: str | None = None
    description: str | None = None
    priors: dict[str, Any] = {}
    mass_features: tuple[str, ...] = Field(("mass",), min_length=1)
    spins_follow_mass_features: bool = False
    derived: tuple[str, ...] = ()
    event_averages: tuple[str, ...] = ()
    split_h0: bool = False
    own_h0: str | list[str] = []
    evolving_peak: bool = False
    free: str | list[str] = []
    fix: dict[str, float] = {}
    guard: str | None = None
    max_variance: float | None = None
    bright_sirens: list[_Siren] = []
    siren_h0: str | None = None


def list_models() -> dict[str, str]:
    """The built-in models, each with one line about it."""
    return {path.stem: read_toml(path)["description"] for path in sorted(STAN_DIR.glob("*.toml"))}


def load_model(model: ModelLike, **options: Unpack[ModelOptions]) -> Model:
    """A built-in model by name, or one from a `.stan` or `.toml` file, with `options` applied."""
    if not isinstance(model, Model):
        model = _load(locate_model(str(model), Path()), ())
    return with_options(model, **options)


def locate_model(name: str, folder: Path) -> Path:
    """The file of a built-in model, or of the user's in `folder`."""
    if Path(name).suffix.lower() in (".stan", ".toml"):
        if not (folder / name).is_file():
            raise PysirenError(f"There is no model file {folder / name}.")
        return folder / name
    if name.lower() not in list_models():
        raise unknown("model", name, list_models())
    return STAN_DIR / f"{name.lower()}.toml"


def model_from_table(name: str, table: Mapping[str, Any], folder: Path) -> Model:
    """The model that a TOML file `name`.toml in `folder` would describe with this content."""
    content = ModelFile.checked(table).model_dump(exclude_unset=True)
    base = _load(locate_model(content.pop("model", name), folder), ())
    return _built_on(base, name, content, folder)


def _load(path: Path, referrers: tuple[Path, ...]) -> Model:
    if path.resolve() in referrers:
        raise PysirenError(f"{path} is built on itself.")
    if path.suffix.lower() == ".stan":
        return _from_program(path)
    content = _read(path)
    base = locate_model(content.pop("model", f"{path.stem}.stan"), path.parent)
    if base == path.with_suffix(".stan"):
        return _from_program(base)
    model = _load(base, (*referrers, path.resolve()))
    with blame(path):
        return _built_on(model, path.stem, content, path.parent)


def _built_on(model: Model, name: str, content: dict[str, Any], folder: Path) -> Model:
    if misplaced := [key for key in PROGRAM_KEYS if key in content]:
        raise PysirenError(f"{misplaced[0]} belongs in the file beside the Stan program.")
    return _with_file_options(replace(model, name=name), content, folder)


def _from_program(main: Path) -> Model:
    """Each Stan file brings the TOML file of its name. The main file's has the last word."""
    sources, paths = read_sources(main)
    parameters: dict[str, Parameter] = {}
    content: dict[str, Any] = {}
    declared_in: dict[str, Path] = {}
    for beside in filter(Path.is_file, (path.with_suffix(".toml") for path in paths)):
        content |= _read(beside)
        with blame(beside):
            priors = content["priors"] = dict(content.get("priors", {}))
            for name in [name for name in priors if name != "R0" and not name.startswith("H0_")]:
                parameters |= _declare(name, priors.pop(name), parameters)
                declared_in[name.split("[")[0]] = beside
    if "H0" not in parameters:
        raise PysirenError(f"{main} is not a pysiren model. Start one with `pysiren new-model`.")

    program = Program(sources, **{key: content.pop(key) for key in PROGRAM_KEYS if key in content})
    unused = {name.split("[")[0] for name in parameters} - program.names - {"H0"}
    _refuse_misspelt(unused, declared_in)
    if unused:
        logger.warning(
            "%s does not use %s: leaving that out.", main.name, ", ".join(sorted(unused))
        )
    used = {name: p for name, p in parameters.items() if name.split("[")[0] not in unused}
    model = Model(main.stem, program, used, dict.fromkeys(program.features, "H0"))
    with blame(main.with_suffix(".toml")):
        return _with_file_options(model, content, main.parent)


def _refuse_misspelt(unused: set[str], declared_in: Mapping[str, Path]) -> None:
    """Leaving out a misspelt line would leave its parameter with the library's default."""
    library = {name for name, file in declared_in.items() if file.is_relative_to(STAN_DIR)}
    defaults = {name.lower(): name for name in library - unused}
    for name in sorted(unused - library):
        for meant in get_close_matches(name.lower(), defaults, n=1, cutoff=0.7):
            raise PysirenError(
                f"{declared_in[name]} has '{name}', which the program does not use. "
                f"Did you mean '{defaults[meant]}'? If not, delete the line."
            )


def _declare(name: str, line: object, known: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """The parameters that one line under [priors] adds or changes."""
    if not re.fullmatch(r"[A-Za-z]\w*(\[\d+\])?", name, re.ASCII):
        raise PysirenError(f"'{name}' cannot name a parameter: use letters, digits and '_'.")
    entry = _Entry.checked(line) if isinstance(line, dict) else _short_entry(name, line)
    changes: dict[str, Any] = {}
    if entry.prior is not None:
        changes |= {"prior": Prior.parse(name, entry.prior), "fixed": None}
    if entry.fixed is not None:
        changes["fixed"] = finite_number(name, entry.fixed)
    if entry.limits is not None:
        changes["limits"] = entry.limits
    if entry.size:
        names = [f"{name}[{i + 1}]" for i in range(entry.size)]
    elif "[" in name and name not in known:
        raise unknown("element", name, known)
    else:
        names = [each for each in known if each.startswith(f"{name}[")] or [name]
    return {
        each: replace(known[each], **changes) if each in known else Parameter(each, **changes)
        for each in names
    }


def _short_entry(name: str, line: object) -> _Entry:
    is_prior = isinstance(line, str) and re.search("[(/]", line)
    return _Entry(prior=str(line)) if is_prior else _Entry(fixed=finite_number(name, line))


def _with_file_options(model: Model, content: dict[str, Any], folder: Path) -> Model:
    entries = {name: _short_entry(name, line) for name, line in content.get("priors", {}).items()}
    options: Any = {key: content[key] for key in ModelOptions.__annotations__ if key in content}
    options["priors"] = {name: e.prior for name, e in entries.items() if e.prior is not None}
    options["fix"] = {name: e.fixed for name, e in entries.items() if e.prior is None}
    options["fix"] |= content.get("fix", {})
    options["bright_sirens"] = [
        bright_siren(_beside(folder, siren.pop("samples")), **siren)
        for siren in content.get("bright_sirens", [])
    ]
    return with_options(model, **options)


def _beside(folder: Path, samples: str) -> Path | str:
    return samples if samples.upper() == "GW170817" else folder / samples


def _read(path: Path) -> dict[str, Any]:
    content = read_toml(path)
    with blame(path):
        return ModelFile.checked(content).model_dump(exclude_unset=True)
