"""Running Stan's No-U-Turn sampler through cmdstanpy."""

import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np
import pandas as pd
import stanio

from pysiren.basics.errors import PysirenError
from pysiren.basics.scratch import claimed
from pysiren.engine.compiled import Compiled
from pysiren.engine.inputs import as_declared
from pysiren.engine.processes import Workspace
from pysiren.engine.warp import Warp
from pysiren.models.model import Model

# cmdstanpy makes a folder as it is imported, which it deletes only at an orderly exit.
_until_exit = ExitStack()
_until_exit.enter_context(claimed(Path(cmdstanpy._TMPDIR)))

# Stan's names for the sampler's statistics, and ArviZ's.
_STATISTICS = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}
_WARMUP = 200
# A prior such as `uniform(5, 80)` on an ordered vector is zero wherever Stan first looks.
_START_RADII = (2, 8, 32, 128)


@dataclass(frozen=True, eq=False)
class Tuning:
    """Where each chain starts, and how it moves."""

    starts: np.ndarray  # (chain, coordinate)
    warp: Warp
    covariance: np.ndarray  # of the positions
    step_size: float = 0.2
    acceptance: float = 0.8
    max_depth: int = 8

    def after(self, draws: Draws) -> Tuning:
        """To go on from where `draws` ended."""
        return replace(self, starts=draws.coordinates[:, -1], step_size=draws.step_size)


@dataclass(frozen=True, eq=False)
class Draws:
    """What the chains drew. The first two axes are chain and draw."""

    coordinates: np.ndarray
    scores: np.ndarray  # the gradient of the log posterior in those coordinates
    statistics: dict[str, np.ndarray]
    gradients: int  # warm-up included

    @property
    def log_density(self) -> np.ndarray:
        """Of the sampler's stand-in for the posterior."""
        return self.statistics["lp"]

    @property
    def step_size(self) -> float:
        return float(np.median(self.statistics["step_size"][:, -1]))

    @property
    def divergent(self) -> float:
        return float(self.statistics["diverging"].mean())

    def thinned(self, stride: int) -> Draws:
        """Every `stride`-th draw, ending with the last."""
        kept = np.s_[:, (self.coordinates.shape[1] - 1) % stride :: stride]
        return Draws(
            self.coordinates[kept],
            self.scores[kept],
            {key: values[kept] for key, values in self.statistics.items()},
            self.gradients,
        )

    def followed_by(self, later: Draws) -> Draws:
        return Draws(
            np.hstack([self.coordinates, later.coordinates]),
            np.hstack([self.scores, later.scores]),
            {key: np.hstack([old, later.statistics[key]]) for key, old in self.statistics.items()},
            self.gradients + later.gradients,
        )


def inits(columns: Mapping[str, str], values: Mapping[str, float]) -> dict[str, Any]:
    """Stan's variables, from the `values` of the parameters that have these `columns`."""
    row = np.array([[values[name] for name in columns]])
    variables = stanio.parse_header(",".join(columns.values()))
    return {name: each.extract_reshape(row)[0] for name, each in variables.items()}


def starting_values(model: Model, tuning: Tuning, values: np.ndarray) -> list[dict[str, Any]]:
    """For `run_nuts`. `values` has every parameter at each of the tuning's starts."""
    columns, positions = as_declared(model), tuning.warp.positions(tuning.starts)
    return [
        (inits(columns, dict(zip(model.parameters, row, strict=True))) if columns else {})
        | {"pysiren_position": position[: len(tuning.warp.table)]}
        for row, position in zip(values, positions, strict=True)
    ]


