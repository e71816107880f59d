"""Finding one analysis's samples in a file, with what the file records about them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pysiren.basics.errors import PysirenError
from pysiren.readers import dingo_files, pipelines, pycbc_files, recorded
from pysiren.readers.containers import as_table, contents, opened, tables
from pysiren.readers.fields import Columns, Fields, as_text, member, parse_json
from pysiren.readers.labels import choose_label
from pysiren.readers.pipelines import Pipeline
from pysiren.readers.recorded import SKY_ANGLES, Priors, Recorded
from pysiren.readers.sample_columns import choose_samples, is_sample_column, mass_pair, open_frame
from pysiren.readers.spellings import DRAW_DENSITIES, MASS_FRAMES, SKY, SOURCES, by_alias, displaced
from pysiren.readers.weights import weight_doubts, weighted_samples

# Tables that have the columns of a posterior and are none. They are read only if asked for.
_NO_POSTERIOR = re.compile(r"(^|[/_])(priors?|nested_samples|chain_?\d+|injection\w*)(/|$)")


@dataclass(frozen=True)
class Analysis:
    """One set of samples, and what its file records about priors."""

    pipeline: Pipeline
    fields: Fields
    masses: str  # in words, the column that gives them and its frame
    mapped: Sequence[str]  # the columns that the user's mapping found
    label: str
    priors: Mapping[str, Priors]  # for every label in the file
    constraints: Mapping[str, Priors]
    sky_priors: Mapping[str, Priors]
    basis: str  # how the priors are known
    doubts: Mapping[str, str]  # by the name of a check
    unread_sky: str = ""  # why its columns of sky positions could not be read


@dataclass(frozen=True)
class _Layout:
    """What a file holds, by label. Without a `pipeline`, each table's columns tell."""

    tables: Mapping[str, Any]
    pipeline: Pipeline | None = None
    priors: Mapping[str, Priors] = field(default_factory=dict)
    basis: str = "recorded"
    spellings: Mapping[str, str] = field(default_factory=dict)


def read_analysis(
    source: Any,
    labels: Sequence[str] = (),
    mapping: Mapping[str, str] | None = None,
    with_redshift: bool = False,
) -> Analysis:
    """Read a file's samples under the first of `labels` that it has, or take arrays as they are.

    `mapping` is the user's, from `checked_mapping`. Redshifts are read only where they may be
    needed, unless `with_redshift`.
    """
    read = partial(_read, source, labels, mapping or {}, with_redshift)
    try:
        return read(with_sky=True)
    except PysirenError as error:
        fault = str(error).removeprefix(f"{source}: " if isinstance(source, Path) else "")
    # Few fits need the positions. A fault that lies elsewhere is raised again.
    return replace(read(with_sky=False), unread_sky=fault.rstrip("."))


def _read(
    source: Any,
    labels: Sequence[str],
    mapping: Mapping[str, str],
    with_redshift: bool,
    with_sky: bool,
) -> Analysis:
    with opened(source, partial(is_sample_column, with_sky=with_sky), mapping) as root:
        layout = _recorded_layout(root) or _Layout(_sample_tables(root, labels, mapping))
        # A label is for the files that have a choice, or that name their one analysis.
        label = next(iter(layout.tables))
        if len(layout.tables) > 1 or layout.pipeline is pipelines.PESUMMARY:
            label = choose_label(list(layout.tables), labels)
        return _analysis(layout, label, mapping, with_redshift, with_sky)


def _recorded_layout(root: Any) -> _Layout | None:
    """For the pipelines that store more than a table. HDF5 and JSON have the same nesting."""
    if not isinstance(root, Mapping):
        return None
    if isinstance(root, h5py.File) and "samples" in root:
        if "settings" in root.attrs and "dataset_type" in root.attrs:
            priors = recorded.from_texts(dingo_files.prior_texts(root))
            return _Layout({"": root["samples"]}, pipelines.DINGO, {"": priors})
        if "filetype" in root.attrs or "variable_params" in root.attrs:
            priors, basis = pycbc_files.recorded_priors(root)
            if getattr(member(root, "samples", "loglikelihood"), "ndim", 1) > 1:
                raise PysirenError(
                    "it holds a sampler's chains, burn-in and all. "
                    "Take the posterior out with pycbc_inference_extract_samples."
                )
            frames = pycbc_files.stated_frames(root)
            return _Layout({"": root["samples"]}, pipelines.PYCBC, {"": priors}, basis, frames)
    content, stored = member(root, "posterior", "content"), root.get("priors")
    if content is not None or ("posterior" in root and stored is not None):
        if isinstance(stored, h5py.Dataset):
            stored = parse_json(as_text(stored).encode())
        samples = as_table(content or root["posterior"])
        return _Layout({"": samples}, pipelines.BILBY, {"": recorded.from_stored(stored)})
    return _pesummary(root)


