"""Evaluating a model's Stan program at given parameter values, without gradients."""

import os
import re
import subprocess
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from signal import SIGABRT, SIGFPE, SIGILL, SIGSEGV, strsignal

import numpy as np

from pysiren.basics.errors import MachineError, PysirenError
from pysiren.engine.compiled import compile_model
from pysiren.engine.inputs import Resolution, evaluation_data, write_data
from pysiren.engine.processes import Workspace
from pysiren.engine.samples import Samples
from pysiren.models.model import Model

# Enough rows to outweigh the tables, which are made again for each chunk, and few enough for the
# processor's cache. It does not depend on the cores, so neither does the rounding of the sums.
CHUNK_ROWS = 80_000
# Otherwise glibc hands every temporary vector back to the system, at twice the cost of the model.
_KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What Stan computed. Points are on the first axis of each array."""

    violation: np.ndarray  # positive where a constraint is broken
    log_sirens: np.ndarray
    derived: np.ndarray  # (point, quantity)
    sums: np.ndarray  # (point, group)
    squares: np.ndarray  # (point, group)
    weighted: np.ndarray  # (point, quantity, group): the sums with each event average as a factor
    weights: np.ndarray  # (point, row), if asked for: each row's term in its group's sum


class Evaluator:
    """A model and its samples, written out for Stan once and evaluated many times."""

    def __init__(
        self,
        space: Workspace,
        model: Model,
        samples: Samples,
        resolution: Resolution,
        weights: bool = False,
    ) -> None:
        self._space, self._model, self._executable = space, model, compile_model(model).path
        self._groups = int(samples.group[-1]) + 1
        self._weights = weights
        edges = np.linspace(0, len(samples), -(-len(samples) // CHUNK_ROWS) + 1).astype(int)
        self._chunks = [samples.take(slice(*ends)) for ends in pairwise(edges)]
        self._files = [
            write_data(space.new_path(".json"), evaluation_data(model, chunk, resolution, weights))
            for chunk in self._chunks
        ]
        for file in self._files:  # gigabytes, for a large catalog
            weakref.finalize(self, file.unlink, missing_ok=True)

    def __call__(
        self, values: np.ndarray, advance: Callable[[float], object] = lambda share: None
    ) -> Evaluation:
        """Evaluate at each row of `values`, reporting each share of the work to `advance`."""
        ways = self._space.cores // np.gcd(self._space.cores, len(self._chunks))
        batches = np.array_split(values, min(len(values), ways))
        points = [self._write_points(batch) for batch in batches]
        tasks = [partial(self._run, data, each) for data in self._files for each in points]

        def counted(task: Callable[[], np.ndarray]) -> np.ndarray:
            output = task()
            advance(1 / len(tasks))
            return output

        outputs = self._space.run([partial(counted, task) for task in tasks])
        scalars = 2 + len(self._model.program.derived)
        kinds = 2 + len(self._model.program.event_averages)
        totals = np.zeros((len(values), kinds, self._groups))
        weights = []
        for i, chunk in enumerate(self._chunks):
            output = np.concatenate(outputs[i * len(points) : (i + 1) * len(points)])
            groups = np.unique(chunk.group)
            head, body, tail = np.split(output, [scalars, scalars + kinds * len(groups)], axis=1)
            # Stan writes arrays with the first index running fastest.
            totals[:, :, groups] += body.reshape(len(values), len(groups), kinds).swapaxes(1, 2)
            # Interpolation can undershoot zero by a thousandth of a cell.
            weights.append(np.maximum(tail * chunk.factor, 0) if self._weights else tail)
        return Evaluation(
            violation=head[:, 0],
            log_sirens=head[:, 1],
            derived=head[:, 2:],
            sums=totals[:, 0],
            squares=totals[:, 1],
            weighted=totals[:, 2:],
            weights=np.concatenate(weights, axis=1),
        )

    def _write_points(self, values: np.ndarray) -> Path:
        path = self._space.new_path(".csv")
        header = ",".join(f"position.{i + 1}" for i in range(values.shape[1]))
        np.savetxt(path, values, delimiter=",", header=header, comments="")
        return path

    def _run(self, data: Path, points: Path) -> np.ndarray:
        # Not through cmdstanpy, which evaluates only at the draws of a fit of its own.
        output = self._space.new_path(".csv")
        done = subprocess.run(
            [
                self._executable,
                *("generate_quantities", f"fitted_params={points}"),
                *("data", f"file={data}"),
                *("output", f"file={output}", f"sig_figs={5 if self._weights else 9}"),
            ],
            env=_KEEP_MEMORY | os.environ,
            capture_output=True,
            text=True,
            check=False,
        )
        log = done.stdout + done.stderr
        if done.returncode or "Exception" in log:
            raise stan_failure(log, -done.returncode)
        with output.open() as lines:
            rows = (line for line in lines if not line.startswith(("#", "out_")))
            values = np.loadtxt(rows, delimiter=",", ndmin=2)
        output.unlink()
        return values


def stan_failure(log: str, signal: int) -> PysirenError:
    """The error for a Stan process that failed, with its last complaint and so the line."""
    if signal > 0:
        crashed = signal in (SIGABRT, SIGFPE, SIGILL, SIGSEGV)
        return (PysirenError if crashed else MachineError)(
            f"Stan was stopped by the signal {signal} ({strsignal(signal)}). If nobody stopped it, "
            "the machine may have run out of memory: try fewer --cores."
        )
    complaints = re.findall(r"^(?:.*: )?Exception: .*", log, re.MULTILINE)
    return PysirenError(f"Stan stopped: {complaints[-1] if complaints else log[-1000:]}")
