"""The draws that count, corrected and judged."""

from dataclasses import dataclass

import numpy as np

from pysiren.engine.nuts import Draws
from pysiren.inference.correct import Correction, correct
from pysiren.inference.diagnostics import Diagnostics, diagnose
from pysiren.inference.likelihood import Exact
from pysiren.models.model import Model


@dataclass(frozen=True, eq=False)
class Run:
    """Draws on one subset, with the exact likelihood at each: every chain's first, and so on."""

    draws: Draws
    exact: Exact
    correction: Correction
    picks: np.ndarray  # (chain, draw): the equally weighted draws, by number within their chain
    diagnostics: Diagnostics

    @classmethod
    def judged(
        cls, model: Model, draws: Draws, exact: Exact, min_ess: int, rng: np.random.Generator
    ) -> Run:
        log_target = exact.log_target.reshape(draws.log_target.T.shape).T
        correction = correct(log_target - draws.log_target)
        picks = correction.resample(rng)
        found = diagnose(model.free, model.hubble_names, draws, picks, correction, min_ess)
        return cls(draws, exact, correction, picks, found)

    @property
    def length(self) -> int:
        """The draws in each chain."""
        return self.picks.shape[1]

    @property
    def raw(self) -> Exact:
        """At the sampler's own draws, chain after chain."""
        return self._at(np.broadcast_to(np.arange(self.length), self.picks.shape))

    @property
    def final(self) -> Exact:
        """At the equally weighted draws, chain after chain."""
        return self._at(self.picks)

    def _at(self, numbers: np.ndarray) -> Exact:
        chains = len(numbers)
        return self.exact[(chains * numbers + np.arange(chains)[:, None]).ravel()]
