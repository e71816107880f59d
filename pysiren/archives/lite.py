"""`gwtc3-lite`: the 69 GWTC-3 binary black holes, thinned to 1,000 samples each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import pandas as pd
import xarray as xr

from pysiren.archives.download import Remote, server
from pysiren.archives.store import Store
from pysiren.basics.errors import PysirenError
from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.recipe_files import gwtc3_events
from pysiren.catalogs.thresholds import Threshold
from pysiren.physics.frames import PLANCK15, PLANCK15_LAL
from pysiren.preparation.gwpopulation_input import catalog_columns
from pysiren.preparation.user_files import prepare


def lite_catalog(
    recipe: Mapping[str, Any],
    source: Path | None,
    store: Store,
    exclude: Sequence[str],
    accept: Sequence[str],
) -> Catalog:
    """Build the catalog from the files in `source`, or else from downloads."""
    paths = _checked_files(recipe["files"], source, store)
    with xr.open_dataset(paths["events"], engine="scipy") as stored:
        names = {"mass_1": "mass_1_source", "mass_2": "mass_2_source"}
        events = {
            event: pd.DataFrame(rows.to_pandas()).T.rename(columns=names)
            for event, rows in stored.items()
        }
    injections = _injections(paths["o3"], paths["o1_o2"], recipe["files"]["o1_o2"]["first_row"])
    catalog = prepare(
        events,
        injections,
        distance_prior="euclidean",
        cosmology=PLANCK15,
        event_list=gwtc3_events().reset_index(),
        exclude=exclude,
        accept=accept,
    )
    threshold = str(Threshold(**recipe["threshold"]))
    provenance = {
        **catalog.provenance,
        "injections": f"{paths['o3'].name}, {paths['o1_o2'].name}",
        "downloads": {file["path"]: file["checksum"] for file in recipe["files"].values()},
    }
    return replace(catalog, threshold=threshold, coverage=recipe["coverage"], provenance=provenance)


def _checked_files(files: Mapping[str, Any], source: Path | None, store: Store) -> dict[str, Path]:
    remotes = {
        key: Remote(
            Path(f["path"]).name, f"{server('GITHUB')}/{f['path']}", f["size"], f["checksum"]
        )
        for key, f in files.items()
    }
    if source is None:
        return dict(zip(remotes, store.kept(list(remotes.values())), strict=True))
    for remote in remotes.values():
        if not remote.is_at(path := source / remote.name):
            cause = (
                f"is not the published file ({remote.checksum})" if path.exists() else "is missing"
            )
            raise PysirenError(f"{path} {cause}. Download it from {remote.url}.")
    return {key: source / remote.name for key, remote in remotes.items()}


def _injections(o3_path: Path, early_path: Path, first_row: int) -> pd.DataFrame:
    """O3 from one file and O1 and O2 from the other, weighted to share the latter's totals."""
    with h5py.File(o3_path) as o3, h5py.File(early_path) as early:
        time, total = early["analysis_time"][()], early["total_generated"][()]
        weight = (o3["time"][0] / o3["total"][0]) / (time / total)
        runs = [
            ({**o3, "mass_1": o3["mass_1_source"]}, {"weight": weight, "run": "O3"}),
            (
                {name: rows[first_row:] for name, rows in early.items() if rows.ndim},
                {"weight": 1.0, "run": "O1+O2"},
            ),
        ]
        found = [
            pd.DataFrame(catalog_columns(rows, PLANCK15_LAL, "components")).assign(**own)
            for rows, own in runs
        ]
    return pd.concat(found, ignore_index=True).assign(n_generated=total, observing_time=time)
