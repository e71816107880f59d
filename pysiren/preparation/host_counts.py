"""From a table of galaxies to the hosts along each line of sight (Gray et al. 2023).

The formulas are in docs/galaxy-tables.md. Hosts are counted on a grid that is even in ln z, in
units of φ*, and H0 is 100 km/s/Mpc.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import ndtr
from tqdm import tqdm

from pysiren.basics.errors import PysirenError
from pysiren.basics.progress import progress_bar
from pysiren.basics.settings import Settings
from pysiren.catalogs.galaxies import (
    BLOCK,
    KERNEL_REACH,
    LEAST_REDSHIFT,
    SMOOTH,
    DarkEnergy,
    Galaxies,
    Matter,
    pixel_numbers,
)
from pysiren.physics.cosmology import DEFAULT_COSMOLOGY, SHAPE_PARAMETERS, volume_time
from pysiren.physics.luminosity import Schechter, distance_modulus
from pysiren.readers.fields import Fields
from pysiren.readers.galaxy_tables import MAX_REDSHIFT

REGION_NSIDE = 32  # finer pixels hold too few galaxies to have a limit and a φ* of their own
FEWEST = 10  # galaxies, for their median magnitude to be a region's limit
TAIL = 5  # standard deviations of a galaxy's redshift
STEPS = 8  # of the grid in one width of the kernel, which the grid then widens by 0.1%
DENSITY = 2  # nodes in one width: then a distribution that is cut short is right to 1% at its edge
_NODES = 2**16  # that are worked on at once, so that they stay in the processor's cache


class Survey(Settings):
    """How a table is to be taken. The keywords of `galaxies` explain the fields."""

    nside: int = Field(32, le=2**13)
    smooth: float = SMOOTH
    weighting: float = Field(1.0, ge=0, le=4)
    magnitude_limit: float | None = Field(None, gt=0, lt=100)
    phi_star: float | None = Field(None, ge=1e-20, le=1e3)
    schechter: Schechter = Schechter()
    k_correction: float = Field(0.0, ge=-20, le=20)
    z_cut: float = Field(MAX_REDSHIFT, ge=10 * LEAST_REDSHIFT)
    Om: Matter = DEFAULT_COSMOLOGY["Om"]
    w0: DarkEnergy = DEFAULT_COSMOLOGY["w0"]
    wa: DarkEnergy = DEFAULT_COSMOLOGY["wa"]

    @staticmethod
    def key(name: str) -> str:
        return name

    @property
    def cosmology(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in SHAPE_PARAMETERS}

    def modulus(self, z: np.ndarray) -> np.ndarray:
        return distance_modulus(z, self.cosmology, self.k_correction)

    def redshift(self, modulus: np.ndarray) -> np.ndarray:
        """The least at which m − M is this large."""
        z = np.geomspace(1e-4, MAX_REDSHIFT, 10_000)
        return np.interp(modulus, np.maximum.accumulate(self.modulus(z)), z)


@dataclass(frozen=True)
class _Grid:
    """The redshifts at which hosts are counted. The catalog ends at one of them, `top`."""

    survey: Survey
    top: float

    @property
    def step(self) -> float:
        return self.survey.smooth / STEPS

    @cached_property
    def places(self) -> np.ndarray:
        """In steps from `top`. The kernel reaches beyond both ends of the prior."""
        below, margin = np.log(self.top / LEAST_REDSHIFT) // self.step, KERNEL_REACH * STEPS
        return np.arange(-below - margin, margin)

    @cached_property
    def z(self) -> np.ndarray:
        return self.top * np.exp(self.step * self.places)

    @cached_property
    def modulus(self) -> np.ndarray:
        return self.survey.modulus(self.z)

    @cached_property
    def volume(self) -> np.ndarray:
        """Of one pixel around each redshift, in Mpc³."""
        sky = 1e9 * volume_time(self.z, 100, self.survey.cosmology) * (1 + self.z)
        return sky * self.z * self.step / (12 * self.survey.nside**2)

    def seen(self, limits: np.ndarray, weighting: float) -> np.ndarray:
        """For each magnitude limit, the hosts of a uniform universe that a pixel's table holds."""
        schechter, (distinct, which) = self.survey.schechter, np.unique_inverse(limits)
        faintest = schechter.luminosity(distinct[:, None] - self.modulus)
        covered = self.volume * np.heaviside(-self.places, 0.5)
        return (schechter.above(faintest, weighting) * covered)[which]

    def hosts(self, galaxies: pd.DataFrame, rows: int, bar: tqdm) -> np.ndarray:
        """The sum of these galaxies' redshift distributions times x^ε, in the `row` of each.

        Each is integrated by the midpoint rule, with nodes that resolve both its own width and the
        kernel's, and each node is shared between the two nearest redshifts of the grid.
        """
        names = ("row", "z", "sigma_z", "magnitude", "low", "high", "share")
        row, z, sigma, magnitude, low, high, share = (galaxies[n].to_numpy() for n in names)
        low, high = np.clip([low, high], self.z[0], None)
        span, survey = np.log(high / low), self.survey
        counts = (DENSITY * span * np.hypot(1 / survey.smooth, high / sigma)).astype(int) + 1
        spacing = span / counts
        # x is a factor for the magnitude times one for the redshift, which is applied last.
        height = share * survey.schechter.luminosity(magnitude) ** survey.weighting
        height *= spacing / (np.sqrt(2 * np.pi) * sigma)
        each = np.array([np.log(low / self.z[0]), spacing, z, sigma, height, row * len(self.z)])

        total = np.zeros(rows * len(self.z))
        ends = np.searchsorted(counts.cumsum(), np.arange(_NODES, counts.sum(), _NODES))
        for n, part in zip(np.split(counts, ends), np.split(each, ends, axis=1), strict=True):
            first, gap, mean, width, amount, offset = part.repeat(n, axis=1)
            log_z = first + gap * (np.arange(n.sum()) + 0.5 - (n.cumsum() - n).repeat(n))
            amount *= np.exp(-0.5 * ((self.z[0] * np.exp(log_z) - mean) / width) ** 2)
            place = offset + log_z / self.step
            below = place.astype(int)
            upper = amount * (place - below)
            np.add.at(total, below, amount - upper)
            np.add.at(total, below + 1, upper)
            bar.update(len(n))
        return total.reshape(rows, -1) * self.z * 10 ** (0.4 * survey.weighting * self.modulus)


