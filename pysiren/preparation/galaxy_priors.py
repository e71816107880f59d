"""`galaxies`: the prior on hosts along each line of sight, from any file that can give one."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike, check_output
from pysiren.catalogs.galaxies import SMOOTH, Galaxies, check_layout, load_galaxies
from pysiren.physics.luminosity import Schechter
from pysiren.preparation.gwcosmo_priors import is_gwcosmo_prior, read_gwcosmo_prior
from pysiren.preparation.host_counts import Survey, prior_of
from pysiren.preparation.sources import as_source
from pysiren.readers.containers import file_kind
from pysiren.readers.fields import as_text, reading
from pysiren.readers.galaxy_tables import read_galaxies

logger = logging.getLogger(__name__)

_USED = (
    "Used {galaxies_used:,} of {galaxies:,} galaxies, over {sky_covered:.1%} of the sky. "
    "Their number corresponds to a phi* of {phi_star_of_table:.3g} h^3/Mpc^3."
)


def galaxies(
    source: Any,
    *,
    output: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
    nside: int | None = None,
    smooth: float | None = None,
    weighting: float | None = None,
    magnitude_limit: float | None = None,
    phi_star: float | None = None,
    schechter: Schechter | Sequence[float] | None = None,
    k_correction: float | None = None,
    z_cut: float | None = None,
    Om: float | None = None,
    w0: float | None = None,
    wa: float | None = None,
    columns: Mapping[str, str] | None = None,
    label: str | None = None,
) -> Galaxies:
    """Build the prior on hosts from a table of galaxies, or from a line-of-sight file of gwcosmo's.

    The table is a file, a data frame or an astropy table with `ra` and `dec` in radians, `z`,
    `sigma_z` and the apparent `magnitude`. `columns` maps those names to the table's own, and
    `label` is its path inside a file that holds several.

    The prior has HEALPix pixels of this `nside` (32) and is smoothed by `smooth` (0.02) in ln z.
    Hosts go as luminosity to the power `weighting` (1). The table is complete to `magnitude_limit`,
    or else to each pixel's median magnitude, and is ignored above `z_cut`. What it lacks follows
    the `schechter` function (α, M*, M_bright and M_faint at H0 = 100; the K band's), with
    `phi_star` in h³/Mpc³ or else each pixel's own. k(z) is `k_correction` × log10(1 + z). A fit
    must keep `Om`, `w0` and `wa` (0.3065, −1, 0). To gwcosmo's file only `smooth` applies.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    options = {name: given[name] for name in Survey.model_fields if name in given}
    if isinstance(schechter, Sequence | np.ndarray):
        if len(schechter) != len(names := [each.name for each in fields(Schechter)]):
            raise PysirenError(f"schechter takes four numbers: {', '.join(names)}.")
        options["schechter"] = dict(zip(names, schechter, strict=True))
    survey = Survey.checked(options)
    check_layout(survey.nside, survey.smooth)
    if output is not None:
        check_output(output, overwrite)

    is_file = isinstance(source := as_source(source), Path)
    with reading(source if is_file else "The galaxies"):
        if is_file and _writer(source) == "gwcosmo":
            if idle := sorted(given.keys() & {*options, "columns", "label"} - {"smooth"}):
                raise PysirenError(
                    "gwcosmo has made this prior already, so only smooth applies, and not "
                    f"{', '.join(idle)}."
                )
            prior = read_gwcosmo_prior(source, survey.smooth, progress)
        else:
            x = read_galaxies(source, columns or {}, label or "")
            prior = prior_of(x, survey, {"file": source.name} if is_file else {}, progress)
            logger.info(_USED.format_map(prior.provenance))
    if output is not None:
        prior.save(output, overwrite)
    return prior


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
