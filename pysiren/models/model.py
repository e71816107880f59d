"""A model: a Stan program with its priors and options."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import groupby

from pydantic import TypeAdapter

from pysiren.basics.errors import PysirenError
from pysiren.models.guard import Guard
from pysiren.models.priors import Parameter
from pysiren.models.program import Program
from pysiren.models.sirens import DEFAULT_COSMOLOGY, BrightSiren


@dataclass(frozen=True, repr=False)
class Model:
    """Everything but the catalog that defines a posterior. `load_model` makes one."""

    name: str
    program: Program
    parameters: Mapping[str, Parameter]  # the elements of a vector are `f[1]`, `f[2]`, ...
    hubble: Mapping[str, str]  # for each feature of the population, the name of its H0
    mass_features: tuple[str, ...] = ("mass",)  # the first one's H0 defines the source frame
    built_in: str | None = None  # the built-in model among whose programs the options choose
    guard: Guard = field(default_factory=Guard)
    max_rate: float | None = None  # top of a uniform prior on R0; None for the 1/R0 prior
    bright_sirens: tuple[BrightSiren, ...] = ()
    siren_h0: str | None = None  # needed only when there are several

    def __post_init__(self) -> None:
        if not (
            self.mass_features
            and self.hubble.keys() >= {*self.mass_features, "redshift"}
            and self.parameters.keys() >= {*self.hubble.values(), *DEFAULT_COSMOLOGY}
        ):
            raise PysirenError(f"The model {self.name} lacks a Hubble constant or a cosmology.")

    def __repr__(self) -> str:
        return f"<Model {self.name} with {len(self.free)} free parameters>"

    @cached_property
    def free(self) -> list[str]:
        """The names of the parameters that are sampled."""
        return [name for name, parameter in self.parameters.items() if parameter.fixed is None]

    @property
    def hubble_names(self) -> list[str]:
        """The names of the distinct Hubble constants."""
        return list(dict.fromkeys(self.hubble.values()))

    @property
    def free_hubble(self) -> list[str]:
        return [name for name in self.hubble_names if name in self.free]

    @property
    def headline(self) -> str:
        """The parameter that a result is chiefly about."""
        return (self.free_hubble or self.free)[0]

    def described(self) -> dict[str, str]:
        """Each parameter's prior or value, then the other choices that shape the posterior."""
        rows = {}
        runs = groupby(self.parameters.values(), key=lambda p: (p.name.split("[")[0], str(p)))
        for (_, text), run in runs:
            first, *rest = (parameter.name for parameter in run)
            rows[f"{first} to {rest[-1]}" if rest else first] = text
        return rows | {
            "R0": f"uniform(0, {self.max_rate:g})" if self.max_rate else "1/R0",
            "features": ", ".join(f"{feature} ({h0})" for feature, h0 in self.hubble.items()),
            "guard": str(self.guard),
        }

    def hubble_of(self, feature: str) -> str:
        """The name of the H0 of a feature, of the source frame ("mass") or of the "sirens"."""
        if feature == "sirens":
            return self.siren_h0 or self.hubble_names[0]
        return self.hubble[self.mass_features[0] if feature == "mass" else feature]

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Model:
        return TypeAdapter(cls).validate_python(json.loads(text))
