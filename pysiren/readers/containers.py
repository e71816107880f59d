"""Files of every kind as trees, and the tables of named columns that a tree holds."""

import warnings
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import xarray as xr

from pysiren.basics.errors import PysirenError, listing
from pysiren.basics.files import check_expansion, open_bytes
from pysiren.basics.tables import read_table
from pysiren.readers.fields import (
    TEXT_COLUMNS,
    as_text,
    column_names,
    load_json,
    member,
    within_limit,
)
from pysiren.readers.pickles import pickled_names, read_pickle
from pysiren.readers.spellings import normalised

_MAX_NODES = 20_000  # the groups and datasets that are searched for a table, or its columns
_MAX_COLUMNS = 2_000  # of an array without names
_MAX_BLOCKS = 20
_SIGNATURES = {
    b"CDF\x01": "netcdf3",
    b"CDF\x02": "netcdf3",
    b"\x93NUMPY": "npy",
    b"PK\x03\x04": "npz",
    b"ARROW1": "feather",
    b"PAR1": "parquet",
    b"SIMPLE  =": "fits",
    **{bytes([0x80, protocol]): "pickle" for protocol in range(2, 6)},
}
_ENDINGS = {".json": "json", ".fits": "fits"} | dict.fromkeys((".inj", ".pkl", ".pickle"), "pickle")
_READ = "HDF5, netCDF, JSON, Feather, Parquet, FITS, NumPy's .npy and .npz, and text tables"
# Where PESummary's and pandas' layouts keep the names of the columns, and the rows.
_MATRICES = {"parameter_names": "samples", "columns": "data"}


def file_kind(path: Path) -> str:
    """By a file's first bytes, or else by its name."""
    if not path.is_file():
        raise PysirenError("this is a folder, not a file." if path.is_dir() else "no such file.")
    if h5py.is_hdf5(path):
        return "hdf5"
    with path.open("rb") as file:
        start = file.read(8192)
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return kind
    name = path.name.lower()
    if name.endswith((".h5", ".hdf", ".hdf5")):
        raise PysirenError("not an HDF5 file. Was the download cut short, or is it an error page?")
    ending = Path(name.removesuffix(".gz")).suffix
    binary = b"\0\0\0\0" in start and not name.endswith(".gz")  # UTF-16 has no such run
    if ending not in _ENDINGS and (binary or ending == ".xml"):
        raise PysirenError(f"this kind of file is not read. These are: {_READ}.")
    return _ENDINGS.get(ending, "text")


@contextmanager
def opened(source: Any, known: Callable[[str], bool], mapping: Mapping[str, str]) -> Iterator[Any]:
    """What a file holds; anything but a path is taken as it is.

    Of text, Feather and Parquet, only the columns that are `known` or mapped are kept. Text has no
    header if `mapping` names its columns by number.
    """
    own = set(mapping.values()) - {""}

    def wanted(name: str) -> bool:
        return (name := normalised(name)) in own or known(name)

    if not isinstance(source, Path):
        yield source
    elif (kind := file_kind(source)) == "hdf5":
        with h5py.File(source) as file:
            if as_text(file.attrs.get("kind")).startswith("pysiren"):
                raise PysirenError(f"this is a {as_text(file.attrs['kind'])}, and no table.")
            yield file
    elif kind == "text":
        yield read_table(
            source,
            known=wanted,
            text=[*TEXT_COLUMNS, *(mapping.get(name, "") for name in TEXT_COLUMNS)],
            named=not own or not all(map(str.isdecimal, own)),
        )
    else:
        yield _loaded(source, kind, wanted)


def _loaded(path: Path, kind: str, wanted: Callable[[str], bool]) -> Any:
    try:
        return _LOADERS[kind](path) if kind in _LOADERS else _arrow(path, kind, wanted)
    except PysirenError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # each library has its own, and Rust's is no Exception
        raise PysirenError(f"truncated, damaged or unreadable ({error}).") from None


