"""`reweight`: a fit under other priors, from the draws that it has."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from pysiren.basics.errors import PysirenError, listing
from pysiren.basics.files import PathLike, check_output
from pysiren.engine.evaluate import finish
from pysiren.engine.inputs import EXACT
from pysiren.engine.prior import JointPrior
from pysiren.engine.processes import workspace
from pysiren.inference.checks import coverage_problems
from pysiren.inference.diagnostics import LIGHT_WEIGHT, MAX_KHAT, MIN_ESS, diagnose, khat_text
from pysiren.inference.groups import local_rate, prior_group
from pysiren.inference.integrals import prior_integral
from pysiren.inference.jackknife import PROBABILITIES, quantile_errors
from pysiren.inference.likelihood import Exact, Likelihood
from pysiren.inference.weights import Correction, correct
from pysiren.models.model import Model
from pysiren.models.options import with_options
from pysiren.results.coordinates import with_values
from pysiren.results.fits import Fit, as_fit
from pysiren.results.prior_changes import PriorChange
from pysiren.workflows.fitting import check_limits

logger = logging.getLogger(__name__)

LEAST_EFFECTIVE = 100  # with fewer draws, the ends of a 90% interval rest on under five each
MAX_UNSEEN = 0.01  # of the new posterior: it moves those ends by a tenth of a standard deviation
_EXACT_DRAWS = 400  # at which the likelihood is evaluated again, for what a fit does not store
_PRIOR_DRAWS = 500
_DRAW = ("chain", "draw")
_NOT_RESAMPLED = ("/raw_", "/prior", "/sample_stats/energy")  # which is in the sampler's own order
_REFIT = "Fit again with the new prior."


def reweight(
    fit: Fit | PathLike,
    priors: Mapping[str, str],
    *,
    seed: int = 0,
    cores: int | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
) -> Fit:
    """The fit of the same model with these `priors`, by importance sampling.

    It is refused if the weights are poor, or if the new posterior reaches where the old prior did
    not. Otherwise it is judged by the rules of any fit: see `Fit.converged`.
    """
    check_limits(seed=seed)
    if output is not None:
        check_output(output, overwrite)
    fit, rng = as_fit(fit), np.random.default_rng(seed)
    model = _with_priors(fit.model, priors)
    with workspace(cores) as space:
        change = PriorChange(JointPrior(space, fit.model), JointPrior(space, model))
        likelihood = Likelihood(space, fit.catalog, model)
        weighed = _weighed(fit, change, likelihood)
        log_ratio = _at_draws(fit.tree, weighed.log_ratio)
        correction = _judged(fit, log_ratio)
        result = Fit(_resampled(fit, weighed, correction.resample(rng), likelihood, rng))

        x = np.concatenate(result.coordinates)[result.points(_EXACT_DRAWS).index]
        exact = likelihood.at(x)
        unvisited = change.unvisited(likelihood, x, exact, rng)
        for name in change.names:
            beyond = change.beyond_bounds(name, result.draws(name))
            _check_reach(fit.model, name, max(beyond, unvisited[name]))

        tree = result.tree
        _update_averages(tree, likelihood, exact)
        problems = _diagnose(result, fit, weighed.total)
        tree["prior"] = prior_group(change.new, change.new.draw(_PRIOR_DRAWS, rng))
        _update_evidence(tree, change, log_ratio, rng)
        if "population-coverage" not in fit.catalog.record.accepted:
            problems += coverage_problems(likelihood, exact)
    notes = [*json.loads(tree.attrs["notes"]), _note(change, correction)]
    tree.attrs |= {"problems": json.dumps(problems), "notes": json.dumps(notes), "reweighted": 1}
    tree.attrs["converged"] = tree["posterior"].attrs["converged"] = int(not problems)
    if output is not None:
        result.save(output, overwrite)
    if problems:
        logger.warning("The reweighted fit has NOT CONVERGED.\n%s", "\n".join(problems))
    return result


def _with_priors(old: Model, priors: Mapping[str, str]) -> Model:
    new = with_options(old, priors=priors)
    if freed := [name for name in new.free if name not in old.free]:
        raise PysirenError(f"The fit holds {listing(freed)} fixed, so it has no draws. {_REFIT}")
    if new.described() == old.described():
        raise PysirenError("Give a prior that differs from the fit's, as --prior 'NAME=PRIOR'.")
    return new


@dataclass(frozen=True, eq=False)
class _Weighed:
    """The sampler's own draws under the new model, by chain and draw."""

    coordinates: np.ndarray
    log_ratio: np.ndarray  # of the new posterior to the old, neither normalised
    log_rate_ratio: np.ndarray  # the part of it that the prior on R0 makes
    detected: np.ndarray | None  # the detected fraction, if that prior has changed
    total: Correction  # from the sampler's stand-in to the new posterior


