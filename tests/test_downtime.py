"""Injections for real events come from detectors that are sometimes off."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plain
import pytest
from plain.points import POINTS

import pysiren
from pysiren.simulation.sensitivities import DUTY, RUNS, networks, with_downtime


def volume(catalog):
    return plain.sensitive_volume_time(catalog, "peak", POINTS["peak"])


def coincident(run):
    """Which detectors are on, at random times when at least two are."""
    duty = pd.Series(DUTY[run])
    on = pd.DataFrame(np.random.default_rng(0).random((200_000, len(duty))), columns=duty.index)
    return (on < duty)[lambda on: on.sum(axis=1) >= 2]


@pytest.mark.parametrize("name", DUTY)
def test_a_runs_time_is_shared_among_sets_of_detectors(name):
    (run,), on = networks(f"{name}=2"), coincident(name)
    shares = on.dot(on.columns).value_counts(normalize=True)
    years = {"".join(part.noise): part.years for part in with_downtime(run)}
    assert years == pytest.approx((2 * shares).to_dict(), abs=0.01)


def test_downtime_costs_volume_unless_the_events_are_simulated(small):
    """Volume goes roughly as the cube of the range, and ranges add in quadrature."""
    real = replace(small, provenance={})
    steady, broken = (
        volume(pysiren.with_simulated_injections(c, "O3", 12, injections=30_000, seed=0))
        for c in (small, real)
    )
    power = pd.Series({site: mpc**2 for site, (_, mpc) in RUNS["O3"].items()})
    expected = np.mean((coincident("O3") @ power / power.sum()) ** 1.5)
    assert broken / steady == pytest.approx(expected, abs=0.06)
