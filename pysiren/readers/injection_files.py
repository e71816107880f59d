"""The layouts of injection files: the LVK's HDF5 releases, icarogw's pickle and plain tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from pysiren.basics.errors import PysirenError
from pysiren.basics.tables import read_table
from pysiren.catalogs.runs import PERIODS, periods_at, runs_named
from pysiren.readers.fields import (
    TEXT_COLUMNS,
    Fields,
    by_alias,
    column_names,
    file_kind,
    normalised,
    read_fields,
    require,
)
from pysiren.readers.pickles import read_icarogw
from pysiren.readers.sample_columns import CARTESIAN, SPIN_ALIASES, spin_columns
from pysiren.readers.significance import FAR, far_per_year, may_be_threshold, threshold_doubts
from pysiren.readers.weights import may_be_weight, weight_columns, weight_doubts, with_log_weight

_YEAR = 365.25 * 86400
_DRAWN = "lnpdraw_mass1_source_mass2_source_redshift_"
_POLAR_PARTS = ("magnitude", "polar_angle", "azimuthal_angle")
_SOURCE_FRAME = ("mass1_source", "mass2_source", "redshift")
_DETECTOR_FRAME = ("m1_det", "m2_det", "distance")

# The column with the draw density tells which variables it is a density in.
_LAYOUTS = {
    "ln_cartesian": (*_SOURCE_FRAME, *CARTESIAN),
    "ln_polar": (*_SOURCE_FRAME, "a_1", "a_2", "tilt_1", "tilt_2"),
    "sampling_pdf": (*_SOURCE_FRAME, *CARTESIAN),
    "log_reference": _DETECTOR_FRAME,
    "log_draw_density": _DETECTOR_FRAME,
    "draw_density": _DETECTOR_FRAME,
}
_ALIASES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((*_LAYOUTS, *_SOURCE_FRAME, "m1_det", "m2_det", *TEXT_COLUMNS), ()),
    "ln_cartesian": (_DRAWN + "_".join(name.replace("_", "") for name in CARTESIAN),),
    "ln_polar": (_DRAWN + "_".join(f"spin{i}_{part}" for i in "12" for part in _POLAR_PARTS),),
    "distance": ("luminosity_distance",),
    "found": ("detected",),
    "slope": ("dluminosity_distance_dredshift",),
    "gps_time": ("time_geocenter", "geocent_time", "geocenter_time", "gps"),
    "snr": ("optimal_snr_net", "estimated_optimal_snr_net"),
    "semianalytic_snr": ("semianalytic_observed_phase_maximized_snr_net",),
    **SPIN_ALIASES,
}
# Each total: its spellings, and the factor to a count or to years.
_TOTALS = {
    "n_generated": {"n_generated": 1.0, "total_generated": 1.0},
    "observing_time": {
        "observing_time": 1.0,
        "analysis_time_s": 1 / _YEAR,
        "total_analysis_time": 1 / _YEAR,
    },
}
_TOTAL_NAMES = {name for spellings in _TOTALS.values() for name in spellings}
_NAMES = {*_ALIASES, *(alias for more in _ALIASES.values() for alias in more), *_TOTAL_NAMES}


@dataclass(frozen=True)
class Campaign:
    """Every row of an injection file, found or not."""

    layout: str  # `LVK`, `icarogw` or `table`
    fields: Fields  # with `far`, the lowest of any search, if the file has false-alarm rates
    totals: Mapping[str, float]  # n_generated and observing_time, as far as the file has them
    runs: pd.Categorical  # the observing run of each row, where it is known
    optimal_snr: bool = False  # whether `snr` is without noise, unlike that of the events
    doubts: Mapping[str, str] = field(default_factory=dict)  # by the name of a check


def read_campaign(source: Any) -> Campaign:
    """Read an injection file, or take a data frame or a dictionary of arrays."""
    if isinstance(source, Path):
        match file_kind(source):
            case "hdf5":
                with h5py.File(source) as file:
                    return _lvk(file)
            case "pickle":
                campaign = _icarogw(read_icarogw(source))
                named = pd.Categorical([runs_named(source.stem) or None])  # it has no other sign
                return replace(campaign, runs=named.repeat(len(campaign.runs)))
            case "json":
                raise PysirenError("injections are read from HDF5, .inj and text, not from JSON.")
        source = read_table(source, known=_is_known, text=TEXT_COLUMNS)
    totals = {
        name: source[name] for name in column_names(source) if normalised(name) in _TOTAL_NAMES
    }
    return _campaign("table", source, {**getattr(source, "attrs", {}), **totals})


def _is_known(name: str) -> bool:
    name = normalised(name)
    return name in _NAMES or may_be_threshold(name) or may_be_weight(name)


def _lvk(file: h5py.File) -> Campaign:
    rows = file.get("injections", file.get("events"))
    if rows is None or "kind" in file.attrs:
        raise PysirenError(
            "not an LVK injection file: it has no group 'injections' and no dataset 'events'."
        )
    return _campaign("LVK", rows, {**rows.attrs, **file.attrs})


def _icarogw(stored: dict[str, Any]) -> Campaign:
    names = {
        "m1_det": "m1d_original",
        "m2_det": "m2d_original",
        "distance": "dl_original",
        "draw_density": "ini_prior_original",
        "snr": "snr_original",
        "ifar": "ifar",
    }
    require(stored, *names.values(), "ntotal", "Tobs")
    totals = {
        "n_generated": stored.get("ntotal_original", stored["ntotal"]),
        "observing_time": stored["Tobs"],
    }
    return _campaign("icarogw", {key: stored[name] for key, name in names.items()}, totals)


def _campaign(layout: str, rows: Any, attributes: Mapping[str, Any]) -> Campaign:
    names = {normalised(name) for name in column_names(rows)}
    chosen = _choose(names)
    x = with_log_weight(read_fields(rows, lambda names: chosen))
    rates = {name: far_per_year(name, x.pop(name)) for name in list(x) if FAR.fullmatch(name)}
    runs = _runs(x, rates)
    if rates:
        x["far"] = np.minimum.reduce(list(rates.values()))
    # In the O1+O2+O3 file, O1 and O2 went through no search: their SNR stands in for one.
    semianalytic = np.isin(x.get("name", []), [b"o1", b"o2"])
    if "sampling_pdf" in x and semianalytic.any():
        require(x, "snr", "far")
        x["semianalytic_snr"] = np.where(semianalytic, x["snr"], np.nan)
        x["far"] = np.where(semianalytic, np.inf, x["far"])
    doubts = weight_doubts(names) if layout == "table" else {}
    if not x.keys() & {"far", "snr", "found"}:
        doubts |= threshold_doubts(names - _NAMES)
    x = {name: values for name, values in x.items() if name not in (*TEXT_COLUMNS, "gps_time")}
    optimal = "optimal" in chosen.get("snr", "")
    return Campaign(layout, x, _totals(attributes), runs, optimal, doubts)


def _choose(names: set[str]) -> dict[str, str]:
    offered = by_alias(_ALIASES, names)
    density = next((name for name in _LAYOUTS if name in offered), None)
    if density is None:
        advice = " For gwpopulation's, use pysiren.from_gwpopulation." * ("prior" in names)
        raise PysirenError(
            "missing column with the draw density: 'draw_density' in a plain table; 'sampling_pdf' "
            f"or a joint 'lnpdraw_...' in the LVK's mixture files.{advice}"
        )
    needed = _LAYOUTS[density]
    if needed == _DETECTOR_FRAME:
        needed += _table_spins(offered)
    # The LVK writes the Cartesian spins without an underscore.
    require((), *(n.replace("_", "") if n in CARTESIAN else n for n in needed if n not in offered))
    optional = ["distance", "slope", "found", "snr", "semianalytic_snr", "gps_time", *TEXT_COLUMNS]
    chosen = {name: offered[name] for name in (density, *needed, *optional) if name in offered}
    # A search's far and ifar say the same, and the releases define detection by the ifar.
    searches: dict[str | None, str] = {}
    for name in sorted(names, key=lambda name: "ifar" in name):
        if match := FAR.fullmatch(name):
            searches[match[2] or match[3]] = name
    return chosen | weight_columns(names) | {name: name for name in searches.values()}


def _table_spins(offered: dict[str, str]) -> tuple[str, ...]:
    spins = spin_columns(offered)
    given = [name for name in SPIN_ALIASES if name in offered]
    if "tilt_1" in spins or spins == ("spin_1z", "spin_2z") or (len(given) > len(spins) < 4):
        raise PysirenError(
            f"the spin columns {', '.join(given)} leave open what the draw density is a density "
            "in. Give a_1, a_2, cos_tilt_1 and cos_tilt_2; or all six components; or chi_eff alone."
        )
    return spins


def _runs(x: Fields, rates: Fields) -> pd.Categorical:
    """Each row's observing run, from the surest sign that it has; NaN if it has none."""
    signs: list[tuple[np.ndarray, Sequence[str]]] = []  # row by row, a place among some labels
    for name in x.keys() & TEXT_COLUMNS:
        if x[name].dtype.kind == "S":
            places, labels = pd.factorize(x[name])
            signs.append((places, [runs_named(label.decode()) for label in labels]))
    if "semianalytic_snr" in x:
        signs.append(((x["semianalytic_snr"] > 0).astype(int), ["", "O1+O2"]))
    # Simulations often give every injection about the same time, which means nothing.
    if "gps_time" in x and np.ptp(x["gps_time"]) > 7 * 86400 and x["gps_time"].min() > 1e9:
        signs.append((periods_at(x["gps_time"]), PERIODS))
    if rates:
        signs.append((np.argmin(list(rates.values()), axis=0), [*map(runs_named, rates)]))
    known = sorted({label for _, labels in signs for label in labels} - {""})
    codes = np.full(len(next(iter(x.values()))), -1)
    for places, labels in signs:
        own = np.array([known.index(label) if label else -1 for label in labels])[places]
        codes = np.where(codes < 0, own, codes)
    return pd.Categorical.from_codes(codes, known)


def _totals(attributes: Mapping[str, Any]) -> dict[str, float]:
    stored = {normalised(name): value for name, value in attributes.items()}
    totals = {}
    for total, spellings in _TOTALS.items():
        if name := next((name for name in spellings if name in stored), None):
            values = pd.to_numeric(pd.Series(np.ravel(stored[name])), errors="coerce").dropna()
            if values.nunique() != 1:
                raise PysirenError(f"'{name}' must be one number, the same in every row.")
            totals[total] = float(values.iloc[0]) * spellings[name]
    return totals
