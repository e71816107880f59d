"""Events and injections that do not describe one experiment are refused, and good ones pass."""

import json
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
import synthetic as s
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import pysiren
from pysiren import PysirenError
from pysiren.catalogs.checks import CHECKS, checked
from pysiren.catalogs.recipe_files import gwtc3_events
from pysiren.cli import main

SAMPLES = s.event(0)[0]
KNOWN = gwtc3_events()
O3_EVENTS = KNOWN.index[KNOWN.index > "GW19"]
GPS = {"O2": (1164556817, 1187733618), "O3a": (1238166018, 1253977218)}
GPS |= {"O3b": (1256655618, 1269363618), "O4a": (1368975618, 1389456018)}


def events(names, samples=SAMPLES):
    return {
        name: samples.assign(mass_1=samples["mass_1"] + i / 100) for i, name in enumerate(names)
    }


def prepare(given=("a",), injections=None, **options):
    given = given if isinstance(given, dict) else events(given)
    injections = s.plain_table() if injections is None else injections
    return s.prepare(given, injections, **{"distance_prior": "euclidean"} | options)


def assert_needs(check, cause, *arguments, **options):
    """It is refused with this cause, and passes once the check is accepted."""
    with pytest.raises(PysirenError, match=f"{cause}.*--accept {check}"):
        prepare(*arguments, **options)
    catalog = prepare(*arguments, accept=check, **options)
    assert catalog.record.accepted == [check]
    return catalog


def timed(*runs):
    x = s.plain_table()
    windows = np.array([GPS[run] for run in runs])[np.arange(len(x)) % len(runs)]
    return x.assign(gps_time=np.random.default_rng(0).uniform(*windows.T))


def bare():
    return s.plain_table().query("far < 1").drop(columns=["far", "snr"])


def test_real_and_simulated_catalogs_pass(gwtc3, small):
    for catalog in (gwtc3, small):
        assert checked(catalog, spins=["chi_eff", "a_1"]) is catalog


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 68))
def test_events_chosen_at_random_are_not_called_loud(gwtc3, seed, count):
    names = np.random.default_rng(seed).choice(gwtc3.names, count, replace=False)
    assert not CHECKS["loud-events"].test(gwtc3.select_events(names), ())


@pytest.mark.parametrize("cut", ["snr >= 12", "snr >= 9", "far < 0.25", "far < 1e-3"])
def test_a_list_cut_harder_than_the_injections(cut):
    listed = KNOWN.query(cut)
    for options in (
        {"event_list": listed.reset_index()},
        {"exclude": [*KNOWN.index.difference(listed.index)]},
    ):
        assert_needs("loud-events", "--snr or --far", KNOWN.index, **options)
    assert_needs("loud-events", "--snr or --far", listed.index)


def test_loud_events_that_nobody_has_listed():
    snr = 13 * np.linspace(1, 0.05, 30) ** (-1 / 3)
    listed = pd.DataFrame({"name": [f"mine-{i}" for i in range(30)], "snr": snr})
    assert_needs("loud-events", "quieter than all 30", listed["name"], event_list=listed, snr=8)
    assert len(prepare(listed["name"], event_list=listed, snr=13).names) == 30


def test_a_fit_refuses_a_catalog_that_was_cut_afterwards(gwtc3):
    loud = gwtc3.select_events(KNOWN.query("snr > 11").index)
    with pytest.raises(PysirenError, match="--accept loud-events"):
        pysiren.fit(loud, "peak")


def test_events_quieter_than_injections_that_are_taken_as_given():
    flagged = s.plain_table().eval("found = snr > 12")
    assert_needs("quiet-events", "GW151012", ["GW150914", "GW151012"], flagged)


def test_a_raised_mass_cut_is_not_followed_by_the_injections():
    light = events("abcd", SAMPLES.assign(mass_2=8.0))
    assert_needs("mass-cut", "a, b, c, d", events("e") | light, min_mass=10)


@pytest.mark.parametrize(
    ("names", "runs", "cause"),
    [
        (KNOWN.index, ["O3a", "O3b"], r"\(O1, O2\): GW150914"),
        (O3_EVENTS, ["O3a"], r"\(O3b\): GW191103"),
        (["GW230518_125908"], ["O4a"], "the pause before O4a"),
        (O3_EVENTS, ["O3a", "O3b", "O4a"], r"cover O4a, where about \d\d of"),
    ],
)
def test_events_and_injections_of_other_runs(names, runs, cause):
    assert_needs("observing-runs", cause, names, timed(*runs))


def test_injections_that_run_on_through_a_pause_need_no_events_there():
    x = s.plain_table()
    times = np.linspace(GPS["O3a"][0], GPS["O3b"][1], len(x))
    assert len(prepare(O3_EVENTS, x.assign(gps_time=times)).record.found.runs) == 3