def _pesummary(root: Mapping[str, Any]) -> _Layout | None:
    """Samples under each label or, in older files, labels under the samples."""
    samples = {key: member(root, key, "posterior_samples") for key in root}
    places = {key: (key, "priors", "analytic") for key in samples if samples[key] is not None}
    if not places and isinstance(old := root.get("posterior_samples"), Mapping):
        samples = dict(old)
        labels = (
            [] if "parameter_names" in old else [k for k in old if as_table(old[k]) is not None]
        )
        places = {label: ("priors", "analytic", label) for label in labels}
    priors = {key: recorded.from_texts(member(root, *place)) for key, place in places.items()}
    found = {key: as_table(samples[key]) for key in places}
    return _Layout(found, pipelines.PESUMMARY, priors) if found else None


def _sample_tables(root: Any, labels: Sequence[str], mapping: Mapping[str, str]) -> dict[str, Any]:
    """The tables that have masses; or the only table, whose faults can then be named."""
    found, asked = tables(root, labels), {label.strip("/") for label in labels}
    usable = {
        path: table
        for path, table in found.items()
        if mass_pair(by_alias(SOURCES, Columns(table, mapping).names))
    }
    chosen = {path: found[path] for path in asked & usable.keys()} or {
        path: table for path, table in usable.items() if not _NO_POSTERIOR.search(path)
    }
    if chosen or len(found) == 1:
        return chosen or found
    for table in usable.values():
        _refuse_injections(Columns(table))
    advice = "Name the table with --label PATH, and its columns with --column NAME=COLUMN."
    raise PysirenError(
        "no posterior samples in a layout that pysiren knows."
        + f" {advice} It holds:{contents(found)}" * bool(found)
    )


def _refuse_injections(columns: Columns) -> None:
    if density := by_alias(DRAW_DENSITIES, columns.names):
        name = next(iter(density.values()))
        raise PysirenError(f"it looks like injections, not posterior samples: it has '{name}'.")


def _analysis(
    layout: _Layout, label: str, mapping: Mapping[str, str], with_redshift: bool, with_sky: bool
) -> Analysis:
    table = layout.tables[label]
    plain = Columns(table)
    pipeline = layout.pipeline or pipelines.recognised(plain.names, label)
    own = {**pipeline.spellings, **layout.spellings}
    if plain.names & {"a_spin1", "tilt_spin1"} == {"a_spin1"}:  # LALInference's aligned spins
        own |= {f"spin_{i}z": f"a_spin{i}" for i in "12"}
    users = {ours: name for ours, name in mapping.items() if not name or name in plain.names}
    own = {k: v for k, v in own.items() if not displaced(k, users) and not displaced(v, users)}
    columns = Columns(table, own | users) if own or users else plain
    _refuse_injections(columns)
    chosen = choose_samples(columns, with_redshift or bool(layout.priors))
    chosen |= by_alias(SKY, columns.names) if with_sky else {}
    offered = by_alias(SOURCES, columns.names)
    mass = next(iter(chosen))
    spelling, frame = str(columns.spelling(chosen[mass])), MASS_FRAMES[mass]

    doubts = weight_doubts(columns.names, "--column")
    unsettled = "" if pipeline.detector_frame else open_frame(offered)
    if not frame and re.search("src|source", spelling.lower()):
        unsettled = mass
    if unsettled:
        doubts["mass-frame"] = _frame_advice(unsettled, str(columns.spelling(chosen[unsettled])))
        if "prior" in offered and "redshift" in offered:
            raise PysirenError(
                f"{doubts['mass-frame']} If this is gwpopulation's table, its masses are in the "
                "source frame, and pysiren.from_gwpopulation reads its 'prior' too."
            )
    twin = frame != "_source" and offered.get(f"{mass.removesuffix(frame)}_source")
    fields = weighted_samples(columns.read(chosen | {"twin": twin} if twin else chosen))
    if twin and np.array_equal(fields.pop("twin"), fields[mass]):
        doubts["mass-frame"] = (
            f"'{spelling}' equals '{twin}', so one is in the wrong frame. "
            "Ignore it with --column NAME=."
        )
    if (
        "inverse_mass_ratio" in fields.keys() & own
        and not layout.pipeline
        and fields["inverse_mass_ratio"].min() < 1
    ):
        raise PysirenError(
            f"its names are {pipeline.name}'s, whose q is m1/m2, but q falls below 1. Say which it "
            "is, with --column mass_ratio=q or inverse_mass_ratio=q."
        )
    priors, constraints, sky = (
        {
            key: {name: p for name, p in each.items() if _role(name, p) == role}
            for key, each in layout.priors.items()
        }
        for role in ("prior", "constraint", "sky")
    )
    masses = f"{spelling}: {'source' if frame == '_source' else 'detector'} frame"
    mapped = list(users.values())
    return Analysis(
        pipeline, fields, masses, mapped, label, priors, constraints, sky, layout.basis, doubts
    )


def _role(name: str, prior: Recorded) -> str:
    return "constraint" if prior.kind == "Constraint" else "sky" if name in SKY_ANGLES else "prior"


def _frame_advice(mass: str, spelling: str) -> str:
    return (
        f"'{spelling}' could be a mass in either frame. Say which with --column "
        f"{mass}_det={spelling} or {mass}_source={spelling}, and likewise for a second mass."
    )
