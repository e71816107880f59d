"""A fit's draws, and the model and catalog that they belong to."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from pysiren.basics.errors import unknown
from pysiren.catalogs.catalog import Catalog
from pysiren.engine.processes import workspace
from pysiren.inference.likelihood import Likelihood
from pysiren.models.model import Model
from pysiren.models.sirens import DEFAULT_COSMOLOGY
from pysiren.physics.cosmology import SHAPE_PARAMETERS, expansion_rate
from pysiren.results.predictions import Reweighted, reweight

REWEIGHTED_DRAWS = 48


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """An ArviZ tree whose `posterior` holds equally weighted draws of the exact posterior."""

    tree: xr.DataTree

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT CONVERGED"
        return f"<Fit of {self.model.name} to {self.tree['events'].sizes['event']} events, {state}>"

    @cached_property
    def model(self) -> Model:
        return Model.from_json(self.tree.attrs["model"])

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
        variable, _, element = name.rstrip("]").partition("[")
        if (
            name in self.model.parameters
            and (value := self.model.parameters[name].fixed) is not None
        ):
            return np.full((posterior.sizes["chain"], posterior.sizes["draw"]), value)
        if name not in self.names:
            raise unknown("parameter", name, self.names)
        where = {f"{variable}_index": int(element)} if element else {}
        return posterior[variable].sel(where).values

    @property
    def names(self) -> list[str]:
        """The free parameters, then the derived quantities."""
        derived = ("R0", *self.model.program.derived)
        return [*self.model.free, *(name for name in derived if name in self.tree["posterior"])]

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
        """The draws where the prior is standard normal, by chain, draw and free parameter."""
        picks = np.asarray(self.tree["sample_stats/raw_draw"])[..., None]
        return np.take_along_axis(
            np.asarray(self.tree["raw_sample_stats/coordinate"]), picks, axis=1
        )

    @cached_property
    def event_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """ln of each event's factor in L, and its effective samples: by chain, draw and event."""
        if {"log_likelihood", "event_stats"} <= self.tree.children.keys():
            log_factor, neff = self.tree["log_likelihood/events"], self.tree["event_stats/neff"]
            return np.asarray(log_factor, dtype=float), np.asarray(neff, dtype=float)
        with workspace() as space:  # the format does not require those groups
            values = self.points()[list(self.model.parameters)].to_numpy()
            found = Likelihood(space, self.catalog, self.model)(values)
        shape = *self.draws(self.model.headline).shape, -1
        return found.event_log_likelihood.reshape(shape), found.neff[:, :-1].reshape(shape)

    @cached_property
    def reweighted(self) -> Reweighted:
        """The catalog's samples and injections, weighted by the population at some draws."""
        return reweight(self.catalog, self.model, self.points(REWEIGHTED_DRAWS))

    @property
    def truths(self) -> dict[str, float]:
        """The true values of a simulated catalog, under this model's names; else empty."""
        truths = dict(self.catalog.truths)
        return {name: truths["H0"] for name in self.model.hubble_names if "H0" in truths} | truths

    def hubble_parameter(self, z: np.ndarray | list[float], h0: str | None = None) -> xr.DataArray:
        """H(z) in km/s/Mpc for each draw, from the Hubble constant `h0` or else the redshifts'."""
        z = np.atleast_1d(np.asarray(z, dtype=float))
        H0, *shape = (
            self.draws(name)[..., None]
            for name in (h0 or self.model.hubble["redshift"], *SHAPE_PARAMETERS)
        )
        return xr.DataArray(H0 * expansion_rate(z, *shape), {"z": z}, ("chain", "draw", "z"), "H")

    def sirens_alone(self) -> dict[str, np.ndarray]:
        """Draws of H0 from each bright siren and the prior, in the fit's median cosmology."""
        model = self.model
        h0 = model.parameters[model.siren_h0 or model.hubble_names[0]]
        cosmology = {name: float(np.median(self.draws(name))) for name in DEFAULT_COSMOLOGY}
        sirens = model.bright_sirens if h0.fixed is None else ()
        return {siren.name: siren.posterior(h0, cosmology=cosmology) for siren in sirens}