def run_nuts(
    space: Workspace,
    stan: Compiled,
    data: Path,
    starts: list[dict[str, Any]],
    tuning: Tuning,
    warmup: int,
    draws: int,
    seed: int,
    advance_to: Callable[[float], object],
) -> Draws:
    """Adapt the step size for `warmup` iterations, with the metric held, and then sample."""
    adaptation = {
        "adapt_delta": tuning.acceptance,
        "adapt_init_phase": 0,
        "adapt_metric_window": 0,
        "adapt_step_size": warmup,
        "save_warmup": True,  # for the progress bar, which counts lines
    }
    tables = _sample(
        space,
        stan,
        lambda rows: advance_to(min(rows / (len(starts) * (warmup + draws)), 1)),
        data=data,
        chains=len(starts),
        seed=seed,
        inits=starts,
        metric="dense_e",
        inv_metric=(tuning.covariance + tuning.covariance.T) / 2,
        step_size=tuning.step_size,
        max_treedepth=tuning.max_depth,
        iter_warmup=warmup,
        iter_sampling=draws,
        adapt_engaged=warmup > 0,
        **(adaptation if warmup else {}),
    )
    gradients = int(tables[..., list(_STATISTICS).index("n_leapfrog__")].sum())
    return _draws(tables[:, -draws:], tuning.warp, gradients)


def run_unaided(
    space: Workspace,
    stan: Compiled,
    data: Path,
    chains: int,
    draws: int,
    thinning: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates and their log density, with Stan's own start and warm-up. For a cheap target."""
    settings = {"data": data, "chains": chains, "seed": int(rng.integers(2**31)), "thin": thinning}
    settings |= {"iter_warmup": _WARMUP * thinning, "iter_sampling": draws * thinning}
    settings |= {"adapt_delta": 1 - 0.2 / thinning**0.5}
    for radius in _START_RADII:
        try:
            tables = _sample(space, stan, lambda rows: None, inits=radius, **settings)
            break
        except _NoStartError:
            if radius == _START_RADII[-1]:
                raise
    found = _draws(tables, Warp.identity(0), 0)
    return found.coordinates, found.log_density


class _NoStartError(PysirenError):
    pass


def _sample(
    space: Workspace, stan: Compiled, on_rows: Callable[[int], object], **settings: Any
) -> np.ndarray:
    """By chain and iteration: the statistics, then the position, momentum and potential's slope."""
    folder = space.new_path()

    def sample() -> cmdstanpy.CmdStanMCMC:
        try:
            return cmdstanpy.CmdStanModel(exe_file=stan.path).sample(
                parallel_chains=min(settings["chains"], space.cores),
                output_dir=folder,
                save_diagnostics=True,
                sig_figs=12,
                refresh=10,
                show_progress=False,
                **settings,
            )
        except RuntimeError as error:
            logs = "\n".join(path.read_text() for path in sorted(folder.glob("*.txt")))
            killed = re.search(r"retcodes=\[[^]]*?-(\d+)", str(error))
            failure = stan.failure(logs or str(error), int(killed[1]) if killed else 0)
            no_start = "Initialization failed" in logs and not killed
            raise (_NoStartError(failure) if no_start else failure) from error

    def tick() -> None:
        on_rows(sum(_count_rows(path) for path in folder.glob("*diagnostic*.csv")))

    with cmdstanpy.disable_logging():
        (fit,) = space.run([sample], tick)
    return np.array([pd.read_csv(path, comment="#") for path in fit.diagnostic_files or []], float)


def _draws(tables: np.ndarray, warp: Warp, gradients: int) -> Draws:
    statistics = dict(zip(_STATISTICS.values(), np.moveaxis(tables, -1, 0), strict=False))
    positions, _, slopes_of_potential = np.split(tables[..., len(_STATISTICS) :], 3, axis=-1)
    coordinates, slopes, bends = warp.at(positions)
    statistics["lp"] = statistics["lp"] - np.log(slopes).sum(axis=-1)
    return Draws(coordinates, -(slopes_of_potential + bends) / slopes, statistics, gradients)


def _count_rows(path: Path) -> int:
    text = path.read_bytes()
    return text.count(b"\n") - text.count(b"\n#")