def prior_of(x: Fields, survey: Survey, provenance: Mapping[str, Any], progress: bool) -> Galaxies:
    """From the columns of `read_galaxies`. A region is a pixel, or its parent at `REGION_NSIDE`."""
    table = pd.DataFrame({name: x[name] for name in ("z", "sigma_z", "magnitude")}, copy=False)
    pixels, in_region = 12 * survey.nside**2, max(survey.nside // REGION_NSIDE, 1) ** 2
    table["pixel"] = pixel_numbers(x["ra"], x["dec"], survey.nside)
    table["region"] = table["pixel"] // in_region
    limits = _limits(table, pixels // in_region, survey.magnitude_limit)
    table = _within_reach(table[table["magnitude"] <= limits[table["region"]]], survey)
    counts = np.bincount(table["region"], table.pop("count"), len(limits))
    if not counts.any():
        raise PysirenError(
            "every pixel is left empty. A galaxy counts if it is brighter than the magnitude limit "
            "and than M_faint, and lies below z_cut"
            + f"; and a pixel needs {FEWEST} to have a limit. Give a smaller --nside, or "
            "--magnitude-limit" * (survey.magnitude_limit is None) + "."
        )
    if survey.phi_star is None:
        limits[counts == 0] = -np.inf  # masked, for all that the table can tell

    covered = np.isfinite(limits)
    farthest = survey.redshift(limits - survey.schechter.M_bright).max()
    top = max(farthest, table["high"].max(), LEAST_REDSHIFT)
    grid = _Grid(survey, min(top, survey.z_cut))
    trials = np.linspace(limits[covered].min(), limits.max(), 500)
    expected = in_region * np.interp(limits, trials, grid.seen(trials, 0).sum(axis=1), left=0)
    table["share"] /= survey.phi_star or (counts / expected.clip(1e-30))[table["region"]]
    uniform = grid.volume * survey.schechter.above(0, survey.weighting)

    def blocks() -> Iterator[np.ndarray]:
        size, shown = BLOCK // len(grid.z) + 1, {"unit_scale": True, "disable": not progress}
        with progress_bar(None, "Galaxies", len(table), unit="", **shown) as bar:
            for first in range(0, pixels, size):
                own = np.arange(first, min(first + size, pixels))
                part = table[slice(*table["pixel"].searchsorted([first, first + size]))]
                listed = grid.hosts(part.assign(row=part["pixel"] - first), len(own), bar)
                yield listed + uniform - grid.seen(limits[own // in_region], survey.weighting)

    facts = {
        "options": survey.model_dump(),
        "galaxies": len(x["z"]),
        "galaxies_used": len(table),
        "sky_covered": covered.mean().item(),
        "phi_star_of_table": (counts.sum() / expected.sum().clip(1e-30)).item(),
    }
    layout = survey.nside, survey.cosmology, survey.smooth
    return Galaxies.of_hosts(grid.z, blocks(), uniform, *layout, {**provenance, **facts})


def _limits(table: pd.DataFrame, regions: int, given: float | None) -> np.ndarray:
    """The faintest magnitude to which each region is complete; −∞ if it has no catalog."""
    if given is not None:
        return np.full(regions, given)
    magnitudes = table.groupby("region")["magnitude"]
    medians = magnitudes.median()[magnitudes.size() >= FEWEST]
    return medians.reindex(range(regions), fill_value=-np.inf).to_numpy(copy=True)


def _within_reach(table: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    """By pixel, the galaxies that can be hosts, which they are between `low` and `high` in z.

    `share` normalises the normal distribution over z > 0, and `count` is its part in that range.
    """
    z = table["z"]
    table["sigma_z"] = sigma = np.maximum(table["sigma_z"], 1e-8)  # which rounding cannot lose
    bright_enough = survey.redshift(table["magnitude"].to_numpy() - survey.schechter.M_faint)
    table["low"] = np.maximum(z - TAIL * sigma, bright_enough)
    table["high"] = np.minimum(z + TAIL * sigma, min(survey.z_cut, MAX_REDSHIFT))
    table["share"] = 1 / ndtr(z / sigma)
    inside = ndtr((table["high"] - z) / sigma) - ndtr((table["low"] - z) / sigma)
    table["count"] = table["share"] * inside
    return table[table["count"] > 0].sort_values("pixel", kind="stable", ignore_index=True)
