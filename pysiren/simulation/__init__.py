"""Simulated catalogs, with selection and measurement errors that come from the same noisy data."""
