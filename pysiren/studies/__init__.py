"""Grids of catalogs, models and seeds, fitted on Dask."""
