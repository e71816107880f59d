"""A model: a Stan program with its priors and options."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import groupby

from pydantic import InstanceOf, TypeAdapter

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.galaxies import Galaxies
from pysiren.compiler.declarations import split_name
from pysiren.models.guard import Guard
from pysiren.models.outline import COSMOLOGY
from pysiren.models.priors import Parameter
from pysiren.models.program import Program
from pysiren.models.sirens import BrightSiren
from pysiren.physics.cosmology import DEFAULT_COSMOLOGY

BLACK_HOLE_MASS = 2.0  # a population that reaches below this has neutron stars
LEAST_MASS = 0.1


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
    galaxies: InstanceOf[Galaxies] | None = None

    def __post_init__(self) -> None:
        if not (
            self.mass_features
            and self.hubble.keys() >= {*self.mass_features, "redshift"}
            and self.parameters.keys() >= {*self.hubble.values(), *COSMOLOGY}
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

    @property
    def cosmology(self) -> list[str]:
        """The names of the parameters beside H0 that relate distance to redshift."""
        return [name for name in DEFAULT_COSMOLOGY if name in self.parameters]

    @property
    def low_edges(self) -> list[Parameter]:
        """The parameters that say where the masses start."""
        return [p for name, p in self.parameters.items() if name.startswith("m_min")]

    @property
    def lightest(self) -> float:
        """The least mass that the priors allow, or that of the lightest black holes if less."""
        ends = [p.support[0] if p.fixed is None else p.fixed for p in self.low_edges]
        return max(min([BLACK_HOLE_MASS, *ends]), LEAST_MASS)

    def parameter(self, name: str) -> Parameter:
        """A stored model does not list the constants that options have since come to reach."""
        return self.parameters.get(name) or self.program.outline.parameters[name]

    def described(self) -> dict[str, str]:
        """Each parameter's prior or value, then the other choices that shape the posterior."""
        rows = {}
        runs = groupby(self.parameters.values(), key=lambda p: (split_name(p.name)[0], str(p)))
        for (_, text), run in runs:
            first, *rest = (parameter.name for parameter in run)
            rows[f"{first} to {rest[-1]}" if rest else first] = text
        return rows | {
            "R0": f"uniform(0, {self.max_rate:g})" if self.max_rate else "1/R0",
            "features": ", ".join(f"{feature} ({h0})" for feature, h0 in self.hubble.items()),
            "guard": str(self.guard),
            **({"galaxies": str(self.galaxies)} if self.galaxies else {}),
        }

    def hubble_of(self, feature: str) -> str:
        """The name of the H0 of a feature, of the source frame ("mass") or of the "sirens"."""
        if feature == "sirens":
            return self.siren_h0 or self.hubble_names[0]
        return self.hubble[self.mass_features[0] if feature == "mass" else feature]

    def to_json(self) -> str:
        """The galaxies are too large for it, so it has only their fingerprint."""
        content = asdict(replace(self, galaxies=None))
        del content["galaxies"]
        return json.dumps(
            content | ({"galaxies": self.galaxies.fingerprint} if self.galaxies else {})
        )

    @classmethod
    def from_json(cls, text: str, galaxies: Galaxies | None = None) -> Model:
        content = json.loads(text)
        if isinstance(content, dict) and content.pop("galaxies", None) != (
            galaxies and galaxies.fingerprint
        ):
            raise PysirenError("The galaxies are not those that the model was stored with.")
        return replace(TypeAdapter(cls).validate_python(content), galaxies=galaxies)
