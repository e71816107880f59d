"""Events and injections with neutron stars."""

import numpy as np
import pandas as pd
import pytest
import synthetic as s
from hypothesis import given, settings
from hypothesis import strategies as st

from pysiren import PysirenError

HEAVY = s.event(0)[0]


def light_injections(limit=0.4, count=40_000):
    """All found, and flat in a box of detector-frame masses and distance, which has volume 1."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"m2_det": rng.uniform(1, 3, count), "distance": rng.uniform(10, 1500, count)})
    x["m1_det"] = x["m2_det"] * 12 ** rng.random(count)
    grid = np.linspace(0, 0.4, 200)
    z = np.interp(x["distance"], s.distance(grid, s.LAL), grid)
    x["draw_density"] = 0.25
    for i in "12":
        top = np.where(x[f"m{i}_det"] / (1 + z) < 2, limit, 1)
        x[f"a_{i}"], x[f"cos_tilt_{i}"] = rng.uniform(0, top), rng.uniform(-1, 1, count)
        x["draw_density"] /= top
    return x.assign(n_generated=count, observing_time=1.0)


def prepare(events, injections=None, **options):
    injections = light_injections() if injections is None else injections
    return s.prepare(events, injections, **{"min_mass": 0, "distance_prior": "euclidean"} | options)


def detected_fraction(injections):
    catalog = prepare([HEAVY], injections, accept="event-coverage")
    return np.exp(-catalog.injections["log_reference"].values).sum() / catalog.n_generated


@pytest.mark.parametrize(("limit", "error"), [(0.4, 1e-3), (1, 0.03)])
def test_no_detection_is_lost_to_the_spins_of_neutron_stars(limit, error):
    assert detected_fraction(light_injections(limit)) == pytest.approx(1, abs=error)


def test_nor_when_only_chi_eff_was_drawn():
    x = light_injections().drop(columns=s.SPINS)
    x["chi_eff"] = np.random.default_rng(1).uniform(-0.9999, 0.9999, len(x))
    assert detected_fraction(x.assign(draw_density=0.5)) == pytest.approx(1, abs=0.03)
    stars = prepare([HEAVY], x.assign(draw_density=0.5), accept="event-coverage").injections
    assert 0.3 < np.abs(stars["chi_eff"][stars["m1_det"] < 2]).max() < 0.4


def binary(top, count=300, seed=0):
    rng = np.random.default_rng(seed)
    ranges = {"mass_1": (1.7, 2), "mass_2": (1.4, 1.7), "luminosity_distance": (100, 200)}
    ranges |= {"a_1": (0, 0.89), "a_2": (0, top), "cos_tilt_1": (-1, 1), "cos_tilt_2": (-1, 1)}
    return pd.DataFrame({name: rng.uniform(*ends, count) for name, ends in ranges.items()})


@pytest.mark.parametrize(
    ("high", "low", "asked"),
    [
        ("C01:IMRPhenomPv2_NRTidal:HighSpin", "C01:IMRPhenomPv2_NRTidal:LowSpin", None),
        ("C01:IMRPhenomXPHM:HighSpin", "C01:IMRPhenomXPHM:LowSpin", "IMRPhenomXPHM"),
        ("Combined_PHM_highSpin", "Combined_PHM_lowSecondarySpin", None),
        ("mine", "mine-LS", None),
    ],
)
def test_high_spin_labels_are_preferred(tmp_path, high, low, asked):
    path = s.write_pesummary(tmp_path / "a.h5", {low: binary(0.05, 50), high: binary(0.89)})
    assert prepare([path], label=asked).events["label"].item() == high
    with pytest.raises(PysirenError, match=r"small spins.*--accept low-spin"):
        prepare([path], label=low)


def test_a_mixture_takes_the_spin_prior_of_its_own_siblings(tmp_path):
    tops = {"C00:A:LowSpin": 0.05, "C00:A:HighSpin": 0.99}
    priors = {label: {"a_2": f"Uniform(minimum=0, maximum={top})"} for label, top in tops.items()}
    tops |= {"C00:Mixed:LowSpin": 0.05, "C00:Mixed:HighSpin": 0.99}
    path = s.write_pesummary(tmp_path / "a.h5", {k: binary(v) for k, v in tops.items()}, priors)
    assert prepare([path]).events["spin_prior"].item() == "flat a < 0.99"
    low = prepare([path], label="Mixed:LowSpin", accept="low-spin")
    assert low.events["spin_prior"].item() == "low spin, a < 0.05"


@settings(max_examples=6)
@given(st.floats(0.02, 0.5), st.integers(0, 2**32))
def test_samples_show_a_low_spin_prior_but_a_small_spin_is_none(top, seed):
    x, injections = binary(top, 2000, seed), light_injections(count=2000)
    with pytest.raises(PysirenError, match="--accept low-spin"):
        prepare([x], injections)
    measured = np.abs(np.random.default_rng(seed).normal(0, top / 4, len(x)))
    assert prepare([x.assign(a_2=measured)], injections).names


def test_real_events(shared, gwtc3):
    paths = sorted((shared / "data" / "neutron-stars").glob("*.csv"))
    paths.append(shared / "data" / "formats" / "GW170817_GWTC-1.hdf5")
    catalog = prepare(paths, distance_prior="source-frame")
    assert catalog.events["n_samples"].values.tolist() == [3000, 3000, 3000, 4041]
    assert catalog.events["distance_prior"].values[-1] == "euclidean"
    with pytest.raises(PysirenError, match="--accept low-spin"):
        prepare(paths[-1:], label="IMRPhenomPv2NRT_lowSpin")

    black_holes = gwtc3.injections.to_dataframe().assign(n_generated=1e8, observing_time=2)
    with pytest.raises(PysirenError, match=r"GW190917.*GW200115.*event-coverage") as refusal:
        prepare(paths, black_holes)
    assert "GW170817" in str(refusal.value)
    assert "GW190814" not in str(refusal.value)
