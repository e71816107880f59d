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
        cls,
        model: Model,
        names: list[str],
        draws: Draws,
        exact: Exact,
        min_ess: int,
        rng: np.random.Generator,
    ) -> Run:
        """By the parameters of these `names`."""
        shape = draws.log_density.T.shape
        correction = correct(exact.log_posterior.reshape(shape).T - draws.log_density)
        picks = correction.resample(rng)
        columns = dict(zip(model.parameters, exact.values.T, strict=True))
        values = {name: columns[name].reshape(shape).T for name in names}
        found = diagnose(values, model.hubble_names, draws.divergent, picks, correction, min_ess)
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
