"""Leaving events out of one fit."""

from dataclasses import replace

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.checks import Names
from pysiren.preparation.user_files import excluded


def without(catalog: Catalog, exclude: Names) -> Catalog:
    """The catalog less these events, which it records as left out."""
    if not (left_out := excluded(exclude, catalog.names)):
        return catalog
    if len(left_out) == len(catalog.names):
        raise PysirenError("--exclude names every event, so there is nothing to fit.")
    rest = catalog.select_events(name for name in catalog.names if name not in left_out)
    left_out = catalog.record.left_out | left_out
    return replace(rest, provenance={**rest.provenance, "left_out": left_out})
