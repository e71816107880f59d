"""`galaxies`: the prior on hosts along each line of sight, from any file that can give one."""

from pathlib import Path

import h5py

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike
from pysiren.catalogs.galaxies import SMOOTH, Galaxies, load_galaxies
from pysiren.preparation.gwcosmo_priors import is_gwcosmo_prior, read_gwcosmo_prior
from pysiren.readers.containers import file_kind
from pysiren.readers.fields import as_text, reading


def as_galaxies(source: Galaxies | PathLike) -> Galaxies:
    """The prior in a file of pysiren's or of gwcosmo's."""
    if isinstance(source, Galaxies):
        return source
    with reading(path := Path(source)):
        if (writer := _writer(path)) == "gwcosmo":
            return read_gwcosmo_prior(path, SMOOTH, progress=True)
        if not writer:
            raise PysirenError(
                "this is no prior of pysiren's or gwcosmo's. If it is a table of galaxies, make "
                "one first: pysiren galaxies TABLE -o galaxies.nc"
            )
    return load_galaxies(path)


def _writer(path: Path) -> str:
    """Which program's own file this is: `pysiren`, `gwcosmo`, or nothing for any other."""
    if file_kind(path) != "hdf5":
        return ""
    with h5py.File(path) as file:
        if as_text(file.attrs.get("kind")).startswith("pysiren"):
            return "pysiren"
        return "gwcosmo" if is_gwcosmo_prior(file) else ""
