"""Named columns out of HDF5 objects, tables and arrays, reading only those that are asked for."""

import re
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import jiter
import numpy as np
import pandas as pd

from pysiren.basics.errors import PysirenError, blame
from pysiren.basics.files import check_expansion, open_bytes
from pysiren.basics.tables import numeric_column
from pysiren.catalogs.columns import POSITIVE, check_column
from pysiren.physics.spins import Array

MAX_JSON_BYTES = 2**30
TEXT_COLUMNS = ("name", "run")
_HDF5_SUFFIXES = (".h5", ".hdf", ".hdf5")

Fields = dict[str, Array]
# Given the normalised names on offer, a chooser says which to read and what to call each.
Chooser = Callable[[set[str]], Mapping[str, str]]


@contextmanager
def reading(origin: object) -> Iterator[None]:
    """Blame a file or event for the errors raised while it is read, damage included."""
    with blame(origin):
        try:
            yield
        # h5py reports damage inside a file as KeyError, RuntimeError or ValueError too.
        except (OSError, EOFError, zlib.error, KeyError, RuntimeError, ValueError) as error:
            raise PysirenError(f"truncated, damaged or unreadable ({error}).") from error


def file_kind(path: Path) -> str:
    """One of `hdf5`, `json`, `pickle` and `table`."""
    if not path.is_file():
        raise PysirenError("this is a folder, not a file." if path.is_dir() else "no such file.")
    if h5py.is_hdf5(path):
        return "hdf5"
    name = path.name.lower()
    if name.endswith(_HDF5_SUFFIXES):
        raise PysirenError("not an HDF5 file. Was the download cut short, or is it an error page?")
    if name.endswith((".json", ".json.gz")):
        return "json"
    return "pickle" if name.endswith((".inj", ".pkl", ".pickle")) else "table"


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


def as_text(value: Any) -> str:
    """A string that HDF5 or JSON may have stored as bytes, or in a list of one."""
    if isinstance(value, h5py.Dataset):
        value = within_limit(value)[()]
    if isinstance(value, np.ndarray | list) and np.size(value) == 1:
        value = np.ravel(value)[0]
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def normalised(name: object) -> str:
    """A column's name without the differences of letter case and of spaces for underscores."""
    return re.sub(r"\s+", "_", str(name).strip().lower())


def by_alias(aliases: Mapping[str, Iterable[str]], names: set[str]) -> dict[str, str]:
    """For each key of `aliases` that is on offer, the first of its spellings among `names`."""
    found = {key: [a for a in (key, *others) if a in names] for key, others in aliases.items()}
    return {key: spellings[0] for key, spellings in found.items() if spellings}


def column_names(source: Any) -> list[Any]:
    record_names = getattr(getattr(source, "dtype", None), "names", None)
    if record_names is None and not hasattr(source, "keys"):
        raise PysirenError("expected named columns: a data frame, a dictionary or a record array.")
    return list(record_names or source.keys())


def read_fields(source: Any, choose: Chooser) -> Fields:
    """The chosen columns of an HDF5 group or dataset, a data frame, a mapping or a record array."""
    spellings: dict[str, list[Any]] = {}
    for name in column_names(source):
        spellings.setdefault(normalised(name), []).append(name)
    chosen = {}
    for key, name in choose(set(spellings)).items():
        if len(spellings[name]) > 1:
            raise PysirenError(f"the column '{name}' appears more than once.")
        chosen[key] = spellings[name][0]
    if isinstance(source, h5py.Dataset) and chosen:
        source = within_limit(source).fields(list(dict.fromkeys(chosen.values())))[
            ()
        ]  # in one pass
    fields = {key: _column(source, name) for key, name in chosen.items()}
    lengths = {len(values): chosen[key] for key, values in fields.items()}
    if len(lengths) > 1:
        sizes = ", ".join(f"'{name}' has {length} rows" for length, name in lengths.items())
        raise PysirenError(f"the columns are of unequal length: {sizes}.")
    if 0 in lengths:
        raise PysirenError("the columns are empty.")
    return fields


def within_limit(values: Any) -> Any:
    """An HDF5 dataset may claim any size, whatever the file holds."""
    if isinstance(values, h5py.Dataset):
        check_expansion(values.nbytes, Path(values.file.filename))
    return values


def _column(source: Any, name: str) -> Array:
    if isinstance(source, pd.DataFrame) and normalised(name) not in TEXT_COLUMNS:
        return numeric_column(source, name)
    try:
        values = np.asarray(within_limit(source[name]))
        if values.dtype.kind in "SUO":
            if normalised(name) in TEXT_COLUMNS:
                places, labels = pd.factorize(values, use_na_sentinel=False)
                return np.array([as_text(label).lower().encode() for label in labels])[places]
            words = values.astype(str)
            values = np.where(words == "None", "nan", words)
        values = values.astype(float)
    except (ValueError, TypeError) as error:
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
