"""The shipped recipes and event lists."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from pysiren.basics.tables import read_table, read_toml

_FOLDER = Path(__file__).parent / "recipes"
_RECORDS, _COSMOLOGY_EVENTS = _NO_RECIPES = "records.toml", "cosmology-events.toml"


@cache
def recipes() -> dict[str, dict[str, Any]]:
    """Every public data set's recipe, by name."""
    paths = sorted(path for path in _FOLDER.glob("*.toml") if path.name not in _NO_RECIPES)
    return {path.stem: read_toml(path) for path in paths}


@cache
def records() -> dict[str, dict[str, Any]]:
    """The pinned archive records, by the names that the recipes use."""
    return read_toml(_FOLDER / _RECORDS)


def cosmology_labels(runs: Iterable[str]) -> dict[str, str]:
    """The events of these runs in the LVK's cosmology analyses, each with its samples' label."""
    listed = read_toml(_FOLDER / _COSMOLOGY_EVENTS)
    return {
        name: listed[run].get("exceptions", {}).get(name, listed[run]["label"])
        for run in runs
        for name in listed[run]["events"]
    }


@cache
def gwtc3_events() -> pd.DataFrame:
    """The `far` and `snr` of GWTC-3's 69 binary black holes with FAR < 1/yr, by name."""
    return read_table(_FOLDER / "gwtc3-events.csv").set_index("name")


@cache
def gwtc3_marginal_events() -> list[str]:
    """The events of O1 to O3 that have published samples, but a FAR of 1/yr or more."""
    return read_table(_FOLDER / "gwtc3-marginal-events.csv")["name"].tolist()
