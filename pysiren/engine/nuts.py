"""Running Stan's No-U-Turn sampler."""

import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np
import stanio

from pysiren.basics.scratch import claimed
from pysiren.engine.calls import execute, read_table
from pysiren.engine.compiled import Compiled
from pysiren.engine.inputs import write_data
from pysiren.engine.processes import Workspace, batches

# cmdstanpy makes a folder as it is imported, which it deletes only at an orderly exit.
_until_exit = ExitStack()
_until_exit.enter_context(claimed(Path(cmdstanpy._TMPDIR)))

# ArviZ's names for the columns that Stan's tables begin with.
STATISTICS = ("lp", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging", "energy")
_GRADIENTS_PER_PROCESS = 200  # at least: starting one costs about 25
_MOST_STARTS = 64  # for one process, since each holds two files open
_WARMUP = 200
# A prior such as `uniform(5, 80)` on an ordered vector is zero wherever Stan first looks.
_START_RADII = (2, 8, 32, 128)


@dataclass(frozen=True, eq=False)
class Tuning:
    """How NUTS moves."""

    covariance: np.ndarray
    step_size: float
    max_depth: int
    jitter: float = 0  # each transition changes the step size by up to this share
    adapting: bool = False  # whether each chain goes on to find its own step size


@dataclass(frozen=True, eq=False)
class Draws:
    """Rows of Stan's diagnostic tables: the statistics, the position, the momentum and the slope of
    the potential. The axes before the last are chain and draw, or draw alone."""

    table: np.ndarray

    @classmethod
    def stuck(cls, points: np.ndarray, log_density: np.ndarray, step_size: float) -> Draws:
        """Transitions that diverged at once."""
        found: dict[str, Any] = {"lp": log_density, "energy": -log_density}
        found |= {"step_size": step_size, "diverging": 1}
        statistics = [np.broadcast_to(found.get(name, 0), len(points)) for name in STATISTICS]
        return cls(np.column_stack([*statistics, points, 0 * points, 0 * points]))

    def __getitem__(self, index: Any) -> Draws:
        return Draws(self.table[index])

    def __len__(self) -> int:
        return len(self.table)

    @property
    def statistics(self) -> dict[str, np.ndarray]:
        return dict(zip(STATISTICS, np.moveaxis(self.table, -1, 0), strict=False))

    @property
    def log_density(self) -> np.ndarray:
        return self.statistics["lp"]

    @property
    def coordinates(self) -> np.ndarray:
        return np.split(self.table[..., len(STATISTICS) :], 3, axis=-1)[0]

    @property
    def scores(self) -> np.ndarray:
        """The gradient of the log density."""
        return -np.split(self.table[..., len(STATISTICS) :], 3, axis=-1)[2]

    @property
    def flat(self) -> Draws:
        """Chain after chain."""
        return Draws(self.table.reshape(-1, self.table.shape[-1]))

    def followed_by(self, later: Draws) -> Draws:
        return Draws(np.concatenate([self.table, later.table], axis=-2))


def inits(columns: Mapping[str, str], values: Mapping[str, float]) -> dict[str, Any]:
    """Stan's variables, from the `values` of the parameters that have these `columns`."""
    row = np.array([[values[name] for name in columns]])
    variables = stanio.parse_header(",".join(columns.values()))
    return {name: each.extract_reshape(row)[0] for name, each in variables.items()}


def transitions(
    space: Workspace,
    stan: Compiled,
    data: Path,
    starts: Sequence[Mapping[str, Any]],
    tuning: Tuning,
    count: int,
    seed: int,
) -> Draws:
    """`count` transitions from each start. One process takes many starts, which cmdstanpy allows
    only with threads; each has random numbers of its own.

    They are NaN from a start at which Stan finds no finite gradient.
    """
    (folder := space.new_path()).mkdir()
    symmetric = (tuning.covariance + tuning.covariance.T) / 2
    metric = write_data(folder / "metric.json", {"inv_metric": symmetric})
    plan = f"num_samples={count} num_warmup=0 adapt engaged=0".split()
    if tuning.adapting:
        plan = f"num_samples=0 num_warmup={count} save_warmup=1 adapt delta=0.6".split()
        plan += f"init_buffer=0 window=0 term_buffer={count}".split()

    def run(numbers: np.ndarray) -> list[np.ndarray | None]:
        def files(kind: str) -> str:
            return ",".join(str(folder / f"{number}-{kind}") for number in numbers)

        for number in numbers:
            stanio.write_stan_json(str(folder / f"{number}-start.json"), starts[number])
        status, log = execute(
            stan,
            *("sample", f"num_chains={len(numbers)}", *plan, "algorithm=hmc", "engine=nuts"),
            *(f"max_depth={tuning.max_depth}", "metric=dense_e", f"metric_file={metric}"),
            *(f"stepsize={tuning.step_size:.17g}", f"stepsize_jitter={tuning.jitter}"),
            f"id={numbers[0] + 1}",
            *("data", f"file={data}", f"init={files('start.json')}", "random", f"seed={seed}"),
            *("output", f"file={files('out.csv')}", f"diagnostic_file={files('steps.csv')}"),
            *("refresh=0", "sig_figs=17"),
        )
        if status > 0 and "Initialization failed" in log:
            if len(numbers) == 1:
                return [None]
            return [table for half in np.array_split(numbers, 2) for table in run(half)]
        if status:
            raise stan.failure(log, -status)
        return [read_table(folder / f"{number}-steps.csv")[1] for number in numbers]

    least = min(_GRADIENTS_PER_PROCESS / (count * 2**tuning.max_depth), _MOST_STARTS / 2)
    shares = batches(np.arange(len(starts)), least)
    tables = [x for batch in space.run([partial(run, each) for each in shares]) for x in batch]
    shutil.rmtree(folder)
    unstarted = np.full((count, len(STATISTICS) + 3 * len(symmetric)), np.nan)
    return Draws(np.array([unstarted if table is None else table for table in tables]))


def run_unaided(
    space: Workspace,
    stan: Compiled,
    data: Path,
    chains: int,
    draws: int,
    thinning: int,
    rng: np.random.Generator,
) -> Draws:
    """With Stan's own start and warm-up. For a cheap target."""
    sample = partial(
        cmdstanpy.CmdStanModel(exe_file=stan.path).sample,
        data=data,
        chains=chains,
        parallel_chains=min(chains, space.cores),
        seed=int(rng.integers(2**31)),
        thin=thinning,
        iter_warmup=_WARMUP * thinning,
        iter_sampling=draws * thinning,
        adapt_delta=1 - 0.2 / thinning**0.5,
        save_diagnostics=True,
        sig_figs=12,
        show_progress=False,
    )
    for radius in _START_RADII:
        folder = space.new_path()
        try:
            with cmdstanpy.disable_logging():
                (fit,) = space.run([partial(sample, inits=radius, output_dir=folder)])
            break
        except RuntimeError as error:
            logs = "\n".join(path.read_text() for path in sorted(folder.glob("*.txt")))
            killed = re.search(r"retcodes=\[[^]]*?-(\d+)", str(error))
            if killed or "Initialization failed" not in logs or radius == _START_RADII[-1]:
                raise stan.failure(logs or str(error), int(killed[1]) if killed else 0) from error
    return Draws(np.array([read_table(Path(path))[1] for path in fit.diagnostic_files or []]))
