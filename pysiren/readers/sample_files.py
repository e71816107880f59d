"""The layouts of posterior-sample files: GWTC-1, PESummary, bilby and text tables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pysiren.basics.errors import PysirenError
from pysiren.basics.tables import read_table
from pysiren.readers import recorded
from pysiren.readers.fields import (
    Fields,
    as_text,
    by_alias,
    column_names,
    file_kind,
    load_json,
    normalised,
    parse_json,
    read_fields,
    within_limit,
)
from pysiren.readers.labels import choose_label
from pysiren.readers.priors import Priors
from pysiren.readers.sample_columns import (
    SAMPLE_ALIASES,
    choose_samples,
    frame_doubts,
    is_sample_column,
)
from pysiren.readers.weights import weight_doubts, weighted_samples

_NOT_SAMPLES = "no posterior samples in a layout that pysiren knows (GWTC-1, PESummary or bilby)"


@dataclass(frozen=True)
class Analysis:
    """One set of samples, and what its file records about priors."""

    layout: str
    fields: Fields
    label: str = ""
    priors: Mapping[str, Priors] = field(default_factory=dict)  # for every label in the file
    constraints: Mapping[str, Priors] = field(default_factory=dict)
    doubts: Mapping[str, str] = field(default_factory=dict)  # by the name of a check


def read_analysis(source: Any, labels: Sequence[str] = ()) -> Analysis:
    """Read a file's samples under the first of `labels` that it has, or take arrays as they are."""
    if isinstance(source, Path):
        match file_kind(source):
            case "hdf5":
                with h5py.File(source) as file:
                    return _from_tree(file, labels)
            case "json":
                return _from_tree(load_json(source), labels)
            case "pickle":
                raise PysirenError("pickles are read only as injections. Save it as HDF5 or JSON.")
        source = read_table(source, columns=is_sample_column)
    return _analysis("table", source)


def _analysis(
    layout: str, rows: Any, label: str = "", stored: Mapping[str, Priors] | None = None
) -> Analysis:
    names = {normalised(name) for name in column_names(rows)}
    chosen = choose_samples(names)
    if layout != "table" and "redshift" in names:
        chosen["redshift"] = "redshift"  # a prior may be on source-frame masses
    priors, constraints = (
        {
            key: {name: p for name, p in each.items() if (p.kind == "Constraint") == constraint}
            for key, each in (stored or {}).items()
        }
        for constraint in (False, True)
    )
    doubts = weight_doubts(names) | (frame_doubts(names) if layout == "table" else {})
    mass = next(iter(chosen))
    if twin := by_alias(SAMPLE_ALIASES, names).get(f"{mass}_source"):
        chosen["twin"] = twin  # the same mass in the source frame, read only to compare
    fields = weighted_samples(read_fields(rows, lambda names: chosen))
    if twin and np.array_equal(fields.pop("twin"), fields[mass]):
        doubts["mass-frame"] = (
            f"'{chosen[mass]}' equals '{twin}', so one is in the wrong frame. Remove it."
        )
    return Analysis(layout, fields, label, priors, constraints, doubts)


def _from_tree(root: Any, labels: Sequence[str]) -> Analysis:
    """HDF5 files and JSON documents have the same nesting, so both come here."""
    if not isinstance(root, Mapping):
        raise PysirenError(f"{_NOT_SAMPLES}.")
    if _member(root, "posterior") is not None:
        return _bilby(root)
    if gwtc1 := [key for key in root if key.endswith("_posterior")]:
        label = choose_label(gwtc1, labels)
        return _analysis("GWTC-1", root[label], label)
    samples = {key: _member(root, key, "posterior_samples") for key in root}
    samples = {key: value for key, value in samples.items() if value is not None}
    priors = {key: _member(root, key, "priors", "analytic") for key in samples}
    if not samples and isinstance(old := root.get("posterior_samples"), Mapping):
        samples = dict(old)
        priors = {key: _member(root, "priors", "analytic", key) for key in samples}
    if not samples:
        injections = "injections" in root or "events" in root
        raise PysirenError(f"{_NOT_SAMPLES}. {'It looks like injections.' * injections}".strip())
    label = choose_label(list(samples), labels)
    parsed = {
        key: _calls({name: recorded.parse(as_text(text)) for name, text in _relevant(texts)})
        for key, texts in priors.items()
    }
    return _analysis("PESummary", _named(samples[label]), label, parsed)


def _member(node: Any, *keys: str) -> Any:
    for key in keys:
        node = node.get(key) if isinstance(node, Mapping) else None
    return node


def _named(samples: Any) -> Any:
    """PESummary's rows of numbers beside a list of names, as columns."""
    if _member(samples, "parameter_names") is None or _member(samples, "samples") is None:
        return samples
    names, rows = [as_text(name) for name in samples["parameter_names"]], samples["samples"]
    widths = set(map(np.size, rows[:1] if isinstance(rows, h5py.Dataset) else []))
    if isinstance(rows, list):
        widths = {len(row) if isinstance(row, list) else 1 for row in rows}
    if widths - {len(names)}:
        raise PysirenError(f"the columns are of unequal length: not every row has {len(names)}.")
    wanted = {name: i for i, name in enumerate(names) if is_sample_column(name)}
    if isinstance(rows, list):
        return {name: [row[i] for row in rows] for name, i in wanted.items()}
    return dict(zip(wanted, within_limit(rows)[()][:, list(wanted.values())].T, strict=True))


def _bilby(root: Mapping[str, Any]) -> Analysis:
    posterior = _member(root, "posterior", "content") or root["posterior"]
    stored = root.get("priors")
    if isinstance(stored, h5py.Dataset):
        stored = parse_json(as_text(stored).encode())
    priors = _calls({name: recorded.from_json(value) for name, value in _relevant(stored)})
    return _analysis("bilby", posterior, "", {"": priors})


def _relevant(priors: Any) -> list[tuple[str, Any]]:
    """The priors on masses, distance and spins; calibration alone can have hundreds of others."""
    pattern = r".*mass.*|.*_distance|redshift|(a|tilt|cos_tilt|chi|spin)_(\d|eff).*"
    names = priors if isinstance(priors, Mapping) else ()
    return [(name, priors[name]) for name in names if re.fullmatch(pattern, name)]


def _calls(priors: Mapping[str, Any]) -> Priors:
    """Drop blanks. Text that is no call is kept, to be refused by name."""
    return {
        name: prior if isinstance(prior, recorded.Recorded) else recorded.Recorded(repr(prior))
        for name, prior in priors.items()
        if not isinstance(prior, int | float) and prior not in (None, "", "[]", "NaN", "nan")
    }
