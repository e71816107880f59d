"""`data` against a loopback server that redirects, throttles and truncates."""

import hashlib
import json
import logging
import shutil
import socket
import threading
from collections import Counter
from email.utils import formatdate
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
import synthetic as s

import pysiren
from pysiren import PysirenError
from pysiren.archives import datasets, download
from pysiren.archives.download import Remote
from pysiren.catalogs.recipe_files import cosmology_labels, gwtc3_events, recipes
from pysiren.cli import main

EARLY = ["GW150914_095045", "GW190413_052954", "GW200316_215756"]  # SNR 24.4, 8.5 and 10.08
O4A = {
    "GW230518_125908": {"far": 1e-5, "mass_2_source": 9.0},  # before the run
    "GW230529_181500": {"far": 1e-5, "mass_2_source": 1.4},
    "GW230601_224134": {"far": 0.5, "mass_2_source": 40.0},
    "GW230630_070659": {"far": 0.4, "mass_2_source": None},
    "GW230702_000001": {"far": 3.0, "mass_2_source": None},
}
XPHM, SPIN_TAYLOR = "C01:IMRPhenomXPHM", "C00:IMRPhenomXPHM-SpinTaylor"
# Some of the LVK's spectral sirens: each kind of label, and one whose FAR is rounded to 0.25/yr.
SIRENS = {
    "GW150914_095045": XPHM,
    "GW190425_081805": "C01:IMRPhenomPv2_NRTidal:HighSpin",
    "GW191127_050227": XPHM,
    "GW200115_042309": "C01:IMRPhenomXPHM:HighSpin",
    "GW230529_181500": "C00:IMRPhenomXPHM:HighSpin",
    "GW230601_224134": SPIN_TAYLOR,
    "GW240925_005809": "C01:IMRPhenomXPHM-SpinTaylor",
    "GW250119_190238": SPIN_TAYLOR,
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        archive, path = self.server, unquote(self.path)
        if not self.headers["User-Agent"].startswith("pysiren/"):
            return self.reply(403)
        if not path.startswith("/moved"):
            return self.reply(302, {"Location": f"/moved{self.path}"})
        path = path.removeprefix("/moved")
        if path not in archive.documents:
            return self.reply(404)
        if archive.count_request() < 0:
            return self.reply(429, archive.limits())
        fault = archive.faults[path].pop(0) if archive.faults.get(path) else None
        if isinstance(fault, tuple):
            return self.reply(*fault)
        content = archive.documents[path]
        start = 0 if fault == "no range" else int(self.headers.get("Range", "bytes=0-")[6:-1])
        content = content[::-1] if fault == "corrupt" else content[start:]
        sent = content[: len(content) // 2] if fault in ("cut", "cut, no length") else content
        archive.sent[path] += len(sent)
        length = {} if fault == "cut, no length" else {"Content-Length": len(content)}
        return self.reply(206 if start else 200, length | archive.limits(), sent)

    def reply(self, status, headers=None, content=b""):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


class Archive(ThreadingHTTPServer):
    """Has Zenodo's `quota` of requests a minute, on a clock that only `waits` advance."""

    quota = 60

    def time(self):
        return 1e9 + sum(self.waits)

    def minute(self):
        return int(sum(self.waits) // 60)

    def count_request(self):
        self.requests[self.minute()] += 1
        return self.quota - self.requests[self.minute()]

    def limits(self):
        reset = 10**9 + 60 * (self.minute() + 1)
        return {
            "X-RateLimit-Limit": self.quota,
            "X-RateLimit-Remaining": max(self.quota - self.requests[self.minute()], 0),
            "X-RateLimit-Reset": reset,
            "Retry-After": round(reset - self.time()),
        }

    def publish(self, root):
        """Serve each folder as the record of that number."""
        for folder in root.iterdir():
            record, listing = f"/api/records/{folder.name}", []
            for path in folder.iterdir():
                content = self.documents[f"{record}/files/{path.name}/content"] = path.read_bytes()
                checksum = f"md5:{hashlib.md5(content).hexdigest()}"
                listing.append({"key": path.name, "size": len(content), "checksum": checksum})
            self.documents[record] = json.dumps({"files": listing}).encode()


@pytest.fixture
def archive(monkeypatch, tmp_path):
    """Serves `documents` by path; `faults` lists what goes wrong with successive requests."""
    with Archive(("127.0.0.1", 0), Handler) as server:
        server.documents, server.faults, server.sent, server.waits = {}, {}, Counter(), []
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", Counter()
        for name in ("ZENODO", "GWOSC", "GITHUB"):
            monkeypatch.setenv(f"PYSIREN_{name}_URL", server.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("PYSIREN_CACHE", str(tmp_path))
        clock = SimpleNamespace(sleep=server.waits.append, time=server.time)
        monkeypatch.setattr(download, "time", clock)
        monkeypatch.setattr(download, "_reached", set())
        monkeypatch.setattr(download, "_closed_until", {})
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def in_record(root, record, name):
    (root / str(record)).mkdir(parents=True, exist_ok=True)
    return root / str(record) / name


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder for each record, with small files under the releases' names."""
    root = tmp_path_factory.mktemp("records")
    place = partial(in_record, root)
    for i, name in enumerate(EARLY):
        record, release = (8177023, "GWTC3p0") if name > "GW1910" else (6513631, "GWTC2p1")
        for kind, samples in zip(("nocosmo", "cosmo"), s.event(i), strict=True):
            path = place(record, f"IGWN-{release}-v2-{name}_PEDataRelease_mixed_{kind}.h5")
            s.write_pesummary(path, {"C01:Mixed": samples})
    prior = {
        "C00:IMRPhenomXPHM-SpinTaylor": {
            "luminosity_distance": s.source_frame_string("'Planck15_LAL'")
        }
    }
    for i, (record, name) in enumerate(
        [
            (17602505, "4p0-38214bd95_724-GW230601_224134"),
            (20275769, "4p1-1_5-GW230601_224134"),
            (20348005, "5p0-2_25-GW240501_033534"),
            (20348006, "5p0-2_25-GW241011_233835"),
        ],
        3,
    ):
        path = place(record, f"IGWN-GWTC{name}-combined_PEDataRelease.hdf5")
        s.write_pesummary(path, dict.fromkeys(prior, s.event(i)[1]), prior)
    name = "o1+o2+o3_bbhpop_real+semianalytic-LIGO-T2100377-v2.hdf5"
    s.write_o3(place(7890398, name), early_runs=True)
    s.write_icarogw(place(5645777, "O1_O2_O3_det_frame_SNR9.inj"))
    s.write_gwtc4(place(16740128, "mixture-semi_o1_o2-real_o3_o4a-cartesian_spins_1UTC.hdf"))
    s.write_gwtc4(
        place(19500052, "mixture-semi_o1_o2-real_o3_o4a_o4b-cartesian_spins_1UTC-clipped.hdf"),
        runs=("o3", "o4a", "o4b"),
    )
    return root


@pytest.fixture
def zenodo(archive, released, monkeypatch):
    monkeypatch.setattr(datasets, "gwtc3_events", lambda: gwtc3_events().loc[EARLY])
    archive.publish(released)
    o4b = dict.fromkeys(["GW240501_033534", "GW241011_233834"], O4A["GW230601_224134"])
    for catalog, listed in {"GWTC-4.0": O4A, "GWTC-4.1": O4A, "GWTC-5.0": o4b}.items():
        entries = {f"{e}-v1": {"commonName": e, "version": 1, **v} for e, v in listed.items()}
        archive.documents[f"/eventapi/json/{catalog}/"] = json.dumps({"events": entries}).encode()
    return archive


def served(archive, faults):
    content = archive.documents["/a+b"] = bytes(range(256)) * 1024
    archive.faults["/a+b"] = list(faults)
    checksum = f"sha256:{hashlib.sha256(content).hexdigest()}"
    return Remote("a+b", f"{archive.url}/a%2Bb", len(content), checksum), content


@pytest.mark.parametrize(
    ("faults", "copies_sent"),
    [
        (["cut", "cut", (503, {}), "cut"], 1),
        (["cut, no length"], 1),
        (["cut", "no range"], 1.5),
        (["corrupt"], 2),
        ([(403, {})] * 3 + ["cut"] + [(403, {})] * 20 + ["cut"] + [(504, {})] * 20, 1),
        (["cut"] + [(502, {})] * 20, 1),
    ],
)
def test_a_download_survives(archive, tmp_path, faults, copies_sent):
    remote, content = served(archive, faults)
    for _ in range(2):
        download.download(remote, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == content
    assert archive.sent["/a+b"] == copies_sent * len(content)


def test_an_outage_is_waited_out_but_not_a_server_that_was_never_there(archive, tmp_path):
    download.download(served(archive, [(503, {})] * 25)[0], tmp_path / "file")
    assert sum(archive.waits) > 3600
    archive.waits.clear()
    with socket.socket() as closed:  # bound, so that nothing else can listen there
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(PysirenError, match="ConnectionError"):
            download.fetch(f"http://127.0.0.1:{closed.getsockname()[1]}/")
    assert sum(archive.waits) < 20


def test_throttling_is_honoured(archive, tmp_path):
    headers = [
        {"Retry-After": 7},
        {"Retry-After": formatdate(1e9 + 7 + 30, usegmt=True)},
        {"X-RateLimit-Reset": 10**9 + 7 + 30 + 45},
        {},
    ]
    download.download(served(archive, [(429, h) for h in headers])[0], tmp_path / "file")
    assert archive.waits == [7, 30, 45, 60]


def test_a_quota_is_used_in_full_but_never_exceeded(archive):
    url, archive.quota = served(archive, [])[0].url, 3
    for _ in range(7):
        download.fetch(url)
    assert archive.requests == {0: 3, 1: 3, 2: 1}


@pytest.mark.parametrize(
    ("faults", "cause"),
    [(["corrupt"] * 2, "checksum"), ([(503, {})] * 99, "HTTP 503"), ([(403, {})] * 99, "HTTP 403")],
)
def test_a_failed_download_leaves_no_file(archive, tmp_path, faults, cause):
    with pytest.raises(PysirenError, match=cause):
        download.download(served(archive, faults)[0], tmp_path / "file")
    assert not (tmp_path / "file").exists()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gwtc3", EARLY),
        ("gwtc3-snr11", EARLY[:1]),
        ("gwtc3-snr10", EARLY[::2]),
        ("gwtc4", [*EARLY, "GW230601_224134"]),
        ("gwtc5", [*EARLY, "GW230601_224134", "GW240501_033534", "GW241011_233834"]),
    ],
)
def test_recipes(zenodo, released, name, expected, caplog):
    for path in zenodo.documents:
        zenodo.faults[path] = [(429, {"Retry-After": 2}), "cut"]
    with caplog.at_level(logging.INFO):
        catalog = pysiren.data(name)
    assert catalog.names == expected
    assert set(catalog.events["distance_prior"].values[: len(set(expected) & {*EARLY})]) == {
        "euclidean"
    }
    assert caplog.text.index(f"B in {len(expected) + 1} files") < caplog.text.index("[1/")
    assert catalog.record.accepted == ["spinless-injections"] * ("snr" in name)
    if name in ("gwtc4", "gwtc5"):
        assert catalog.provenance["left_out"].keys() == O4A.keys() - set(expected)
    zenodo.sent.clear()
    assert pysiren.data(name).fingerprint == catalog.fingerprint
    assert pysiren.data(name, source=released).fingerprint == catalog.fingerprint
    assert not zenodo.sent


def publish_sirens(archive, root, labels):
    """Files in which only the right label holds the right samples. Returns those samples, as
    they would be under the Euclidean prior."""
    place, right = partial(in_record, root), {}
    for i, (name, label) in enumerate(labels.items()):
        sets = s.event(i % 30)
        scale = 1.5 / sets[0]["mass_2_source"].median() if "HighSpin" in label else 1 + i / 1e4
        for samples in sets:
            samples[["mass_1", "mass_2", "mass_1_source", "mass_2_source"]] *= scale
        right[name], others = sets[0], [f"{label[:3]}:Mixed", label.replace("High", "Low")]
        if name < "GW23":
            record, release = (8177023, "3p0") if name > "GW1911" else (6513631, "2p1")
            file = f"IGWN-GWTC{release}-v2-{name}_PEDataRelease_mixed_nocosmo.h5"
            samples, prior = sets[0], s.EUCLIDEAN
        else:
            late = 20291740 if name > "GW25" else 20276106
            record, release = (late, "5p0-59d160a18") if name > "GW2402" else (17602505, "4p0-1")
            file = f"IGWN-GWTC{release}_25-{name}-combined_PEDataRelease.hdf5"
            samples, prior = sets[1], s.source_frame_string("'Planck15_LAL'")
        analyses = dict.fromkeys(others, samples[:20]) | {label: samples}
        s.write_pesummary(place(record, file), analyses, {label: {"luminosity_distance": prior}})
    x = s.injections()
    x = x.assign(mass1_source=x["mass1_source"] - 1, mass2_source=x["mass2_source"] - 1)
    start = "mixture-semi_o1_o2-real_o3_o4a"
    s.write_gwtc4(place(16740128, f"{start}-cartesian_spins_1UTC.hdf"), x)
    name = f"{start}_o4b-polar_spins_1UTC-clipped.hdf"
    s.write_gwtc4(place(19500052, name), x, polar=True, runs=("o3", "o4a", "o4b"))
    archive.publish(root)
    return right


@pytest.fixture
def all_sirens(shared):
    """The independent list, with the labels that it leaves blank filled in."""
    table = pd.read_csv(shared / "data/cosmology-events.csv", index_col="name")
    usual = pd.Series(np.where(table["run"] < "O4", XPHM, SPIN_TAYLOR), table.index)
    return table.assign(label=table["label"].fillna(usual))


@pytest.mark.parametrize(("release", "count"), [("gwtc4", 141), ("gwtc5", 235)])
def test_the_shipped_sirens_are_the_lvks(all_sirens, release, count):
    labels = cosmology_labels(recipes()[f"{release}-cosmology"]["runs"])
    assert labels == all_sirens.query(f"in_{release} == 1")["label"].to_dict()
    assert len(labels) == count


@pytest.fixture
def few_sirens(monkeypatch):
    def few(runs):
        return {name: label for name, label in cosmology_labels(runs).items() if name in SIRENS}

    monkeypatch.setattr(datasets, "cosmology_labels", few)
    return pd.DataFrame({"label": SIRENS})


@pytest.mark.parametrize("sirens", ["few", pytest.param("all", marks=pytest.mark.study)])
def test_the_cosmology_sets(archive, tmp_path, request, sirens):
    labels = request.getfixturevalue(f"{sirens}_sirens")["label"].to_dict()
    right = publish_sirens(archive, tmp_path / "records", labels)
    for path in archive.documents:
        archive.faults[path] = [(429, {"Retry-After": 2}), "cut"]
    x = s.injections()
    found = x[np.where(x["semianalytic"], x["snr"] > 10, x["far"] < 0.25)]
    found = found.query("(mass1_source > 3 or a_1 <= 0.4) and (mass2_source > 3 or a_2 <= 0.4)")
    for name, end in (("gwtc4-cosmology", "GW2402"), ("gwtc5-cosmology", "GW26")):
        catalog, expected = pysiren.data(name), {e: v for e, v in labels.items() if e < end}
        assert catalog.events["label"].to_series().to_dict() == expected
        np.testing.assert_allclose(catalog.injections["distance"], found["distance"])
        assert not catalog.record.accepted
        # With each prior undone, the samples give the averages that the Euclidean ones do.
        x = catalog.samples.to_pandas()
        weights = x["distance"] ** 2 / np.exp(x["log_reference"])
        event = np.repeat(catalog.names, catalog.events["n_samples"])
        np.testing.assert_allclose(
            (weights * x["m1_det"] * x["distance"]).groupby(event).mean(),
            [(right[e]["mass_1"] * right[e]["luminosity_distance"]).mean() for e in expected],
            rtol=1e-5,
        )
    assert not any(archive.faults.values())
    assert max(archive.requests.values()) <= archive.quota
    assert not [*(tmp_path / "downloads").rglob("*.h5"), *(tmp_path / "downloads").rglob("*.hdf*5")]


def test_a_cosmology_set_takes_the_users_choices(archive, tmp_path, few_sirens):
    publish_sirens(archive, tmp_path / "records", SIRENS)
    light = ["GW190425", "GW200115", "GW230529"]
    options = {"exclude": light, "label": {"GW150914": "Mixed"}, "samples": 50}
    catalog = pysiren.data("gwtc4-cosmology", tmp_path / "records", **options)
    assert catalog.events["label"].values.tolist() == ["C01:Mixed", XPHM, SPIN_TAYLOR]
    assert catalog.events["n_samples"].values.tolist() == [20, 50, 50]
    assert "from 290 samples to 120" in catalog.record.thinned
    assert not archive.requests


def test_unreadable_files_do_not_pile_up(archive, tmp_path, few_sirens):
    publish_sirens(archive, tmp_path / "records", SIRENS)
    with pytest.raises(PysirenError, match=r"(?s)no analysis SEOB.*Stopped"):
        pysiren.data("gwtc4-cosmology", label="SEOB")
    assert len([path for path in archive.sent if "IGWN" in path]) == 3
    pysiren.data("gwtc4-cosmology", exclude=list(SIRENS)[3:6])
    assert all(count == len(archive.documents[path]) for path, count in archive.sent.items())
    assert not [*(tmp_path / "downloads").rglob("*.h5")]


@pytest.mark.parametrize("flags", [[], ["--discard-raw"]])
def test_raw_files_are_dropped_one_by_one(zenodo, tmp_path, monkeypatch, flags):
    held, real = [], download._continue

    def counting(remote, part):
        held.append(len([p for p in (tmp_path / "c").rglob("*") if p.suffix in (".h5", ".hdf5")]))
        real(remote, part)

    monkeypatch.setattr(download, "_continue", counting)
    last = next(path for path in zenodo.documents if EARLY[2] in path and "nocosmo" in path)
    zenodo.faults[last] = [(404, {})]
    command = ["data", "gwtc3", *flags, f"--cache={tmp_path}/c", f"--output={tmp_path}/x.nc"]
    assert (main(command), main(command)) == (1, 0)
    assert pysiren.load_catalog(tmp_path / "x.nc").names == EARLY
    assert held == [0] * 5
    assert not [*(tmp_path / "c").rglob("*.h5"), *(tmp_path / "c").rglob("*.hdf5")]
    assert all(count == len(zenodo.documents[path]) for path, count in zenodo.sent.items())


def test_files_in_the_cache_are_never_deleted_or_replaced(zenodo, released, tmp_path):
    published, changed = sorted(released.glob("6513631/*_nocosmo.h5"))
    (cache := tmp_path / "mine").mkdir()
    shutil.copy(published, cache)
    (cache / changed.name).write_text("edited")
    command = ["data", "gwtc3", "--keep-raw", f"--cache={cache}", f"--output={tmp_path}/x.nc"]
    assert main(command) == 1  # which has kept the injections
    before = {path: path.read_bytes() for path in cache.glob("*.h*5")}
    assert pysiren.data("gwtc3", cache=cache, far=0.9).names == EARLY
    assert {path: path.read_bytes() for path in cache.glob("*.h*5")} == before
    assert len(before) == 3 and before[cache / changed.name] == b"edited"
    assert not any(published.name in path for path in zenodo.sent)


def test_a_folder_of_ones_own(zenodo, released, tmp_path):
    folder = shutil.copytree(released, tmp_path / "mine")
    next(folder.rglob(f"*{EARLY[0]}*_nocosmo.h5")).unlink()
    for path in folder.rglob(f"*{EARLY[1]}*"):
        path.unlink()
    with pytest.raises(PysirenError, match=f"{EARLY[1]}.*--exclude"):
        pysiren.data("gwtc3", folder)
    before = sorted(folder.rglob("*"))
    catalog = pysiren.data("gwtc3", folder, exclude=[EARLY[1]], discard_raw=True)
    assert catalog.events["distance_prior"].values.tolist() == [
        "source-frame:Planck15_LAL",
        "euclidean",
    ]
    assert sorted(folder.rglob("*")) == before
    assert not zenodo.sent


def test_a_full_disk_is_noticed_first(zenodo, released, monkeypatch):
    largest = next(released.glob("7890398/*")).stat().st_size
    disk = SimpleNamespace(free=largest - 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: disk)
    with pytest.raises(PysirenError, match=r"needs .* --cache"):
        pysiren.data("gwtc3")
    disk.free = 1.05 * largest
    with pytest.raises(PysirenError, match="--keep-raw"):
        pysiren.data("gwtc3", discard_raw=False)
    assert not any("content" in path for path in zenodo.sent)
    assert pysiren.data("gwtc3").names == EARLY


def test_gwtc3_lite_downloads(archive, shared, gwtc3):
    for file in recipes()["gwtc3-lite"]["files"].values():
        name = file["path"].rpartition("/")[2]
        archive.documents[f"/{file['path']}"] = (shared / "data/gwtc3-lite" / name).read_bytes()
        archive.faults[f"/{file['path']}"] = ["cut"]
    assert pysiren.data("gwtc3-lite").fingerprint == gwtc3.fingerprint
    archive.documents.clear()
    assert pysiren.data("gwtc3-lite", samples=10).samples.sizes["sample"] == 690


def test_refusals(archive, tmp_path):
    (tmp_path / recipes()["gwtc3-lite"]["files"]["events"]["path"].rpartition("/")[2]).write_text(
        "x"
    )
    for name, options, cause in [
        ("gwtc3-light", {}, "Did you mean 'gwtc3-lite'"),
        ("gwtc3-lite", {"source": tmp_path}, "is not the published file"),
        ("gwtc3-lite", {"snr": 11}, "cannot follow"),
        ("gwtc3", {"far": 2}, "has only the events"),
        ("gwtc4-cosmology", {"far": 0.1}, "listed by name"),
        ("gwtc5-cosmology", {"samples": 1}, "samples: .* 2, not 1"),
        ("gwtc3", {}, "records/6513631: HTTP 404"),
    ]:
        with pytest.raises(PysirenError, match=cause):
            pysiren.data(name, **options)