def test_runs_are_told_by_times_labels_searches_and_file_names(tmp_path):
    assert prepare(O3_EVENTS, timed("O3a", "O3b")).record.found.runs.keys() == {"O3a", "O3b"}
    pickled = s.write_icarogw(tmp_path / "O1_O2_BBH.inj")
    for injections, runs, options in [
        (s.plain_table().assign(Run="o3"), {"O3"}, {}),
        (s.write_table(tmp_path / "a.csv", s.plain_table().assign(run=" O4a")), {"O4a"}, {}),
        (s.plain_table().assign(name="Jörg's"), set(), {}),
        (s.write_o3(tmp_path / "a.h5", early_runs=True), {"O1", "O2", "O3"}, {}),
        (s.write_gwtc4(tmp_path / "b.h5"), {"O1+O2", "O3", "O4a"}, {}),
        (pickled, {"O1+O2"}, {"snr": 11}),
        (s.plain_table().assign(gps_time=1126259462.4), set(), {}),
    ]:
        assert prepare("a", injections, **options).record.found.runs.keys() == runs


def test_simulated_injections_must_span_the_events_runs(gwtc3):
    with pytest.raises(PysirenError, match=r"GW150914.*--accept observing-runs"):
        pysiren.with_simulated_injections(gwtc3, "O3", 11, injections=2000, seed=0)


@pytest.mark.parametrize(
    ("change", "bound"),
    [
        ({"mass_1": 400.0}, "m1_source >"),
        ({"mass_1": 1.6, "mass_2": 1.3}, "m2_source <"),
        ({"luminosity_distance": 40_000.0, "mass_1": 200.0, "mass_2": 150.0}, "redshift >"),
    ],
)
def test_an_event_outside_the_injections(change, bound):
    given = events("a") | {"odd": SAMPLES.assign(**change)}
    with pytest.raises(PysirenError, match=r"outside .*: odd \(.*--accept event-coverage"):
        prepare(given, min_mass=0)
    catalog = prepare(given, min_mass=0, accept="event-coverage")
    assert any(key.startswith(bound.split()[0]) for key in catalog.coverage)


def test_injections_that_start_too_far_away():
    assert_needs("event-coverage", "redshift <", "a", s.plain_table().query("distance > 2500"))


def test_a_spin_model_needs_injections_with_spins(small, reduced, tmp_path):
    spinless = replace(
        small, injections=small.injections[["m1_det", "m2_det", "distance", "log_reference"]]
    )
    model = reduced("spin-transition", "H0")
    with pytest.raises(PysirenError, match=r"injections lack.*--accept spinless-injections"):
        pysiren.fit(spinless, model)
    assert np.isfinite(pysiren.loglike(spinless, model, small.truths)["log_likelihood"]).all()
    options = {"max_draws": 20, "chains": 2, "progress": False, "output": tmp_path / "fit.nc"}
    pysiren.fit(spinless, model, accept="spinless-injections", **options)
    assert "Accepted spinless-injections" in str(pysiren.summary(tmp_path / "fit.nc"))


def test_injections_of_one_spin_have_no_density():
    with pytest.raises(PysirenError, match="0 for every injection"):
        prepare("a", bare().drop(columns=s.SPINS).assign(chi_eff=0.0))


