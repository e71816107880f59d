"""icarogw's pickled injections, as columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.cosmology import FlatLambdaCDM

from pysiren.basics.errors import PysirenError
from pysiren.physics.frames import FixedCosmology
from pysiren.readers.cosmologies import fixed_cosmology
from pysiren.readers.fields import require
from pysiren.readers.pickles import Inert, plain

_PLACES = {
    "icarogw.injections.injections_at_detector": {
        "mass_1_det": "m1d_original",
        "mass_2_det": "m2d_original",
        "luminosity_distance": "dl_original",
    },
    "icarogw.injections.injections_at_source": {
        "mass_1_source": "m1s_original",
        "mass_2_source": "m2s_original",
        "redshift": "z_original",
    },
}
_OTHERS = {"draw_density": "ini_prior_original", "snr": "snr_original", "ifar": "ifar"}


def icarogw_columns(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Every row, and not only those that passed the last cut; and the totals."""
    if (kind := str(stored["__class__"])) not in _PLACES:
        raise PysirenError(
            f"the pickle holds {kind}, and not icarogw 1's injections_at_detector or "
            "injections_at_source. Save its arrays as a dictionary or as HDF5."
        )
    names = _PLACES[kind] | _OTHERS
    require(stored, *names.values(), "ntotal", "Tobs")
    return {key: stored[name] for key, name in names.items()} | {
        "n_generated": stored.get("ntotal_original", stored["ntotal"]),
        "observing_time": stored["Tobs"],
    }


def icarogw_cosmology(stored: Mapping[str, Any]) -> FixedCosmology | None:
    """That of injections in the source frame, if it is icarogw's flat ΛCDM."""
    match stored.get("cosmo_ref"):
        case Inert(
            "icarogw.cosmologies.flatLCDM", _, {"astropy_cosmology": Inert(state=dict(own))}
        ):
            h0, om = (plain(own.get(name, own.get(f"_{name}"))) for name in ("H0", "Om0"))
            numbers = all(
                isinstance(v, int | float | np.ndarray) and not np.ndim(v) for v in (h0, om)
            )
            if numbers and h0 > 0 and 0 <= om <= 1:
                return fixed_cosmology(FlatLambdaCDM(H0=float(h0), Om0=float(om)))
    return None
