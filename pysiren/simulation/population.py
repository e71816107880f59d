"""Events and injections for a model's population, whose density comes from its Stan program."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pysiren.engine.evaluate import Evaluator
from pysiren.engine.inputs import EXACT, SOFT, Resolution
from pysiren.engine.processes import Workspace
from pysiren.engine.samples import make_samples
from pysiren.models.model import Model
from pysiren.physics.spins import Array
from pysiren.simulation.hosts import Hosts
from pysiren.simulation.injections import Survey
from pysiren.simulation.rejection import rejection_sample

_BATCH = 50_000
_LARGE_BATCH = 500_000
# The bounds on the injections that are made, and how many of them stay whatever their weight.
_FEWEST, _MOST, _BROAD = 20_000, 12_000_000, 150_000


@dataclass(frozen=True, eq=False)
class Population:
    """A model at the `values` of all its parameters, as a survey sees it."""

    space: Workspace
    model: Model
    values: Array
    survey: Survey

    def events(
        self, count: int, rng: np.random.Generator, hosts: Hosts | None = None
    ) -> tuple[pd.DataFrame, float]:
        """`count` rows like those of `found_binaries`, and the sensitive volume in Gpc³.

        With `hosts`, the events lie in them, and have `ra` and `dec`.
        """
        volumes = []

        def propose() -> tuple[pd.DataFrame, Array]:
            binaries, generated = self.survey.found_binaries(_BATCH, rng)
            if hosts:
                binaries = hosts.settle(binaries, self.survey, rng)
            weights = self._weights(binaries, EXACT)
            volumes.append(weights.sum() / generated)
            return binaries, weights

        return rejection_sample(propose, count, rng), float(np.mean(volumes))

    def volumes(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Ascending SNRs, and the sensitive volume in Gpc³ above each."""
        binaries, generated = self.survey.found_binaries(_LARGE_BATCH, rng)
        binaries = binaries.sort_values("snr")
        above = np.cumsum(self._weights(binaries, SOFT)[::-1])[::-1]
        return binaries["snr"].to_numpy(), above / generated

    def injections(self, effective: float, rng: np.random.Generator) -> tuple[pd.DataFrame, int]:
        """Found injections of which about this many are effective, and the number generated.

        Of a large set, those that the population hardly weighs are thinned, and the survivors count
        for more. That leaves every sum unbiased, and makes a fit several times quicker.
        """
        trial = self._weights(self.survey.found_binaries(_BATCH, rng)[0], SOFT)

        def needed(chance: Array | float) -> int:
            noise = np.mean(trial**2 / chance) / np.mean(trial) ** 2
            return int(np.clip(effective * noise, _FEWEST, _MOST))

        if needed(1) <= _BROAD:
            return self.survey.found_binaries(needed(1), rng)

        def chances(weights: Array) -> Array:
            return np.clip(weights * trial.sum() / (trial @ trial), _BROAD / needed(1), 1)

        total, kept, generated = needed(chances(trial)), [], 0
        for count in np.diff([*range(0, total, _LARGE_BATCH), total]):
            binaries, trials = self.survey.found_binaries(count, rng)
            chance = chances(self._weights(binaries, SOFT))
            binaries["log_reference"] += np.log(chance)
            kept.append(binaries[rng.random(count) < chance])
            generated += trials
        return pd.concat(kept), generated

    def _weights(self, binaries: pd.DataFrame, resolution: Resolution) -> Array:
        names = ("m1_det", "m2_det", "distance", *self.model.program.spin_columns)
        samples = make_samples(
            {name: binaries[name].to_numpy() for name in names},
            np.zeros(len(binaries), dtype=int),
            np.exp(-binaries["log_reference"].to_numpy()),
        )
        evaluate = Evaluator(self.space, self.model, samples, resolution, weights=True)
        return evaluate(self.values[None]).weights[0]
