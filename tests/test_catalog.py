from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import plain
import pytest
import synthetic as s
import xarray as xr
from plain.points import POINTS

import pysiren
from pysiren import PysirenError


@pytest.fixture(scope="module")
def catalog():
    return s.by_hand([s.event(0)[0], s.event(1)[0][:1], s.event(2)[0][:7]])


def changed(catalog, table, column, rows, value):
    copy = getattr(catalog, table).drop_vars("chi_eff").copy(deep=True)
    copy[column][rows] = value
    return replace(catalog, **{table: copy})


def test_saving_loses_nothing(catalog, tmp_path):
    catalog = replace(catalog, provenance={"seed": np.int64(3), "ü": [1]}, truths={"H0": 70.0})
    catalog.save(tmp_path / "c.nc")
    loaded = pysiren.load_catalog(tmp_path / "c.nc")
    for table in ("events", "samples", "injections"):
        xr.testing.assert_equal(getattr(loaded, table), getattr(catalog, table))
    assert loaded.fingerprint == catalog.fingerprint
    assert (loaded.provenance, loaded.truths) == ({"seed": 3, "ü": [1]}, {"H0": 70.0})
    with pytest.raises(PysirenError, match="exists"):
        loaded.save(tmp_path / "c.nc")
    loaded.select_events(["event-2"]).save(tmp_path / "c.nc", overwrite=True)
    assert pysiren.load_catalog(tmp_path / "c.nc").names == ["event-2"]


def test_a_stored_format_1_catalog_still_opens():
    stored = pysiren.load_catalog(Path(__file__).parent / "fixtures" / "catalog-format-1.nc")
    assert stored.names == ["GW210101_120000", "second"]
    assert stored.events["n_samples"].values.tolist() == [6, 1]
    assert stored.n_generated == s.N_GENERATED
    assert stored.fingerprint == "316051085ad42cee35f383ee3d89bfc49a08d5ed5367fc9b2cd8cf65e248a9ca"
    assert "euclidean" in stored.describe()


def test_the_fingerprint_follows_the_likelihood(catalog):
    assert replace(catalog, provenance={"by": "me"}).fingerprint == catalog.fingerprint
    others = [
        catalog,
        changed(catalog, "samples", "distance", 5, 100.0),
        changed(catalog, "injections", "a_1", 5, 0.5),
        replace(catalog, n_generated=1e6),
        catalog.select_events(["event-0"]),
    ]
    assert len({other.fingerprint for other in others}) == len(others)


@pytest.mark.parametrize(
    ("table", "column", "value", "message"),
    [
        ("samples", "distance", np.nan, "Event event-2: column 'distance'"),
        ("samples", "log_reference", np.inf, "Event event-2: column 'log_reference'"),
        ("samples", "m2_det", 0, "Event event-2: column 'm2_det'"),
        ("samples", "m2_det", 900, "Event event-2: column 'm2_det' exceeds"),
        ("samples", "a_1", np.nan, "Event event-2: column 'a_1'.* row 3"),
        ("samples", "cos_tilt_2", -1.1, "Event event-2: column 'cos_tilt_2'"),
        ("injections", "m1_det", -1, "Injections: column 'm1_det'"),
    ],
)
def test_bad_values_are_refused_by_name(catalog, table, column, value, message):
    with pytest.raises(PysirenError, match=message):
        changed(catalog, table, column, 63, value)


def test_inconsistent_parts_are_refused(catalog):
    for change, message in [
        ({"samples": catalog.samples.isel(sample=slice(5))}, "adds up to 68"),
        ({"samples": catalog.samples.drop_vars("distance")}, "no column 'distance'"),
        ({"events": catalog.events.assign_coords(event=["a", "b", "a"])}, "twice: a"),
        ({"injections": catalog.injections.isel(injection=slice(0))}, "no found injections"),
        ({"n_generated": 10}, "missed injections too"),
        ({"observing_time": np.nan}, "observing_time"),
    ]:
        with pytest.raises(PysirenError, match=message):
            replace(catalog, **change)


def test_an_event_may_lack_spins_until_a_model_needs_them(catalog):
    partial = changed(catalog, "samples", "a_1", slice(61, None), np.nan)
    partial.require_columns(["a_2"])
    with pytest.raises(PysirenError, match=r"a_1, chi_eff for event-2\."):
        partial.require_columns(["a_1", "chi_eff"])
    first = s.event(0)[0].iloc[0]
    aligned = (
        first.mass_1 * first.a_1 * first.cos_tilt_1 + first.mass_2 * first.a_2 * first.cos_tilt_2
    )
    assert partial.samples["chi_eff"][0] == pytest.approx(aligned / (first.mass_1 + first.mass_2))


def test_selecting_events(catalog):
    chosen = catalog.select_events(["event-2", "event-1"])
    expected = catalog.samples["m1_det"].values[[*range(61, 68), 60]]
    assert chosen.samples["m1_det"].values.tolist() == expected.tolist()
    with pytest.raises(PysirenError, match="Did you mean 'event-2'"):
        catalog.select_events(["evnt-2"])


def test_unreadable_files(catalog, tmp_path):
    catalog.save(newer := tmp_path / "newer.nc")
    (tmp_path / "cut.nc").write_bytes(newer.read_bytes()[:20_000])
    (tmp_path / "text.nc").write_text("m1,m2")
    s.write_o3(tmp_path / "other.nc")
    with h5py.File(newer, "a") as file:
        file.attrs["format_version"] = 2
    causes = {"absent": "no catalog", "cut": "truncated", "newer": "Upgrade"}
    for name, cause in (causes | dict.fromkeys(["text", "other"], "not a pysiren catalog")).items():
        with pytest.raises(PysirenError, match=cause) as error:
            pysiren.load_catalog(tmp_path / f"{name}.nc")
        assert f"{name}.nc" in str(error.value)


def test_gwtc3_lite(gwtc3, shared):
    listed = np.genfromtxt(shared / "data/event-lists.csv", None, delimiter=",", names=True)
    assert gwtc3.names == listed["name"].tolist()
    assert gwtc3.events["snr"].values.tolist() == listed["snr"].tolist()
    assert (gwtc3.samples.sizes["sample"], gwtc3.injections.sizes["injection"]) == (69_000, 86_621)
    # The LVK's local rate of binary black holes is 17 (+10, −7) per Gpc³ and year.
    assert 10 < 69 / plain.sensitive_volume_time(gwtc3, "peak", POINTS["peak"]) < 27
