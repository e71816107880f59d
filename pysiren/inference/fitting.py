"""`fit`: from a catalog and a model to a `Fit`."""

import json
import logging
import time
from importlib.metadata import version
from typing import Unpack

import numpy as np
import xarray as xr
from scipy import stats

from pysiren.catalog import Catalog, load_catalog
from pysiren.engine.compiled import compile_model, slow_lines
from pysiren.engine.processes import workspace
from pysiren.errors import PysirenError
from pysiren.files import PathLike
from pysiren.inference.checks import coverage_notes, normalisation_notes
from pysiren.inference.jackknife import PROBABILITIES, quantile_errors
from pysiren.inference.likelihood import Exact, Likelihood
from pysiren.inference.sampler import Run, Sampler
from pysiren.models.loading import ModelLike, load_model
from pysiren.models.options import ModelOptions
from pysiren.result import FORMAT_VERSION, KIND, Fit

logger = logging.getLogger(__name__)

MAX_DRAWS = 10_000
_DRAW = ("chain", "draw")


def fit(
    catalog: Catalog | PathLike,
    model: ModelLike,
    *,
    seed: int | None = None,
    chains: int = 4,
    max_draws: int = MAX_DRAWS,
    compress: bool = True,
    cores: int | None = None,
    progress: bool = True,
    **options: Unpack[ModelOptions],
) -> Fit:
    """Draw from the exact posterior until it has converged, or each chain has made `max_draws`.

    A fit that ends short of convergence is returned too: see `Fit.converged` and `Fit.problems`.
    Without a `seed`, one is chosen and recorded.
    """
    model = load_model(model, **options)
    catalog = catalog if isinstance(catalog, Catalog) else load_catalog(catalog)
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    limits = {"seed": (seed, 0, 2**63 - 1), "chains": (chains, 2, 64)}
    for name, (value, low, high) in {**limits, "max_draws": (max_draws, 20, 10**6)}.items():
        if not low <= value <= high:
            raise PysirenError(f"{name} must lie between {low} and {high:,}, not {value}.")
    if not model.free:
        raise PysirenError("Every parameter is fixed, so there is nothing to fit. Use `loglike`.")
    catalog.require_columns(model.program.spin_columns)

    rng = np.random.default_rng(seed)
    with workspace(cores) as space:
        executable = compile_model(model)
        for line in slow_lines(model, executable.layout_report):
            logger.warning("%s. The answer is the same, but the fit is slower.", line)
        started = time.perf_counter()
        likelihood = Likelihood(space, catalog, model)
        sampler = Sampler(likelihood, rng, compress, progress)
        run = sampler.run(chains, max_draws)
        raw = run.exact[np.arange(run.picks.size).reshape(-1, chains).T.ravel()]
        final = run.exact[(chains * run.picks + np.arange(chains)[:, None]).ravel()]
        unnormalised = normalisation_notes(likelihood, final)
        notes = unnormalised + coverage_notes(likelihood, final)

    derived = {} if unnormalised else {"R0": _local_rate(likelihood, final, rng)}
    derived |= dict(zip(model.program.derived, final.derived.T, strict=True))
    header = {
        "kind": KIND,
        "format_version": FORMAT_VERSION,
        "model": model.to_json(),
        "seed": seed,
        "catalog_hash": catalog.fingerprint,
        "versions": json.dumps(
            {name: version(name) for name in ("pysiren-gw", "cmdstanpy", "numpy", "arviz-stats")}
            | {"cmdstan": executable.cmdstan_version}
        ),
        "converged": int(not run.diagnostics.problems),
        "problems": json.dumps(run.diagnostics.problems),
        "notes": json.dumps(notes),
        "subset_size": sampler.subset_size,
        "gradients": sampler.gradients,
        "seconds": time.perf_counter() - started,
    }
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=header)} | _groups(likelihood, run, raw, final, derived))
    tree["posterior"].attrs["converged"] = header["converged"]
    result = Fit(tree)
    if not result.converged:
        logger.warning("The fit has NOT CONVERGED.\n%s", "\n".join(result.problems))
    return result


def _local_rate(likelihood: Likelihood, final: Exact, rng: np.random.Generator) -> np.ndarray:
    """R0 in Gpc⁻³ yr⁻¹ for each draw: Gamma(N, VT), or Gamma(N + 1, VT) up to a uniform prior's top."""
    events, top = len(likelihood.catalog.names), likelihood.model.max_rate
    volume_time = likelihood.catalog.observing_time * final.sums[:, -1]
    rate = stats.gamma(events + (top is not None), scale=1 / volume_time)
    return rate.ppf(rng.random(len(volume_time)) * rate.cdf(top or np.inf))


def _groups(
    likelihood: Likelihood, run: Run, raw: Exact, final: Exact, derived: dict[str, np.ndarray]
) -> dict[str, xr.Dataset]:
    model, judged = likelihood.model, run.diagnostics
    shape = run.picks.shape
    axes = {name: np.arange(size) for name, size in zip(_DRAW, shape, strict=True)}

    def by_draw(columns: dict[str, np.ndarray]) -> xr.Dataset:
        """The columns `f[1]`, `f[2]`, ... become one variable with the dimension `f_index`."""
        table = xr.Dataset(coords=axes)
        for name in dict.fromkeys(name.split("[")[0] for name in columns):
            if name in columns:
                table[name] = _DRAW, columns[name].reshape(shape)
            else:
                elements = {int(k[len(name) + 1 : -1]): v for k, v in columns.items() if k.startswith(f"{name}[")}
                table.coords[f"{name}_index"] = list(elements)
                stacked = np.stack(list(elements.values()), axis=-1)
                table[name] = (*_DRAW, f"{name}_index"), stacked.reshape(*shape, -1)
        return table

    def free(exact: Exact) -> dict[str, np.ndarray]:
        columns = dict(zip(model.parameters, exact.values.T, strict=True))
        return {name: columns[name] for name in model.free}

    def statistics(exact: Exact) -> dict[str, np.ndarray]:
        return {
            "total_log_likelihood": exact.log_likelihood,
            "variance": exact.variance,
            "guard_load": exact.guard_load,
            "injection_neff": exact.neff[:, -1],
        }

    weights = run.correction.weights
    raw_statistics = by_draw(
        run.draws.statistics
        | statistics(raw)
        | {"log_target": raw.log_target, "weight": weights}
    )
    raw_statistics["coordinate"] = (*_DRAW, "parameter"), run.draws.coordinates
    events = {"neff": np.median(final.neff[:, :-1], axis=0)}
    events |= dict(zip(model.program.event_averages, final.event_averages.mean(axis=0), strict=True))
    errors = {
        name: ("probability", quantile_errors(likelihood, raw.block_shares, weights.ravel(), values))
        for name, values in free(raw).items()
        if name in model.hubble_names
    }
    scores = ("khat", "efficiency", "chain_imbalance", "divergent")
    return {
        "posterior": by_draw(free(final) | derived),
        "sample_stats": by_draw(statistics(final) | {"raw_draw": run.picks}),
        "raw_posterior": by_draw(free(raw)),
        "raw_sample_stats": raw_statistics.assign_coords(parameter=model.free),
        "diagnostics": judged.table.assign({name: getattr(judged, name) for name in scores}),
        "quantile_errors": xr.Dataset(errors, {"probability": PROBABILITIES}),
        "events": xr.Dataset(
            {name: ("event", values) for name, values in events.items()},
            {"event": likelihood.catalog.names},
        ),
    }
