"""The catalog: event samples and found injections in the detector frame."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from pysiren.basics.errors import PysirenError, listing, printable, unknown
from pysiren.basics.files import PathLike
from pysiren.basics.trees import check_header, open_tree, save_tree
from pysiren.catalogs.columns import REQUIRED, SKY, SPINS, checked_columns, merge_copies
from pysiren.catalogs.records import Record

FORMAT_VERSION = 1
KIND = "pysiren catalog"
_GROUPS = ("events", "samples", "injections")
_JSON_FIELDS = ("provenance", "truths", "coverage")


@dataclass(frozen=True, eq=False)
class Catalog:
    """Everything that the likelihood needs to know about the observations.

    `samples` (dimension `sample`, event after event) and `injections` (dimension `injection`)
    hold `m1_det` ≥ `m2_det`, `distance` in Mpc and `log_reference`; and, where known, `chi_eff`
    and `a_1`, `a_2`, `cos_tilt_1`, `cos_tilt_2`; and the samples, where known, `ra` and `dec` in
    radians. Such a column is NaN throughout an event that lacks it, and for positions `no_sky` in
    `events` may say why. An event known exactly has one sample.

    `log_reference` is the log of the sampling prior (or of the draw density over the mixture
    weight) in (m1_det, m2_det, distance), times the ratio of its spin density to that of
    isotropic spins uniform in magnitude on [0, 1]. So a model without spins divides by it as it is.

    The detected fraction is ξ = Σ p_pop/exp(log_reference) / n_generated over the injections. With
    a rate density per detector-frame year for p_pop, the expected count is observing_time × ξ.
    """

    events: xr.Dataset  # dimension `event` (names): n_samples, snr, far (NaN where unknown)
    samples: xr.Dataset
    injections: xr.Dataset
    n_generated: float
    observing_time: float  # years
    threshold: str = ""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    truths: Mapping[str, float] = field(default_factory=dict)
    # The bounds of the injections (see `regions.py`); empty if they reach everywhere.
    coverage: Mapping[str, float] = field(default_factory=dict)
    record: Record = field(init=False, repr=False)  # the part of `provenance` that checks read

    def __post_init__(self) -> None:
        object.__setattr__(self, "record", Record.within(self.provenance))
        object.__setattr__(self, "events", _checked_events(self.events))
        counts = zip(self.names, self.events["n_samples"].values.tolist(), strict=True)
        samples = checked_columns(self.samples, "sample", {f"Event {e}": n for e, n in counts})
        object.__setattr__(self, "samples", samples)
        object.__setattr__(self, "injections", _checked_injections(self.injections))
        for name in ("coverage", "truths"):
            object.__setattr__(self, name, {k: float(v) for k, v in getattr(self, name).items()})
        for name in ("n_generated", "observing_time"):
            value = float(getattr(self, name))
            if not 0 < value < np.inf:
                raise PysirenError(f"{name} must be a positive number, not {value:g}.")
            object.__setattr__(self, name, value)
        if self.n_generated < self.injections.sizes["injection"]:
            raise PysirenError(
                f"{self.injections.sizes['injection']} injections were found, but n_generated is "
                f"only {self.n_generated:g}. It counts the missed injections too."
            )

    def __repr__(self) -> str:
        return (
            f"<Catalog of {len(self.names)} events, {self.samples.sizes['sample']:,} samples "
            f"and {self.injections.sizes['injection']:,} found injections>"
        )

    @property
    def names(self) -> list[str]:
        """The names of the events, in the order of their samples."""
        return self.events["event"].values.tolist()

    @cached_property
    def offsets(self) -> np.ndarray:
        """The samples of event i are the rows from `offsets[i]` up to `offsets[i + 1]`."""
        return np.concatenate([[0], np.cumsum(self.events["n_samples"].values)])

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 of everything that enters the likelihood, and of nothing else."""
        header = [self.names, self.offsets.tolist(), self.n_generated, self.observing_time]
        digest = hashlib.sha256(json.dumps(header).encode())
        for table in (self.samples, self.injections):
            for name in (*REQUIRED, *SPINS, *SKY):
                if name in table:
                    digest.update(name.encode())
                    digest.update(np.ascontiguousarray(table[name], dtype="<f8").data)
        return digest.hexdigest()

    @cached_property
    def distinct(self) -> Catalog:
        """The same likelihood, with the copies of a row merged into one of their summed weight.

        Copies tell nothing new, so they must not count towards the effective number of samples.
        """
        samples, counts = merge_copies(self.samples, self.offsets)
        injections, _ = merge_copies(self.injections, [0, self.injections.sizes["injection"]])
        if samples is self.samples and injections is self.injections:
            return self
        kept_share = np.repeat(counts / self.events["n_samples"].values, counts)
        return replace(
            self,
            events=self.events.assign(n_samples=("event", counts)),
            samples=samples.assign(log_reference=samples["log_reference"] - np.log(kept_share)),
            injections=injections,
        )

    def select_events(self, names: Iterable[str]) -> Catalog:
        """The named events, in that order, with the same injections.

        The injections keep their threshold, so a fit refuses a choice made by loudness.
        """
        position = {name: i for i, name in enumerate(self.names)}
        chosen = []
        for name in [names] if isinstance(names, str) else names:
            if name not in position:
                raise unknown("event", name, position)
            chosen.append(position[name])
        rows = [np.arange(self.offsets[i], self.offsets[i + 1]) for i in chosen]
        others = self.events[["snr", "far"]].drop_isel(event=chosen).to_pandas().to_dict("index")
        passed_over = {**self.record.passed_over, **others}
        return replace(
            self,
            provenance={**self.provenance, "passed_over": passed_over},
            events=self.events.isel(event=chosen),
            samples=self.samples.isel(sample=np.concatenate([np.arange(0), *rows])),
        )

    def require_columns(self, columns: Iterable[str]) -> None:
        """Refuse a model that needs spin columns which some events lack."""
        lacking: dict[str, list[str]] = {}
        for column in columns:
            if (missing := self._lacks(column)).any():
                events = ", ".join(np.array(self.names)[missing])
                lacking.setdefault(events, []).append(column)
        if lacking:
            causes = "; ".join(f"{', '.join(c)} for {events}" for events, c in lacking.items())
            raise PysirenError(
                f"The model needs spins that the catalog lacks: {causes}. "
                "Use samples that have them, or a model without those spins."
            )

    def require_sky(self) -> None:
        """Refuse events without sky positions, which a galaxy catalog needs."""
        if lacking := self._without_sky():
            causes = "; ".join(f"{listing(events)}: {why}" for why, events in lacking.items())
            raise PysirenError(
                f"Galaxies need sky positions, which the catalog lacks for {causes}. Make it "
                "again from samples with ra and dec in radians, drawn under an isotropic prior "
                "(gwtc3 has them, and gwtc3-lite does not), or leave those events out."
            )

    def _lacks(self, column: str) -> np.ndarray:
        """For each event."""
        if column not in self.samples:
            return np.ones(len(self.names), dtype=bool)
        return np.isnan(self.samples[column].values[self.offsets[:-1]])

    def _without_sky(self) -> dict[str, list[str]]:
        """The events that have no positions, by the reason."""
        reasons = self.events.to_pandas().get("no_sky", {})
        by_reason: dict[str, list[str]] = {}
        for name in np.array(self.names)[self._lacks("ra") | self._lacks("dec")]:
            by_reason.setdefault(reasons.get(name) or "none were stored", []).append(name)
        return by_reason

    def describe(self) -> str:
        """A table of the events and their priors, then the injections and what was left out."""
        table = self.events.to_pandas().rename(columns={"n_samples": "samples"})
        table = table.drop(columns=["file", "no_sky"], errors="ignore")
        shown = [c for c in table if (table[c].notna() & (table[c] != "")).any()]
        lines = [
            table[shown]
            .reset_index()
            .to_string(index=False, na_rep="-", float_format="{:.4g}".format),
            "",
            f"{len(self.names)} events with {self.samples.sizes['sample']:,} samples.",
            f"{self.injections.sizes['injection']:,} injections found of {self.n_generated:,.0f} "
            f"generated, over {self.observing_time:.3g} years.",
            f"Threshold: {self.threshold or 'not recorded'}.",
            *(
                f"No sky positions for {'any event' if e == self.names else listing(e)}: {why}."
                for why, e in self._without_sky().items()
            ),
            *(f"Left out {e}: {why}." for e, why in self.record.left_out.items()),
        ]
        if read_as := self.provenance.get("injections_read_as"):
            lines.append(f"Injections read as: {read_as}.")
        if self.record.thinned:
            lines.append(self.record.thinned)
        if self.record.preselected:
            lines.append(f"Preselected, on the user's word: {listing(self.record.preselected)}.")
        if self.record.accepted:
            lines.append(f"Accepted without the checks: {', '.join(self.record.accepted)}.")
        return printable("\n".join(lines))

    def to_tree(self) -> xr.DataTree:
        """The catalog as it is stored, on its own or inside a fit."""
        header = {
            "kind": KIND,
            "format_version": FORMAT_VERSION,
            "n_generated": self.n_generated,
            "observing_time": self.observing_time,
            "threshold": self.threshold,
            **{
                name: json.dumps(dict(getattr(self, name)), default=_plain) for name in _JSON_FIELDS
            },
        }
        groups = {name: getattr(self, name) for name in _GROUPS}
        return xr.DataTree.from_dict({"/": xr.Dataset(attrs=header), **groups})

    @classmethod
    def from_tree(cls, tree: xr.DataTree) -> Catalog:
        """The inverse of `to_tree`."""
        header = tree.attrs
        check_header(tree, KIND, FORMAT_VERSION, "`pysiren prepare` or `data`")
        events, samples, injections = (tree.children[name].to_dataset().load() for name in _GROUPS)
        return cls(
            events,
            samples,
            injections,
            n_generated=header["n_generated"],
            observing_time=header["observing_time"],
            threshold=header["threshold"],
            **{name: json.loads(header[name]) for name in _JSON_FIELDS},
        )

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the catalog as one netCDF file."""
        save_tree(self.to_tree(), path, overwrite)


def load_catalog(path: PathLike) -> Catalog:
    """Read a catalog written by `Catalog.save`."""
    with open_tree(path, "catalog") as tree:
        return Catalog.from_tree(tree)


def as_catalog(catalog: Catalog | PathLike) -> Catalog:
    return catalog if isinstance(catalog, Catalog) else load_catalog(catalog)


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _checked_events(events: xr.Dataset) -> xr.Dataset:
    if "event" not in events.coords or "n_samples" not in events:
        raise PysirenError("The events need the coordinate 'event' and the column 'n_samples'.")
    names = [str(name) for name in events["event"].values]
    if not names:
        raise PysirenError("A catalog needs at least one event.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise PysirenError(f"These events are given twice: {', '.join(repeated)}.")
    for name, count in zip(names, events["n_samples"].values, strict=True):
        if not (count >= 1 and float(count).is_integer()):
            raise PysirenError(f"Event {name} has {count} samples; it needs at least one.")
    absent = {s: ("event", np.full(len(names), np.nan)) for s in ("snr", "far") if s not in events}
    events = events.assign(absent).assign(n_samples=events["n_samples"].astype(int))
    return events.assign_coords(event=np.array(names, dtype=object))


def _checked_injections(injections: xr.Dataset) -> xr.Dataset:
    count = injections.sizes.get("injection", 0)
    if count == 0:
        raise PysirenError("The catalog has no found injections: their columns are empty.")
    injections = checked_columns(injections, "injection", {"Injections": count})
    return injections.drop_vars(
        [name for name in SPINS if name in injections and np.isnan(injections[name].values[0])]
    )
