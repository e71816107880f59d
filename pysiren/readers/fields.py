"""Named columns out of HDF5 objects, tables and arrays, reading only those that are asked for."""

import ast
import warnings
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import jiter
import numpy as np
import pandas as pd

from pysiren.basics.errors import PysirenError, blame, listing
from pysiren.basics.files import check_expansion, open_bytes
from pysiren.basics.tables import numeric_column
from pysiren.catalogs.columns import POSITIVE, check_column
from pysiren.physics.spins import Array
from pysiren.readers.spellings import displaced, normalised

MAX_JSON_BYTES = 2**30
_MAX_LITERAL = 1_000_000  # characters
TEXT_COLUMNS = ("name", "run")

Fields = dict[str, Array]


@contextmanager
def reading(origin: object) -> Iterator[None]:
    """Blame a file or event for the errors raised while it is read, damage included."""
    with blame(origin):
        try:
            yield
        # h5py reports damage inside a file as KeyError, RuntimeError or ValueError too.
        except (OSError, EOFError, zlib.error, LookupError, RuntimeError, ValueError) as error:
            raise PysirenError(f"truncated, damaged or unreadable ({error}).") from error


def load_json(path: Path) -> Any:
    """A JSON file, which may be gzipped and may hold NaN."""
    with open_bytes(path) as file:
        file.seek(MAX_JSON_BYTES)
        if file.read(1):
            raise PysirenError("JSON files are read up to 1 GiB. Convert this one to HDF5.")
        file.seek(0)
        return parse_json(file.read())


def parse_json(content: bytes) -> Any:
    try:
        return jiter.from_json(content, allow_inf_nan=True)
    except ValueError as error:
        raise PysirenError(f"not valid JSON, or truncated ({error}).") from None


def parse_literal(text: str) -> Any:
    """A printed dictionary, or None. Only literals are read, so nothing in it is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text[:_MAX_LITERAL])
    except ValueError, TypeError, SyntaxError, RecursionError, MemoryError:
        return None


def as_text(value: Any) -> str:
    """A string that HDF5 or JSON may have stored as bytes, or in a list of one."""
    if isinstance(value, h5py.Dataset):
        value = within_limit(value)[()]
    if isinstance(value, np.ndarray | list) and np.size(value) == 1:
        value = np.ravel(value)[0]
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def member(node: Any, *keys: str) -> Any:
    """What lies under these keys in a tree of mappings, or None."""
    for key in keys:
        node = node.get(key) if isinstance(node, Mapping) else None
    return node


def column_names(source: Any) -> list[Any]:
    record_names = getattr(getattr(source, "dtype", None), "names", None)
    if record_names is None and not hasattr(source, "keys"):
        raise PysirenError("expected named columns: a data frame, a dictionary or a record array.")
    return list(record_names or source.keys())


class Columns:
    """The columns of an HDF5 group or dataset, a data frame, a mapping or a record array.

    They go by their normalised names, or by those that `mapping` gives them.
    """

    def __init__(self, source: Any, mapping: Mapping[str, str] | None = None) -> None:
        self.source = source
        unread = source.attrs.get("unread", []) if isinstance(source, pd.DataFrame) else []
        self.found = [*column_names(source), *unread]  # as the file spells them
        self._own: dict[str, list[Any]] = {}
        for name in self.found:
            self._own.setdefault(normalised(name), []).append(name)
        self.mapping = {k: v for k, v in (mapping or {}).items() if not v or v in self._own}
        self._own = {
            name: spellings
            for name, spellings in self._own.items()
            if not self.mapping or not displaced(name, self.mapping)
        } | {ours: self._own[own] for ours, own in self.mapping.items() if own}
        self.names = set(self._own)

    def spelling(self, name: str) -> Any:
        """What the file calls a column."""
        if len(self._own[name]) > 1:
            raise PysirenError(f"the column '{name}' appears more than once.")
        return self._own[name][0]

    def missing(self, what: str, option: str) -> PysirenError:
        """The error for a table that lacks a column."""
        return PysirenError(
            f"missing column {what}. It has: {listing(map(str, self.found))}. "
            f"If one of those is meant, say which with {option} NAME=COLUMN."
        )

    def read(self, chosen: Mapping[str, str], positive: Iterable[str] = ()) -> Fields:
        """The columns that are the values of `chosen`, under its keys; some must be `positive`."""
        source, own = self.source, {key: self.spelling(name) for key, name in chosen.items()}
        if isinstance(source, h5py.Dataset) and own:
            source = within_limit(source).fields(list(dict.fromkeys(own.values())))[()]  # one pass
        fields = {key: _column(source, name, key in TEXT_COLUMNS) for key, name in own.items()}
        lengths = {len(values): own[key] for key, values in fields.items()}
        if len(lengths) > 1:
            sizes = ", ".join(f"'{name}' has {length} rows" for length, name in lengths.items())
            raise PysirenError(f"the columns are of unequal length: {sizes}.")
        if 0 in lengths:
            raise PysirenError("the columns are empty.")
        for key in filter(fields.__contains__, positive):
            check_column(str(own[key]), fields[key], POSITIVE)
        return fields


def within_limit(values: Any) -> Any:
    """An HDF5 dataset may claim any size, whatever the file holds."""
    if isinstance(values, h5py.Dataset):
        check_expansion(values.nbytes, Path(values.file.filename))
    return values


def _column(source: Any, name: str, is_text: bool) -> Array:
    if isinstance(source, pd.DataFrame) and not is_text:
        return numeric_column(source, name)
    try:
        values = np.asarray(stored := within_limit(source[name]))
        if values.dtype.kind in "SUO":
            if is_text:
                places, labels = pd.factorize(values, use_na_sentinel=False)
                return np.array([as_text(label).lower().encode() for label in labels])[places]
            words = values.astype(str)
            values = np.where(words == "None", "nan", words)
        values = values.astype(float)
        if isinstance(mask := getattr(stored, "mask", None), np.ndarray):  # NumPy's or astropy's
            values[mask] = np.nan
    except (ValueError, TypeError, OverflowError) as error:
        raise PysirenError(f"column '{name}' must hold numbers ({error}).") from None
    if values.ndim > 1:
        raise PysirenError(f"column '{name}' must be one-dimensional, not {values.shape}.")
    return np.atleast_1d(values)


def require(fields: Container[str], *names: str) -> None:
    """Refuse a table that lacks any of these columns."""
    if missing := [name for name in names if name not in fields]:
        raise PysirenError(f"missing column {', '.join(repr(name) for name in missing)}.")


def check_positive(fields: Fields, *names: str) -> None:
    """Refuse values that a logarithm or a cosmology could not take, by the column they are in."""
    for name in names:
        if name in fields:
            check_column(name, fields[name], POSITIVE)
