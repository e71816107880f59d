"""A clustered universe of galaxies, and the table that a magnitude-limited survey makes of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike
from pysiren.catalogs.catalog import Catalog, as_catalog
from pysiren.catalogs.galaxies import Galaxies
from pysiren.physics.cosmology import (
    DEFAULT_COSMOLOGY,
    SHAPE_PARAMETERS,
    expansion_rate,
    log_scaled_distance,
)
from pysiren.physics.luminosity import HUBBLE_DISTANCE, Schechter, distance_modulus
from pysiren.physics.spins import Array
from pysiren.preparation.galaxy_priors import galaxies
from pysiren.simulation.plans import GalaxyPlan
from pysiren.simulation.sky import angles

GALAXY_LIMITS = 100, 10_000_000
_NODES = 4000  # of the tables that are inverted
_MARGIN = 5  # cluster sizes beyond the edge, from where no galaxy strays inside


@dataclass(frozen=True, eq=False)
class Universe:
    """The galaxies that a seed makes, in the cosmology of `point`. Lengths are in Mpc/h."""

    plan: GalaxyPlan
    point: Mapping[str, float]
    seed: int

    @cached_property
    def galaxies(self) -> pd.DataFrame:
        """All of them, from near to far, with true redshifts `z` and measured ones `seen_z`.

        `redshift_depth` is the stretch of z in which a uniform universe has as many mergers.
        """
        plan, law = self.plan, Schechter()
        rng = np.random.default_rng([self.seed, 1])  # apart from every stream of the events
        magnitudes = np.linspace(law.M_bright, law.M_faint, _NODES)
        luminosities = law.luminosity(magnitudes)
        brighter = law.above(luminosities)
        redshifts = np.geomspace(1e-6, plan.z_cut, _NODES)
        radii = HUBBLE_DISTANCE * np.exp(log_scaled_distance(redshifts, self._shape))
        radii /= 1 + redshifts

        places = self._places(plan.phi_star * brighter[-1], radii[-1], rng)
        radius = np.linalg.norm(places, axis=1)
        z = np.interp(radius, radii, redshifts)
        absolute = np.interp(rng.uniform(0, brighter[-1], len(z)), brighter, magnitudes)
        volume = law.luminosity(absolute) ** plan.weighting
        volume /= plan.phi_star * law.above(luminosities[-1], plan.weighting)
        shell = 4 * np.pi * radius**2 * HUBBLE_DISTANCE / expansion_rate(z, *self._shape.values())
        ra, dec = angles(places)
        columns = {
            "ra": ra,
            "dec": dec,
            "z": z,
            "seen_z": np.abs(rng.normal(z, plan.redshift_error * (1 + z))),
            "magnitude": absolute + distance_modulus(z, self._shape),
            "redshift_depth": volume / shell,
        }
        return pd.DataFrame(columns).sort_values("z", ignore_index=True)

    @property
    def table(self) -> pd.DataFrame:
        """What the survey sees."""
        seen = self.galaxies[self.galaxies["magnitude"] < self.plan.magnitude_limit]
        seen = seen.sort_values("ra", ignore_index=True)  # the order would give true z away
        z = seen["seen_z"]
        table = seen.assign(z=z, sigma_z=self.plan.redshift_error * (1 + z))
        return table[["ra", "dec", "z", "sigma_z", "magnitude"]]

    @property
    def options(self) -> dict[str, Any]:
        """Those of `pysiren.galaxies` that describe the table."""
        known = self.plan.model_dump(include={"magnitude_limit", "phi_star", "z_cut", "weighting"})
        return known | self._shape

    @property
    def provenance(self) -> dict[str, Any]:
        """What makes the table again."""
        return {
            "galaxies": self.plan.model_dump(),
            "galaxy_count": len(self.galaxies),
            "galaxy_options": self.options,
        }

    @property
    def _shape(self) -> dict[str, float]:
        return {name: self.point.get(name, DEFAULT_COSMOLOGY[name]) for name in SHAPE_PARAMETERS}

    def _places(self, density: float, edge: float, rng: np.random.Generator) -> Array:
        """A Thomas process within a ball: clusters of a Poisson number of galaxies each."""
        reach = edge + _MARGIN * self.plan.cluster_size
        fewest, most = GALAXY_LIMITS
        within, expected = 4 / 3 * np.pi * density * np.array([edge, reach]) ** 3
        if within < fewest or expected > most:
            raise PysirenError(
                f"The universe would have {within if within < fewest else expected:.3g} galaxies, "
                f"and may have from {fewest} to {most:,}. Change phi_star or z_cut."
            )
        centres = rng.standard_normal((rng.poisson(expected / self.plan.richness), 3))
        radii = reach * np.cbrt(rng.random(len(centres)))
        centres *= (radii / np.linalg.norm(centres, axis=1))[:, None]
        members = np.repeat(centres, rng.poisson(self.plan.richness, len(centres)), axis=0)
        places = rng.normal(members, self.plan.cluster_size)
        return places[np.linalg.norm(places, axis=1) < edge]


def simulated_galaxies(catalog: Catalog | PathLike) -> pd.DataFrame:
    """The galaxies that a survey sees in the universe of a catalog simulated with `galaxies`.

    Their prior is `pysiren.galaxies(table, **catalog.provenance["galaxy_options"])`.
    """
    return _universe(as_catalog(catalog)).table


def simulated_prior(catalog: Catalog | PathLike) -> Galaxies:
    """The prior of those galaxies, with the options that describe their survey."""
    universe = _universe(as_catalog(catalog))
    return galaxies(universe.table, progress=False, **universe.options)


def _universe(catalog: Catalog) -> Universe:
    settings, seed, count = map(catalog.provenance.get, ("galaxies", "seed", "galaxy_count"))
    if not (isinstance(settings, dict) and isinstance(seed, int) and seed >= 0):
        raise PysirenError("This catalog was not simulated with galaxies.")
    universe = Universe(GalaxyPlan.checked(settings), catalog.truths, seed)
    if len(universe.galaxies) != count:
        raise PysirenError(
            "This catalog's seed makes other galaxies in this version of pysiren or NumPy. "
            "Simulate it again."
        )
    return universe
