"""A study's TOML file, and the jobs that it asks for."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from pysiren.basics.errors import PysirenError, blame
from pysiren.basics.settings import Settings
from pysiren.basics.tables import read_toml
from pysiren.catalogs.checks import check_names
from pysiren.models.loading import ModelFile, model_from_table
from pysiren.models.model import Model
from pysiren.simulation.catalogs import pinned_model
from pysiren.simulation.injections import Survey
from pysiren.simulation.plans import Plan, plan_from_table
from pysiren.simulation.sensitivities import networks
from pysiren.studies.cluster_settings import cluster_settings
from pysiren.workflows.fitting import LIMITS, check_limits

MAX_JOBS = 100_000
_Tables = Annotated[dict[str, dict[str, Any]], Field(min_length=1)]


class FitSettings(Settings):
    """The table [fit]."""

    chains: int | None = None
    max_draws: int | None = None
    min_ess: int | None = None
    compress: bool | None = None
    accept: str | list[str] | None = None


class _StudyFile(Settings):
    seeds: (
        Annotated[int, Field(ge=1, le=MAX_JOBS)] | list[Annotated[int, Field(ge=0, lt=2**63)]]
    ) = 1
    catalogs: _Tables
    models: _Tables
    evidence: bool = False
    fit: dict[str, Any] = Field(default_factory=dict)
    cluster: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class Source:
    """A catalog's file, and the simulation that makes it unless it is the user's."""

    name: str
    path: Path
    digest: str  # changes whenever the catalog would
    plan: Plan | None = None


@dataclass(frozen=True)
class Job:
    """One fit."""

    source: Source
    model: Model
    seed: int
    settings: dict[str, Any]
    evidence: bool
    path: Path
    own_galaxies: bool = False  # whether it takes those that its catalog was simulated in

    @property
    def rows_path(self) -> Path:
        """The fit's rows of the table. The job is finished once they exist."""
        return self.path.with_suffix(".evidence.csv" if self.evidence else ".csv")

    @property
    def labels(self) -> dict[str, Any]:
        return {"catalog": self.source.name, "model": self.model.name, "seed": self.seed}


def read_study(path: Path, folder: Path) -> tuple[list[Job], dict[str, Any]]:
    """The jobs, whose files go in `folder`, and the table [cluster].

    File names end in a hash of what went into them, so a changed study never takes an old file for
    its own, and never replaces one.
    """
    content, here = read_toml(path), path.resolve().parent
    with blame(path):
        study = _StudyFile.checked(content)
        seeds = range(1, study.seeds + 1) if isinstance(study.seeds, int) else study.seeds
        count = len(seeds) * len(study.catalogs) * len(study.models)
        if not 0 < count <= MAX_JOBS or len(set(seeds)) < len(seeds):
            raise PysirenError(f"a study has 1 to {MAX_JOBS:,} fits, and no seed twice.")
        for name in [*study.catalogs, *study.models]:
            if not re.fullmatch(r"\w[\w.+-]{0,79}", name):
                raise PysirenError(f"'{name}' cannot name a file: use letters, digits, - and _.")
        with blame("[fit]"):
            settings = FitSettings.checked(study.fit).model_dump(exclude_none=True)
            check_limits(**{name: settings[name] for name in LIMITS if name in settings})
            check_names(settings.get("accept", ()))
        with blame("[cluster]"):
            cluster = cluster_settings(study.cluster)
        sources, models = [], []
        for name, table in study.catalogs.items():
            with blame(f"[catalogs.{name}]"):
                sources.append(_sources(name, table, seeds, here, folder))
        for name, table in study.models.items():
            with blame(f"[models.{name}]"):
                table = ModelFile.keyed(table)
                if own := table.get("galaxies") is True:
                    del table["galaxies"]
                model = model_from_table(name, table, here)
                if not model.free:
                    raise PysirenError("every parameter is fixed, so there is nothing to fit.")
                models.append((model, own))
    return fit_jobs(sources, models, seeds, settings, study.evidence, folder), cluster


def fit_jobs(
    sources: list[list[Source]],
    models: list[tuple[Model, bool]],
    seeds: Sequence[int],
    settings: dict[str, Any],
    evidence: bool,
    folder: Path,
) -> list[Job]:
    """Each of `sources` has a catalog for every seed. Each model comes with `own_galaxies`."""
    digests = [_digest(model.to_json(), settings, *["galaxies"] * own) for model, own in models]
    jobs = []
    for number, seed in enumerate(seeds):
        for source in (each[number] for each in sources):
            for digest, (model, own) in zip(digests, models, strict=True):
                stem = f"{source.name}-{model.name}-{seed}-{_digest(source.digest, digest, seed)}"
                file = folder / "fits" / f"{stem}.nc"
                jobs.append(Job(source, model, seed, settings, evidence, file, own))
    return jobs


def _sources(
    name: str, table: dict[str, Any], seeds: Sequence[int], here: Path, folder: Path
) -> list[Source]:
    """The catalog for each seed."""
    table = Plan.keyed(table, also=["preset", "file"])
    if "file" in table:
        if len(table) > 1:
            raise PysirenError("a catalog is either a file or a simulation, not both.")
        paths = [here / str(table["file"]).replace("{seed}", str(seed)) for seed in seeds]
        digests = {path: _file_digest(path) for path in dict.fromkeys(paths)}
        return [Source(name, path, digests[path]) for path in paths]

    return simulated_sources(name, plan_from_table(table, here), seeds, folder)


def simulated_sources(name: str, plan: Plan, seeds: Sequence[int], folder: Path) -> list[Source]:
    model, held, rate = pinned_model(plan)
    Survey(networks(plan.sensitivity), plan.snr)  # refuses a bad one before any job starts
    curves = [] if isinstance(plan.sensitivity, str) else plan.sensitivity.items()
    described = dict(plan) | {"model": model.to_json()}
    if plan.galaxies is False:  # so that the files of a study keep their names
        del described["galaxies"]
    if curves:
        described["sensitivity"] = {site: _file_digest(path) for site, path in curves}
    sources = []
    for seed in seeds if plan.seed is None else [plan.seed] * len(seeds):
        digest = _digest(described, seed)
        own = plan.model_copy(update={"model": model, "truths": {"R0": rate} | held, "seed": seed})
        sources.append(
            Source(name, folder / "catalogs" / f"{name}-{seed}-{digest}.nc", digest, own)
        )
    return sources


def _file_digest(path: Path) -> str:
    if not path.is_file():
        raise PysirenError(f"there is no file {path}.")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:10]
