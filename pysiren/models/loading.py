"""Finding a model by name or path, and reading the options beside it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from pysiren.basics.errors import PysirenError, blame, unknown
from pysiren.basics.files import PathLike
from pysiren.basics.settings import Settings
from pysiren.basics.tables import read_toml
from pysiren.models.model import Model
from pysiren.models.options import ModelOptions, with_options
from pysiren.models.program import STAN_DIR, built_in_programs, checked_program
from pysiren.models.siren_files import bright_siren

ModelLike = Model | PathLike


class _Siren(Settings):
    samples: str
    velocity: tuple[float, float] | None = None
    distance_prior: str | None = None


class ModelFile(Settings):
    """What a model's TOML file may hold."""

    model: str | None = None
    description: str | None = None
    priors: dict[str, Any] = {}
    split_h0: bool = False
    own_h0: str | list[str] = []
    evolving_peak: bool = False
    free: str | list[str] = []
    fix: dict[str, float] = {}
    guard: str | None = None
    max_variance: float | None = None
    bright_sirens: list[_Siren] = []
    siren_h0: str | None = None
    galaxies: str | None = None


def list_models() -> dict[str, str]:
    """The built-in models, each with one line about it."""
    return {name: _description(path) for name, path in _built_in().items()}


def _built_in() -> dict[str, Path]:
    paths = [*STAN_DIR.glob("*.stan"), *STAN_DIR.glob("*.toml")]
    return {path.stem: path for path in sorted(paths, key=lambda path: path.stem)}


def _description(path: Path) -> str:
    if path.suffix == ".toml":
        return read_toml(path)["description"]
    return path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("// ")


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
    if name.lower() not in _built_in():
        raise unknown("model", name, _built_in())
    return _built_in()[name.lower()]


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
    return _with_file_options(replace(model, name=name), content, folder)


def _from_program(main: Path) -> Model:
    """With the options in the TOML file of the same name, if there is one."""
    built_in = main.stem if main.parent == STAN_DIR else None
    programs = built_in_programs(built_in) if built_in else [checked_program(main)]
    widest = programs[-1].outline
    features = [each for program in programs for each in program.outline.features]
    others = [each for each in features if each not in ("mass", "redshift")]
    hubble = dict.fromkeys([*widest.mass_features, *others, "redshift"], "H0")
    model = Model(main.stem, programs[0], widest.parameters, hubble, widest.mass_features, built_in)
    if not (beside := main.with_suffix(".toml")).is_file():
        return model
    content = _read(beside)
    with blame(beside):
        return _with_file_options(model, content, main.parent)


def _with_file_options(model: Model, content: dict[str, Any], folder: Path) -> Model:
    lines = content.get("priors", {})
    options: Any = {key: content[key] for key in ModelOptions.__annotations__ if key in content}
    options["priors"] = {k: v for k, v in lines.items() if re.search("[(/]", str(v))}
    options["fix"] = {k: v for k, v in lines.items() if k not in options["priors"]}
    options["fix"] |= content.get("fix", {})
    options["bright_sirens"] = [
        bright_siren(_beside(folder, siren.pop("samples")), **siren)
        for siren in content.get("bright_sirens", [])
    ]
    if options.get("galaxies"):
        options["galaxies"] = folder / options["galaxies"]
    return with_options(model, **options)


def _beside(folder: Path, samples: str) -> Path | str:
    return samples if samples.upper() == "GW170817" else folder / samples


def _read(path: Path) -> dict[str, Any]:
    content = read_toml(path)
    with blame(path):
        return ModelFile.checked(content).model_dump(exclude_unset=True)
