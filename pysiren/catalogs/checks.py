"""The checks that a catalog's events and injections describe one experiment.

Each test returns what is wrong and how to mend it, or nothing. They run when a catalog is made, and
again before a fit, which knows the spins that its model reads.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pysiren.basics.errors import PysirenError, listing, unknown
from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.recipe_files import gwtc3_events
from pysiren.catalogs.regions import shares_outside
from pysiren.catalogs.runs import PAUSES, covers, event_run
from pysiren.catalogs.thresholds import Threshold

Names = str | Sequence[str]
Test = Callable[[Catalog, Sequence[str]], str]

MIN_MASS = 3.0  # the lighter mass of a binary black hole, by the LVK's convention
_BY_CHANCE = 1e-5  # good data look as bad as this no more often
_PLAINLY = 0.2  # the share of the found injections that is quieter than every event
_MISSED_EVENTS = 4  # expected in runs that have none
_OUTSIDE = 0.9  # of an event's posterior. A quarter of GW190521's is beyond the LVK's injections
_TOO_LIGHT = 0.25  # the same, below injections that end among the neutron stars
_CUT_OFF, _CUT_OFF_EACH = 0.25, 0.1  # of one event's posterior; and in all, over √events
_YEARS = (1 / 365.25, 20.0)


@dataclass(frozen=True)
class Check:
    """`reason` says what is taken on trust if the check is accepted."""

    reason: str
    test: Test


def _loud_events(catalog: Catalog, spins: Sequence[str]) -> str:
    advice = "Give the events' own cut with --snr or --far, so that the injections follow it."
    kept, passed_over = catalog.events[["snr", "far"]].to_pandas(), _passed_over(catalog)
    found = catalog.record.found
    # Searches differ by a factor in FAR, and noise moves an SNR by 1 from the optimal one.
    limits = {"snr": kept["snr"].min() - found.optimal, "far": 2 * kept["far"].max()}
    for name, sign in (("snr", 1), ("far", -1)):
        ours, others = sign * kept[name].dropna(), sign * passed_over[name].dropna()
        quieter = np.mean(sign * np.array(getattr(found, name) or [np.nan]) < sign * limits[name])
        # Searches floor their FARs at different values, so no one event counts as very rare.
        if quieter > _PLAINLY and max(1 - quieter, 0.1) ** len(ours) < _BY_CHANCE:
            return (
                f"By {name.upper()}, {quieter:.0%} of the found injections are quieter than all "
                f"{len(ours)} events, so the events passed a harder threshold. {advice}"
            )
        if len(ours) and len(others) and _chance_of_ranks(ours, others) < _BY_CHANCE:
            return (
                f"By {name.upper()}, the catalog keeps the loud events and lacks quiet ones that "
                f"pass the injections' threshold: {listing(others.sort_values().index)}. {advice}"
            )
    return ""


def _passed_over(catalog: Catalog) -> pd.DataFrame:
    """The `snr` and `far` of events that are known to pass the threshold, and are not here."""
    table = pd.DataFrame.from_dict(catalog.record.passed_over, orient="index")
    table = table.reindex(columns=["snr", "far"]).astype(float)
    known = gwtc3_events()
    runs = {event_run(name) for name in catalog.names if name in known.index}
    table = table.combine_first(known[known.index.map(event_run).isin(runs)])
    threshold = Threshold.parse(catalog.threshold)
    passes = [bool(threshold) and not threshold.failure(e.far, e.snr) for e in table.itertuples()]
    return table[np.array(passes, dtype=bool) & ~table.index.isin(catalog.names)]


def _chance_of_ranks(louder: pd.Series, quieter: pd.Series) -> float:
    from scipy.stats import mannwhitneyu  # slow to import, and seldom needed

    few = min(len(louder), len(quieter)) <= 20  # where the normal approximation has no far tail
    method = "exact" if few and len(louder) + len(quieter) <= 300 else "asymptotic"
    return mannwhitneyu(louder, quieter, alternative="greater", method=method).pvalue


def _quiet_events(catalog: Catalog, spins: Sequence[str]) -> str:
    if Threshold.parse(catalog.threshold):
        return ""  # it was applied to both
    events, found = catalog.events.to_pandas(), catalog.record.found
    quiet = events["snr"] < min(found.snr, default=0) - 1
    quiet |= events["far"] > 2 * max(found.far, default=np.inf)
    if not quiet.any():
        return ""
    return (
        f"These events are quieter than any found injection: {listing(events.index[quiet])}. "
        "Give the injections' threshold with --snr or --far, so that the events follow it."
    )


def _mass_cut(catalog: Catalog, spins: Sequence[str]) -> str:
    lightest = max(MIN_MASS, catalog.coverage.get("m2_source_min", 0))
    cut = [name for name, m in catalog.record.too_light.items() if m > lightest]
    if len(cut) < _MISSED_EVENTS:
        return ""
    return (
        f"--min-mass leaves out black holes that the injections still count: {listing(cut)}. "
        "Lower it."
    )


def _observing_runs(catalog: Catalog, spins: Sequence[str]) -> str:
    shares = catalog.record.found.runs
    runs = {name: run for name in catalog.names if (run := event_run(name))}
    if shares and (strays := [name for name, run in runs.items() if not covers(shares, run)]):
        return (
            f"The injections cover {', '.join(shares)}, but these events are from another "
            f"observing run ({listing(runs[name] for name in strays)}): {listing(strays)}. "
            "Use injections for those runs too, or leave the events out with --exclude."
        )
    empty = [
        label
        for label in shares
        if label not in PAUSES and not any(covers([label], run) for run in runs.values())
    ]
    expected = len(runs) * sum(shares[label] for label in empty)
    if len(runs) == len(catalog.names) and expected >= _MISSED_EVENTS:
        return (
            f"The injections cover {', '.join(empty)}, where about {expected:.0f} of the events "
            "should lie, and none does. Give the events of every observing run that they cover."
        )
    return ""


def _event_coverage(catalog: Catalog, spins: Sequence[str]) -> str:
    # The population does not thin out there, as it does at the other bounds.
    ends_light = catalog.coverage.get("m2_source_min", np.inf) <= MIN_MASS
    strays = {
        name: f"{name} ({bound})"
        for bound, shares in shares_outside(catalog).items()
        for name, share in zip(catalog.names, shares, strict=True)
        if share > (_TOO_LIGHT if ends_light and bound.startswith("m2_source <") else _OUTSIDE)
    }
    if not strays:
        return ""
    return (
        f"These events lie outside the range of the injections: {listing(strays.values())}. "
        "Use injections that cover them, or leave them out with --exclude."
    )


def _spinless_injections(catalog: Catalog, spins: Sequence[str]) -> str:
    if missing := [name for name in spins if name not in catalog.injections]:
        return (
            f"The model reads spins that the injections lack ({', '.join(missing)}), so it cannot "
            "allow for their effect on detection. Use injections with spins, or a model without."
        )
    return ""


def _prior_bounds(catalog: Catalog, spins: Sequence[str]) -> str:
    recorded, lost = catalog.record.cut_off, {}
    for name in recorded.keys() & catalog.names:
        for bound, share in recorded[name].items():
            if spins or not bound.startswith(("a_", "chi_")):
                lost[f"{name} at {bound} ({share:.0%})"] = share
    allowed = _CUT_OFF_EACH * max(len(catalog.names) ** 0.5, _CUT_OFF / _CUT_OFF_EACH)
    if not lost or (max(lost.values()) < _CUT_OFF and sum(lost.values()) < allowed):
        return ""
    return (
        "A bound of the sampling prior cuts off part of the posterior of "
        f"{listing(sorted(lost, key=lambda place: (-lost[place], place)))}. "
        "Sample again with a wider prior."
    )


def _observing_time(catalog: Catalog, spins: Sequence[str]) -> str:
    if _YEARS[0] <= catalog.observing_time <= _YEARS[1] or "simulated" in catalog.provenance:
        return ""
    return (
        f"The observing time is {catalog.observing_time:.3g} years. It must be given in years, "
        "and not in seconds or days."
    )


def _doubted(name: str) -> Test:
    """For what only a reader can see. It notes each doubt with the event or file that raised it."""

    def test(catalog: Catalog, spins: Sequence[str]) -> str:
        doubts = catalog.record.doubts.get(name, {})
        return " ".join(
            f"{listing(key for key in doubts if doubts[key] == doubt)}: {doubt}"
            for doubt in dict.fromkeys(doubts.values())
        )

    return test


CHECKS = {
    "mass-frame": Check(
        "Masses of no stated frame are read as detector-frame masses.", _doubted("mass-frame")
    ),
    "weight-column": Check("A column that may hold weights is ignored.", _doubted("weight-column")),
    "threshold-column": Check(
        "A column that may tell what was found is ignored.", _doubted("threshold-column")
    ),
    "observing-time": Check("An unusual observing time is taken to be in years.", _observing_time),
    "observing-runs": Check(
        "Events and injections may be from different observing runs.", _observing_runs
    ),
    "loud-events": Check(
        "The events may have passed a harder threshold than the injections.", _loud_events
    ),
    "quiet-events": Check(
        "The injections may have passed a harder threshold than the events.", _quiet_events
    ),
    "mass-cut": Check("The events are cut on mass, and the injections are not.", _mass_cut),
    "event-coverage": Check("Events may lie where no injection was drawn.", _event_coverage),
    "prior-bounds": Check("Samples may be cut off by a bound of their prior.", _prior_bounds),
    "low-spin": Check(
        "Samples from a low-spin prior stand in for those of the full one.", _doubted("low-spin")
    ),
    "spinless-injections": Check(
        "The injections lack spins, so detection is taken not to depend on them.",
        _spinless_injections,
    ),
    "population-coverage": Check(
        "The population may reach beyond the injections.",
        lambda catalog, spins: "",  # only a posterior can show it: see `inference/coverage.py`
    ),
}


def check_names(accept: Names) -> list[str]:
    """The checks that the user names, one by one or with commas between."""
    words = ",".join([accept] if isinstance(accept, str) else accept).split(",")
    names = [word.strip().lower().replace("_", "-") for word in words if word.strip()]
    for name in names:
        if name not in CHECKS:
            raise unknown("check", name, CHECKS)
    return names


def accepted_lines(catalog: Catalog) -> list[str]:
    """What to show of the checks that have been accepted."""
    return [
        f"Accepted {name}" + (f": {CHECKS[name].reason}" if name in CHECKS else ".")
        for name in catalog.record.accepted
    ]


def checked(catalog: Catalog, accept: Names = (), spins: Sequence[str] = ()) -> Catalog:
    """The catalog with `accept` stored in it; or an error for every other check that it fails.

    `spins` are the columns that a model will read.
    """
    names = {*catalog.record.accepted, *check_names(accept)}
    faults = [
        f"{fault} If you know better, add --accept {name}."
        for name, check in CHECKS.items()
        if name not in names and (fault := check.test(catalog, spins))
    ]
    if faults:
        raise PysirenError("\n".join(faults))
    if names == set(catalog.record.accepted):
        return catalog
    return replace(catalog, provenance={**catalog.provenance, "accepted": sorted(names)})
