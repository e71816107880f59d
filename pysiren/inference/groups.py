"""A finished run, as the groups of an ArviZ tree."""

from collections.abc import Mapping
from functools import partial
from itertools import product

import numpy as np
import xarray as xr
from scipy import stats

from pysiren.compiler.declarations import split_name
from pysiren.engine.prior import JointPrior
from pysiren.inference.jackknife import PROBABILITIES, quantile_errors
from pysiren.inference.likelihood import Exact, Likelihood
from pysiren.inference.run import Run

_DRAW = ("chain", "draw")
_SAMPLER_STATISTICS = {"diverging": bool, "tree_depth": int, "n_steps": int}
_SAMPLER_STATISTICS |= dict.fromkeys(("lp", "acceptance_rate", "step_size"), float)


def local_rate(
    likelihood: Likelihood, detected: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """R0 in Gpc⁻³ yr⁻¹: Gamma(N, VT), or Gamma(N + 1, VT) up to the top of a uniform prior."""
    events, top = len(likelihood.catalog.names), likelihood.model.max_rate
    volume_time = likelihood.catalog.observing_time * detected
    rate = stats.gamma(events + (top is not None), scale=1 / volume_time)
    return rate.ppf(rng.random(len(volume_time)) * rate.cdf(top or np.inf))


def as_variables(columns: Mapping[str, np.ndarray], shape: tuple[int, ...]) -> xr.Dataset:
    """By chain and draw. The columns `f[1]`, `f[2]`, ... become one variable with the dimension
    `f_index`; and `x[1,1]`, ... one with `x_index_1` and `x_index_2`."""
    table = xr.Dataset(
        coords={dim: np.arange(size) for dim, size in zip(_DRAW, shape, strict=True)}
    )
    variables: dict[str, dict[tuple[int, ...], np.ndarray]] = {}
    for column, values in columns.items():
        name, index = split_name(column)
        variables.setdefault(name, {})[index] = values.reshape(shape)
    for name, elements in variables.items():
        axes = [sorted(set(each)) for each in zip(*elements, strict=True)]
        dims = [f"{name}_index{f'_{k + 1}' * (len(axes) > 1)}" for k in range(len(axes))]
        stacked = np.stack([elements[index] for index in product(*axes)], axis=-1)
        table.coords.update(dict(zip(dims, axes, strict=True)))
        table[name] = (*_DRAW, *dims), stacked.reshape(*shape, *map(len, axes))
    return table


def prior_group(prior: JointPrior, coordinates: np.ndarray) -> xr.Dataset:
    values = prior.at(np.concatenate(coordinates))[0]
    columns = dict(zip(prior.model.parameters, values.T, strict=True))
    return as_variables({name: columns[name] for name in prior.model.free}, coordinates.shape[:2])


def with_sampler_statistics(final: xr.Dataset, raw: xr.Dataset) -> xr.Dataset:
    """Where ArviZ looks for them. The energy stays in the sampler's own order, because its changes
    from draw to draw are what is judged."""
    picks = final["raw_draw"].values
    others: dict[str, object] = {
        name: (_DRAW, np.take_along_axis(raw[name].values, picks, axis=1).astype(kind))
        for name, kind in _SAMPLER_STATISTICS.items()
    }
    return final.assign(others | {"energy": raw["energy"]})


def run_groups(
    likelihood: Likelihood, run: Run, derived: dict[str, np.ndarray]
) -> dict[str, xr.Dataset]:
    model, judged = likelihood.model, run.diagnostics
    raw, final, shape = run.raw, run.final, run.picks.shape
    axes = {name: np.arange(size) for name, size in zip(_DRAW, shape, strict=True)}
    by_draw = partial(as_variables, shape=shape)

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
        | {"log_target": raw.log_target, "weight": weights, "jumped": run.jumped}
    )
    raw_statistics["unconstrained"] = (*_DRAW, "unconstrained_index"), run.draws.coordinates
    events = {"neff": np.median(final.neff[:, :-1], axis=0)}
    events |= dict(
        zip(model.program.outline.event_averages, final.event_averages.mean(axis=0), strict=True)
    )
    errors = {
        name: (
            "probability",
            quantile_errors(likelihood, raw.block_shares, weights.ravel(), values),
        )
        for name, values in free(raw).items()
        if name in model.free_hubble
    }
    # Each event's factor in L: what ArviZ's cross-validation reads, and `influence`.
    pointwise = final.event_log_likelihood.reshape(*shape, -1).astype(np.float32)
    neff = final.neff[:, :-1].reshape(*shape, -1).astype(np.float32)
    event_axis = {"event": likelihood.catalog.names}
    scores = ("khat", "efficiency", "chain_imbalance", "divergent")
    return {
        "posterior": by_draw(free(final) | derived),
        "sample_stats": with_sampler_statistics(
            by_draw(statistics(final) | {"raw_draw": run.picks}), raw_statistics
        ),
        "log_likelihood": xr.Dataset({"events": ((*_DRAW, "event"), pointwise)}, axes | event_axis),
        "event_stats": xr.Dataset({"neff": ((*_DRAW, "event"), neff)}, axes | event_axis),
        "raw_posterior": by_draw(free(raw)),
        "raw_sample_stats": raw_statistics,
        "diagnostics": judged.table.assign({name: getattr(judged, name) for name in scores}),
        "quantile_errors": xr.Dataset(errors, {"probability": PROBABILITIES}),
        "events": xr.Dataset(
            {name: ("event", values) for name, values in events.items()},
            event_axis,
        ),
    }
