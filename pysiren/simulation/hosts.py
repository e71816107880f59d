"""Putting detected binaries into galaxies, with the weights that keep their distribution exact."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pysiren.basics.errors import PysirenError
from pysiren.physics.cosmology import siren_distance
from pysiren.physics.spins import Array
from pysiren.simulation.galaxies import Universe
from pysiren.simulation.injections import Survey
from pysiren.simulation.sky import angles

# How far out a binary looks for a host, in ln distance. Any value is exact: a small one makes the
# weights uneven, and a large one loses detections.
_REACH = 0.1


@dataclass(frozen=True, eq=False)
class Hosts:
    """Every galaxy, seen or not, from near to far; beyond them, hosts are uniform in volume.

    A galaxy's depth is the stretch of ln distance in which a uniform universe has as many mergers.
    """

    log_distance: Array  # of gravitational waves
    directions: Array  # (2, galaxy): ra and dec
    depths: Array  # of all galaxies before each, and then of all
    log_edge: float

    @classmethod
    def of(cls, universe: Universe) -> Hosts:
        galaxies, point = universe.galaxies, universe.point
        z = np.append(galaxies["z"], universe.plan.z_cut)
        distance, slope = siren_distance(z, point["H0"], point)
        depths = np.cumsum(galaxies["redshift_depth"] * (slope / distance)[:-1])
        directions = galaxies[["ra", "dec"]].to_numpy().T
        return cls(np.log(distance[:-1]), directions, np.append(0, depths), np.log(distance[-1]))

    def settle(
        self, binaries: pd.DataFrame, survey: Survey, rng: np.random.Generator
    ) -> pd.DataFrame:
        """Move each found binary out to a host, and keep those that are still found.

        A binary chooses by depth among the hosts within reach, and counts for their total depth
        over that reach. So each host gets its due, whatever the population. Nothing moves inwards,
        where binaries that were missed would be found.
        """
        log_distance = np.log(binaries["distance"].to_numpy())
        near, far = self._depth_to(log_distance), self._depth_to(log_distance + _REACH)
        binaries, near, far = (each[far > near] for each in (binaries, near, far))
        chosen = rng.uniform(near, far)
        number = np.searchsorted(self.depths, chosen, side="right") - 1
        inside = number < len(self.log_distance)
        log_distance = self.log_edge + chosen - self.depths[-1]
        directions = np.array(angles(rng.standard_normal((len(chosen), 3))))
        log_distance[inside] = self.log_distance[number[inside]]
        directions[:, inside] = self.directions[:, number[inside]]
        log_reference = binaries["log_reference"] - np.log((far - near) / _REACH)
        binaries = binaries.assign(ra=directions[0], dec=directions[1], log_reference=log_reference)
        if (found := survey.moved_out(binaries, np.exp(log_distance))).empty:
            raise PysirenError("No galaxy is near enough for a detection. Raise phi_star.")
        return found

    def _depth_to(self, log_distance: Array) -> Array:
        beyond = np.maximum(log_distance - self.log_edge, 0)
        return self.depths[np.searchsorted(self.log_distance, log_distance)] + beyond
