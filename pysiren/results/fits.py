"""A finished fit, and its file."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import TypeAdapter

from pysiren.catalogs.catalog import Catalog
from pysiren.cosmology import SHAPE_PARAMETERS, expansion_rate
from pysiren.engine.processes import workspace
from pysiren.errors import PysirenError, unknown
from pysiren.files import PathLike
from pysiren.inference.likelihood import Likelihood
from pysiren.models.model import Model
from pysiren.models.sirens import DEFAULT_COSMOLOGY
from pysiren.results.predictions import Reweighted, reweight
from pysiren.results.summaries import Summary, summarise
from pysiren.trees import open_tree, save_tree

FORMAT_VERSION = 1
REWEIGHTED_DRAWS = 48
KIND = "pysiren fit"
_REQUIRED = (
    *("model", "seed", "versions", "catalog_hash", "problems", "notes", "seconds", "gradients"),
    *("subset_size", "posterior", "sample_stats", "raw_posterior", "raw_sample_stats"),
    *("diagnostics", "quantile_errors", "events", "catalog"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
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

    def summary(self, probability: float = 0.9, hdi: bool = False) -> Summary:
        """Medians and central intervals (or modes and narrowest intervals), and what to trust."""
        return summarise(self, probability, hdi)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the fit as one netCDF file."""
        save_tree(self.tree, path, overwrite)


Fits = Fit | PathLike | Iterable[Fit | PathLike] | Mapping[str, Fit | PathLike]


def load_fit(path: PathLike) -> Fit:
    """Read a fit written by `Fit.save`."""
    with open_tree(path, "fit") as tree:
        if str(tree.attrs.get("kind")) != KIND:
            raise PysirenError("not a pysiren fit. Make one with `pysiren fit`.")
        if tree.attrs["format_version"] > FORMAT_VERSION:
            raise PysirenError(
                f"the fit has format {tree.attrs['format_version']}, but this pysiren reads "
                f"formats up to {FORMAT_VERSION}. Upgrade pysiren."
            )
        fit = Fit(tree.load())
        _check_whole(fit)
        return fit


def _check_whole(fit: Fit) -> None:
    """Read each part that later code relies on, so that a fault is blamed on the file."""
    for name in _REQUIRED:
        if name not in fit.tree.children and name not in fit.tree.attrs:
            raise ValueError(f"it lacks '{name}'")
    for name in ("problems", "notes"):
        TypeAdapter(list[str]).validate_json(fit.tree.attrs[name])
    TypeAdapter(dict[str, str]).validate_json(fit.tree.attrs["versions"])
    if not fit.model.free or fit.points(1).empty or not fit.catalog.names:
        raise ValueError("it has no draws")


def as_fit(fit: Fit | PathLike) -> Fit:
    return fit if isinstance(fit, Fit) else load_fit(fit)


def labelled(fits: Fits) -> dict[str, Fit]:
    """One or several fits, each under its key, its file's name or its model's name."""
    if isinstance(fits, Mapping):
        pairs = [(str(label), as_fit(each)) for label, each in fits.items()]
    else:
        pairs = [
            (each.model.name, each) if isinstance(each, Fit) else (Path(each).stem, load_fit(each))
            for each in ([fits] if isinstance(fits, Fit | str | os.PathLike) else fits)
        ]
    if not pairs:
        raise PysirenError("Give at least one fit.")
    distinct = len(dict(pairs)) == len(pairs)
    return {label if distinct else f"{i}: {label}": fit for i, (label, fit) in enumerate(pairs, 1)}


def summary(fit: Fit | PathLike, probability: float = 0.9, hdi: bool = False) -> Summary:
    """`Fit.summary` of a fit or its file."""
    return as_fit(fit).summary(probability, hdi)
