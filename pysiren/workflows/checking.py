"""`check`: what can be found wrong with a model without fitting it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from pysiren.basics.errors import listing, printable
from pysiren.basics.files import PathLike
from pysiren.catalogs.catalog import Catalog, as_catalog
from pysiren.compiler.declarations import split_name
from pysiren.compiler.source import identifiers
from pysiren.engine.audit import REDSHIFTS, SITES, Audit, audit
from pysiren.engine.compiled import compile_model, slow_lines
from pysiren.engine.evaluate import Evaluator
from pysiren.engine.inputs import EXACT
from pysiren.engine.prior import JointPrior
from pysiren.engine.processes import workspace
from pysiren.engine.samples import catalog_samples, even_rows
from pysiren.models.loading import ModelLike, load_model
from pysiren.models.model import Model
from pysiren.models.options import ModelOptions

DRAWS = 48
# A narrow taper acts only where it meets a sample, so idle parameters get more than one try.
_NUDGED_DRAWS, _TRIES = 16, 4
_ROWS = 10_000  # of the catalog's event samples, and as many injections
# An integral is off if it misses by this plus four standard errors, and two differ likewise.
_TOLERANCE, _SHIFT = 0.03, 0.01
# A prior's rarest populations are too narrow to integrate, so this share of them may be off.
_EXCUSED = 0.15


@dataclass(frozen=True, repr=False)
class Check:
    """What `check` found. Printing it shows everything."""

    heading: str
    faults: list[str]  # each would make a fit wrong or impossible
    warnings: list[str]
    passed: list[str]

    @property
    def ok(self) -> bool:
        return not self.faults

    def __str__(self) -> str:
        kinds = {"ok": self.passed, "warning": self.warnings, "FAULT": self.faults}
        lines = [f"{kind:8}{line}" for kind, found in kinds.items() for line in found]
        return printable("\n".join([self.heading, *lines]))

    __repr__ = __str__


def check(
    catalog: Catalog | PathLike,
    model: ModelLike,
    *,
    plot: PathLike | None = None,
    overwrite: bool = False,
    cores: int | None = None,
    **options: Unpack[ModelOptions],
) -> Check:
    """Test the densities at draws from the prior. `plot` names a file for their populations."""
    model, catalog = load_model(model, **options), as_catalog(catalog)
    catalog.require_columns(model.program.spin_columns)
    if plot is not None:
        from pysiren.figures import gallery, populations  # matplotlib is slow to import

        gallery.check_figure_file(plot, overwrite)
    slow = slow_lines(compile_model(model), model.program.main)
    with workspace(cores) as space:
        prior = JointPrior(space, model)
        values, coordinates = _from_the_prior(prior)
        points = pd.DataFrame(values, columns=list(model.parameters))
        samples = catalog_samples(catalog, model)
        events = len(catalog.names)
        samples = samples.take(even_rows(samples, np.append([_ROWS // events + 1] * events, _ROWS)))
        evaluate = Evaluator(space, model, samples, EXACT)
        sums, idle = evaluate(values).sums, list(_idle(prior, coordinates, evaluate))
        found = audit(space, model, points)
        if plot is not None:
            gallery.save(populations.prior_populations(model, points), plot, overwrite)

    finite = np.isfinite(sums).all(axis=1)
    for each in (found.mass, found.spin[..., 0] * found.populated, found.least_psi):
        finite &= np.isfinite(each).reshape(len(points), -1).all(axis=1)
    faults = {
        "The densities are finite.": list(
            _at_some("A density is NaN or infinite", ~finite, model, points)
        ),
        "They are nowhere negative.": list(_negative(found, model, points)),
        "p_mass, p_spin and psi are normalised.": list(_unnormalised(found)),
    }
    warnings = {
        "Every free parameter changes the likelihood.": idle,
        "Every vector keeps Stan's fast memory layout.": [f"{line}." for line in slow],
    }
    names = np.array([*catalog.names, "the injections"])
    unweighed = names[np.all(sums <= 0, axis=0)]
    warnings["Each event has weight at some draw."] = [
        f"No draw gives weight to {listing(unweighed)}."
    ] * bool(len(unweighed))
    return Check(
        f"{model.name} on {events} events, at {len(points)} draws from its prior:",
        faults=[line for lines in faults.values() for line in lines],
        warnings=[line for lines in warnings.values() for line in lines],
        passed=[good for good, lines in (faults | warnings).items() if not lines],
    )


def _from_the_prior(prior: JointPrior) -> tuple[np.ndarray, np.ndarray]:
    """The values at some draws, and the coordinates of many more."""
    if not prior.model.free:
        return np.array([[p.fixed for p in prior.model.parameters.values()]]), np.empty((0, 0))
    x = np.concatenate(prior.draw(5 * DRAWS, np.random.default_rng(0)))
    return prior.at(x[np.linspace(0, len(x) - 1, DRAWS).astype(int)])[0], x


def _at_some(what: str, bad: np.ndarray, model: Model, points: pd.DataFrame) -> Iterator[str]:
    if bad.any():
        point = points[model.free].iloc[np.argmax(bad)]
        example = ", ".join(f"{name}={value:.4g}" for name, value in point.items())
        yield f"{what} at {bad.sum()} of the draws, such as {example or 'the fixed values'}."


def _negative(found: Audit, model: Model, points: pd.DataFrame) -> Iterator[str]:
    # Interpolation undershoots zero a little at an edge.
    spin = (found.negative_spin * found.populated).max(axis=(1, 2))
    amounts = {"p_mass": found.negative_mass.max(axis=1), "p_spin": spin, "psi": -found.least_psi}
    for name, amount in amounts.items():
        yield from _at_some(f"{name} is negative somewhere", amount > 1e-5, model, points)


def _unnormalised(found: Audit) -> Iterator[str]:
    def off(differences: np.ndarray, tolerance: float) -> np.ndarray:
        error = differences.std(axis=-1, ddof=1) / np.sqrt(differences.shape[-1])
        return np.abs(differences.mean(axis=-1)) > tolerance + 4 * error

    def worst(
        name: str, integrals: np.ndarray, bad: np.ndarray, places: list[str]
    ) -> Iterator[str]:
        """By draw and place."""
        if bad.any(axis=1).mean() > _EXCUSED:
            place = int(np.argmax(bad.sum(axis=0)))
            seen = integrals[bad[:, place], place]
            low, high = f"{seen.min():.3g}", f"{seen.max():.3g}"
            yield (
                f"{name} is not normalised: at {places[place]}, {len(seen)} of the draws give "
                f"{low if low == high else f'{low} to {high}'}, not 1."
            )

    redshifts, count = [f"z = {z:.2g}" for z in np.round(REDSHIFTS, 2)], len(found.mass)
    with np.errstate(all="ignore"):
        # A constant factor spoils only R0, but one that changes with redshift biases H0.
        mass, drift = found.mass, found.mass - found.mass[:, :1]
        bad = off(mass - 1, _TOLERANCE) | off(drift, _SHIFT)
        yield from worst("The integral of p_mass", mass.mean(axis=-1), bad, redshifts)
        spin = found.spin.reshape(count, -1, found.spin.shape[-1])
        bad = off(spin - 1, _TOLERANCE) & found.populated.reshape(count, -1)
        bad &= ~found.has_pole[:, None]
        places = [f"{z}, m1 = {m1:g}, q = {q:g}" for z in redshifts for m1, q in SITES]
        yield from worst("The integral of p_spin", spin.mean(axis=-1), bad, places)
        psi = found.psi_nearby[:, None]
        yield from worst("psi", psi, np.abs(psi - 1) > _TOLERANCE, redshifts)


def _idle(prior: JointPrior, x: np.ndarray, evaluate: Evaluator) -> Iterator[str]:
    """The parameters that move only with coordinates which leave each event's factor alone."""
    model, rng = prior.model, np.random.default_rng(0)
    acts = np.zeros(x.shape[1], dtype=bool)
    moves = np.zeros((len(acts), len(model.parameters)), dtype=bool)
    for _ in range(_TRIES):
        if not len(untold := np.flatnonzero(~acts)):
            break
        # Each of these coordinates in turn is moved to another draw's.
        first, other = rng.choice(x, (2, _NUDGED_DRAWS))
        moved = np.where(np.eye(len(acts))[untold, None], other, first)
        values = prior.at(np.vstack([first, *moved]))[0]
        sums, shape = evaluate(values).sums, (1 + len(untold), _NUDGED_DRAWS, -1)
        with np.errstate(all="ignore"):
            factors = (sums[:, :-1] / sums[:, -1:]).reshape(shape)
        same = np.isclose(factors[1:], factors[0], rtol=1e-7, atol=0, equal_nan=True)
        acts[untold], values = ~same.all(axis=(1, 2)), values.reshape(shape)
        moves[untold] |= ~np.isclose(values[1:], values[0], rtol=1e-12, atol=0).all(axis=1)
    idle = np.array(list(model.parameters))[moves.any(axis=0) & ~moves[acts].any(axis=0)].tolist()
    variables = model.program.outline.variables.values()
    shaping = {name for each in variables for x in each.priors for name in identifiers(x.arguments)}
    if nothing := [name for name in idle if split_name(name)[0] not in shaping]:
        yield f"These do nothing to the likelihood, and will keep their priors: {listing(nothing)}."
