"""Whatever a file holds, it is read or refused: no traceback, no hang and no runaway memory."""

import copy
import io
import json
import pickle
import random
import tracemalloc
from contextlib import suppress

import h5py
import numpy as np
import pytest
import synthetic as s

from pysiren import PysirenError
from pysiren.catalogs.thresholds import Threshold
from pysiren.preparation.user_files import event_options
from pysiren.readers.events import read_event
from pysiren.readers.fields import reading
from pysiren.readers.injections import read_injections

SAMPLES = s.event(0)[0][:6].round(3)
FOUND = s.plain_table().query("far < 1")[:6].assign(run="O3")
OPTIONS = event_options(["a"], None, "euclidean")["a"]
PIECES = b"\",;|\t \n\r#%.-e0()[]{}='\\\0\xff" + b"\x80\x85\x86\x93\x94KNRabhqrstu"  # and pickle's
WORDS = [
    b"nan",
    b"inf",
    b"1e999",
    b"-1",
    b"0",
    b"None",
    b"default",
    b"mass_1",
    b"PowerLaw(",
    b'"' * 99,
]
VALUES = [None, "", "x", 0, -1.5, 10**30, np.nan, True, [], [[]], {}, {"a": {}}, [1, "a"], [{}]]
VALUES += [[[1.0, 2.0]], ["mass_1"], "Uniform(", "PowerLaw(alpha=1e999)", {"kwargs": 1}, [0.0] * 6]
PRIORS = {
    "luminosity_distance": s.source_frame_string("LambdaCDM(H0=67.9, Om0=0.306, Ode0=0.694)"),
    "chirp_mass": "Gaussian(mu=20, sigma=3)",
    "mass_ratio": "Uniform(minimum=0.1, maximum=1)",
    "chi_1": "AlignedSpin(a_prior=Uniform(minimum=0, maximum=0.9))",
}
CONFIG = "[prior-q]\nname = uniform\nmin-q = 1\nmax-q = 4\n[prior-mchirp]\nname = uniform_log10\n"
CONFIG += "[prior-comoving_volume]\nname = uniform_power_law\ndim = 1\n"
COLUMNS = SAMPLES.to_dict("list")
ROWS = {"parameter_names": list(SAMPLES), "samples": SAMPLES.to_numpy().tolist()}
DINGO = {"train_settings": {"data": {"extrinsic_prior": PRIORS}}}
BILBY = {"redshift": {"__name__": "PowerLaw", "kwargs": {"alpha": 2, "minimum": 0, "maximum": 2}}}
TREES = [  # names that start with @ are attributes in HDF5
    {"posterior": {"content": COLUMNS}, "priors": PRIORS | BILBY},
    {"posterior": COLUMNS, "priors": json.dumps(BILBY)},
    {"C01:Mixed": {"posterior_samples": ROWS, "priors": {"analytic": PRIORS}}},
    {"posterior_samples": {"run": ROWS}, "priors": {"analytic": {"run": PRIORS}}},
    {"a": {"block0_items": list(SAMPLES), "block0_values": ROWS["samples"]}},
    {"a": {"columns": list(SAMPLES), "data": ROWS["samples"]}, "b": SAMPLES.to_dict("records")},
    {"samples": COLUMNS, "@settings": str(DINGO), "@dataset_type": "gw_result"},
    {
        "samples": COLUMNS,
        "config_file": {"0": CONFIG},
        "@filetype": "posterior_file",
        "@remapped_params": [["srcmass1*(1+redshift)", "mass_1"]],
    },
    {"injections": FOUND.iloc[:, :-3].to_dict("list"), "@total_generated": 99, "time": [1.0]},
]


def mutated_bytes(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 6])):
        # Most of a long file is numbers, and its structure lies at the ends.
        start = rng.choice(
            [rng.randrange(len(content) + 1), rng.randrange(400), -rng.randrange(400)]
        )
        end = start + rng.choice([0, 1, 1, 4, 30])
        other = rng.randrange(len(content) + 1)
        content[start:end] = rng.choice(
            [b"", bytes([rng.choice(PIECES)]), rng.choice(WORDS), content[other : other + 40]]
        )
    return bytes(content)


