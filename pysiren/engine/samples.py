"""The samples as Stan sees them: flat columns, in groups, each with a factor on its weight."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from pysiren.catalogs.catalog import Catalog
from pysiren.engine.sight import Sight
from pysiren.models.model import Model
from pysiren.physics.spins import isotropic_chi_eff_density


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows sorted by `group`. Stan sums `factor` × weight and `square_factor` × weight² in each.

    Stan's weight is the population density over distance², so `factor` holds distance².
    """

    columns: Mapping[str, np.ndarray]  # under their names in Stan
    group: np.ndarray
    factor: np.ndarray
    square_factor: np.ndarray
    noise_factor: np.ndarray  # like square_factor, for the variance that compression adds
    has_spins: np.ndarray  # true for a leading run of rows
    sight: Sight | None = None  # of the galaxies

    def __len__(self) -> int:
        return len(self.group)

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each group that has rows, and then the number of rows."""
        return np.concatenate([[0], np.flatnonzero(np.diff(self.group)) + 1, [len(self)]])

    def take(self, rows: np.ndarray | slice) -> Samples:
        return Samples(
            {name: column[rows] for name, column in self.columns.items()},
            self.group[rows],
            self.factor[rows],
            self.square_factor[rows],
            self.noise_factor[rows],
            self.has_spins[rows],
            self.sight and self.sight.take(rows),
        )

    def followed_by(self, other: Samples) -> Samples:
        """The other's groups come after these, and see no galaxies."""
        other = replace(other, group=other.group + self.group[-1] + 1)
        _, *names, _ = (each.name for each in fields(self))
        return Samples(
            {name: np.append(column, other.columns[name]) for name, column in self.columns.items()},
            **{name: np.append(getattr(self, name), getattr(other, name)) for name in names},
            sight=self.sight and self.sight.followed_by_blind(len(other)),
        )


def even_rows(samples: Samples, limits: np.ndarray) -> np.ndarray:
    """The numbers of a fixed, random choice of each group's rows, up to its limit."""
    rng, starts = np.random.default_rng(0), samples.starts
    return np.concatenate(
        [
            start + np.sort(rng.choice(size, min(size, limit), replace=False))
            for start, size, limit in zip(starts[:-1], np.diff(starts), limits, strict=True)
        ]
    )


def make_samples(
    columns: Mapping[str, np.ndarray], group: np.ndarray, inverse_reference: np.ndarray
) -> Samples:
    """Samples whose group sums are those of p_pop × `inverse_reference`. NaN marks absent spins."""
    has_spins = ~np.any([np.isnan(column) for column in columns.values()], axis=0)
    filled = {name: np.where(np.isnan(column), 0.5, column) for name, column in columns.items()}
    if "chi_eff" in filled:
        isotropic = isotropic_chi_eff_density(
            filled["chi_eff"], filled["m2_det"] / filled["m1_det"]
        )
        # At |chi_eff| = 1 the isotropic density is zero, and so is the sample's weight.
        filled["isotropic_chi_eff"] = np.where(isotropic > 0, isotropic, 1e100)
    factor = filled["distance"] ** 2 * inverse_reference
    return Samples(filled, group, factor, factor**2, np.zeros(len(group)), has_spins)


def one_sample(model: Model) -> Samples:
    """Stands for the catalog where Stan needs none."""
    source = {"m1_det": 30.0, "m2_det": 20.0, "distance": 1000.0}
    source |= dict.fromkeys(model.program.spin_columns, 0.1)
    columns = {name: np.array([value]) for name, value in source.items()}
    return make_samples(columns, np.zeros(1, dtype=int), np.ones(1))


def samples_drawn(catalog: Catalog) -> np.ndarray:
    """How many samples each event has, and then how many injections were generated."""
    return np.append(catalog.events["n_samples"].values, catalog.n_generated)


def catalog_samples(catalog: Catalog, model: Model) -> Samples:
    """One group for each event and a last one for the injections. The sums are mean weights."""
    catalog.require_columns(spin_columns := model.program.spin_columns)
    found = catalog.injections.sizes["injection"]

    def joined(name: str) -> np.ndarray:
        injected = catalog.injections.get(name, np.full(found, np.nan))
        return np.concatenate([catalog.samples[name], injected]).astype(float)

    counts = np.append(catalog.events["n_samples"].values, found)
    group = np.repeat(np.arange(len(counts)), counts)
    columns = {name: joined(name) for name in ("m1_det", "m2_det", "distance", *spin_columns)}
    inverse_reference = np.exp(-joined("log_reference")) / samples_drawn(catalog)[group]
    sight = Sight.of(catalog, model.galaxies) if model.galaxies else None
    return replace(make_samples(columns, group, inverse_reference), sight=sight)
