"""Stored catalogs and fits: netCDF files in which HDF5's checksums cover every value."""

import io
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
import xarray as xr

from pysiren.basics.errors import PysirenError, blame
from pysiren.basics.files import PathLike, atomic_output, check_expansion

_LAYOUT = ("v110", "v110")  # the first with checksums on a file's own structure
# HDF5 keeps an attribute of 4 kB or more where it has no checksum, so a long one gets its own.
_LONG_TEXT = 3000
_CRC = "_crc32"
# What HDF5 cannot follow, or finds with a wrong checksum, raises any of these.
_DAMAGE = (OSError, LookupError, ValueError, RuntimeError, TypeError, AttributeError, SystemError)


def save_tree(tree: xr.DataTree, path: PathLike, overwrite: bool) -> None:
    """Write netCDF by way of memory, because HDF5 does not recover from a full disk."""
    with atomic_output(path, overwrite) as scratch:
        content = io.BytesIO()
        with h5netcdf.File(content, "w", libver=_LAYOUT) as file:
            scalars = {node.path: _write(file, node) for node in tree.subtree}
        with h5py.File(content, "a", libver=_LAYOUT) as file:
            for place, variables in scalars.items():
                _write_scalars(file[place], variables)
        scratch.write_bytes(content.getbuffer())


def _write(file: h5netcdf.File, node: xr.DataTree) -> dict[str, Any]:
    """Write a group but for its scalars, which are returned. Only fixed-length text is checked."""
    group = file if node.is_root else file.create_group(node.path)
    table = node.to_dataset(inherit=False).drop_encoding()
    for variable in table.variables.values():
        if variable.dtype.kind in "OUT":
            variable.encoding["dtype"] = "S1"
    variables, attributes = xr.conventions.encode_dataset_coordinates(table)
    variables, _ = xr.backends.H5NetCDFStore(group).encode(variables, {})
    group.dimensions = dict(xr.Dataset(variables).sizes)
    group.attrs.update(_fixed_length(attributes))
    for name, each in variables.items():
        if each.ndim:
            layout = {"fletcher32": True, "chunks": each.shape} if each.size else {}
            written = group.create_variable(name, each.dims, data=each.values, **layout)
            written.attrs.update(_fixed_length(each.attrs))
    return {name: each for name, each in variables.items() if not each.ndim}


def _write_scalars(group: h5py.Group, scalars: Mapping[str, Any]) -> None:
    """A scalar has a checksum only if it lies in its header, which takes h5py's lower level."""
    compact, space = h5py.h5p.create(h5py.h5p.DATASET_CREATE), h5py.h5s.create(h5py.h5s.SCALAR)
    compact.set_layout(h5py.h5d.COMPACT)
    compact.set_obj_track_times(False)
    for name, scalar in scalars.items():
        h5py.h5d.create(group.id, name.encode(), h5py.h5t.py_create(scalar.dtype), space, compact)
        group[name][()] = scalar.values
        group[name].attrs.update(_fixed_length(scalar.attrs))


def _fixed_length(attributes: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in attributes.items():
        if isinstance(value, str):
            text = value.encode()
            yield name, np.array(text, h5py.string_dtype(length=max(len(text), 1)))
            if len(text) > _LONG_TEXT:
                yield name + _CRC, zlib.crc32(text)
        elif not name.endswith(_CRC):
            yield name, value


@contextmanager
def open_tree(path: PathLike, kind: str) -> Iterator[xr.DataTree]:
    """Open a stored `kind` of thing. Damage that shows in the block is blamed on the file."""
    if not Path(path).is_file():
        raise PysirenError(f"There is no {kind} file {path}.")
    try:
        # Given the path, xarray would keep a damaged file open, and HDF5 serve it from its cache.
        with blame(path), Path(path).open("rb") as file:
            _inspect(path)
            with xr.open_datatree(file, engine="h5netcdf", phony_dims="access") as tree:
                yield tree
    except _DAMAGE as error:
        raise PysirenError(
            f"{path} is not a pysiren {kind}, or is truncated or damaged ({error})."
        ) from error


def check_header(tree: xr.DataTree, kind: str, newest: int, advice: str) -> None:
    """Refuse a tree that is not of this `kind`, or whose format is later than the `newest`."""
    if str(tree.attrs.get("kind")) != kind:
        raise PysirenError(f"not a {kind} file. Make one with {advice}.")
    if (stored := tree.attrs["format_version"]) > newest:
        raise PysirenError(
            f"it has format {stored}, but this pysiren reads formats up to {newest}. "
            "Upgrade pysiren."
        )


def _inspect(path: PathLike) -> None:
    """Refuse damaged text, and a file that leads to others or holds more than its size allows."""
    with h5py.File(path) as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        if not all(isinstance(link, h5py.HardLink) for link in links.values()):
            raise ValueError("it has links to other places")
        nodes = [file, *(file[name] for name in links)]
        arrays = [node for node in nodes if isinstance(node, h5py.Dataset)]
        if any(array.external or array.is_virtual for array in arrays):
            raise ValueError("it keeps values in other files")
        check_expansion(sum(array.nbytes for array in arrays), Path(path))
        for node in nodes:
            for name in (name for name in node.attrs if name + _CRC in node.attrs):
                text = node.attrs[name]  # a str, if other software has written it anew
                if isinstance(text, bytes) and zlib.crc32(text) != node.attrs[name + _CRC]:
                    raise ValueError(f"the checksum of '{name}' is wrong")
