"""Selection, bad files and the command line."""

import json
import os
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
import synthetic as s
from hypothesis import given, settings
from hypothesis import strategies as st

from pysiren import PysirenError
from pysiren.catalogs.recipe_files import gwtc3_events
from pysiren.cli import main
from pysiren.readers import fields

SAMPLES = s.event(0)[0]


def events(*names):
    return {name: SAMPLES.assign(mass_1=SAMPLES["mass_1"] + i / 10) for i, name in enumerate(names)}


def prepare(events, injections=None, **options):
    injections = s.plain_table() if injections is None else injections
    return s.prepare(events, injections, distance_prior="euclidean", **options)


@settings(max_examples=15)
@given(far=st.floats(1e-3, 20), snr=st.none() | st.floats(7, 13))
def test_events_and_injections_pass_one_threshold(far, snr):
    listed = pd.DataFrame({"name": [*"abcd"], "FAR": [1e-5, 0.1, 2, 1e-5], "SNR": [20, 12, 9, 8]})
    catalog = prepare(events(*"abcd"), event_list=listed, far=far, snr=snr)
    passes = (listed["FAR"] < far) & (listed["SNR"] >= (snr or 0))
    assert catalog.names == listed["name"][passes].tolist()
    assert [*catalog.provenance["left_out"]] == listed["name"][~passes].tolist()
    x = s.injections()
    found = x["distance"][(x["far"] < far) & (x["snr"] >= (snr or 0))]
    assert catalog.injections["distance"].values.tolist() == found.tolist()


@pytest.mark.parametrize("write", [s.write_gwtc4, lambda path: s.write_o3(path, early_runs=True)])
def test_semianalytic_injections_are_cut_on_snr(write, tmp_path):
    x, path = s.injections(), write(tmp_path / "i.h5")
    for cuts, searched, semianalytic in [
        ({"far": 0.01}, x["far"] < 0.01, x["snr"] > 10),
        ({"far": 0.25, "snr": 12}, x["snr"] > 12, x["snr"] > 12),
    ]:
        catalog = prepare(events("a"), path, preselected=True, **cuts)
        found = np.where(x["semianalytic"], semianalytic, searched)
        np.testing.assert_allclose(catalog.injections["m1_det"], x["m1_det"][found])


@pytest.mark.parametrize(
    ("name", "column"), [("gwtc3", "in_69"), ("gwtc3-snr11", "in_42"), ("gwtc3-snr10", "in_snr10")]
)
def test_named_lists(name, column, shared):
    listed = pd.read_csv(shared / "data" / "event-lists.csv")
    catalog = prepare(events(*listed["name"], "GW190814"), event_list=name)
    assert catalog.names == listed["name"][listed[column] == 1].tolist()
    assert len(catalog.provenance["left_out"]) == 70 - len(catalog.names)


def test_listed_events_are_never_silently_absent():
    loud = gwtc3_events().query("snr > 11").index
    with pytest.raises(PysirenError, match="no samples: GW150914_095045"):
        prepare(events(*loud[1:]), event_list="gwtc3-snr11")
    catalog = prepare(events(*loud[1:]), event_list="gwtc3-snr11", exclude=["GW150914"])
    assert (len(catalog.names), catalog.threshold) == (41, "FAR < 0.25/yr and SNR ≥ 11")
    with pytest.raises(PysirenError, match="has only the events with"):
        prepare(events(*loud), event_list="gwtc3-snr11", snr=10)


@pytest.mark.parametrize("content", ["GW210101\nGW210102\n", "Event;Note\ngw210101;x\nGW210102;\n"])
def test_event_list_files(tmp_path, content):
    (tmp_path / "list.txt").write_text(content)
    catalog = prepare(
        events("GW210101", "GW210102_010101", "other"), event_list=tmp_path / "list.txt"
    )
    assert catalog.names == ["GW210101", "GW210102_010101"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"far": 0.25},
        {"snr": 11},
        {"event_list": ["mine"]},
        {"event_list": pd.DataFrame({"name": ["mine"], "snr": [12]})},
        {"injections": s.plain_table().query("far < 1").drop(columns=["far", "snr"])},
    ],
)
def test_events_of_unknown_significance_need_the_users_word(options):
    with pytest.raises(PysirenError, match=r"mine.*--preselected"):
        prepare(events("mine"), preselected=False, **options)
    assert "on the user's word: mine" in prepare(events("mine"), **options).describe()


