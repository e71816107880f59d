"""Evaluating a model's Stan program at given parameter values, without gradients."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from pysiren.engine.calls import Output, generate, write_points
from pysiren.engine.compiled import compile_model
from pysiren.engine.inputs import Resolution, Target, point_options, program_data, write_data
from pysiren.engine.processes import Workspace
from pysiren.engine.samples import Samples, one_sample
from pysiren.engine.sight import sight_data
from pysiren.models.model import Model

# Enough rows to outweigh the tables, which are made again for each chunk, and few enough for the
# processor's cache. It does not depend on the cores, so neither does the rounding of the sums.
CHUNK_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What Stan computed. Points are on the first axis of each array."""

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
        self._space, self._model, self._stan = space, model, compile_model(model)
        self._groups = int(samples.group[-1]) + 1
        self._weights = weights
        edges = np.linspace(0, len(samples), -(-len(samples) // CHUNK_ROWS) + 1).astype(int)
        self._chunks = [samples.take(slice(*ends)) for ends in pairwise(edges)]
        self._options = point_options(model, "summing", *["weighing"] * weights)
        self._resolution = resolution
        self._files = [space.new_path(".json") for _ in self._chunks]
        for file in self._files:  # gigabytes, for a large catalog
            weakref.finalize(self, file.unlink, missing_ok=True)

    def _write(self, file: Path, chunk: Samples, values: np.ndarray) -> None:
        """Only the galaxies' tables depend on the values."""
        if chunk.sight or not file.exists():
            data = program_data(self._model, replace(chunk, sight=None), self._resolution)
            write_data(file, data | sight_data(chunk.sight, self._model, values) | self._options)

    def __call__(
        self, values: np.ndarray, advance: Callable[[float], object] = lambda share: None
    ) -> Evaluation:
        """Evaluate at each row of `values`, reporting each share of the work to `advance`."""
        space, averages = self._space, list(self._model.program.outline.event_averages)
        for file, chunk in zip(self._files, self._chunks, strict=True):
            self._write(file, chunk, values)
        ways = space.cores // np.gcd(space.cores, len(self._chunks))
        batches = np.array_split(values, min(len(values), ways))
        points = [write_points(space, self._model, batch) for batch in batches]
        names = ["sums", "squares", *(f"sums_{name}" for name in averages), "weights"]

        def run(data: Path, batch: Path) -> list[np.ndarray]:
            output = generate(space, self._stan, data, batch, 5 if self._weights else 9)
            advance(1 / (len(self._files) * len(points)))
            return [output.variable(f"pysiren_{name}") for name in names]

        outputs = space.run([partial(run, data, each) for data in self._files for each in points])
        totals = np.zeros((len(values), len(names) - 1, self._groups))
        weights = []
        for i, chunk in enumerate(self._chunks):
            parts = zip(*outputs[i * len(points) : (i + 1) * len(points)], strict=True)
            *sums, rows = map(np.concatenate, parts)
            totals[:, :, np.unique(chunk.group)] += np.stack(sums, axis=1)
            # Interpolation can undershoot zero by a thousandth of a cell.
            weights.append(np.maximum(rows * chunk.factor, 0) if self._weights else rows)
        return Evaluation(totals[:, 0], totals[:, 1], totals[:, 2:], np.hstack(weights))


@dataclass(frozen=True, eq=False)
class Totals:
    """What Stan makes of the sums over all chunks, by point."""

    log_likelihood: np.ndarray  # bright sirens included
    log_rate_factor: np.ndarray  # for a uniform prior on the rate
    variance: np.ndarray
    inverse_event_neff: np.ndarray  # the largest
    inverse_injection_neff: np.ndarray


def finish(
    space: Workspace,
    model: Model,
    resolution: Resolution,
    target: Target,
    values: np.ndarray,
    sums_and_squares: np.ndarray,
) -> Totals:
    """The sums must be positive."""
    data = program_data(model, one_sample(model), resolution, target)
    path = write_data(space.new_path(".json"), data | point_options(model, "finishing"))
    stan = compile_model(model)

    def run(rows: np.ndarray) -> Output:
        given = {"pysiren_given": sums_and_squares[rows]}
        return generate(space, stan, path, write_points(space, model, values[rows], given), 12)

    batches = np.array_split(np.arange(len(values)), min(len(values), space.cores))
    outputs = space.run([partial(run, rows) for rows in batches])
    return Totals(*np.concatenate([each.variable("pysiren_totals") for each in outputs]).T)
