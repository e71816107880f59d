"""What to simulate: a preset or a TOML file, and changes to it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator

from pysiren.basics.errors import PysirenError, blame, unknown
from pysiren.basics.settings import Settings
from pysiren.basics.tables import read_toml
from pysiren.models.loading import ModelLike, locate_model

MAX_EVENTS = 20_000
MAX_SAMPLES = 20_000
MAX_ROWS = 20_000_000
PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}


class GalaxyPlan(Settings):
    """The keys of a simulation's table `galaxies`. Lengths are comoving, in Mpc/h."""

    model_config = ConfigDict(allow_inf_nan=False)

    phi_star: float = Field(1.16e-5, gt=0)  # a thousandth of the real density
    richness: float = Field(20.0, ge=1, le=10_000)  # a cluster's mean number of galaxies
    cluster_size: float = Field(5.0, ge=0, le=50)  # their scatter on each axis
    z_cut: float = Field(0.5, ge=0.01, le=10)
    magnitude_limit: float = 17.0
    redshift_error: float = Field(0.001, gt=0, le=0.5)  # over 1 + z
    weighting: float = Field(1.0, ge=0, le=3)  # the power of luminosity that hosts go by
    sky_area: float = Field(1000.0, ge=1e-4, le=1e6)  # deg², for 90% of an event at SNR 10


class Plan(Settings):
    """The keys of a simulation's file, which are also the keywords of `simulate`."""

    model_config = ConfigDict(protected_namespaces=())

    model: Any
    truths: dict[str, Any] = Field(default_factory=dict)
    draw_truths: bool = False  # from the model's priors, where `truths` has no value
    events: int = Field(69, ge=1, le=MAX_EVENTS)
    measurement: Literal["quick", "none", "fisher"] = "quick"
    sensitivity: str | dict[str, Path] = "O3"
    snr: float = 10.0
    samples: int | None = Field(None, ge=2, le=MAX_SAMPLES)
    injections: int | None = Field(None, ge=1, le=MAX_ROWS)
    injection_variance: float = Field(0.3, gt=0)  # their part of V, unless they are counted
    seed: int | None = Field(None, ge=0, lt=2**63)
    injection_seed: int | None = Field(None, ge=0, lt=2**63)
    galaxies: bool | dict[str, Any] = False  # the keys of `GalaxyPlan`, or true for its defaults

    @field_validator("galaxies", mode="before")
    @classmethod
    def _galaxy_keys(cls, value: Any) -> Any:
        if isinstance(value, bool):
            return value
        if not isinstance(value, Mapping):
            raise ValueError("Input should be true, false or a table of settings")
        with blame("galaxies"):
            return GalaxyPlan.checked(value).model_dump(exclude_unset=True)

    @property
    def galaxy_plan(self) -> GalaxyPlan | None:
        if self.galaxies is False:
            return None
        return GalaxyPlan.checked({} if self.galaxies is True else self.galaxies)


def make_plan(population: ModelLike | Plan, changes: Mapping[str, Any]) -> Plan:
    """The plan of a preset, a simulation's file or a model, with these changes."""
    name = str(population)
    if isinstance(population, Plan):
        base = population
    elif name.lower() in PRESETS:
        base = _read(PRESETS[name.lower()])
    elif name.lower().endswith(".toml") and _is_simulation(Path(name)):
        base = _read(Path(name))
    elif isinstance(population, str) and not (Path(name).suffix or changes.keys() & _TRUTH_KEYS):
        raise unknown("preset", name, PRESETS)
    else:
        base = Plan.checked({"model": population})
    plan = Plan.checked(
        dict(base) | dict(changes) | {"truths": base.truths | changes.get("truths", {})}
    )
    if plan.galaxies is False or isinstance(base.galaxies, bool):
        return plan
    changed = {} if plan.galaxies is True else plan.galaxies
    return plan.model_copy(update={"galaxies": base.galaxies | changed})


_TRUTH_KEYS = {"truths", "draw_truths"}


def plan_from_table(table: Mapping[str, Any], folder: Path) -> Plan:
    """From a TOML table with a `model` or a `preset`, whose file names are relative to `folder`."""
    given = Plan.keyed(table, also=["preset"])
    if ("model" in given) == ("preset" in given):
        raise PysirenError("a simulation needs either a model or a preset.")
    if isinstance(curves := given.get("sensitivity"), dict):
        given["sensitivity"] = {site: folder / str(path) for site, path in curves.items()}
    if not isinstance(given.get("truths", {}), dict):
        raise PysirenError("truths must be a table of names and values.")
    if "model" in given:
        return Plan.checked(given | {"model": locate_model(str(given["model"]), folder)})
    if (preset := str(given.pop("preset"))).lower() not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    return make_plan(preset, given)


def _read(path: Path) -> Plan:
    content = read_toml(path)
    with blame(path):
        return plan_from_table(content, path.parent)


def _is_simulation(path: Path) -> bool:
    """A model's own TOML file has no key of a simulation but `model`."""
    keys = {Plan.key(name) for name in read_toml(path)}
    return bool(keys & {"preset", *Plan.model_fields} - {"model"})
