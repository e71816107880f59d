"""Readers that turn event samples and injections, in any supported form, into columns."""
