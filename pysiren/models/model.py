"""A model: a Stan program with its priors and options."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np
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
    guard: Guard = field(default_factory=Guard)
    max_rate: float | None = None  # top of a uniform prior on R0; None for the 1/R0 prior
    bright_sirens: tuple[BrightSiren, ...] = ()
    siren_h0: str | None = None  # needed only when there are several

    def __post_init__(self) -> None:
        if not self.hubble.keys() >= {*self.program.mass_features, "redshift"} or not (
            self.parameters.keys() >= {*self.hubble.values(), *DEFAULT_COSMOLOGY}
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

    @cached_property
    def variables(self) -> dict[str, str]:
        """For each variable in the Stan program, the parameter that supplies it."""
        return {
            "H0_mass": self.hubble[self.program.mass_features[0]],
            **{f"H0_{feature}": name for feature, name in self.hubble.items()},
            **{name: name for name in self.parameters if name not in self.hubble_names},
        }

    def values_at(self, coordinates: np.ndarray) -> np.ndarray:
        """All parameters, on the last axis, at the sampler's standard normal coordinates."""
        values = np.empty((*coordinates.shape[:-1], len(self.parameters)))
        for column, (name, parameter) in enumerate(self.parameters.items()):
            if parameter.fixed is None:
                values[..., column] = parameter.value_at(coordinates[..., self.free.index(name)])
            else:
                values[..., column] = parameter.fixed
        return values

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Model:
        return TypeAdapter(cls).validate_python(json.loads(text))
