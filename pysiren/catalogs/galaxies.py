"""Where the hosts of mergers lie along each line of sight, and the file that holds that."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import xarray as xr
from astropy import units
from astropy_healpix import lonlat_to_healpix
from pydantic import Field, TypeAdapter
from scipy import sparse

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike
from pysiren.basics.trees import check_header, open_tree, save_tree
from pysiren.physics.cosmology import SHAPE_PARAMETERS, log_scaled_distance, redshift_at

FORMAT_VERSION = 1
KIND = "pysiren galaxies"
SMOOTH = 0.02  # in ln z: it widens a 10% error in distance to 10.2%
SMOOTH_LIMITS = 0.002, 0.5
LEAST_REDSHIFT = 1e-3
MAX_VALUES = 10**9
FLAT = 1e-4  # a contrast this near to 1 counts as 1
KERNEL_REACH = 6  # in its widths
BLOCK = 2**20  # values, over pixels and redshifts, that are worked on at once

type Matter = Annotated[float, Field(ge=0, le=1)]
type DarkEnergy = Annotated[float, Field(ge=-10, le=10)]


@dataclass(frozen=True, eq=False, repr=False)
class Galaxies:
    """The density of hosts over that of a uniform universe, ρ, by HEALPix pixel and redshift.

    The nodes are even in ln(H0 d_L / c), along which a change of H0 is a shift. ρ is linear
    between them, and 1 beyond them. It does not depend on H0.
    """

    contrast: np.ndarray  # (pixel, node)
    sky_mean: np.ndarray  # (node,): over the whole sky, which is what the injections see
    pixels: np.ndarray  # ascending NESTED numbers: all, or in a fit those that its events reach
    nside: int
    start: float  # ln(H0 d_L / c) at the first node
    smooth: float  # the width in ln z of the kernel that ρ is smoothed with
    cosmology: Mapping[str, float]  # Om, w0 and wa
    provenance: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_layout(self.nside, self.smooth)
        rows, pixels = self.contrast, self.pixels
        if not (
            pixels.ndim == self.sky_mean.ndim == 1
            and rows.shape == (len(pixels), len(self.sky_mean))
            and rows.size
            and pixels.dtype.kind == "i"
            and np.all(np.diff(pixels, prepend=-1, append=12 * self.nside**2) > 0)
            and abs(self.start) < 20
            and self.cosmology.keys() == set(SHAPE_PARAMETERS)
        ):
            raise PysirenError("The galaxies' pixels, redshifts and cosmology do not fit together.")
        if not all(0 <= each.min() <= each.max() < np.inf for each in (rows, self.sky_mean)):
            raise PysirenError("The density of hosts must be finite, and not negative.")

    def __repr__(self) -> str:
        return f"<Galaxies: {self}>"

    def __str__(self) -> str:
        return (
            f"{self.provenance.get('file', 'a table')} (nside {self.nside}, to z = "
            f"{self.redshifts[-1]:.2g}, smoothed by {self.smooth:g} in ln z)"
        )

    @classmethod
    def of_hosts(
        cls,
        z: np.ndarray,
        blocks: Iterable[np.ndarray],
        uniform: np.ndarray,
        nside: int,
        cosmology: Mapping[str, float],
        smooth: float = SMOOTH,
        provenance: Mapping[str, Any] = {},
    ) -> Galaxies:
        """From the hosts that lie at each of the ascending redshifts `z`: amounts, not densities.

        The `blocks` have a row for each pixel in turn, and `uniform` is the row of a pixel with no
        catalog. ρ is the ratio of the two, each smoothed with a normal kernel in ln z.
        """
        check_layout(nside, smooth)
        ends = log_scaled_distance(np.array([LEAST_REDSHIFT, z[-1]]), cosmology)
        nodes = np.arange(ends[0], max(ends) + smooth, smooth / 2)
        if (size := 12 * nside**2 * len(nodes)) > MAX_VALUES:
            raise PysirenError(
                f"With nside {nside} and a smoothing of {smooth:g} the prior would have {size:,} "
                f"values, and the limit is {MAX_VALUES:,}. Use fewer pixels, or smooth more."
            )
        kernel = _kernel(np.log(z), np.log(redshift_at(nodes, cosmology)), smooth)
        scale = np.maximum(uniform @ kernel, 1e-300)
        contrast, done = np.empty((12 * nside**2, len(nodes)), np.float32), 0
        for block in blocks:
            contrast[done : done + len(block)] = (1 + (block - uniform) @ kernel / scale).clip(0)
            done += len(block)
        assert done == len(contrast)
        flat = (contrast.min(axis=0) > 1 - FLAT) & (contrast.max(axis=0) < 1 + FLAT)
        contrast = contrast[:, : np.flatnonzero(~flat).max(initial=0) + 1]
        mean, pixels = contrast.mean(axis=0, dtype=float), np.arange(len(contrast))
        return cls(contrast, mean, pixels, nside, nodes[0], smooth, dict(cosmology), provenance)

    @property
    def spacing(self) -> float:
        return self.smooth / 2

    @property
    def redshifts(self) -> np.ndarray:
        """Of the nodes."""
        nodes = self.start + self.spacing * np.arange(len(self.sky_mean))
        return redshift_at(nodes, self.cosmology)

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 of everything that enters the likelihood."""
        header = [self.nside, self.start, self.smooth, *map(self.cosmology.get, SHAPE_PARAMETERS)]
        digest = hashlib.sha256(np.array(header, float).data)
        for array in (self.pixels, self.sky_mean, *self.contrast):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def rows_at(self, ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
        """The row of `contrast` for each direction, in radians."""
        pixels = pixel_numbers(ra, dec, self.nside)
        rows = np.searchsorted(self.pixels, pixels).clip(max=len(self.pixels) - 1)
        if np.any(self.pixels[rows] != pixels):
            raise PysirenError(
                "A fit keeps only the galaxies towards its own events, and these events lie "
                "elsewhere. Give the galaxies' own file again."
            )
        return rows

    def towards(self, ra: np.ndarray, dec: np.ndarray) -> Galaxies:
        """Only the pixels that hold these directions."""
        rows = np.unique(self.rows_at(ra, dec))
        return replace(self, contrast=self.contrast[rows], pixels=self.pixels[rows])

    def to_tree(self) -> xr.DataTree:
        """As it is stored, on its own or inside a fit."""
        header = {
            "kind": KIND,
            "format_version": FORMAT_VERSION,
            **{name: getattr(self, name) for name in ("nside", "start", "smooth")},
            **self.cosmology,
            "provenance": json.dumps(dict(self.provenance), default=str),
        }
        arrays = {"contrast": (("pixel", "z"), self.contrast), "sky_mean": ("z", self.sky_mean)}
        return xr.DataTree(xr.Dataset(arrays, {"pixel": self.pixels, "z": self.redshifts}, header))

    @classmethod
    def from_tree(cls, tree: xr.DataTree) -> Galaxies:
        """The inverse of `to_tree`."""
        header = tree.attrs
        check_header(tree, KIND, FORMAT_VERSION, "`pysiren galaxies`")
        return cls(
            np.asarray(tree["contrast"], np.float32),
            np.asarray(tree["sky_mean"], float),
            np.asarray(tree["pixel"]),
            int(header["nside"]),
            float(header["start"]),
            float(header["smooth"]),
            {name: float(header[name]) for name in SHAPE_PARAMETERS},
            TypeAdapter(dict[str, Any]).validate_json(header["provenance"]),
        )

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the prior as one netCDF file."""
        save_tree(self.to_tree(), path, overwrite)


def load_galaxies(path: PathLike) -> Galaxies:
    """Read a prior written by `Galaxies.save`."""
    with open_tree(path, "galaxy prior") as tree:
        return Galaxies.from_tree(tree)


def pixel_numbers(ra: np.ndarray, dec: np.ndarray, nside: int) -> np.ndarray:
    """In HEALPix's NESTED order, for directions in radians."""
    dec = np.clip(dec, -np.pi / 2, np.pi / 2)  # which rounding can overstep
    return lonlat_to_healpix(ra * units.rad, dec * units.rad, nside, order="nested")


def check_layout(nside: int, smooth: float) -> None:
    """Refuse pixels or a smoothing that no prior can have."""
    if nside < 1 or nside & (nside - 1):
        raise PysirenError(f"nside must be a power of 2, not {nside}.")
    low, high = SMOOTH_LIMITS
    if not low <= smooth <= high:
        raise PysirenError(f"The smoothing must lie between {low} and {high}, not {smooth:g}.")


def _kernel(log_z: np.ndarray, nodes: np.ndarray, smooth: float) -> sparse.csr_array:
    """By redshift and node. Straight lines between nodes smooth too, by a sixth of the square of
    their spacing, so the kernel leaves that much to them."""
    widths = np.sqrt(smooth**2 - np.gradient(nodes) ** 2 / 6)
    first, last = (np.searchsorted(log_z, nodes + side * KERNEL_REACH * smooth) for side in (-1, 1))
    rows = np.concatenate([np.arange(*ends) for ends in zip(first, last, strict=True)])
    columns = np.repeat(np.arange(len(nodes)), last - first)
    values = np.exp(-0.5 * ((log_z[rows] - nodes[columns]) / widths[columns]) ** 2)
    return sparse.csr_array((values, (rows, columns)), shape=(len(log_z), len(nodes)))