def _weighed(fit: Fit, change: PriorChange, likelihood: Likelihood) -> _Weighed:
    stored = fit.tree.children["raw_sample_stats"].to_dataset()
    x, shape = np.concatenate(stored["unconstrained"].values), stored["weight"].shape
    values = {name: fit.draws(name, raw=True).ravel() for name in fit.model.parameters}
    changed = {name: values[name] for name in change.names}
    # The sampler's stand-in reaches where the exact posterior does not, and there is no ratio.
    weighty = stored["weight"].values.ravel() > 0
    log_ratio = np.where(weighty, change.log_ratio(x, changed), -np.inf)
    log_rate_ratio, detected = np.zeros(len(x)), None
    if fit.model.max_rate != likelihood.model.max_rate:
        table, detected = np.transpose(list(values.values()))[weighty], np.ones(len(x))
        injections = likelihood.samples.take(slice(likelihood.samples.starts[-2], None))
        sums = np.ones((len(table), 2 * len(likelihood.drawn)))  # only the injections' matters
        detected[weighty] = likelihood.evaluator(injections)(table).sums[:, -1]
        sums[:, len(likelihood.drawn) - 1] = detected[weighty]
        new, old = (
            finish(likelihood.space, model, EXACT, likelihood.target, table, sums).log_rate_factor
            for model in (likelihood.model, fit.model)
        )
        log_rate_ratio[weighty] = new - old
    log_ratio = (log_ratio + log_rate_ratio).reshape(shape)
    with np.errstate(divide="ignore"):
        total = correct(np.log(stored["weight"].values) + log_ratio)
    return _Weighed(
        with_values(likelihood.model, x, changed)[0].reshape(*shape, -1),
        log_ratio,
        log_rate_ratio.reshape(shape),
        None if detected is None else detected.reshape(shape),
        total,
    )


def _at_draws(tree: xr.DataTree, raw: np.ndarray) -> np.ndarray:
    """From the sampler's own draws to the equally weighted ones."""
    return np.take_along_axis(raw, np.asarray(tree["sample_stats/raw_draw"]), axis=1)


def _judged(fit: Fit, log_ratio: np.ndarray) -> Correction:
    """The weights of the fit's draws, unless they are poor."""
    found = correct(log_ratio)
    allowed = np.isfinite(log_ratio)
    if allowed.any() and found.weights.max() < LIGHT_WEIGHT * found.weights.mean():
        found = replace(found, khat=-np.inf)
    had = float(fit.tree["diagnostics"]["ess_bulk"].loc[fit.model.headline].fillna(0))
    left = had * found.efficiency * allowed.any(axis=1).all()
    # A fit that was short to begin with is marked, as it was; the weights are not to blame.
    if not (found.khat < MAX_KHAT and left >= min(LEAST_EFFECTIVE, had / 2) and allowed.any()):
        raise PysirenError(
            f"The weights are poor: k-hat is {khat_text(found.khat)}, and they leave about "
            f"{left:.0f} of {had:.0f} effective draws. Reweighting needs under {MAX_KHAT} and at "
            f"least {LEAST_EFFECTIVE}. {_REFIT}"
        )
    return found


def _check_reach(old: Model, name: str, unseen: float) -> None:
    if (share := unseen / (1 + unseen)) > MAX_UNSEEN:
        raise PysirenError(
            f"The new prior of {name} reaches where the old one, {old.parameters[name]}, gave no "
            f"draws, and roughly {share:.0%} or more of the new posterior lies there. {_REFIT}"
        )


