"""Gravitational-wave cosmology with spectral sirens, in Stan."""

import lazy_loader

# The names in __init__.pyi load on first use, which keeps the command line quick to start.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
