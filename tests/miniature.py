"""Small sizes for pysiren's public functions, so that the manual and the notebooks run as written.

The fits do not converge. Downloads have tests of their own: here every data set is the same.
"""

import json
import tomllib
from functools import cache, partial
from pathlib import Path

import numpy as np
import tomli_w

import pysiren
from pysiren import bright_siren, compare, fit, forecast, simulate, study
from pysiren.catalogs.recipe_files import recipes
from pysiren.workflows import demonstration

SIMULATION = {"events": 4, "samples": 50, "injections": 600}
FIT = {"chains": 2, "max_draws": 20}
_fits = {}


@cache
def catalog():
    return simulate("demo", seed=0, **SIMULATION)


def hurried_fit(given, model, *, output=None, overwrite=False, **options):
    """A request that was made before is not fitted again."""
    given = given if isinstance(given, pysiren.Catalog) else pysiren.load_catalog(given)
    options |= FIT | {"seed": 1, "progress": False}
    key = given.fingerprint, pysiren.load_model(model).to_json(), json.dumps(options, default=str)
    if key not in _fits:
        _fits[key] = fit(given, model, **options)
    if output:
        _fits[key].save(output, overwrite)
    return _fits[key]


def _study(path, output=None, scheduler=None, **options):
    content = tomllib.loads(Path(path).read_text())
    content |= {"seeds": 1, "fit": content.get("fit", {}) | FIT}
    content["fit"].pop("min_ess", None)
    for table in content["catalogs"].values():
        table |= {} if "file" in table else SIMULATION
    small = Path(path).with_stem("small")
    small.write_text(tomli_w.dumps(content))
    return study(small, output or Path(path).stem, **options)


def _forecast(*given, **options):
    """Its fits take no settings, so they are made easy instead."""
    truths = catalog().truths
    held = {name: truths[name] for name in pysiren.load_model(given[2]).free if name != "H0"}
    return forecast(*given, **options | SIMULATION | {"fix": held, "catalogs": 1})


def _data(name, **_):
    assert name in recipes()
    return catalog()


def _bright_siren(samples, velocity=None, distance_prior=None):
    if samples == "GW170817":
        return bright_siren(np.linspace(30, 50, 40), (3017, 166), "euclidean")
    return bright_siren(samples, velocity, distance_prior)


def shrink(patch):
    """`patch` sets an attribute, as `setattr` does."""
    smaller = {"fit": hurried_fit, "study": _study, "data": _data, "forecast": _forecast}
    smaller |= {"bright_siren": _bright_siren, "compare": partial(compare, points=100)}
    smaller["simulate"] = lambda *given, **settings: simulate(*given, **settings | SIMULATION)
    for name in ("simulate_injections", "with_simulated_injections"):
        smaller[name] = partial(getattr(pysiren, name), injections=3000)
    for name, function in smaller.items():
        patch(pysiren, name, function)
    for name in ("simulate", "fit"):  # the demo has no option to be smaller
        patch(demonstration, name, smaller[name])
