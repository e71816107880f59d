"""Checks on a finished fit that convergence diagnostics cannot make."""

from dataclasses import replace
from functools import partial

import numpy as np

from pysiren.catalogs.catalog import Catalog
from pysiren.engine.densities import population_integral
from pysiren.engine.inputs import SOFT
from pysiren.inference.coverage import coverage_problem, uncovered_share
from pysiren.inference.likelihood import Exact, Likelihood

_COVERAGE_DRAWS = (128, 4000)  # the second confirm what the first suggest
_TOLERANCE = 0.05


def coverage_problems(likelihood: Likelihood, final: Exact) -> list[str]:
    """A problem, if enough of the population lies outside the injections to move the result."""
    model, catalog = likelihood.model, likelihood.catalog
    for count in _COVERAGE_DRAWS:
        values = final.values[:: max(len(final.values) // count, 1)]
        shares = uncovered_share(catalog, partial(_log_likelihood, likelihood, values))
        columns = dict(zip(model.parameters, values.T, strict=True))
        problem = coverage_problem(catalog, shares, {h0: columns[h0] for h0 in model.free_hubble})
        if not problem:
            return []
    return [problem]


def _log_likelihood(likelihood: Likelihood, values: np.ndarray, other: Catalog) -> np.ndarray:
    model = replace(likelihood.model, galaxies=None)
    return Likelihood(likelihood.space, other, model, SOFT)(values).log_likelihood


def normalisation_notes(likelihood: Likelihood, final: Exact) -> list[str]:
    """A warning if the density does not integrate to 1 nearby, which makes R0 meaningless."""
    model = likelihood.model
    values = final.values[np.argmin(final.variance)].copy()  # the smoothest population
    is_hubble = np.isin(list(model.parameters), model.hubble_names)
    values[is_hubble] = values[is_hubble][0]  # one source frame
    total, error = population_integral(likelihood.space, model, values, z=1e-3)
    if abs(total - 1) < _TOLERANCE + 4 * error:
        return []
    return [
        f"p_mass × p_spin × psi integrates to {total:.3g} at z = 0, not to 1, so R0 is left out. "
        "A constant factor changes nothing else, but check that p_spin is divided by the "
        "isotropic density, and that each factor is normalised at every mass and redshift."
    ]
