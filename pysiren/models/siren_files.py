"""Reading a bright siren's distance samples."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pysiren.archives.download import Remote, download, server
from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike, cache_dir
from pysiren.basics.tables import read_table
from pysiren.models.sirens import BrightSiren
from pysiren.readers.containers import file_kind
from pysiren.readers.fields import Columns, reading
from pysiren.readers.priors import stated_distance_prior
from pysiren.readers.releases import settled_distance_prior
from pysiren.readers.sample_files import read_analysis
from pysiren.readers.spellings import SOURCES, by_alias
from pysiren.readers.weights import weight_columns, weighted_samples

# Abbott et al. 2017 (arXiv:1710.05835): the recession of the host's group less its peculiar motion.
GW170817_VELOCITY = (3017.0, 166.0)
_GW170817_FILE = "GW170817_GWTC-1.hdf5"
_GW170817_SHA256 = "eff59472991bb0f0fa8c1e58057093ce07b82eb4c112364e3578ba16fe54eca9"


def bright_siren(
    samples: PathLike | ArrayLike,
    velocity: tuple[float, float] | None = None,
    distance_prior: str | None = None,
) -> BrightSiren:
    """A bright siren, from a file of samples, an array of distances in Mpc, or "GW170817".

    `velocity` is the host's Hubble-flow velocity and its error, in km/s; GW170817's is known.
    `distance_prior` is the prior of the samples, which tables and arrays do not record.
    """
    name, prior, weights = "bright siren", None, None
    if isinstance(samples, str | Path):
        path = _download_gw170817() if str(samples).upper() == "GW170817" else Path(samples)
        name = "GW170817" if "GW170817" in path.name.upper() else path.stem
        with reading(path):
            if file_kind(path) != "text":
                analysis = read_analysis(path)
                fields = analysis.fields
                prior = None if distance_prior else settled_distance_prior(analysis, path.name)[0]
            else:
                columns = Columns(read_table(path))
                fields = weighted_samples(columns.read(_distance_columns(columns.names)))
            if "luminosity_distance" not in fields:
                raise PysirenError("missing column 'luminosity_distance' (or distance or dist).")
        distances, weights = fields["luminosity_distance"], fields.get("weight")
    else:
        distances = np.asarray(samples, dtype=float).ravel()

    prior = stated_distance_prior(distance_prior) if distance_prior else prior
    if prior is None:
        raise PysirenError(
            f"The samples of {name} do not record their distance prior. "
            "State it with --siren-distance-prior, for example euclidean."
        )
    if velocity is None and name == "GW170817":
        velocity = GW170817_VELOCITY
    if velocity is None:
        raise PysirenError(f"Give the host of {name} a velocity and its error: --host-velocity.")
    if not len(distances) or not np.all((distances > 0) & np.isfinite(distances)):
        raise PysirenError(f"The distances of {name} must all be positive numbers.")
    to_euclidean = distances**2 / np.exp(prior.log_density({"distance": distances}))
    weights = to_euclidean * (1 if weights is None else weights)
    return BrightSiren(name, tuple(distances.tolist()), tuple(weights / weights.sum()), *velocity)


def _distance_columns(names: set[str]) -> dict[str, str]:
    aliases = {"luminosity_distance": SOURCES["luminosity_distance"]}
    return by_alias(aliases, names) | weight_columns(names)


def _download_gw170817() -> Path:
    url = f"{server('DCC')}/public/0157/P1800370/005/{_GW170817_FILE}"
    path = cache_dir() / "downloads" / _GW170817_FILE
    download(Remote(_GW170817_FILE, url, 2520704, f"sha256:{_GW170817_SHA256}"), path)
    return path
