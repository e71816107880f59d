"""Injections as other codes save them, and catalogs among the inputs."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic as s
import xarray as xr
from astropy.cosmology import Planck15

import pysiren
from pysiren import PysirenError
from pysiren.cli import main

EVENTS = {name: s.event(i)[0] for i, name in enumerate("abc")}
FOUND = s.injections().query("far < 1")


def prepare(events, injections=None, **options):
    return s.prepare(events, injections, distance_prior="euclidean", **options)


def assert_injections(source, spins=True, **options):
    catalog, expected = prepare([EVENTS["a"]], source, **options), s.by_hand([EVENTS["a"]])
    kept = list(expected.injections) if spins else ["m1_det", "m2_det", "distance", "log_reference"]
    xr.testing.assert_allclose(catalog.injections, expected.injections[kept], rtol=1e-6, atol=1e-7)
    assert (catalog.n_generated, catalog.observing_time) == pytest.approx((s.N_GENERATED, s.YEARS))
    return catalog


def gwpopulation(x=FOUND):
    m1 = x["mass1_source"]
    columns = {"mass_1": m1, "mass_ratio": x["mass2_source"] / m1, "redshift": x["redshift"]}
    return x[s.SPINS].assign(**columns, prior=x["density"] * m1 / x["weight"])


TOTALS = {"total_generated": s.N_GENERATED, "analysis_time": s.YEARS}


def test_gwpopulations_injections_in_any_container(tmp_path):
    x, path = gwpopulation(), tmp_path / "a.h5"
    catalog = assert_injections(s.write_hdf5(path, s.under("", x) | TOTALS))
    assert "gwpopulation, with a density in mass_1, mass_ratio, redshift" in catalog.describe()
    assert_injections(s.write_hdf5(path, {"injections": x}, **TOTALS))
    totals = {"total": [s.N_GENERATED], "time": [s.YEARS]}
    assert_injections(s.write_hdf5(path, s.under("vt", x) | totals))
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({k: x[k].to_numpy() for k in x} | TOTALS))
    assert_injections(tmp_path / "a.pkl")


def test_gwpopulations_other_variables():
    x, m1, stretch = gwpopulation(), FOUND["mass1_source"], 1 + FOUND["redshift"]
    by_masses = x.assign(mass_2=FOUND["mass2_source"], prior=x["prior"] / m1, **TOTALS)
    assert_injections(by_masses, injection_columns={"mass_ratio": None})
    detector = x.drop(columns=["mass_1", "redshift"]).assign(
        mass_1_detector=FOUND["m1_det"],
        luminosity_distance=FOUND["distance"],
        prior=x["prior"] / stretch / FOUND["slope"],
    )
    assert_injections(detector.assign(**TOTALS))


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"mass_2": 3.0}, "could be a density in"),
        ({"mass_1_detector": 9.0, "luminosity_distance": 99.0}, "could be a density in"),
        ({"luminosity_distance": 99.0}, "either frame"),
        ({"chi_eff": 0.1}, "leave open"),
        ({"weights": 2.0}, "may allow for it already"),
    ],
)
def test_what_a_prior_is_a_density_in_is_never_guessed(more, cause):
    x = gwpopulation().assign(**TOTALS, **more)
    with pytest.raises(PysirenError, match=f"{cause}.*--injection-column"):
        prepare(EVENTS, x)
    assert_injections(x, injection_columns=dict.fromkeys(more))


def test_a_time_for_each_row_is_no_observing_time(tmp_path):
    x = s.plain_table().drop(columns="observing_time").assign(time=7.0)
    with pytest.raises(PysirenError, match="--observing-time"):
        prepare(EVENTS, path := s.write_table(tmp_path / "a.csv", x))
    assert_injections(path, observing_time=s.YEARS)


def test_one_of_several_tables(tmp_path):
    path = s.write_hdf5(tmp_path / "a.h5", {"a": gwpopulation()[:9], "b": gwpopulation()}, **TOTALS)
    with pytest.raises(PysirenError, match=r"several tables.*--injection-label"):
        prepare(EVENTS, path)
    assert_injections(path, injection_label="/b")


@pytest.mark.parametrize("azimuths", [True, False])
def test_a_draw_density_in_factors(tmp_path, azimuths):
    x = s.injections()
    m1 = x["mass1_source"]
    rows = x[["mass1_source", "mass2_source"]].assign(
        z=x["redshift"],
        luminosity_distance=x["distance"],
        weights=x["weight"],
        gstlal_far=x["far"],
        lnpdraw_mass1_source=-np.log(m1 * np.log(40)),
        lnpdraw_mass2_source_GIVEN_mass1_source=-np.log(m1 - 2),
        lnpdraw_z=-np.log(1.19),
        lnpdraw_inclination=-0.7,
    )
    for i in "12":
        a, cosine = x[f"a_{i}"], x[f"cos_tilt_{i}"]
        rows[f"spin{i}_magnitude"], rows[f"spin{i}_polar_angle"] = a, np.arccos(cosine)
        rows[f"lnpdraw_spin{i}_magnitude"] = -2 * a**2 - np.log(0.5981440066613041)
        tilt = (0.35 + 0.075 * (1 + cosine) ** 3) * np.sqrt(1 - cosine**2)
        rows[f"lnpdraw_spin{i}_polar_angle"] = np.log(tilt)
        if azimuths:
            rows[f"lnpdraw_spin{i}_azimuthal_angle"] = -np.log(2 * np.pi)
    totals = {"total_generated": s.N_GENERATED, "total_analysis_time": s.SECONDS}
    assert_injections(s.write_hdf5(tmp_path / "a.hdf", {"events": rows}, **totals))


@pytest.mark.parametrize("protocol", [2, 5])
def test_icarogws_source_frame(tmp_path, protocol):
    path = s.write_icarogw(tmp_path / "a.inj", protocol, (s.LAL, "flatLCDM"))
    assert_injections(path, spins=False, snr=10)
    s.write_icarogw(path, protocol, (Planck15, "w0flatLCDM"))
    with pytest.raises(PysirenError, match="--injection-cosmology"):
        prepare(EVENTS, path, snr=10)
    assert_injections(path, spins=False, snr=10, injection_cosmology="Planck15_LAL")


def test_real_flat_injections(shared, gwtc3):
    found = prepare([EVENTS["a"]], shared / "data" / "gwtc3-lite" / "vt.h5")
    part = gwtc3.injections.isel(injection=slice(81_117))
    weight = (found.observing_time / found.n_generated) / (gwtc3.observing_time / gwtc3.n_generated)
    expected = part.assign(log_reference=part["log_reference"] + np.log(weight))
    xr.testing.assert_allclose(found.injections, expected)


@pytest.fixture(scope="module")
def public():
    listed = pd.DataFrame({"name": ["a", "b"], "far": [0.01, 0.2], "snr": [15, 11]})
    events = {"a": EVENTS["a"], "b": EVENTS["b"].drop(columns=s.SPINS)}
    return prepare(events, s.plain_table(), event_list=listed, preselected=False)


def test_an_event_is_added_in_one_command(public, tmp_path, capsys):
    public.save(tmp_path / "public.nc")
    s.write_table(tmp_path / "c.csv", EVENTS["c"])
    (tmp_path / "list.csv").write_text("name,far\nc,0.1\n")
    command = "prepare {0}/public.nc {0}/c.csv --distance-prior euclidean -o {0}/new.nc"
    command = command.format(tmp_path).split()
    assert main(command) == 1
    assert "pass FAR < 1/yr: c." in capsys.readouterr().err
    assert main([*command, "--events", str(tmp_path / "list.csv")]) == 0
    added = pysiren.load_catalog(tmp_path / "new.nc")
    whole = prepare(EVENTS | {"b": EVENTS["b"].drop(columns=s.SPINS)}, s.plain_table())
    xr.testing.assert_allclose(added.samples, whole.samples)
    xr.testing.assert_equal(added.events.isel(event=[0, 1]), public.events)
    assert (added.threshold, added.coverage) == (public.threshold, public.coverage)


def test_a_catalog_comes_through_unchanged(public, small, gwtc3):
    old = pysiren.load_catalog(Path(__file__).parent / "fixtures" / "catalog-format-1.nc")
    for catalog in (public, old, small, gwtc3.select_events(gwtc3.names[::7])):
        assert pysiren.prepare(catalog).fingerprint == catalog.fingerprint


def test_a_catalog_lends_its_injections_and_no_other_threshold(public):
    assert assert_injections(public).threshold == public.threshold
    with pytest.raises(PysirenError, match="cannot follow the cut"):
        prepare(EVENTS, public, far=0.1)
    with pytest.raises(PysirenError, match="different injections"):
        pysiren.prepare([public, prepare({"c": EVENTS["c"]}, s.plain_table(), snr=12)])
    with pytest.raises(PysirenError, match="--injections"):
        prepare(EVENTS)


def test_a_catalogs_events_follow_new_injections(public):
    assert pysiren.prepare(public, s.plain_table(), far=0.1).names == ["a"]
    assert pysiren.prepare(public, event_list=["b"]).names == ["b"]


def test_a_catalogs_event_is_replaced_only_on_request(public):
    with pytest.raises(PysirenError, match=r"given twice.*--exclude b"):
        prepare([public, ("b", EVENTS["c"])])
    replaced = prepare([public, ("b", EVENTS["c"])], exclude="b")
    assert replaced.samples["m1_det"][60:].values.tolist() == EVENTS["c"]["mass_1"].tolist()


def test_a_catalog_keeps_its_mass_rule(public):
    light = prepare({"light": EVENTS["c"].assign(mass_2=2.9)}, public, min_mass=0)
    assert prepare([light, EVENTS["a"]]).names == ["light", "event-2"]
    assert prepare([light, EVENTS["a"]], min_mass=3).names == ["event-2"]


def test_what_a_catalog_accepted_does_not_cover_a_new_event(public):
    odd = prepare({"a": EVENTS["a"].assign(wieghts=1.0)}, public, accept="weight-column")
    assert prepare([odd, EVENTS["b"]]).record.accepted == ["weight-column"]
    with pytest.raises(PysirenError, match="--accept weight-column"):
        prepare([odd, EVENTS["b"].assign(wghts=1.0)])


def test_an_event_from_a_run_that_a_catalog_does_not_cover(gwtc3):
    with pytest.raises(PysirenError, match="--accept observing-runs"):
        prepare({"GW230601_224134": EVENTS["a"]}, replace(gwtc3, coverage={}))
