"""A fit's draws, and the model and catalog that they belong to."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from pysiren.basics.errors import unknown
from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.galaxies import Galaxies
from pysiren.compiler.declarations import split_name
from pysiren.models.model import Model
from pysiren.physics.cosmology import SHAPE_PARAMETERS, expansion_rate

LONGEST_LISTED = 30


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """An ArviZ tree whose `posterior` holds equally weighted draws of the exact posterior."""

    tree: xr.DataTree

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT CONVERGED"
        return f"<Fit of {self.model.name} to {self.tree['events'].sizes['event']} events, {state}>"

    @cached_property
    def model(self) -> Model:
        stored = self.tree.children.get("galaxies")
        galaxies = None if stored is None else Galaxies.from_tree(stored)
        return Model.from_json(self.tree.attrs["model"], galaxies)

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog.from_tree(self.tree.children["catalog"])

    @property
    def problems(self) -> list[str]:
        """The convergence rules that the fit breaks, each with advice."""
        return json.loads(self.tree.attrs["problems"])

    @property
    def converged(self) -> bool:
        return not self.problems

    def draws(self, name: str, raw: bool = False) -> np.ndarray:
        """A parameter, fixed or free, or a derived quantity, by chain and draw.

        `raw` gives the sampler's own draws of a parameter, before they were weighted.
        """
        posterior = self.tree["raw_posterior" if raw else "posterior"].to_dataset()
        variable, index = split_name(name)
        if (
            name in self.model.parameters
            and (value := self.model.parameters[name].fixed) is not None
        ):
            return np.full((posterior.sizes["chain"], posterior.sizes["draw"]), value)
        if variable in posterior and posterior[variable].ndim == 2 + len(index):
            with suppress(KeyError):
                where = dict(zip(posterior[variable].dims[2:], index, strict=True))
                return posterior[variable].sel(where).values
        raise unknown("parameter", name, self.names)

    @cached_property
    def names(self) -> list[str]:
        """The free parameters; then R0 and what the program generates, but for long arrays."""
        names, sampled = list(self.model.free), {split_name(x)[0] for x in self.model.free}
        for name, variable in self.tree["posterior"].to_dataset().items():
            if name not in sampled and math.prod(variable.shape[2:]) <= LONGEST_LISTED:
                indices = product(*(variable[dim].values for dim in variable.dims[2:]))
                names += [f"{name}[{','.join(map(str, x))}]" if x else str(name) for x in indices]
        return names

    def points(self, count: int | None = None) -> pd.DataFrame:
        """Every parameter and derived quantity, at all draws or at `count` evenly spaced ones."""
        names = dict.fromkeys([*self.names, *self.model.parameters])
        table = pd.DataFrame({name: self.draws(name).ravel() for name in names})
        count = len(table) if count is None else min(count, len(table))
        return table.iloc[np.linspace(0, len(table) - 1, count).astype(int)]

    def statistic(self, name: str) -> np.ndarray:
        """A variable of `sample_stats`, chain after chain."""
        return np.ravel(self.tree.children["sample_stats"].to_dataset()[name])

    @property
    def coordinates(self) -> np.ndarray:
        """The draws in Stan's unconstrained coordinates, by chain, draw and coordinate."""
        picks = np.asarray(self.tree["sample_stats/raw_draw"])[..., None]
        return np.take_along_axis(
            np.asarray(self.tree["raw_sample_stats/unconstrained"]), picks, axis=1
        )

    def prior(self, name: str) -> Any:
        """The prior of a free, scalar parameter, as a SciPy distribution."""
        if (parameter := self.model.parameters[name]).prior:
            return parameter.distribution
        edges = np.unique(np.quantile(self.tree["prior"][name], np.linspace(0, 1, 21)))
        return stats.rv_histogram((np.ones(len(edges) - 1), edges), density=False)

    @property
    def truths(self) -> dict[str, float]:
        """The true values of a simulated catalog, under this model's names; else empty."""
        truths = dict(self.catalog.truths)
        return {name: truths["H0"] for name in self.model.hubble_names if "H0" in truths} | truths

    def hubble_parameter(self, z: np.ndarray | list[float], h0: str | None = None) -> xr.DataArray:
        """H(z) in km/s/Mpc for each draw, from the Hubble constant `h0` or else the redshifts'."""
        z = np.atleast_1d(np.asarray(z, dtype=float))
        H0, *shape = map(self.draws, (h0 or self.model.hubble["redshift"], *SHAPE_PARAMETERS))
        rates = H0[..., None] * expansion_rate(z, *shape)
        return xr.DataArray(rates, {"z": z}, ("chain", "draw", "z"), "H")

    def sirens_alone(self) -> dict[str, np.ndarray]:
        """Draws of H0 from each bright siren and the prior, in the fit's median cosmology."""
        model = self.model
        h0 = model.hubble_of("sirens")
        cosmology = {name: float(np.median(self.draws(name))) for name in model.cosmology}
        sirens = model.bright_sirens if h0 in model.free else ()
        return {
            siren.name: siren.posterior(self.prior(h0), cosmology=cosmology) for siren in sirens
        }