def test_the_users_word_does_not_keep_an_event_that_is_known_to_fail():
    assert prepare(events("mine", "GW200322_091133")).names == ["mine"]


def test_a_table_may_flag_its_found_injections():
    table = s.plain_table()
    flagged = table.assign(Found=table["far"] < 1, log_far=np.log(table["far"])).drop(columns="far")
    assert prepare(events("a"), flagged).fingerprint == prepare(events("a")).fingerprint


def test_the_mass_rule(caplog):
    both = events("heavy") | {"light": SAMPLES.assign(mass_2=2.9)}
    assert prepare(both).names == ["heavy"]
    assert "Left out 1" in caplog.text
    assert prepare(both, min_mass=2).names == ["heavy", "light"]


def test_cuts_that_the_injections_cannot_follow(tmp_path):
    table, icarogw = s.plain_table(), s.write_icarogw(tmp_path / "i.inj")
    for injections, cuts, cause in [
        (table.drop(columns="snr"), {"snr": 11}, "no SNR"),
        (table.drop(columns="far"), {}, "no false-alarm rates"),
        (table.query("far < 0.1"), {"far": 10}, "already cut at FAR 0.09"),
        (icarogw, {}, "no false-alarm rates. Cut on SNR"),
        (icarogw, {"snr": 7}, "already cut at SNR 9"),
    ]:
        with pytest.raises(PysirenError, match=f"cannot follow.*{cause}"):
            prepare(events("a"), injections, preselected=True, **cuts)
    assert (
        prepare(events("a"), table.query("far < 1")).fingerprint == prepare(events("a")).fingerprint
    )


@pytest.mark.parametrize(
    "names",
    [
        ("GW150914", "GW150914_095045"),
        ("GW190521_030229", "gw190521"),
        ("GW210101", "GW210101_120000"),
    ],
)
def test_an_event_given_twice(names):
    with pytest.raises(PysirenError, match="given twice"):
        prepare(events(*names))


def test_events_of_one_day_differ_but_copies_do_not():
    assert prepare(events("GW190521", "GW190521_074359")).names[0] == "GW190521_030229"
    with pytest.raises(PysirenError, match="Event a and Event b hold the same samples"):
        prepare({"a": SAMPLES, "b": SAMPLES[::-1]})


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 + 7])
    return path


def edited(path, dataset, rows):
    with h5py.File(path, "a") as file:
        values = file.pop(dataset)[()]
        if rows:
            file[dataset] = values[rows]
    return path


def written(path, content):
    path.write_bytes(content)
    return path


def bilby_json(path, **columns):
    content = SAMPLES.to_dict("list") | columns
    return written(path, json.dumps({"posterior": {"content": content}}).encode())


@pytest.mark.parametrize(
    ("ending", "write", "cause"),
    [
        ("h5", lambda p: p, "no such file"),
        ("h5", lambda p: cut(s.write_gwtc1(p, SAMPLES)), "truncated"),
        ("h5", lambda p: written(p, b"<html>Not found</html>"), "not an HDF5 file"),
        ("h5", s.write_o3, "looks like injections"),
        (
            "h5",
            lambda p: s.write_pesummary(p, {"a": SAMPLES[["mass_1", "mass_2"]]}),
            "luminosity_d",
        ),
        ("h5", lambda p: s.write_pesummary(p, {"a": SAMPLES[:0]}), "empty"),
        ("json", lambda p: cut(bilby_json(p)), "truncated"),
        ("json.gz", lambda p: cut(s.write_pesummary(p, {"a": SAMPLES})), "truncated"),
        ("json", lambda p: written(p, b"[1, 2]"), "no posterior samples"),
        ("json", lambda p: bilby_json(p, mass_2=[1.0]), "unequal length"),
        ("json", lambda p: bilby_json(p, a_1=["None", *SAMPLES["a_1"][1:]]), "'a_1'.*nan in row 1"),
        ("csv", lambda p: cut(s.write_table(p, SAMPLES)), "cut short"),
        ("csv", lambda p: s.write_table(p, SAMPLES[["mass_1", "a_1"]]), "missing column 'mass_2'"),
        ("csv", lambda p: s.write_table(p, SAMPLES.assign(mass_2="")), "'mass_2'.*nan"),
        (
            "csv",
            lambda p: s.write_table(p, SAMPLES.assign(mass_2="30 Msun")),
            "'30 Msun' in row 1",
        ),
        ("csv", lambda p: s.write_table(p, SAMPLES.assign(luminosity_distance=0.4)), "in Mpc"),
        ("csv", lambda p: s.write_table(p, SAMPLES.assign(MASS_1=1)), "more than once"),
        ("csv", lambda p: s.write_table(p, SAMPLES.filter(regex="source|dist")), "--cosmology"),
    ],
)
def test_a_bad_event_file_is_named_with_its_cause(tmp_path, ending, write, cause):
    with pytest.raises(PysirenError, match=rf"bad\.{ending}.*{cause}"):
        prepare([s.event(1)[0], write(tmp_path / f"bad.{ending}")])


