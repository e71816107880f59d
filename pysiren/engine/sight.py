"""The galaxies as Stan sees them: a table of the hosts' contrast for each row's line of sight."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.galaxies import FLAT, Galaxies
from pysiren.models.model import Model
from pysiren.physics.cosmology import GENERAL_RELATIVITY, SPEED_OF_LIGHT

_ENDS = (2, 2)  # equal nodes at each end of a table, which make it flat beyond them
_BATCH = 2000  # rows whose contrasts fit in the processor's cache


@dataclass(frozen=True, eq=False)
class Sight:
    """A row lies in its table at `position` + ln(H0 / c) / `spacing`, counted in nodes from 0.

    Where gravitational waves do not travel as light does, H0 stands for H0 d_L / d_GW.
    """

    tables: np.ndarray  # (line, node)
    line: np.ndarray  # by row
    position: np.ndarray  # by row
    spacing: float

    @classmethod
    def of(cls, catalog: Catalog, galaxies: Galaxies) -> Sight:
        """The events' samples look through their own pixels, and the injections through all."""
        catalog.require_sky()
        rows = galaxies.rows_at(catalog.samples["ra"].values, catalog.samples["dec"].values)
        used, line = np.unique(rows, return_inverse=True)
        tables = np.vstack([galaxies.contrast[used], galaxies.sky_mean], dtype=np.float32)
        distance = np.append(catalog.samples["distance"], catalog.injections["distance"])
        return cls(
            np.pad(tables, ((0, 0), _ENDS), constant_values=1),
            np.pad(line, (0, len(distance) - len(line)), constant_values=len(used)),
            (np.log(distance) - galaxies.start) / galaxies.spacing + _ENDS[0],
            galaxies.spacing,
        )

    def take(self, rows: np.ndarray | slice) -> Sight:
        return replace(self, line=self.line[rows], position=self.position[rows])

    def followed_by_blind(self, count: int) -> Sight:
        """And so many rows that see no galaxies."""
        return Sight(
            np.pad(self.tables, ((0, 1), (0, 0)), constant_values=1),
            np.pad(self.line, (0, count), constant_values=len(self.tables)),
            np.pad(self.position, (0, count)),
            self.spacing,
        )

    def shifts(self, model: Model, values: np.ndarray | None = None) -> range:
        """Whole numbers of nodes that span every shift under the priors, or at these `values`.
        Those that move all rows off their tables are left out."""
        ends = {
            name: (p.support if p.fixed is None else (p.fixed, p.fixed))
            if values is None
            else (values[:, i].min(), values[:, i].max())
            for i, (name, p) in enumerate(model.parameters.items())
        }
        as_light = all(
            set(ends[name]) == {GENERAL_RELATIVITY[name]} for name in {"Xi0", "c_M", "D"} & {*ends}
        )
        hubble = np.maximum(ends[model.hubble["redshift"]] if as_light else (0, np.inf), 1e-300)
        low, high = np.clip(
            np.log(hubble / SPEED_OF_LIGHT) / self.spacing,
            -self.position.max(),
            self.tables.shape[1] - self.position.min(),
        )
        return range(int(np.floor(low)), int(np.ceil(high)) + 1)

    def moments(self, weights: np.ndarray, shifts: range) -> tuple[np.ndarray, np.ndarray]:
        """At each shift, the sums over the rows of `weights` × contrast and of its square."""
        sums, squares = np.zeros((2, len(shifts)))
        nodes, count = self.tables.shape[1], len(shifts)
        for first in range(0, len(weights), _BATCH):
            part, weight = self.take(rows := slice(first, first + _BATCH)), weights[rows]
            used, line = np.unique(part.line, return_inverse=True)
            tables = np.pad(self.tables[used], ((0, 0), (count, count)), mode="edge")
            cell, fraction = np.divmod(np.clip(part.position + shifts[0], -count, nodes - 1), 1)
            seen = sliding_window_view(tables, count + 1, axis=1)[line, cell.astype(int) + count]
            contrast = seen[:, :-1] + fraction.astype(np.float32)[:, None] * np.diff(seen)
            sums += weight.astype(np.float32) @ contrast
            squares += np.square(weight, dtype=np.float32) @ np.square(contrast)
        return sums, squares

    def replaced(self, line: np.ndarray, means: np.ndarray, shifts: range) -> Sight:
        """In which the leading rows, one for each of `line`, read `means` by line and shift."""
        others, rest = np.unique(self.line[len(line) :], return_inverse=True)
        parts = np.pad(means, ((0, 0), _ENDS), mode="edge"), self.tables[others]
        width = max(each.shape[1] for each in parts)
        tables = [np.pad(each, ((0, 0), (0, width - each.shape[1])), "edge") for each in parts]
        position = np.append(np.full(len(line), _ENDS[0] - shifts[0]), self.position[len(line) :])
        return Sight(
            np.vstack(tables, dtype=np.float32),
            np.append(line, rest + len(means)),
            position,
            self.spacing,
        )

    def windows(self, shifts: range) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The lines in use, and each row's number among them. And for each, the first and the last
        node that these shifts reach, leaving out its flat tail."""
        used, line = np.unique(self.line, return_inverse=True)
        low, high = np.full(len(used), np.inf), np.full(len(used), -np.inf)
        np.minimum.at(low, line, self.position + shifts[0])
        np.maximum.at(high, line, self.position + shifts[-1])
        tables = self.tables[used]
        varies = np.abs(tables - tables[:, -1:]) > FLAT
        tail = (tables.shape[1] - np.argmax(varies[:, ::-1], axis=1)) * varies.any(axis=1)
        first, last = np.clip([np.floor(low), np.ceil(high)], 0, tail).astype(int)
        return used, line, first, last


def sight_data(
    sight: Sight | None, model: Model, values: np.ndarray | None = None
) -> dict[str, Any]:
    """Stan takes longer to read the tables than to use them, so it gets only the parts that the
    priors, or these `values`, can reach."""
    if sight is None:
        empty = dict.fromkeys(("los_contrast", "los_number", "los_position"), ())
        return empty | {"n_los": 0, "los_start": [1], "los_spacing": 1}
    used, line, first, last = sight.windows(sight.shifts(model, values))
    sizes = last - first + 3  # each end twice
    starts = np.append(0, np.cumsum(sizes))
    table = np.repeat(np.arange(len(used)), sizes)
    nodes = np.clip(
        np.arange(starts[-1]) + (first - 1 - starts[:-1])[table], first[table], last[table]
    )
    return {
        "n_los": len(used),
        "los_start": starts + 1,
        "los_contrast": sight.tables[used[table], nodes],
        "los_number": line + 1,
        "los_position": sight.position - (first - 1)[line],
        "los_spacing": sight.spacing,
    }
