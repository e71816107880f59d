"""A model's prior: whatever its program says once the likelihood is switched off.

Coordinates are Stan's unconstrained ones. Only Stan maps them to values, so any type will do.
"""

from functools import partial
from pathlib import Path

import numpy as np

from pysiren.basics.errors import PysirenError
from pysiren.engine.calls import ALL_DIGITS, call, write_points
from pysiren.engine.compiled import compile_model
from pysiren.engine.inputs import (
    EXACT,
    SOFT,
    Resolution,
    point_options,
    posterior_options,
    program_data,
    stan_columns,
    write_data,
)
from pysiren.engine.nuts import run_unaided
from pysiren.engine.processes import Workspace, batches
from pysiren.engine.samples import one_sample
from pysiren.models.model import Model

CHAINS = 4
_LEAST_BATCH = 1000  # points, which take several times as long as starting a process


class JointPrior:
    """Its constraints are as soft as the edges of `resolution`."""

    def __init__(self, space: Workspace, model: Model, resolution: Resolution = EXACT) -> None:
        self.space, self.model, self._stan = space, model, compile_model(model)
        self._data = program_data(model, one_sample(model), resolution)

    def at(self, coordinates: np.ndarray, jacobian: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Every parameter of the model at each row, and ln of the density up to a constant: that
        of the coordinates, or without the `jacobian` that of the values.

        Where the program rejects a row, that is −∞, and the values are those of another row.
        """
        model, space = self.model, self.space
        names = list(stan_columns(model, model.free))
        options = posterior_options(model, probes=len(names))
        data = write_data(space.new_path(".json"), self._data | options)
        points = np.pad(coordinates, ((0, 0), (len(names), 0)))
        probed = partial(self._probed, data, len(names), jacobian)
        tasks = [partial(probed, x) for x in batches(points, _LEAST_BATCH)]
        tables, logs = zip(*space.run(tasks), strict=True)
        found = np.concatenate(tables)
        if not (valid := np.isfinite(found[:, 1:]).all(axis=1)).any():
            raise self._stan.failure("".join(logs))
        found[~valid] = -np.inf, *found[np.argmax(valid), 1:]
        columns = dict(zip(names, found[:, 1:].T, strict=True))
        values = [columns.get(k, np.full(len(found), p.fixed)) for k, p in model.parameters.items()]
        return np.transpose(values), np.nan_to_num(found[:, 0], nan=-np.inf, neginf=-np.inf)

    def _probed(
        self, data: Path, probes: int, jacobian: bool, points: np.ndarray
    ) -> tuple[np.ndarray, str]:
        """The log density and the gradient along the probes, by point; and Stan's complaints."""
        space, found = self.space, np.full((len(points), 1 + probes), -np.inf)
        done, count, log = 0, len(points), ""
        while done < len(points):  # Stan stops at a row that it rejects
            batch = write_data(space.new_path(".json"), {"params_r": points[done : done + count]})
            method = "log_prob", f"unconstrained_params={batch}", f"jacobian={jacobian:d}"
            output = call(space, self._stan, data, ALL_DIGITS, *method)
            batch.unlink()
            if output.status and "Exception" not in output.log:
                raise self._stan.failure(output.log)
            found[done : done + len(output.rows)] = output.rows[:, : found.shape[1]]
            done, log = done + len(output.rows) + bool(output.status), output.log or log
            count = 2 * len(output.rows) + 16
        return found, log

    def allows(self, values: np.ndarray) -> bool:
        """Whether this value of every parameter meets the program's constraints."""
        data = write_data(self.space.new_path(".json"), self._data | point_options(self.model))
        method = f"constrained_params={write_points(self.space, self.model, values[None])}"
        output = call(self.space, self._stan, data, ALL_DIGITS, "log_prob", method)
        if output.status:
            raise self._stan.failure(output.log)
        return bool(np.isfinite(output.rows[0, 0]))

    def draw(self, count: int, rng: np.random.Generator, thinning: int = 1) -> np.ndarray:
        """Coordinates by chain and draw: `count` for each chain, less those that overstep."""
        soft = program_data(self.model, one_sample(self.model), SOFT)
        data = write_data(self.space.new_path(".json"), soft | posterior_options(self.model))
        draws = run_unaided(self.space, self._stan, data, CHAINS, count, thinning, rng)
        x, log_soft = draws.coordinates, draws.log_density
        log_ratio = self.at(np.concatenate(x))[1].reshape(log_soft.shape) - log_soft
        kept = log_ratio > log_ratio.max() + np.log(rng.random(log_ratio.shape))
        if (least := kept.sum(axis=1).min()) < count / 20:
            raise PysirenError(
                f"Hardly any values from the priors of {self.model.name} meet its constraints. "
                "Check the fixed values and the priors against them."
            )
        return np.array([chain[keep][:least] for chain, keep in zip(x, kept, strict=True)])
