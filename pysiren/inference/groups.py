"""A finished run, as the groups of an ArviZ tree."""

import numpy as np
import xarray as xr
from scipy import stats

from pysiren.inference.jackknife import PROBABILITIES, quantile_errors
from pysiren.inference.likelihood import Exact, Likelihood
from pysiren.inference.run import Run

_DRAW = ("chain", "draw")


def local_rate(likelihood: Likelihood, final: Exact, rng: np.random.Generator) -> np.ndarray:
    """R0 in Gpc⁻³ yr⁻¹: Gamma(N, VT), or Gamma(N + 1, VT) up to the top of a uniform prior."""
    events, top = len(likelihood.catalog.names), likelihood.model.max_rate
    volume_time = likelihood.catalog.observing_time * final.sums[:, -1]
    rate = stats.gamma(events + (top is not None), scale=1 / volume_time)
    return rate.ppf(rng.random(len(volume_time)) * rate.cdf(top or np.inf))


def run_groups(
    likelihood: Likelihood, run: Run, derived: dict[str, np.ndarray]
) -> dict[str, xr.Dataset]:
    model, judged = likelihood.model, run.diagnostics
    raw, final, shape = run.raw, run.final, run.picks.shape
    axes = {name: np.arange(size) for name, size in zip(_DRAW, shape, strict=True)}

    def by_draw(columns: dict[str, np.ndarray]) -> xr.Dataset:
        """The columns `f[1]`, `f[2]`, ... become one variable with the dimension `f_index`."""
        table = xr.Dataset(coords=axes)
        for name in dict.fromkeys(name.split("[")[0] for name in columns):
            if name in columns:
                table[name] = _DRAW, columns[name].reshape(shape)
            else:
                elements = {
                    int(k[len(name) + 1 : -1]): v
                    for k, v in columns.items()
                    if k.startswith(f"{name}[")
                }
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
        run.draws.statistics | statistics(raw) | {"log_target": raw.log_target, "weight": weights}
    )
    raw_statistics["coordinate"] = (*_DRAW, "parameter"), run.draws.coordinates
    events = {"neff": np.median(final.neff[:, :-1], axis=0)}
    events |= dict(
        zip(model.program.event_averages, final.event_averages.mean(axis=0), strict=True)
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
        "sample_stats": by_draw(statistics(final) | {"raw_draw": run.picks}),
        "log_likelihood": xr.Dataset({"events": ((*_DRAW, "event"), pointwise)}, axes | event_axis),
        "event_stats": xr.Dataset({"neff": ((*_DRAW, "event"), neff)}, axes | event_axis),
        "raw_posterior": by_draw(free(raw)),
        "raw_sample_stats": raw_statistics.assign_coords(parameter=model.free),
        "diagnostics": judged.table.assign({name: getattr(judged, name) for name in scores}),
        "quantile_errors": xr.Dataset(errors, {"probability": PROBABILITIES}),
        "events": xr.Dataset(
            {name: ("event", values) for name, values in events.items()},
            event_axis,
        ),
    }
