"""One run of a model's executable at given points. cmdstanpy runs it only at a fit's own draws."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pysiren.engine.compiled import Compiled
from pysiren.engine.inputs import stan_columns, to_json
from pysiren.engine.processes import Workspace
from pysiren.models.model import Model

# Otherwise glibc hands every temporary vector back to the system, at twice the cost of the model.
_KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
ALL_DIGITS = 17


@dataclass(frozen=True, eq=False)
class Output:
    """The table that Stan wrote, which ends early if it failed."""

    columns: list[str]
    rows: np.ndarray
    log: str
    status: int

    def variable(self, name: str) -> np.ndarray:
        """By point and element."""
        return self.rows[:, [column.startswith(f"{name}.") for column in self.columns]]


def write_points(
    space: Workspace, model: Model, values: np.ndarray, given: Mapping[str, np.ndarray] = {}
) -> Path:
    """A table for `point_options`, from a column for each of the model's parameters."""
    columns, numbers = stan_columns(model, model.parameters), list(model.parameters)
    header = [f"{name}.{i + 1}" for name, each in given.items() for i in range(each.shape[1])]
    table = np.hstack([*given.values(), values[:, [numbers.index(name) for name in columns]]])
    return write_table(space, [*header, *columns.values()], table)


def write_table(space: Workspace, columns: list[str], table: np.ndarray) -> Path:
    path, rows = space.new_path(".csv"), to_json(table)[2:-2].replace(b"],[", b"\n")
    path.write_bytes(",".join(columns).encode() + b"\n" + rows + b"\n")
    return path


def read_table(path: Path) -> tuple[list[str], np.ndarray]:
    """The columns and rows of a file that Stan wrote, which is then deleted."""
    header, *lines = [x for x in path.read_text().splitlines() if not x.startswith("#")] or [""]
    path.unlink()
    columns = header.split(",")
    rows = np.loadtxt(lines, delimiter=",", ndmin=2) if lines else np.empty((0, len(columns)))
    return columns, rows


def execute(stan: Compiled, *arguments: str) -> tuple[int, str]:
    """The exit status, and all that was printed."""
    done = subprocess.run(
        [stan.path, *arguments],
        env=_KEEP_MEMORY | os.environ,
        capture_output=True,
        errors="replace",
        check=False,
    )
    return done.returncode, done.stdout + done.stderr


def call(space: Workspace, stan: Compiled, data: Path, digits: int, *method: str) -> Output:
    path = space.new_path(".csv")
    files = "data", f"file={data}", "output", f"file={path}", f"sig_figs={digits}"
    status, log = execute(stan, *method, *files)
    if status < 0 or not path.exists():
        raise stan.failure(log, -status)
    return Output(*read_table(path), log, status)


def generate_where_possible(
    space: Workspace, stan: Compiled, data: Path, points: Path, digits: int, seed: int = 1
) -> Output:
    """The generated quantities at each of `points`: NaN at one that the program rejects."""
    method = "generate_quantities", f"fitted_params={points}", "random", f"seed={seed}"
    output = call(space, stan, data, digits, *method)
    if output.status:
        raise stan.failure(output.log)
    return output


def generate(
    space: Workspace, stan: Compiled, data: Path, points: Path, digits: int, seed: int = 1
) -> Output:
    """The generated quantities at each of `points`, none of which may be rejected."""
    output = generate_where_possible(space, stan, data, points, digits, seed)
    if "Exception" in output.log:
        raise stan.failure(output.log)
    return output
