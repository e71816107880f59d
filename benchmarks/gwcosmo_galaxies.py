"""One exact ln L with a galaxy catalog, in pysiren and in gwcosmo 3.1, on one core.

Both get the same simulated events, injections and line-of-sight file, which has gwcosmo's layout
and GLADE+'s pixels and about its redshifts (0.5 GB). Run nothing else meanwhile.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from fullpop import gwcosmo_values
from scipy.integrate import trapezoid

import pysiren
from pysiren.engine.compiled import compile_model
from pysiren.engine.processes import workspace
from pysiren.inference.likelihood import Likelihood
from pysiren.inference.points import parameter_values
from pysiren.physics.cosmology import volume_time
from pysiren.simulation.plans import make_plan

HUBBLE_CONSTANTS = np.arange(50, 101, 5)
REPEATS = 10  # of those values, from which pysiren's cost for one more is found
# The file's own smoothing in ln z, which is about that of the table's redshift errors.
SPIKE = 0.004
Z = np.concatenate(
    [np.geomspace(1e-6, 5e-3, 240)[:-1], np.arange(5e-3, 1, 1e-4), np.geomspace(1, 10, 415)]
)


def write_prior(catalog: pysiren.Catalog, path: Path) -> None:
    options = catalog.provenance["galaxy_options"]
    prior = pysiren.galaxies(pysiren.simulated_galaxies(catalog), smooth=SPIKE, **options)
    uniform, nodes = volume_time(Z, 70, options) * (1 + Z), prior.redshifts
    uniform /= trapezoid(uniform, Z)
    rows = {"empty_catalogue": np.ones(len(nodes)), "combined_pixels": prior.sky_mean}
    with h5py.File(path, "w") as file:
        header = {"nside": prior.nside, "offset": 1.0, "Omega_m": options["Om"]}
        file.attrs["opts"] = np.bytes_(repr(header))
        file["z_array"] = Z.astype("f4")
        for name, contrast in [*rows.items(), *enumerate(prior.contrast)]:
            file[str(name)] = np.log1p(uniform * np.interp(Z, nodes, contrast, 1, 1)).astype("f4")


def core_seconds[T](work: Callable[..., T], *arguments: object) -> tuple[float, T]:
    """Stan's processes included."""
    began = sum(os.times()[:4])
    result = work(*arguments)
    return sum(os.times()[:4]) - began, result


def costs(evaluate: Callable[[pd.DataFrame], object], points: pd.DataFrame) -> np.ndarray:
    """For each value, and for a call however many values it has."""
    few, many = (core_seconds(evaluate, pd.concat([points] * n))[0] for n in (1, REPEATS))
    each = (many - few) / ((REPEATS - 1) * len(points))
    return np.array([each, few - each * len(points)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, help="of an environment that has gwcosmo")
    python = parser.parse_args().python

    model, demo = pysiren.load_model("peak"), make_plan("demo", {}).truths
    truths = {name: demo[name] for name in model.free}
    catalog = pysiren.simulate(model, truths, galaxies=True, samples=4000, seed=1, cores=1)
    points = pd.DataFrame(truths | {"H0": HUBBLE_CONSTANTS})
    print(catalog, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        catalog.save(path := Path(scratch, "catalog.nc"))
        write_prior(catalog, file := Path(scratch, "prior.hdf5"))
        theirs = gwcosmo_values(python, path, HUBBLE_CONSTANTS, "--prior", file)
        reading, prior = core_seconds(pysiren.galaxies, file)

    compile_model(hosted := pysiren.load_model(model, galaxies=prior))
    loglike = partial(pysiren.loglike, catalog, hosted, cores=1)
    with workspace(1) as space:
        making, likelihood = core_seconds(Likelihood, space, catalog, hosted)
        in_fits = costs(lambda at: likelihood(parameter_values(hosted, at)), points)
    times = {
        "gwcosmo": [theirs["core_seconds"], 0, theirs["set_up"]],
        "pysiren.loglike": [*costs(loglike, points), reading],
        "pysiren, as in fits": [*in_fits, reading + making],
    }
    table = pd.DataFrame(times, ["core-seconds a value", "a call", "set-up"]).T
    table["times faster a value"] = theirs["core_seconds"] / table["core-seconds a value"]
    print(table.to_string(float_format="{:.3g}".format))

    curves = {
        "gwcosmo": theirs["log_likelihood"],
        "pysiren": (ours := loglike(points))["log_likelihood"],
        "pysiren, no galaxies": pysiren.loglike(catalog, model, points, cores=1)["log_likelihood"],
    }
    table = pd.DataFrame(curves).set_index(points["H0"])
    table -= table.mean()
    table["pysiren's V"] = ours["variance"].to_numpy()
    print("ln L less its mean:", table.T.round(2).to_string(), sep="\n")


if __name__ == "__main__":
    main()
