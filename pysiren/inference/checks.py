"""Checks on a finished fit that convergence diagnostics cannot make."""

import numpy as np

from pysiren.catalogs.catalog import Catalog
from pysiren.catalogs.coverage import coverage_warning, uncovered_share
from pysiren.engine.densities import population_integral
from pysiren.engine.inputs import SOFT
from pysiren.inference.likelihood import Exact, Likelihood

_COVERAGE_DRAWS = 64
_TOLERANCE = 0.05


def coverage_notes(likelihood: Likelihood, final: Exact) -> list[str]:
    """A warning if enough of the population lies outside the injections to matter."""
    model, catalog = likelihood.model, likelihood.catalog
    values = final.values[:: max(len(final.values) // _COVERAGE_DRAWS, 1)]

    def log_likelihood(other: Catalog) -> np.ndarray:
        return Likelihood(likelihood.space, other, model, SOFT)(values).log_likelihood

    h0 = values[:, list(model.parameters).index(model.variables["H0_mass"])]
    warning = coverage_warning(catalog, uncovered_share(catalog, log_likelihood), h0)
    return [warning] if warning else []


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
