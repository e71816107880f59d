"""`--samples`: which samples are kept, and what that is said to cost."""

import re
from dataclasses import replace

import numpy as np
import plain
import pytest
import synthetic as s
from plain.points import POINTS

import pysiren
from pysiren.catalogs.thinning import Thinning
from pysiren.cli import main


def prepared(numbers, **options):
    events = {f"event-{i}": s.event(i)[0] for i in numbers}
    return s.prepare(events, s.plain_table(), distance_prior="euclidean", **options)


def test_an_events_samples_depend_on_the_seed_alone():
    whole, thin = prepared([0]), prepared([0], samples=30)
    rows, kept = (set(c.samples.to_pandas().itertuples(index=False)) for c in (whole, thin))
    assert len(kept) == 30 and kept < rows
    assert prepared([1, 0], samples=30).select_events("event-0").fingerprint == thin.fingerprint
    assert prepared([0], samples=30, seed=2).fingerprint != thin.fingerprint
    untouched = prepared([0], samples=60)
    assert untouched.fingerprint == whole.fingerprint and not untouched.record.thinned


def test_the_stated_cost_is_that_of_the_likelihood(gwtc3):
    """Events have 1,000 or 400 samples here, of which 200 are kept."""
    counts = np.resize([1000, 400], len(gwtc3.names))
    rows = np.concatenate([i + np.arange(n) for i, n in zip(gwtc3.offsets, counts, strict=False)])

    def keeping(rows, counts):
        events = gwtc3.events.assign(n_samples=("event", counts))
        return replace(gwtc3, events=events, samples=gwtc3.samples.isel(sample=rows))

    whole = keeping(rows, counts)
    thin = Thinning(samples=200, seed=1).of(whole)
    exact = keeping(0 * counts, 1 + 0 * counts)  # which leaves the injections' variance alone
    before, after, rest = (
        plain.log_likelihood(c, "peak", POINTS["peak"])[1] for c in (whole, thin, exact)
    )
    stated = float(re.search(r"about ([\d.]+)\.", thin.record.thinned)[1])
    assert (after - rest) / (before - rest) == pytest.approx(stated, rel=0.25)


def test_the_command_prints_and_stores_the_cost(tmp_path, capsys):
    files = [s.write_table(tmp_path / "a.csv", s.event(0)[0])]
    files += ["--injections", s.write_table(tmp_path / "found.csv", s.plain_table())]
    command = ["prepare", *map(str, files), "--preselected", "--distance-prior=euclidean"]
    command += [f"--output={tmp_path}/x.nc"]
    assert main([*command, "--samples=0"]) == 1
    assert main([*command, "--samples=15", "--seed=7"]) == 0
    note = pysiren.load_catalog(tmp_path / "x.nc").record.thinned
    assert note in capsys.readouterr().err
    assert re.search(r"60 samples to 15, with seed 7.* by about 4\.", note)