def mutated_tree(tree, rng):
    node = tree = copy.deepcopy(tree)
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.65:
            node = node[key]
        elif isinstance(node[key], str) and rng.random() < 0.7:
            node[key] = mutated_bytes(node[key].encode(), rng).decode(errors="ignore")
            return tree
        else:
            node[key] = rng.choice(VALUES)
            return tree


def store(group, tree):
    for name, value in tree.items():
        with suppress(TypeError, ValueError):  # HDF5 cannot hold every value
            if group.name == "/config_file" and isinstance(value, str):
                group[name] = np.frombuffer(pickle.dumps(io.StringIO(value)), "S1")
            elif name.startswith("@"):
                group.attrs[name[1:]] = value
            elif isinstance(value, dict):
                store(group.create_group(name), value)
            else:
                group[name] = value


def read(path):
    """How many of the two readers accept it."""
    accepted = 0
    for reader, argument in ((read_event, OPTIONS), (read_injections, Threshold(snr=10))):
        with suppress(PysirenError), reading(path):
            table = reader(path, argument)
            assert np.isfinite(table["log_reference"]).all()
            accepted += 1
    return accepted


def fuzz(folder, seed, count):
    arrays = {name: FOUND[name].to_numpy() for name in FOUND.columns[:-1]}
    files = [
        ("csv", b"Run 3\n" + SAMPLES.to_csv(index=False).encode()),
        ("csv", SAMPLES.to_csv(sep=";", decimal=",", quoting=1).encode()),
        ("dat", b"# " + FOUND.to_csv(sep=" ", index=False).encode()),
        ("inj", s.write_icarogw(folder / "a.inj", 4, (s.LAL, "flatLCDM")).read_bytes()),
        *(("pkl", pickle.dumps(arrays, protocol)) for protocol in (2, 5)),
    ]
    rng, accepted = random.Random(seed), 0
    for _ in range(count):
        ending, content = rng.choice(files)
        (folder / f"a.{ending}").write_bytes(mutated_bytes(content, rng))
        tree = mutated_tree(rng.choice(TREES), rng)
        (folder / "a.json").write_text(json.dumps(tree))
        with h5py.File(folder / "a.h5", "w") as file:
            store(file, tree)
        accepted += sum(read(folder / f"a.{each}") for each in (ending, "json", "h5"))
    assert 0.05 < accepted / (3 * count) < 0.95  # the mutations reach both outcomes


def test_a_short_fuzz(tmp_path):
    fuzz(tmp_path, 0, 40)


@pytest.mark.study
@pytest.mark.parametrize("seed", range(1, 5))
def test_a_long_fuzz(tmp_path, seed):
    fuzz(tmp_path, seed, 2500)


def nested(start):
    """A pickled tuple of two tuples of two tuples, and so on: 2⁶⁰ values in 300 bytes."""
    return b"\x80\x04" + start + b"K\x01" + b"q\x00h\x00\x86" * 60


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("key.pkl", nested(b"}") + b"K\x01s."),
        ("value.pkl", nested(b"}\x8c\x05prior") + b"s."),
        ("memo.pkl", b"\x80\x04}r\xff\xff\xff\x7f."),
        ("bytes.pkl", b"\x80\x05\x96" + (2**36).to_bytes(8, "little") + b"."),
        ("deep.json", b"[" * 10**5),
        ("quotes.csv", b'a,"b"' + b' "x' * 10_000 + b'"\n1,2\n'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_made_to_exhaust_a_parser(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    tracemalloc.start()
    try:
        assert read(tmp_path / name) == 0
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_a_group_that_holds_itself(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["a"] = file["b"] = file
    with pytest.raises(PysirenError, match="It has: a, b"):
        s.prepare([tmp_path / "a.h5"], FOUND)