def _netcdf3(path: Path) -> dict[str, Any]:
    """An array with names along one axis is a table."""
    tree: dict[str, Any] = {}
    with xr.open_dataset(path, engine="scipy", decode_times=False) as stored:
        for name, array in stored.items():
            axes = [axis for axis in array.dims if array[axis].dtype.kind in "OSU"]
            if array.ndim == 2 and len(axes) == 1:
                tree[str(name)] = _Matrix(array[axes[0]].values, array.transpose(..., *axes).values)
            else:
                tree[str(name)] = array.values
        return tree | stored.attrs


def _numpy(path: Path, kind: str) -> Any:
    try:
        if kind == "npy":
            return np.load(path, mmap_mode="r")
        with np.load(path) as archive:
            members = archive.zip.infolist()
            if not all(each.filename.endswith(".npy") for each in members):
                raise PysirenError(f"spreadsheets and archives are not read. These are: {_READ}.")
            check_expansion(sum(each.file_size for each in members), path)
            return dict(archive)
    except ValueError as error:
        if "object" not in str(error).lower():
            raise
        raise PysirenError("it holds pickled objects. Save plain arrays of numbers.") from None


def _fits(path: Path) -> dict[str, Any]:
    """Its tables by number. They are mapped into memory, and keep their units."""
    from astropy.io import fits
    from astropy.table import Table

    with (
        warnings.catch_warnings(action="ignore"),
        open_bytes(path) as file,
        fits.open(file, character_as_bytes=True) as parts,
    ):
        return {
            str(number): Table.read(part, mask_invalid=False)
            for number, part in enumerate(parts)
            if isinstance(part, fits.BinTableHDU | fits.TableHDU)
        }


def _arrow(path: Path, kind: str, wanted: Callable[[str], bool]) -> dict[str, Any]:
    """A column that is not wanted keeps its name, and is left empty."""
    from arro3 import io  # seldom needed
    from arro3.core import DataType

    parts: dict[str, list[np.ndarray]] = {}
    size = 0
    with path.open("rb") as file:
        for batch in (io.read_ipc if kind == "feather" else io.read_parquet)(file):
            check_expansion(size := size + batch.nbytes, path)
            for name, column in zip(batch.column_names, batch.columns, strict=True):
                if not wanted(name):
                    parts[name] = [np.empty(0)]
                elif DataType.is_numeric(column.type) and not column.null_count:
                    parts.setdefault(name, []).append(column.to_numpy())
                elif not DataType.is_nested(column.type) and not DataType.is_temporal(column.type):
                    parts.setdefault(name, []).append(np.array(column.to_pylist(), object))
    return {name: np.concatenate(values) for name, values in parts.items()}


_LOADERS: dict[str, Callable[[Path], Any]] = {
    "json": load_json,
    "pickle": lambda path: read_pickle(path.read_bytes()),
    "netcdf3": _netcdf3,
    **{kind: partial(_numpy, kind=kind) for kind in ("npy", "npz")},
    "fits": _fits,
}


class _Matrix(Mapping[str, Any]):
    """Rows of numbers beside a list of names, as columns."""

    def __init__(self, names: Any, rows: Any) -> None:
        if len(names) > _MAX_NODES:
            raise PysirenError(f"a table has over {_MAX_NODES:,} columns.")
        self._names, self._stored = [as_text(name) for name in within_limit(names)[:]], rows

    @cached_property
    def _rows(self) -> Any:
        rows = within_limit(self._stored)[:]
        each = rows if isinstance(rows, list) else rows[:1].tolist() or [None]
        if any(not isinstance(row, list) or len(row) != len(self._names) for row in each):
            raise PysirenError(
                f"the columns are of unequal length: not every row has {len(self._names)}."
            )
        return rows

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            raise KeyError(name)
        i = self._names.index(name)
        return [row[i] for row in self._rows] if isinstance(self._rows, list) else self._rows[:, i]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def as_table(node: Any) -> Any:
    """A node of a tree as named columns, or None. Columns without names are "1", "2" and so on."""
    if isinstance(node, h5py.HLObject) and (blocks := _pandas_blocks(node)):
        return ChainMap(*blocks)  # type: ignore[arg-type]
    if isinstance(node, Mapping):
        for names, rows in _MATRICES.items():
            if names in node and _is_list(node[names]) and _is_list(node.get(rows)):
                return _Matrix(node[names], node[rows])
        if isinstance(node, dict) and node and all(map(_is_numbered, node.values())):
            return {name: list(column.values()) for name, column in node.items()}
        return node
    if isinstance(node, list) and node and all(isinstance(row, dict) for row in node):
        return _Records(node)
    if _is_matrix(node) and node.shape[1] <= _MAX_COLUMNS:
        return _Matrix([str(i + 1) for i in range(node.shape[1])], node)
    named = getattr(getattr(node, "dtype", None), "names", None)
    return node if named or isinstance(node, pd.DataFrame) else None


