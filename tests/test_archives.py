"""`data` against a loopback server that redirects, throttles and truncates."""

import hashlib
import json
import logging
import shutil
import socket
import threading
from collections import Counter
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
import synthetic as s

import pysiren
from pysiren import PysirenError
from pysiren.archives import datasets, download
from pysiren.archives.download import Remote
from pysiren.catalogs.recipe_files import gwtc3_events, recipes
from pysiren.cli import main

EARLY = ["GW150914_095045", "GW190413_052954", "GW200316_215756"]  # SNR 24.4, 8.5 and 10.08
O4A = {
    "GW230518_125908": {"far": 1e-5, "mass_2_source": 9.0},  # before the run
    "GW230529_181500": {"far": 1e-5, "mass_2_source": 1.4},
    "GW230601_224134": {"far": 0.5, "mass_2_source": 40.0},
    "GW230630_070659": {"far": 0.4, "mass_2_source": None},
    "GW230702_000001": {"far": 3.0, "mass_2_source": None},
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
        fault = archive.faults[path].pop(0) if archive.faults.get(path) else None
        if isinstance(fault, tuple):
            return self.reply(*fault)
        content = archive.documents[path]
        start = 0 if fault == "no range" else int(self.headers.get("Range", "bytes=0-")[6:-1])
        content = content[::-1] if fault == "corrupt" else content[start:]
        sent = content[: len(content) // 2] if fault in ("cut", "cut, no length") else content
        archive.sent[path] += len(sent)
        length = {} if fault == "cut, no length" else {"Content-Length": len(content)}
        return self.reply(206 if start else 200, length, sent)

    def reply(self, status, headers=None, content=b""):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


@pytest.fixture
def archive(monkeypatch, tmp_path):
    """Serves `documents` by path; `faults` lists what goes wrong with successive requests."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.documents, server.faults, server.sent, server.waits = {}, {}, Counter(), []
        server.url = f"http://127.0.0.1:{server.server_port}"
        for name in ("ZENODO", "GWOSC", "GITHUB"):
            monkeypatch.setenv(f"PYSIREN_{name}_URL", server.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("PYSIREN_CACHE", str(tmp_path))
        clock = SimpleNamespace(sleep=server.waits.append, time=lambda: 1e9)
        monkeypatch.setattr(download, "time", clock)
        monkeypatch.setattr(download, "_reached", set())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder for each record, with small files under the releases' names."""
    root = tmp_path_factory.mktemp("records")

    def place(record, name):
        (root / str(record)).mkdir(exist_ok=True)
        return root / str(record) / name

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
    for folder in released.iterdir():
        record, listing = f"/api/records/{folder.name}", []
        for path in folder.iterdir():
            content = archive.documents[f"{record}/files/{path.name}/content"] = path.read_bytes()
            checksum = f"md5:{hashlib.md5(content).hexdigest()}"
            listing.append({"key": path.name, "size": len(content), "checksum": checksum})
        archive.documents[record] = json.dumps({"files": listing}).encode()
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
        {"Retry-After": formatdate(1e9 + 30, usegmt=True)},
        {"X-RateLimit-Reset": 10**9 + 45},
        {},
    ]
    download.download(served(archive, [(429, h) for h in headers])[0], tmp_path / "file")
    assert archive.waits == [7, 30, 45, 60]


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


def test_raw_files_can_be_dropped_one_by_one(zenodo, tmp_path, monkeypatch):
    held, real = [], download._continue

    def counting(remote, part):
        held.append(len([p for p in part.parent.iterdir() if p.suffix in (".h5", ".hdf5")]))
        real(remote, part)

    monkeypatch.setattr(download, "_continue", counting)
    last = next(path for path in zenodo.documents if EARLY[2] in path and "nocosmo" in path)
    zenodo.faults[last] = [(404, {})]
    command = [
        "data",
        "gwtc3",
        "--discard-raw",
        "--cache",
        str(tmp_path / "c"),
        "-o",
        str(tmp_path / "x.nc"),
    ]
    assert (main(command), main(command)) == (1, 0)
    assert pysiren.load_catalog(tmp_path / "x.nc").names == EARLY
    assert held == [0] * 5
    assert not [*(tmp_path / "c").glob("*.h5"), *(tmp_path / "c").glob("*.hdf5")]
    assert all(count == len(zenodo.documents[path]) for path, count in zenodo.sent.items())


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


def test_a_full_disk_is_noticed_first(zenodo, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(PysirenError, match="--discard-raw"):
        pysiren.data("gwtc3")
    assert not any("content" in path for path in zenodo.sent)


def test_gwtc3_lite_downloads(archive, shared, gwtc3):
    for file in recipes()["gwtc3-lite"]["files"].values():
        name = file["path"].rpartition("/")[2]
        archive.documents[f"/{file['path']}"] = (shared / "data/gwtc3-lite" / name).read_bytes()
        archive.faults[f"/{file['path']}"] = ["cut"]
    assert pysiren.data("gwtc3-lite").fingerprint == gwtc3.fingerprint


def test_refusals(archive, tmp_path):
    (tmp_path / recipes()["gwtc3-lite"]["files"]["events"]["path"].rpartition("/")[2]).write_text(
        "x"
    )
    for name, options, cause in [
        ("gwtc3-light", {}, "Did you mean 'gwtc3-lite'"),
        ("gwtc3-lite", {"source": tmp_path}, "is not the published file"),
        ("gwtc3-lite", {"snr": 11}, "cannot follow"),
        ("gwtc3", {"far": 2}, "has only the events"),
        ("gwtc3", {}, "records/6513631: HTTP 404"),
    ]:
        with pytest.raises(PysirenError, match=cause):
            pysiren.data(name, **options)
