"""A plain table of galaxies, as checked columns."""

import re
from collections.abc import Mapping
from typing import Any

from astropy import units
from astropy.table import Table

from pysiren.basics.errors import PysirenError, listing, unknown
from pysiren.catalogs.columns import POSITIVE, RULES, check_column
from pysiren.readers.containers import opened, tables
from pysiren.readers.fields import Columns, Fields
from pysiren.readers.spellings import SKY, normalised

MAX_REDSHIFT = 20.0  # beyond any galaxy, and below any velocity in km/s

_SPELLINGS = SKY | {
    "z": ("z_cmb", "zcmb", "redshift"),
    "sigma_z": ("sigmaz", "z_err", "z_error", "redshift_error"),
    "magnitude": ("apparent_magnitude", "mag", "m"),
}
_RULES = {
    **{name: (RULES[name][0], f"{RULES[name][1]} (not in degrees)") for name in SKY},
    "z": (lambda z: (z >= 0) & (z <= MAX_REDSHIFT), f"a redshift, from 0 to {MAX_REDSHIFT:g}"),
    "sigma_z": POSITIVE,
    "magnitude": (lambda m: (m > -5) & (m < 40), "an apparent magnitude, between -5 and 40"),
}


def read_galaxies(source: Any, mapping: Mapping[str, str], label: str = "") -> Fields:
    """`ra` and `dec` in radians, `z`, `sigma_z` and `magnitude`, from a path or a table.

    `mapping` leads from those names to the table's own, and `label` is its path inside its file.
    """
    mapping = {normalised(ours): normalised(own) for ours, own in mapping.items()}
    for name in mapping.keys() - _SPELLINGS:
        raise unknown("column", name, _SPELLINGS)
    spellings = {
        key: (mapping[key],) if key in mapping else (key, *others)
        for key, others in _SPELLINGS.items()
    }

    def offered(columns: Columns) -> dict[str, str]:
        present = {
            key: [n for n in names if n in columns.names] for key, names in spellings.items()
        }
        return {key: names[0] for key, names in present.items() if names}

    with opened(source, lambda name: any(name in s for s in spellings.values()), mapping) as root:
        found = {path: Columns(table) for path, table in tables(root, [label]).items()}
        if not any(each.names for each in found.values()) or (
            label and label.strip("/") not in found
        ):
            raise PysirenError(f"it holds no table{f" at '{label}'" * bool(label)}.")
        whole = [path for path in found if offered(found[path]).keys() == spellings.keys()]
        if len(whole) > 1:
            raise PysirenError(f"it holds several tables. Choose with --label: {listing(whole)}.")
        columns = max(found.values(), key=lambda each: len(offered(each)))
        chosen = offered(columns)
        if absent := [repr(names[0]) for key, names in spellings.items() if key not in chosen]:
            raise columns.missing(", ".join(absent), "--column")
        x = columns.read(chosen)
        for key, name in chosen.items():
            own = columns.spelling(name)
            if key in SKY and isinstance(columns.source, Table | dict):
                x[key] *= _radians_in(getattr(columns.source[own], "unit", None), own)
            check_column(own, x[key], _RULES[key])
    return x


def _radians_in(declared: Any, column: str) -> float:
    """FITS files spell their units freely."""
    text = re.sub("(degree|radian)s", r"\1", str(declared or "").lower())
    unit = units.Unit(text or "rad", parse_strict="silent")
    if not unit.is_equivalent(units.rad):
        raise PysirenError(f"column '{column}' is in '{declared}', which is no unit of angle.")
    return unit.to(units.rad)
