"""The posterior that the sampler sees: a model on some samples, with its edges blurred."""

import weakref
from functools import partial

import numpy as np

from pysiren.engine.calls import generate_where_possible, write_table
from pysiren.engine.compiled import compile_model
from pysiren.engine.inputs import (
    Resolution,
    Target,
    as_declared,
    posterior_options,
    program_data,
    stan_columns,
    write_data,
)
from pysiren.engine.nuts import Draws, Tuning, inits, transitions
from pysiren.engine.prior import JointPrior
from pysiren.engine.processes import Workspace, batches
from pysiren.engine.samples import Samples
from pysiren.models.model import Model

_LEAST_BATCH = 450  # points: starting a process costs about 60


class StandIn:
    """Points are rows of Stan's unconstrained coordinates. The slots' own come first."""

    def __init__(
        self,
        space: Workspace,
        model: Model,
        samples: Samples,
        resolution: Resolution,
        target: Target,
    ) -> None:
        self.prior = JointPrior(space, model, resolution)
        self._space, self._model, self._stan = space, model, compile_model(model)
        self.gradients = self.values = 0  # how many it has computed
        self._rows = len(samples)
        self._columns = stan_columns(model, model.free)
        self._declared = [list(model.parameters).index(name) for name in as_declared(model)]
        self._slots = len(self._columns) - len(self._declared)
        data = program_data(model, samples, resolution, target)
        data |= posterior_options(model, "sampling")
        self._data = write_data(space.new_path(".json"), data)
        weakref.finalize(self, self._data.unlink, missing_ok=True)

    def __len__(self) -> int:
        return self._rows

    def at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ln of the prior and of the posterior: the second is the density that NUTS reports."""
        values, log_prior = self.prior.at(points)
        self.values += len(points)
        space = self._space
        table = np.hstack([points[:, : self._slots], values[:, self._declared]])

        def run(rows: np.ndarray) -> np.ndarray:
            path = write_table(space, list(self._columns.values()), table[rows])
            output = generate_where_possible(space, self._stan, self._data, path, 12)
            return output.variable("pysiren_beyond_prior")[:, 0]

        log_density, allowed = log_prior.copy(), np.flatnonzero(np.isfinite(log_prior))
        tasks = [partial(run, each) for each in batches(allowed, _LEAST_BATCH)]
        log_density[allowed] += np.concatenate(space.run(tasks))
        return log_prior, np.where(np.isfinite(log_density), log_density, -np.inf)

    def moved(self, points: np.ndarray, tuning: Tuning, count: int, seed: int) -> Draws:
        """`count` transitions of NUTS from each point."""
        declared = as_declared(self._model)
        starts = [{"pysiren_position": point[: self._slots]} for point in points]
        if declared:
            for start, row in zip(starts, self.prior.at(points)[0], strict=True):
                start |= inits(declared, dict(zip(self._model.parameters, row, strict=True)))
        draws = transitions(self._space, self._stan, self._data, starts, tuning, count, seed)
        if (failed := np.isnan(draws.log_density[:, 0])).any():
            stuck = Draws.stuck(points[failed], self.at(points[failed])[1], tuning.step_size)
            draws.table[failed] = stuck.table[:, None]
        self.gradients += int(draws.statistics["n_steps"].sum())
        return draws