def _resampled(
    fit: Fit, weighed: _Weighed, picks: np.ndarray, likelihood: Likelihood, rng: np.random.Generator
) -> xr.DataTree:
    """A copy of the fit's tree with the new model, and these of its draws in every group."""
    tree = fit.tree.copy()
    tree.attrs = fit.tree.attrs | {"model": likelihood.model.to_json()}
    chosen = {"chain": xr.Variable(_DRAW, np.indices(picks.shape)[0])}
    chosen["draw"] = xr.Variable(_DRAW, picks)
    for group in fit.tree.descendants:
        for name, each in group.data_vars.items():
            by_draw = tuple(map(each.sizes.get, _DRAW)) == picks.shape
            if by_draw and not f"{group.path}/{name}".startswith(_NOT_RESAMPLED):
                tree[f"{group.path}/{name}"] = each.copy(data=each.variable.isel(chosen).data)
    raw = tree["raw_sample_stats"].to_dataset()
    tree["raw_sample_stats"] = raw.assign(
        weight=raw["weight"].copy(data=weighed.total.weights),
        log_target=raw["log_target"] + weighed.log_rate_ratio,
        unconstrained=raw["unconstrained"].copy(data=weighed.coordinates),
    )
    drawn_rate = "R0" in tree["posterior"] and "R0" not in likelihood.model.parameters
    if weighed.detected is not None and drawn_rate:
        rates = local_rate(likelihood, _at_draws(tree, weighed.detected).ravel(), rng)
        tree["posterior"]["R0"] = xr.Variable(_DRAW, rates.reshape(picks.shape))
    return tree


def _update_averages(tree: xr.DataTree, likelihood: Likelihood, exact: Exact) -> None:
    model, equal = likelihood.model, np.ones(len(exact.values))
    errors = {
        name: ("probability", quantile_errors(likelihood, exact.block_shares, equal, values))
        for name, values in zip(model.parameters, exact.values.T, strict=True)
        if name in model.free_hubble
    }
    tree["quantile_errors"] = xr.Dataset(errors, {"probability": PROBABILITIES})
    means = zip(model.program.outline.event_averages, exact.event_averages.mean(0), strict=True)
    for name, values in (("neff", np.median(exact.neff[:, :-1], axis=0)), *means):
        tree["events"][name] = xr.Variable("event", values)


def _diagnose(result: Fit, source: Fit, total: Correction) -> list[str]:
    """Store the diagnostics, from the sampler's own draws as in any fit, and give the problems."""
    tree, before = result.tree, source.tree.children["diagnostics"].to_dataset()
    draws = {str(name): result.draws(name, raw=True) for name in before["parameter"].values}
    picks, divergent = np.asarray(tree["sample_stats/raw_draw"]), float(before["divergent"])
    judged = diagnose(draws, result.model.hubble_names, divergent, picks, total, MIN_ESS)
    scores = {name: getattr(judged, str(name)) for name, each in before.items() if not each.ndim}
    tree["diagnostics"] = judged.table.assign(scores)
    # The advice for a fit that is still sampling does not apply.
    broken = [each.partition(" Raise ")[0] for each in judged.problems]
    if any("population-coverage" not in each for each in source.problems):
        broken.insert(0, "The fit that was reweighted had not converged.")
    advice = "Reweight a fit with a higher --min-ess, or fit again with the new prior."
    return [" ".join([*broken, advice])] if broken else []


def _update_evidence(
    tree: xr.DataTree, change: PriorChange, log_ratio: np.ndarray, rng: np.random.Generator
) -> None:
    """Z changes by the mean ratio of the priors, once each is divided by its integral."""
    if "evidence" not in tree.children:
        return
    log_z, error = (float(tree["evidence"][name]) for name in ("log_z", "error"))
    old, new = (
        prior_integral(prior, rng) if change.names else (0, 0) for prior in (change.old, change.new)
    )
    if not (old and new):
        del tree["evidence"]  # `evidence` then estimates it anew
        return
    log_mean = logsumexp(log_ratio) - np.log(log_ratio.size)
    scatter = np.nan_to_num(array_stats.mcse(np.exp(log_ratio - log_mean)))
    errors = [error, scatter, old[1], new[1]]
    log_z += log_mean + old[0] - new[0]
    tree["evidence"] = xr.Dataset({"log_z": log_z, "error": np.linalg.norm(errors)})


def _note(change: PriorChange, correction: Correction) -> str:
    old, new = change.old.model, change.new.model
    changes = [
        f"{name}: {text}" for name, text in old.described().items() - new.described().items()
    ]
    note = (
        f"Reweighted from a fit with {'; '.join(sorted(changes))}. The ratio of the priors has "
        f"k-hat {khat_text(correction.khat)} and efficiency {correction.efficiency:.0%}."
    )
    widened = []
    for name in change.names:
        low, high = new.parameters[name].distribution.cdf(old.parameters[name].support)
        widened += [name] * bool(high - low < 1 - MAX_UNSEEN)
    if widened:
        note += (
            f" Little posterior was found beyond the old bounds of {listing(widened)}, but only a "
            "new fit can rule out a separate mode there."
        )
    return note
