"""`fit`: from a catalog and a model to a `Fit`."""

import json
import logging
import secrets
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Unpack

import numpy as np
import xarray as xr

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike, check_output
from pysiren.catalogs.catalog import Catalog, as_catalog
from pysiren.catalogs.checks import Names, checked
from pysiren.catalogs.columns import SKY
from pysiren.catalogs.names import matching, name_in
from pysiren.engine.compiled import compile_model, slow_lines
from pysiren.engine.generated import generated
from pysiren.engine.prior import JointPrior
from pysiren.engine.processes import workspace
from pysiren.inference.checkpoints import checkpoint
from pysiren.inference.checks import coverage_problems, normalisation_notes
from pysiren.inference.diagnostics import MIN_ESS
from pysiren.inference.groups import local_rate, prior_group, run_groups
from pysiren.inference.hosts import check_overlap, host_curves, host_problems
from pysiren.inference.integrals import prior_integral
from pysiren.inference.likelihood import Likelihood
from pysiren.inference.sampler import Progress, Sampler
from pysiren.models.loading import ModelLike, load_model
from pysiren.models.model import Model
from pysiren.models.options import ModelOptions
from pysiren.results.fits import FORMAT_VERSION, KIND, Fit
from pysiren.workflows.exclusion import without

logger = logging.getLogger(__name__)

MAX_DRAWS = 10_000
LIMITS = {
    "seed": (0, 2**63 - 1),
    "chains": (2, 64),
    "max_draws": (20, 10**6),
    "min_ess": (MIN_ESS, 10**6),
}


def fit(
    catalog: Catalog | PathLike,
    model: ModelLike,
    *,
    seed: int | None = None,
    chains: int = 4,
    max_draws: int = MAX_DRAWS,
    min_ess: int = MIN_ESS,
    compress: bool = True,
    exclude: Names = (),
    accept: Names = (),
    cores: int | None = None,
    progress: bool = True,
    output: PathLike | None = None,
    overwrite: bool = False,
    **options: Unpack[ModelOptions],
) -> Fit:
    """Draw from the exact posterior until it has converged, or each chain has made `max_draws`.

    Convergence includes `min_ess` effective draws of each H0: raise it for smoother quantiles.
    A fit that ends short of convergence is returned too: see `Fit.converged` and `Fit.problems`.
    Without a `seed`, one is chosen and recorded. The same call resumes a fit that was stopped, or
    that could not be saved as `output`. `accept` names checks of the catalog that may fail,
    and `exclude` events to leave out.
    """
    if output is not None:
        check_output(output, overwrite)
    model, catalog = load_model(model, **options), as_catalog(catalog)
    check_limits(seed=seed or 0, chains=chains, max_draws=max_draws, min_ess=min_ess)
    catalog = ready_to_fit(without(catalog, exclude), model, accept)
    if model.galaxies:
        sky = (catalog.samples[name].values for name in SKY)
        model = replace(model, galaxies=model.galaxies.towards(*sky))

    executable = compile_model(model)
    for line in slow_lines(executable, model.program.main):
        logger.warning("%s. The answer is the same, but the fit is slower.", line)
    settings = chains, max_draws, min_ess, compress
    request = catalog.fingerprint, model.to_json(), executable.path, seed, *settings
    with checkpoint(*request) as saved:
        if state := saved.load():
            logger.info("Resuming the fit that was stopped after %.0f s.", state.seconds)
        else:
            seed = secrets.randbits(31) if seed is None else seed
            state = Progress(seed, np.random.default_rng(seed), *settings)
        started = time.perf_counter() - state.seconds
        with saved.dropped_on_failure(), workspace(cores) as space:
            likelihood = Likelihood(space, catalog, model)
            sampler = Sampler(likelihood, state, progress)
            while not state.finished:
                sampler.step()
                state.seconds = time.perf_counter() - started
                saved.save(state)
            tree = _tree(likelihood, state, executable.cmdstan_version)
        tree.attrs["seconds"] = time.perf_counter() - started
        result = Fit(tree)
        if output is not None:
            result.save(output, overwrite)
    if not result.converged:
        logger.warning("The fit has NOT CONVERGED.\n%s", "\n".join(result.problems))
    return result


def check_limits(**settings: int) -> None:
    """Refuse impossible values of `fit`'s keywords."""
    for name, value in settings.items():
        low, high = LIMITS[name]
        if not low <= value <= high:
            raise PysirenError(f"{name} must lie between {low} and {high:,}, not {value}.")


def ready_to_fit(catalog: Catalog, model: Model, accept: Names = ()) -> Catalog:
    """The catalog with `accept` stored in it, or an error if `model` cannot be fitted to it."""
    if not model.free:
        raise PysirenError("Every parameter is fixed, so there is nothing to fit. Use `loglike`.")
    for siren in model.bright_sirens:
        if twins := matching(name_in(Path(siren.name)), catalog.names):
            raise PysirenError(
                f"{twins[0]} is both a bright siren and an event of the catalog, so it would count "
                "twice. Leave it out of the catalog with --exclude."
            )
    catalog.require_columns(model.program.spin_columns)
    check_overlap(catalog, model)
    return checked(catalog, accept, model.program.spin_columns)


def _tree(likelihood: Likelihood, state: Progress, cmdstan_version: str) -> xr.DataTree:
    model, catalog, run = likelihood.model, likelihood.catalog, state.run
    assert run is not None
    final = run.final
    unnormalised = normalisation_notes(likelihood, final)
    problems = run.diagnostics.problems
    if "population-coverage" not in catalog.record.accepted:
        problems += coverage_problems(likelihood, final)
    groups = {"catalog": catalog.to_tree()}
    if model.galaxies:
        curves = host_curves(likelihood, final.values)
        problems += host_problems(likelihood, curves, final.values)
        groups |= {"galaxies": model.galaxies.to_tree(), "hosts": xr.DataTree(curves)}
    derived = (
        {}
        if unnormalised or "R0" in model.parameters
        else {"R0": local_rate(likelihood, final.sums[:, -1], state.rng)}
    )
    space, values = likelihood.space, final.values.reshape(*run.picks.shape, -1)
    derived |= generated(space, model, likelihood.samples, likelihood.target, values, state.seed)
    header = {
        "kind": KIND,
        "format_version": FORMAT_VERSION,
        "model": model.to_json(),
        "seed": state.seed,
        "catalog_hash": catalog.fingerprint,
        "versions": json.dumps(
            {name: version(name) for name in ("pysiren-gw", "cmdstanpy", "numpy", "arviz-stats")}
            | {"cmdstan": cmdstan_version}
        ),
        "converged": int(not problems),
        "problems": json.dumps(problems),
        "notes": json.dumps(unnormalised),
        "subset_size": len(state.design.subset or likelihood.samples),
        "gradients": state.gradients,
        "values": state.values,
    }
    tree = xr.DataTree.from_dict(
        {"/": xr.Dataset(attrs=header)} | run_groups(likelihood, run, derived)
    )
    tree["posterior"].attrs["converged"] = header["converged"]
    tree["prior"] = prior_group(prior := JointPrior(space, model), state.prior_draws)
    if not run.diagnostics.problems and (of_prior := prior_integral(prior, state.rng)):
        log_z, error = run.integral[0] - of_prior[0], np.hypot(run.integral[1], of_prior[1])
        tree["evidence"] = xr.Dataset({"log_z": log_z, "error": error})
    return tree.assign(groups)
