"""Shrinking every slow step, so that the manual and the notebooks run as they are written.

The fits do not converge. Downloads have tests of their own: here every data set is the same.
"""

from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
from distributed import Client

import pysiren
from pysiren.catalogs.recipe_files import recipes
from pysiren.figures import populations
from pysiren.inference import sampler
from pysiren.models import siren_files
from pysiren.results import evidences
from pysiren.simulation import catalogs, injections
from pysiren.studies import design, running


@cache
def catalog():
    return pysiren.simulate("demo", events=8, samples=200, injections=3000, seed=0)


def shrink(patch, folder):
    """`patch` sets an attribute, as `setattr` does."""
    step, make_plan, evidence = sampler.Sampler.step, catalogs.make_plan, evidences.evidence
    found_binaries, read_study = injections.Survey.found_binaries, design.read_study
    small = catalog()

    def short_step(self):
        state = self._state
        state.pilots_done = max(state.pilots_done, len(sampler.PILOTS) - 1)
        state.stage = replace(state.stage, warmup=10, draws=20, max_depth=3)
        state.draws_left = 20
        step(self)

    def small_plan(population, changes):
        sizes = {"events": 4, "samples": 100, "injections": 3000}
        return make_plan(population, changes).model_copy(update=sizes)

    def few_jobs(path, output):
        jobs, _ = read_study(path, output)
        return [job for job in jobs if job.seed == jobs[0].seed], {}

    @contextmanager
    def in_this_process(*_):
        local = {"processes": False, "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
        with Client(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", set_as_default=False, **local
        ) as client:
            yield client, None

    def data(name, **options):
        assert name in recipes()
        return small

    siren = folder / "GW170817.csv"
    siren.write_text("distance\n" + "\n".join(map(str, np.linspace(30, 50, 40))))
    bright_siren = siren_files.bright_siren

    def known_siren(samples, velocity=None, distance_prior=None):
        if samples == "GW170817":
            samples, distance_prior = siren, "euclidean"
        return bright_siren(samples, velocity, distance_prior)

    patch(sampler.Sampler, "step", short_step)
    patch(sampler, "sharp_enough", lambda exact, resolution, region: resolution)
    patch(catalogs, "make_plan", small_plan)
    patch(
        injections.Survey, "found_binaries", lambda s, n, rng: found_binaries(s, min(n, 9000), rng)
    )
    patch(evidences, "_PRIOR_DRAWS", 200)
    patch(evidences, "evidence", lambda fit, **options: evidence(fit, points=100))
    patch(running, "read_study", few_jobs)
    patch(running, "connected", in_this_process)
    patch(populations, "DRAWS", 10)
    patch(pysiren, "data", data)
    patch(pysiren, "bright_siren", known_siren)
    patch(pysiren.models.loading, "bright_siren", known_siren)
    patch(pysiren.studies.jobs, "evidence", evidences.evidence)
