"""Effective samples of H0 a second for `peak`: pysiren, gwpopulation with dynesty, and CosmoPyro.

All have the same samples, priors and cores, and compiling is left out. A peer that runs out of time
is credited with the most that it could still reach. Run nothing else meanwhile.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from timeit import repeat, timeit
from types import SimpleNamespace
from typing import Any

import bilby
import jax
import numpy as np
import xarray as xr
import yaml
from arviz_stats.base import array_stats
from cosmopyro.data.load_catalogs import flatten_samples_to_stacked
from cosmopyro.models.models import model_evaluate_p_theta
from cosmopyro.utils.analyses import Analysis
from peer import DEFAULT_GRID, POINTS, Gwpopulation
from timing import timed_fit

import pysiren

MODEL = pysiren.load_model("peak")
RANGES = {name: MODEL.parameters[name].distribution.support() for name in MODEL.free}
OM = MODEL.parameters["Om"].fixed
# The quick settings of gwpopulation's GWTC-3 tutorial. A paper would take more live points.
DYNESTY = {"nlive": 100, "sample": "acceptance-walk", "naccept": 5}
WARMUP, DRAWS = 1000, 1000  # as in CosmoPyro's manual
SEEDS = range(11, 23)


@dataclass(frozen=True)
class Rate:
    effective: float  # an upper bound, unless finished
    seconds: float
    finished: bool
    remark: str

    @property
    def per_second(self) -> float:
        return self.effective / self.seconds

    def __str__(self) -> str:
        count = f"{'' if self.finished else 'unfinished, at most '}{self.effective:.0f}"
        return f"{count} in {self.seconds:.0f} s, or {self.per_second:.3g} a second; {self.remark}"


class Guarded(bilby.Likelihood):
    """gwpopulation's likelihood with pysiren's guard."""

    def __init__(self, catalog: pysiren.Catalog) -> None:
        super().__init__()
        self._jitted = jax.jit(Gwpopulation(catalog, MODEL.name, DEFAULT_GRID, "jax"))
        self.compiling = timeit(self._call, number=1)
        self.call_times: list[float] = []

    def log_likelihood(self, parameters: dict[str, float]) -> float:
        point = {name: np.float64(parameters[name]) for name in RANGES}
        value, variance = map(np.float64, self._jitted(point | {"Om": OM}))
        guarded = value + MODEL.guard.log_factor(variance / MODEL.guard.max_variance)
        return float(np.nan_to_num(guarded, nan=-np.inf))

    def time_calls(self) -> None:
        self.call_times.append(np.median(repeat(self._call, number=1, repeat=30)))

    def _call(self) -> None:
        self.log_likelihood(POINTS[MODEL.name])


def our_rate(catalog: Path, peer: Guarded, folder: Path) -> Rate:
    """The mean of some whole commands. A machine's speed drifts, so `peer` is timed after each."""
    effective, seconds, converged = [], [], True
    for seed in SEEDS:
        cost, fit = timed_fit(catalog, MODEL.name, seed, folder)
        peer.time_calls()
        effective.append(float(array_stats.ess(fit.draws("H0"))))
        seconds.append(cost.seconds)
        converged &= fit.converged
    remark = f"by seed {np.round(np.divide(effective, seconds))} a second"
    return Rate(np.mean(effective), np.mean(seconds), converged, remark)


def nested_rate(likelihood: Guarded, limit: float, folder: Path) -> Rate:
    """Only its likelihood calls are charged, at the speed that they had between pysiren's fits.

    Unfinished, the bound is the points made so far: each effective sample needs one, and they only
    get dearer.
    """
    each, began = np.mean(likelihood.call_times), time.perf_counter()
    allowed = int(limit / each)
    bilby.core.utils.random.seed(1)
    result = bilby.run_sampler(
        likelihood,
        {name: bilby.core.prior.Uniform(*ends) for name, ends in RANGES.items()},
        outdir=str(folder),
        use_ratio=False,
        check_point=False,
        save=False,
        maxcall=allowed,
        **DYNESTY,
    )
    seconds, points = each * result.num_likelihood_evaluations, result.nested_samples
    finished = result.num_likelihood_evaluations < allowed
    weights = points["weights"] / points["weights"].sum()
    remark = (
        f"{result.num_likelihood_evaluations} calls of {1000 * each:.0f} ms, "
        f"{time.perf_counter() - began:.0f} s by the clock, mean H0 {weights @ points['H0']:.0f}, "
        f"{likelihood.compiling:.0f} s to compile"
    )
    return Rate(1 / (weights @ weights) if finished else len(points), seconds, finished, remark)