def _pandas_blocks(node: h5py.HLObject) -> list[_Matrix]:
    """pandas' HDF5 keeps the columns of each type together, in either of two layouts."""
    blocks = []
    for i in range(_MAX_BLOCKS):
        if isinstance(node, h5py.Group) and f"block{i}_items" in node:
            names, rows = node[f"block{i}_items"], node.get(f"block{i}_values")
            numbers = _is_list(names) and _is_matrix(rows) and rows.dtype.kind in "fi"
        elif isinstance(node, h5py.Dataset) and f"values_block_{i}_kind" in node.attrs:
            names = pickled_names(node.attrs[f"values_block_{i}_kind"])
            rows = within_limit(node).fields(field := f"values_block_{i}")
            numbers = node.dtype[field].base.kind in "fi"
        else:
            break
        if numbers:
            blocks.append(_Matrix(names, rows))
    return blocks


class _Records(Mapping[str, Any]):
    """A dictionary for each row, as columns."""

    def __init__(self, rows: list[dict[str, Any]]) -> None:
        self._rows = rows

    def __getitem__(self, name: str) -> Any:
        return [self._rows[0][name], *(row.get(name) for row in self._rows[1:])]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows[0])

    def __len__(self) -> int:
        return len(self._rows[0])


def _is_numbered(column: Any) -> bool:
    """pandas' JSON keeps a column as a dictionary by row number."""
    return isinstance(column, dict) and all(
        str(row).isdecimal() and not isinstance(value, dict | list) for row, value in column.items()
    )


def _is_list(node: Any) -> bool:
    return isinstance(node, list) or getattr(node, "ndim", 0) > 0


def _is_matrix(node: Any) -> bool:
    return isinstance(node, np.ndarray | h5py.Dataset) and node.ndim == 2 and not node.dtype.names


def tables(root: Any, paths: Sequence[str]) -> dict[str, Any]:
    """By path, the tables at and below the first of `paths` that a tree has; or else all."""
    starts = [(path.strip("/"), member(root, *filter(None, path.split("/")))) for path in paths]
    found, queue = {}, [next((start for start in starts if start[1] is not None), ("", root))]
    groups = set()  # HDF5 can reach one by several paths, and even from itself
    for path, node in queue:
        if isinstance(node, h5py.Group):
            if node in groups:
                continue
            groups.add(node)
        if (table := as_table(node)) is None:
            continue
        found[path] = table
        if table is node and isinstance(node, dict | h5py.Group):
            if len(queue) + len(node) > _MAX_NODES:
                raise PysirenError(f"it has over {_MAX_NODES:,} parts. Give the table's path.")
            keys = [key for key in node if not _is_aside(node, key)]
            queue += [(f"{path}/{key}".lstrip("/")[:1000], node[key]) for key in keys]
    return found


def _is_aside(node: Any, key: str) -> bool:
    """Whether a member is a link to elsewhere, or one of PyTables' indexes."""
    return isinstance(node, h5py.Group) and (
        key.startswith("_i_") or not isinstance(node.get(key, getlink=True), h5py.HardLink)
    )


def contents(found: Mapping[str, Any]) -> str:
    """For a message, the first tables and their columns."""
    shown = [
        f"\n  {path or '/'}: {listing(map(str, column_names(table)))}"
        for path, table in list(found.items())[:12]
    ]
    return "".join(shown) + "\n  ..." * (len(found) > 12)
