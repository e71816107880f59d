"""The shipped recipes and event lists."""

from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from pysiren.basics.tables import read_table, read_toml

_FOLDER = Path(__file__).parent / "recipes"


@cache
def recipes() -> dict[str, dict[str, Any]]:
    """Every public data set's recipe, by name."""
    paths = sorted(path for path in _FOLDER.glob("*.toml") if path.stem != "records")
    return {path.stem: read_toml(path) for path in paths}


@cache
def records() -> dict[str, dict[str, Any]]:
    """The pinned archive records, by the names that the recipes use."""
    return read_toml(_FOLDER / "records.toml")


@cache
def gwtc3_events() -> pd.DataFrame:
    """The `far` and `snr` of GWTC-3's 69 binary black holes with FAR < 1/yr, by name."""
    return read_table(_FOLDER / "gwtc3-events.csv").set_index("name")


@cache
def gwtc3_marginal_events() -> list[str]:
    """The events of O1 to O3 that have published samples, but a FAR of 1/yr or more."""
    return read_table(_FOLDER / "gwtc3-marginal-events.csv")["name"].tolist()
