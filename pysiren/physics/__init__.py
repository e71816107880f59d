"""Cosmology, masses and spins, apart from any population."""