class RunsCode:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return os.mkdir, (str(self.marker),)


@pytest.mark.parametrize(
    ("ending", "write", "cause"),
    [
        ("h5", lambda p: cut(s.write_gwtc4(p)), "truncated"),
        ("h5", lambda p: s.write_gwtc1(p, SAMPLES), "no table of injections"),
        ("h5", lambda p: edited(s.write_o3(p), "injections/spin2y", None), "column 'spin2y'"),
        ("h5", lambda p: edited(s.write_o3(p), "injections/redshift", slice(9)), "unequal length"),
        (
            "h5",
            lambda p: s.write_o3(p, s.injections().eval("distance = 1.1 * distance")),
            "cosmology",
        ),
        ("inj", lambda p: cut(s.write_icarogw(p)), "truncated"),
        ("inj", lambda p: written(p, pickle.dumps({"m1": np.ones(3)})), "It has: m1"),
        ("inj", lambda p: written(p, pickle.dumps([np.ones(3)])), "does not hold"),
        ("inj", lambda p: written(p, pickle.dumps(RunsCode(p.parent / "ran"))), "could run code"),
        ("csv", lambda p: s.write_table(p, SAMPLES), "draw density"),
        ("csv", lambda p: s.write_table(p, s.plain_table().drop(columns="a_2")), "spin columns"),
        ("csv", lambda p: s.write_table(p, s.plain_table().assign(draw_density=0)), "draw_density"),
        ("csv", lambda p: s.write_table(p, s.plain_table().iloc[:, :-2]), "--n-generated"),
    ],
)
def test_a_bad_injection_file_is_named_with_its_cause(tmp_path, ending, write, cause):
    with pytest.raises(PysirenError, match=rf"bad\.{ending}.*{cause}"):
        prepare(events("a"), write(tmp_path / f"bad.{ending}"))
    assert not (tmp_path / "ran").exists()


def test_json_beyond_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(fields, "MAX_JSON_BYTES", 5000)
    with pytest.raises(PysirenError, match="Convert this one to HDF5"):
        prepare([s.write_pesummary(tmp_path / "x.json.gz", {"a": SAMPLES})])


def test_columns_that_are_not_needed_are_not_read(tmp_path):
    path = s.write_o3(tmp_path / "i.h5")
    with h5py.File(path, "a") as file:
        file["injections/declination"] = h5py.ExternalLink("absent.h5", "/")
    samples = SAMPLES.assign(redshift="unknown", mass_1_source=None)
    assert prepare([samples], path).names == ["event-1"]


def test_command_line(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    s.write_table(tmp_path / "a.csv", SAMPLES)
    s.write_table(tmp_path / "b.dat", s.event(1)[0], sep=" ")
    s.write_table(tmp_path / "i.csv", s.plain_table().iloc[:, :-2])
    command = "prepare a.csv GW150914=b.dat --injections i.csv --n-generated 1e5 --observing-time 2"
    command = [*command.split(), "--preselected", "-o", "c.nc"]
    assert main(command) == 1
    assert capsys.readouterr().err.count("--distance-prior") == 2
    assert not (tmp_path / "c.nc").exists()

    assert main([*command, "--distance-prior=euclidean", "--distance-prior=a=source-frame"]) == 0
    table = capsys.readouterr().out.removesuffix("Wrote c.nc.\n")
    rows = [line.split() for line in table.splitlines()]
    assert rows[1][:5] == ["a", "60", "-", "-", "source-frame:Planck15_LAL"]
    assert rows[2][:5] == ["GW150914_095045", "60", "1e-07", "24.4", "euclidean"]
    assert main(["events", "c.nc"]) == 0
    assert capsys.readouterr().out == table
