"""`gwtc3-lite`: the 69 GWTC-3 binary black holes, thinned to 1,000 samples each."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import xarray as xr

from pysiren.catalog import Catalog
from pysiren.columns import COMPONENT_SPINS
from pysiren.readers.frames import PLANCK15, PLANCK15_LAL

EVENTS = "xarray_GWTC3_BBH_69evs_downsampled_1000samps_nospin.h5"


def data(name: str, source: Path) -> Catalog:
    """Build a public data set from the files in `source`."""
    source = Path(source)
    listed = pd.read_csv(Path(__file__).parents[1] / "recipes/gwtc3-events.csv", comment="#")
    parts = []
    with xr.open_dataset(source / EVENTS, engine="scipy") as stored:
        for event in listed["name"]:
            row = stored[event if event in stored else event[:8]].astype(float).to_pandas().T
            z = row["redshift"].to_numpy()
            part = row[list(COMPONENT_SPINS)].assign(
                m1_det=row["mass_1"] * (1 + z),
                m2_det=row["mass_2"] * (1 + z),
                distance=PLANCK15.distance(z),
            )
            parts.append(part.assign(log_reference=2 * np.log(part["distance"])))
    with h5py.File(source / "vt.h5") as o3, h5py.File(source / "GWTC3_injections.h5") as early:
        time, total = early["analysis_time"][()], early["total_generated"][()]
        weight = o3["time"][0] / o3["total"][0] / (time / total)
        found = []
        for file, mass, start, w in ((o3, "mass_1_source", 0, weight), (early, "mass_1", 35465, 1)):
            m1, q, z, prior = (
                file[c][start:].astype(float) for c in (mass, "mass_ratio", "redshift", "prior")
            )
            density = 4 * prior / (w * m1 * (1 + z) ** 2 * PLANCK15_LAL.slope(z))
            found.append(
                pd.DataFrame({c: file[c][start:].astype(float) for c in COMPONENT_SPINS}).assign(
                    m1_det=m1 * (1 + z),
                    m2_det=q * m1 * (1 + z),
                    distance=PLANCK15_LAL.distance(z),
                    log_reference=np.log(density),
                )
            )
    events = listed.assign(n_samples=[len(part) for part in parts]).set_index("name")
    return Catalog(
        events.rename_axis("event").to_xarray(),
        xr.Dataset({c: ("sample", x.to_numpy()) for c, x in pd.concat(parts).items()}),
        xr.Dataset({c: ("injection", x.to_numpy()) for c, x in pd.concat(found).items()}),
        total,
        time,
        threshold="FAR < 1/yr",
        provenance={"data_set": name},
    )
