"""Running Stan's No-U-Turn sampler through cmdstanpy."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd

from pysiren.basics.scratch import claimed
from pysiren.engine.evaluate import stan_failure
from pysiren.engine.processes import Workspace
from pysiren.engine.warp import Warp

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
    log_target: np.ndarray  # the sampler's stand-in for the exact target, without the prior
    statistics: dict[str, np.ndarray]
    gradients: int  # warm-up included

    @property
    def step_size(self) -> float:
        return float(np.median(self.statistics["step_size"][:, -1]))

    @property
    def divergent(self) -> float:
        return float(self.statistics["diverging"].mean())

    def thinned(self, stride: int) -> Draws:
        """Every `stride`-th draw, ending with the last."""
        kept = np.s_[:, (self.log_target.shape[1] - 1) % stride :: stride]
        return Draws(
            self.coordinates[kept],
            self.scores[kept],
            self.log_target[kept],
            {key: values[kept] for key, values in self.statistics.items()},
            self.gradients,
        )

    def followed_by(self, later: Draws) -> Draws:
        return Draws(
            np.hstack([self.coordinates, later.coordinates]),
            np.hstack([self.scores, later.scores]),
            np.hstack([self.log_target, later.log_target]),
            {key: np.hstack([old, later.statistics[key]]) for key, old in self.statistics.items()},
            self.gradients + later.gradients,
        )


def run_nuts(
    space: Workspace,
    executable: Path,
    data: Path,
    tuning: Tuning,
    warmup: int,
    draws: int,
    seed: int,
    advance_to: Callable[[float], object],
) -> Draws:
    """Adapt the step size for `warmup` iterations, with the metric held, and then sample."""
    chains = len(tuning.starts)
    folder = space.new_path()
    adaptation = {
        "adapt_delta": tuning.acceptance,
        "adapt_init_phase": 0,
        "adapt_metric_window": 0,
        "adapt_step_size": warmup,
        "save_warmup": True,  # for the progress bar, which counts lines
    }

    def sample() -> cmdstanpy.CmdStanMCMC:
        try:
            return cmdstanpy.CmdStanModel(exe_file=executable).sample(
                data,
                chains=chains,
                parallel_chains=min(chains, space.cores),
                seed=seed,
                inits=[{"position": start} for start in tuning.warp.positions(tuning.starts)],
                metric="dense_e",
                inv_metric=(tuning.covariance + tuning.covariance.T) / 2,
                step_size=tuning.step_size,
                max_treedepth=tuning.max_depth,
                iter_warmup=warmup,
                iter_sampling=draws,
                adapt_engaged=warmup > 0,
                **(adaptation if warmup else {}),  # type: ignore[arg-type]
                output_dir=folder,
                save_diagnostics=True,
                sig_figs=12,
                refresh=10,
                show_progress=False,
            )
        except RuntimeError as error:
            logs = "\n".join(path.read_text() for path in sorted(folder.glob("*.txt")))
            killed = re.search(r"retcodes=\[[^]]*?-(\d+)", str(error))
            raise stan_failure(logs or str(error), int(killed[1]) if killed else 0) from error

    def tick() -> None:
        rows = sum(_count_rows(path) for path in folder.glob("*diagnostic*.csv"))
        advance_to(min(rows / (chains * (warmup + draws)), 1))

    with cmdstanpy.disable_logging():
        (fit,) = space.run([sample], tick)

    def by_chain(name: str) -> np.ndarray:
        values = np.asarray(fit.stan_variable(name))
        return values.reshape(chains, draws, *values.shape[1:])

    method = fit.method_variables()
    statistics = {new: method[old][-draws:].T for old, new in _STATISTICS.items()}
    gradients = int(method["n_leapfrog__"].sum())
    dynamics = np.array([_read_dynamics(path)[-draws:] for path in fit.diagnostic_files or []])
    positions, _, slopes_of_potential = np.split(dynamics, 3, axis=-1)
    scores = tuning.warp.scores(positions, -slopes_of_potential)
    return Draws(by_chain("coordinate"), scores, by_chain("log_target"), statistics, gradients)


def _read_dynamics(path: str) -> np.ndarray:
    return pd.read_csv(path, comment="#").drop(columns=list(_STATISTICS)).to_numpy()


def _count_rows(path: Path) -> int:
    text = path.read_bytes()
    return text.count(b"\n") - text.count(b"\n#")
