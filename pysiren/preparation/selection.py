"""Which events pass: by false-alarm rate, by SNR, or by a list."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from pysiren.basics.errors import PysirenError, listing, unknown
from pysiren.basics.tables import numeric_column, read_table
from pysiren.catalogs.names import canonical, matching
from pysiren.catalogs.recipe_files import gwtc3_events, gwtc3_marginal_events, recipes
from pysiren.catalogs.thresholds import DEFAULT_FAR, Threshold
from pysiren.readers.fields import reading
from pysiren.readers.significance import threshold_doubts
from pysiren.readers.spellings import by_alias, normalised

type EventList = str | PathLike[str] | pd.DataFrame | Sequence[str]
_ALIASES = {
    "name": ("event", "commonname", "event_name"),
    "far": (),
    "ifar": (),
    "snr": ("network_matched_filter_snr",),
}


@dataclass(frozen=True)
class Selection:
    """The threshold that the user asks for, and the events that they list, if any."""

    threshold: Threshold
    listed: pd.DataFrame | None = None  # `far` and `snr` by name
    preselected: bool = False


def make_selection(threshold: Threshold, events: EventList | None, preselected: bool) -> Selection:
    """Combine the user's cuts with their list. A shipped list brings its own threshold."""
    shipped = {
        name: r for name, r in recipes().items() if not r.keys() & {"gwosc", "files", "runs"}
    }
    if isinstance(events, str) and events in shipped:
        own = Threshold(**shipped[events]["threshold"])
        return Selection(own.tightened(threshold, events), gwtc3_events())
    if isinstance(events, str) and not Path(events).exists() and not Path(events).suffix:
        raise unknown("event list", events, shipped)
    return Selection(threshold, None if events is None else _listed(events), preselected)


def _listed(events: EventList) -> pd.DataFrame:
    with reading(events if isinstance(events, str | PathLike) else "The event list"):
        if isinstance(events, str | PathLike):
            table = read_table(events, known=_may_head, text=["name", *_ALIASES["name"]])
            if table.shape[1] == 1 and _is_event(table.columns[0]) and not table.attrs["unread"]:
                table = pd.DataFrame({"name": [table.columns[0], *table.iloc[:, 0]]})
        else:
            table = events if isinstance(events, pd.DataFrame) else pd.DataFrame({"name": events})
        table = table.rename(columns=normalised)
        columns = by_alias(_ALIASES, set(table.columns))
        if "name" not in columns:
            raise PysirenError("missing column 'name'.")
        names = pd.Index([canonical(str(name)) for name in table[columns.pop("name")]])
        if "" in names:
            raise PysirenError(f"row {list(names).index('') + 1} has no name.")
        if names.has_duplicates:
            raise PysirenError(f"{names[names.duplicated()][0]} is listed twice.")
        values = pd.DataFrame({k: numeric_column(table, c) for k, c in columns.items()}, names)
        if (values < 0).any(axis=None):
            raise PysirenError(f"{(values < 0).any(axis=1).idxmax()} has a negative FAR or SNR.")
        if "ifar" in values and "far" not in values:
            values["far"] = 1 / values["ifar"]
        listed = values.reindex(columns=["far", "snr"]).fillna(gwtc3_events())
        unread = {*table.columns, *map(normalised, table.attrs.get("unread", ()))}
        listed.attrs["unread"] = sorted(unread - set(columns.values()))
        return listed


def _may_head(cell: str) -> bool:
    """A bare list of events has no header, so its first name is read as one."""
    return bool(by_alias(_ALIASES, {normalised(cell)})) or _is_event(cell)


def _is_event(cell: str) -> bool:
    return canonical(cell)[2:8].isdigit()


def one_event(name: str, names: Iterable[str]) -> str:
    """The one among `names` that the user means by `name`."""
    names = list(names)
    found = matching(name, names)
    if len(found) > 1:
        raise PysirenError(f"{name} could be {' or '.join(found)}. Give the full name.")
    if not found:
        raise unknown("event", name, names)
    return found[0]


@dataclass(frozen=True)
class Selected:
    """Which events pass, and what the checks need to know about the choice."""

    passing: Mapping[str, tuple[float, float]]  # the FAR and SNR of each
    left_out: Mapping[str, str]  # the reason for each other event
    unchecked: Sequence[str]  # those that pass on the user's word
    doubts: Mapping[str, str]


def select(
    names: Sequence[str],
    selection: Selection,
    applied: Threshold,
    stored: Mapping[str, tuple[float, float]],
    passed: Collection[str],
) -> Selected:
    """Apply to the events the threshold that was `applied` to the injections.

    `stored` has the FAR and SNR of those that come from catalogs, which a list leaves alone unless
    it names some of them. `passed` are those that have passed this threshold before.
    """
    listed = selection.listed
    table = gwtc3_events() if listed is None else listed
    passing, left_out, unchecked, seen = {}, {}, [], set()
    spared = () if any(matching(name, table.index) for name in stored) else stored
    for name in names:
        rows = matching(name, table.index)
        far, snr = table.loc[rows[0], ["far", "snr"]] if len(rows) == 1 else (np.nan, np.nan)
        seen.update(rows[:1])
        if name in stored:
            far, snr = np.where(np.isnan(stored[name]), (far, snr), stored[name])
        if listed is not None and not rows and name not in spared:
            left_out[name] = "not in the event list"
        elif name in passed:
            passing[name] = (float(far), float(snr))
        elif reason := applied.failure(far, snr) or _marginal(name, far, applied):
            left_out[name] = reason
        else:
            passing[name] = (float(far), float(snr))
            no_far, no_snr = np.isnan([far, snr])
            if (no_far and no_snr) or (no_far and applied.far) or (no_snr and applied.snr):
                unchecked.append(name)
    if listed is not None:
        passes = [name for name, row in listed.iterrows() if not applied.failure(row.far, row.snr)]
        if absent := [str(name) for name in passes if name not in seen]:
            raise PysirenError(
                f"These listed events have no samples: {', '.join(absent)}. "
                "Give their files, or leave them out with --exclude."
            )
    doubts = threshold_doubts(table.attrs.get("unread", ())) if unchecked else {}
    if unchecked and not selection.preselected:
        cuts = applied or "the threshold of the injections"
        raise PysirenError(
            f"Nothing tells whether these events pass {cuts}: {listing(unchecked)}. Give their far "
            "and snr in a table with --events, or state with --preselected that they do."
            + "".join(f" In the list, {doubt}" for doubt in doubts.values())
        )
    return Selected(passing, left_out, unchecked, doubts)


def _marginal(name: str, far: float, applied: Threshold) -> str:
    if np.isnan(far) and (applied.far or np.inf) <= DEFAULT_FAR and name in gwtc3_marginal_events():
        return "its FAR is 1/yr or more"
    return ""