def bilby_run(path, **limits):
    """A posterior that is normal in each variable, cut to these limits."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "chirp_mass": rng.normal(30, 2, 6000),
            "mass_ratio": 1 - np.abs(rng.normal(0, 0.25, 6000)),
            "luminosity_distance": rng.normal(1500, 300, 6000),
            **{name: rng.random(6000) for name in s.SPINS},
        }
    )
    x["mass_1"] = x.eval("chirp_mass * (1 + mass_ratio) ** 0.2 / abs(mass_ratio) ** 0.6")
    x["mass_2"] = x["mass_1"] * x["mass_ratio"]
    kinds = {"chirp_mass": "UniformInComponentsChirpMass", "mass_1": "Constraint"}
    kinds |= {"mass_ratio": "UniformInComponentsMassRatio"}
    usual = {"chirp_mass": (5, 100), "mass_ratio": (0.125, 1), "mass_1": (5, 100)}
    usual |= {"luminosity_distance": (100, 5000), "a_1": (0, 0.99), "a_2": (0, 0.99)}
    priors = {}
    for name, (low, high) in (usual | limits).items():
        x = x[x[name].between(low, high)]
        priors[name] = f"{kinds.get(name, 'Uniform')}(minimum={low}, maximum={high})"
    path.write_text(json.dumps({"posterior": {"content": x.to_dict("list")}, "priors": priors}))
    return {"run": path}


@pytest.mark.parametrize(
    ("name", "limits", "lost"),
    [
        ("luminosity_distance", (100, 1500), 0.5),
        ("luminosity_distance", (1350, 5000), stats.norm.cdf(-0.5)),
        ("chirp_mass", (5, 30.5), stats.norm.sf(0.25)),
        ("chirp_mass", (30, 100), 0.5),
        ("mass_1", (5, 37), None),
        ("mass_ratio", (0.9, 1), None),
        ("mass_ratio", (0.125, 0.7), None),
    ],
)
def test_samples_cut_off_by_their_prior(tmp_path, name, limits, lost):
    catalog = assert_needs("prior-bounds", name, bilby_run(tmp_path / "a.json", **{name: limits}))
    if lost:
        assert max(catalog.record.cut_off["run"].values()) == pytest.approx(lost, abs=0.1)


def test_bounds_that_cannot_move_the_result(tmp_path):
    assert not prepare(bilby_run(tmp_path / "a.json")).record.cut_off
    prepare(bilby_run(tmp_path / "a.json", luminosity_distance=(100, 2100)))
    lower_spins = prepare(bilby_run(tmp_path / "a.json", a_1=(0, 0.55)))
    with pytest.raises(PysirenError, match=r"a_1 < 0.55.*--accept prior-bounds"):
        checked(lower_spins, spins=["chi_eff"])


@pytest.mark.parametrize(
    "names",
    [
        {"mass_1": "mass_1", "mass_2": "mass_2", "redshift": "redshift"},
        {"mass_1": "M1", "mass_2": "M2", "redshift": "z", "luminosity_distance": "dist"},
        {"mass_1": "m1_det", "mass_2": "mass_2", "luminosity_distance": "distance"},
    ],
)
def test_masses_of_no_stated_frame(names):
    table = SAMPLES[list(names)].rename(columns=names)
    catalog = assert_needs("mass-frame", "either frame", {"a": table}, cosmology="Planck15_LAL")
    np.testing.assert_allclose(catalog.samples["m1_det"], SAMPLES["mass_1"])


def test_masses_that_are_the_same_in_both_frames():
    table = SAMPLES.assign(mass_1_source=SAMPLES["mass_1"])
    assert_needs("mass-frame", "wrong frame", {"a": table})


def test_masses_that_say_they_are_detector_frame_come_first():
    table = SAMPLES[["luminosity_distance", "redshift"]].assign(
        mass_1=SAMPLES["mass_1_source"],
        mass_2=SAMPLES["mass_2_source"],
        mass_1_detector=SAMPLES["mass_1"],
        mass_ratio=SAMPLES["mass_2"] / SAMPLES["mass_1"],
    )
    np.testing.assert_allclose(prepare({"a": table}).samples["m2_det"], SAMPLES["mass_2"])


@pytest.mark.parametrize(
    "name",
    [
        "false_alarm_rate",
        "False-Alarm Rate",
        "FRA",
        "fars",
        "log10_far",
        "network_snr",
        "SRN",
        "is_found",
        "fonud",
        "recovered",
        "p_astro",
        "far(1/yr)",
        "invfar",
    ],
)
def test_a_misspelt_threshold_column(tmp_path, name):
    table = s.plain_table().drop(columns="snr").rename(columns={"far": name})
    assert_needs("threshold-column", "is not read", "a", s.write_table(tmp_path / "i.csv", table))


def test_ordinary_extra_columns_raise_no_doubt():
    extra = [
        "ra",
        "dec",
        "psi",
        "phase",
        "inclination",
        "theta_jn",
        "redshift",
        "mass_1_detector",
        "detector",
        "id",
    ]
    assert not prepare("a", bare().assign(**dict.fromkeys(extra, 0.5))).record.doubts


def test_a_misspelt_column_in_an_event_list():
    listed = pd.DataFrame({"name": ["a"], "false_alarm_rate": [30]})
    assert_needs("threshold-column", "false_alarm_rate", "a", event_list=listed)


def test_a_false_alarm_rate_in_hertz():
    table = s.plain_table().eval("far = far / 3.156e7")
    with pytest.raises(PysirenError, match="per year"):
        prepare("a", table.rename(columns={"far": "FAR (Hz)"}))
    with pytest.raises(PysirenError, match="already cut"):
        prepare("a", table.query("far < 3e-8"))


def test_a_column_that_may_hold_weights():
    assert_needs("weight-column", "wieghts", {"a": SAMPLES.assign(wieghts=1.0)})


@pytest.mark.parametrize("time", [6.3e7, 365, 1e-8])
def test_an_observing_time_in_another_unit(time):
    assert_needs("observing-time", "in years", "a", bare().assign(observing_time=time))


def test_a_stored_catalog_is_checked_again_at_the_fit(tmp_path, capsys):
    prepare().save(path := tmp_path / "catalog.nc")
    with h5py.File(path, "a") as file:
        file.attrs["observing_time"] = 6.3e7
    assert main(["fit", str(path), "--model", "peak", "-o", str(tmp_path / "fit.nc")]) == 1
    assert "--accept observing-time" in capsys.readouterr().err


def test_a_check_is_named_as_users_type_it():
    assert prepare(accept=["Mass_Frame, loud-events"]).record.accepted == [
        "loud-events",
        "mass-frame",
    ]
    with pytest.raises(PysirenError, match="Did you mean 'prior-bounds'"):
        prepare(accept="prior-bound")