def cosmopyro_rate(catalog: pysiren.Catalog, limit: float, folder: Path) -> Rate:
    """One chain of its own NUTS kernel.

    Unfinished, the bound is that all its draws are independent, and that each iteration still to
    come takes one gradient.
    """
    (settings := folder / "cosmopyro.yaml").write_text(yaml.safe_dump(_cosmopyro_settings(folder)))
    analysis = Analysis(model_evaluate_p_theta, str(settings), job_id="peak")
    data = SimpleNamespace(
        samples=flatten_samples_to_stacked(_their_columns(catalog.samples, len(catalog.names), -1)),
        injections=_their_columns(catalog.injections, -1),
    )
    data.injections.num_events = catalog.n_generated
    analysis.set_data_kwargs(data=data, skymap=None)

    began, given = time.perf_counter(), {"analysis": analysis, **analysis.data_kwargs}
    kernel = analysis.configure_mcmc()
    state = kernel.init(jax.random.key(1), WARMUP, model_kwargs=given)
    step = jax.jit(lambda state: kernel.sample(state, (), given))
    state = jax.block_until_ready(step(state))
    started, gradients, chain = time.perf_counter(), 0, [state.z["h_base"]]
    while len(chain) < WARMUP + DRAWS and time.perf_counter() - started < limit:
        state = step(state)
        gradients += int(state.num_steps)
        chain.append(state.z["h_base"])
    seconds, finished = time.perf_counter() - started, len(chain) == WARMUP + DRAWS
    remark = (
        f"{len(chain)} of {WARMUP + DRAWS} iterations, {gradients} gradients of "
        f"{1000 * seconds / gradients:.0f} ms, {started - began:.0f} s to compile"
    )
    effective = float(array_stats.ess(np.array([chain[WARMUP:]]))) if finished else DRAWS
    seconds += (WARMUP + DRAWS - len(chain)) * seconds / gradients
    return Rate(effective, seconds, finished, remark)


def _their_columns(table: xr.Dataset, *shape: int) -> SimpleNamespace:
    columns = {
        "mass_1_d": table["m1_det"],
        "mass_ratio": table["m2_det"] / table["m1_det"],
        "luminosity_distance": table["distance"],
        "prior_masses_d_dL": np.exp(table["log_reference"]),
        "healpix_idx": xr.zeros_like(table["distance"], int),
    }
    return SimpleNamespace(
        **{name: jax.numpy.asarray(each.values.reshape(shape)) for name, each in columns.items()}
    )


def _cosmopyro_settings(folder: Path) -> dict[str, Any]:
    """The smallest grids in its manual, stretched to hold the samples at every H0."""

    def free(scale: float = 1, **ours: str) -> dict[str, Any]:
        ends = {their: [scale * float(end) for end in RANGES[our]] for their, our in ours.items()}
        return {k: {"dist_type": "Uniform", "min": a, "max": b} for k, (a, b) in ends.items()}

    def fixed(**values: float) -> dict[str, Any]:
        return {name: {"dist_type": "Delta", "value": value} for name, value in values.items()}

    masses = {name: name for name in ("alpha", "mu_g", "sigma_g", "delta_m")}
    return {
        "catalog_metadata": {"healpix_discretization_3d": {"nside": 1}},
        "cosmology_model_name": "FlatLambdaCDM",
        "cosmology_numerics": {"z_min": 1e-5, "z_max": 8.0, "z_steps": 100_000},
        "distribution_names": {
            "mass_1_s": "power_law_peak",
            "mass_ratio": "mass_ratio_running_power_law_in_log",
            "redshift": "MadauDickinson",
        },
        "kwargs_priors": {
            "cosmology": free(0.01, h="H0") | fixed(Omega_m=OM),
            "redshift": free(gamma="gamma", kappa="kappa", zp="z_p"),
            "mass_1_s": free(mmin="m_min", mmax="m_max", lambda_peak="lambda_g", **masses),
            "mass_ratio": free(beta_0="beta") | fixed(beta_1=0.0, mass_ratio_running_zero_point=10),
        },
        "kwargs_sampler": {"num_chains": 1, "max_tree_depth": 10, "target_accept_prob": 0.8},
        "likelihood_evaluation": {"penalty_factor_relative_variance": 0.1},
        "bins": {
            "mass_1_s": {"min": 0.9, "max": 390.0, "num": 400},
            "mass_ratio": {"min": 0.01, "max": 1.0, "num": 200},
            "redshift": {"min": 0.0, "max": 8.0, "num": 1000},
        },
        "results_path": str(folder),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog", type=Path, help="its events need equal numbers of samples")
    parser.add_argument("--nested-minutes", type=float, default=120)
    parser.add_argument("--cosmopyro-minutes", type=float, default=120)
    args = parser.parse_args()
    catalog = pysiren.load_catalog(args.catalog)
    likelihood = Guarded(catalog)
    peers = {
        "gwpopulation + dynesty": (partial(nested_rate, likelihood), args.nested_minutes),
        "CosmoPyro": (partial(cosmopyro_rate, catalog), args.cosmopyro_minutes),
    }
    with tempfile.TemporaryDirectory() as scratch:
        ours = our_rate(args.catalog, likelihood, Path(scratch))
        print(f"pysiren: {ours}", flush=True)
        for name, (measure, minutes) in peers.items():
            if minutes:
                theirs = measure(60 * minutes, Path(scratch))
                lead = ours.per_second / theirs.per_second
                bound = "" if theirs.finished else "at least "
                print(f"{name}: {theirs}. pysiren is {bound}{lead:.0f} times as fast.", flush=True)


if __name__ == "__main__":
    main()
