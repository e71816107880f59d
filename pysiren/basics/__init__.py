"""Errors, files, tables and settings: what every layer needs."""
