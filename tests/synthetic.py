"""One small synthetic population, and writers for every format that `prepare` reads.

Nothing here uses pysiren's readers or cosmology: distances come straight from astropy.
"""

import configparser
import gzip
import io
import json
import pickle
import sys
import types
from functools import cache
from unittest import mock

import arro3.core
import arro3.io
import h5py
import numpy as np
import pandas as pd
import xarray as xr
from astropy.cosmology import FlatLambdaCDM, Planck15
from scipy.interpolate import CubicSpline
from scipy.special import erf
from scipy.stats import qmc

import pysiren

LAL = FlatLambdaCDM(H0=67.9, Om0=0.3065)
N_GENERATED, YEARS = 73280.73534885, 1.75
SECONDS = YEARS * 365.25 * 86400
SPINS = ["a_1", "a_2", "cos_tilt_1", "cos_tilt_2"]
EUCLIDEAN = "PowerLaw(alpha=2, minimum=10, maximum=10000, name='luminosity_distance', unit='Mpc')"


def prepare(events, injections, **options):
    """For events of unknown FAR and SNR."""
    return pysiren.prepare(events, injections, **{"preselected": True} | options)


def source_frame_string(cosmology):
    return (
        f"bilby.gw.prior.UniformSourceFrame(minimum=10.0, maximum=9000.0, cosmology={cosmology}, "
        "name='luminosity_distance', latex_label='$d_L$', unit='Mpc', boundary=None)"
    )


def distance(z, cosmology):
    return cosmology.luminosity_distance(z).value


def slope(z, cosmology):
    return (distance(z * 1.0001, cosmology) - distance(z * 0.9999, cosmology)) / (0.0002 * z)


def event(number, cosmology=LAL, time_dilation=True):
    """An event's samples under the Euclidean prior, and under one uniform in comoving volume.

    The distances are those at which the ratio of the two priors is as 5 : 4 : 3 : 2. So repeating
    rows that often is an exact reweighting, and both sets must give exactly the same ln L.
    """
    z = np.linspace(0.02, 1.5, 300)
    volume = cosmology.differential_comoving_volume(z).value / slope(z, cosmology)
    ratio = volume / distance(z, cosmology) ** 2 / (1 + z) ** time_dilation
    copies = np.tile([5, 4, 3, 2], 15)
    nearest = np.interp(0.05 + 0.01 * number, z, ratio)
    z = CubicSpline(ratio[::-1], z[::-1])(nearest * copies / 5)
    u = qmc.Halton(6, scramble=False).fast_forward(1 + 60 * number).random(60)
    m1 = (20 + 4 * (number % 12)) * (1 + 0.3 * u[:, 0])
    samples = pd.DataFrame(
        {
            "mass_1": m1,
            "mass_2": m1 * (0.6 + 0.4 * u[:, 1]),
            "luminosity_distance": distance(z, cosmology),
            "redshift": z,
            "a_1": 0.6 * u[:, 2],
            "a_2": 0.9 * u[:, 3],
            "cos_tilt_1": 2 * u[:, 4] - 1,
            "cos_tilt_2": 2 * u[:, 5] - 1,
        }
    )
    samples["mass_1_source"], samples["mass_2_source"] = m1 / (1 + z), samples["mass_2"] / (1 + z)
    return samples, samples.loc[samples.index.repeat(copies)].reset_index(drop=True)


@cache
def injections(cosmology_name="LAL", count=3000):
    """Draws with O4a's uneven spins, unequal weights, and a rough SNR and FAR.

    `density` is in (m1_source, m2_source, z, a_1, a_2, cos_tilt_1, cos_tilt_2).
    """
    cosmology = {"LAL": LAL, "Planck15": Planck15}[cosmology_name]
    rng = np.random.default_rng(4)
    m1 = 3 * 40 ** rng.random(count)
    m2, z = rng.uniform(2, m1), rng.uniform(0.01, 1.2, count)
    x = pd.DataFrame({"mass1_source": m1, "mass2_source": m2, "redshift": z})
    x["density"] = 1 / (m1 * np.log(40) * (m1 - 2) * 1.19)
    for i in "12":
        a = np.abs(rng.normal(0, 0.5, 2 * count))
        a = a[a < 1][:count]
        cosine = 2 * rng.random(count) ** np.where(rng.random(count) < 0.7, 1, 0.25) - 1
        x[f"a_{i}"], x[f"cos_tilt_{i}"], x[f"phi_{i}"] = a, cosine, rng.uniform(0, 6.28, count)
        x["density"] *= np.exp(-2 * a**2) / (np.sqrt(np.pi / 8) * erf(np.sqrt(2)))
        x["density"] *= 0.35 + 0.075 * (1 + cosine) ** 3
    x["distance"], x["slope"] = distance(z, cosmology), slope(z, cosmology)
    x["m1_det"], x["m2_det"] = m1 * (1 + z), m2 * (1 + z)
    x["weight"] = rng.choice([0.4, 1.0, 2.5], count)
    x["snr"] = 900 * (x["m1_det"] * x["m2_det"]) ** 0.42 / x["distance"] + rng.random(count)
    x["far"] = 10 ** np.maximum(10 - x["snr"], -6)  # below 1 exactly where the SNR is above 10
    x["semianalytic"] = rng.random(count) < 0.2
    x["detector_density"] = x["density"] / ((1 + z) ** 2 * x["slope"])
    return x


def by_hand(events, found=None):
    """The catalog of Euclidean samples and found injections, built without any reader."""
    x = injections().query("far < 1") if found is None else found
    x = x.assign(log_reference=np.log(4 * x["detector_density"] / x["weight"]))
    names = {"mass_1": "m1_det", "mass_2": "m2_det", "luminosity_distance": "distance"}
    samples = pd.concat(events).rename(columns=names)
    samples["log_reference"] = 2 * np.log(samples["distance"])
    columns = [*names.values(), "log_reference", *SPINS]
    return pysiren.Catalog(
        xr.Dataset(
            {"n_samples": ("event", [len(samples) for samples in events])},
            {"event": [f"event-{i}" for i in range(len(events))]},
        ),
        xr.Dataset({name: ("sample", samples[name].to_numpy()) for name in columns}),
        xr.Dataset({name: ("injection", x[name].to_numpy()) for name in columns}),
        N_GENERATED,
        YEARS,
    )


def write_gwtc1(path, samples):
    names = {
        "mass_1": "m1_detector_frame_Msun",
        "mass_2": "m2_detector_frame_Msun",
        "luminosity_distance": "luminosity_distance_Mpc",
        **dict(zip(SPINS, ["spin1", "spin2", "costilt1", "costilt2"], strict=True)),
    }
    rows = samples[list(names)].rename(columns=names).to_records(index=False)
    with h5py.File(path, "w") as file:
        file["Overall_posterior"] = rows
        file["IMRPhenomPv2_posterior"] = file["prior"] = rows[:7]
    return path


def write_pesummary(path, analyses, priors=None, old=False):
    """`analyses` maps labels to samples; `priors` maps labels to {parameter: string}."""
    tree = {"version": {"pesummary": ["1.8"]}, "history": {"program": ["summarypages"]}}
    for label, samples in analyses.items():
        rows = {"parameter_names": list(samples), "samples": samples.to_numpy().tolist()}
        analytic = (priors or {}).get(label, {})
        if old:
            tree.setdefault("posterior_samples", {})[label] = rows
            tree.setdefault("priors", {"analytic": {}})["analytic"][label] = analytic
        else:
            stored = rows if "json" in path.name else samples.to_records(index=False)
            tree[label] = {"posterior_samples": stored, "priors": {"analytic": analytic}}
    if "json" in path.name:
        content = json.dumps(tree).encode()
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    else:
        with h5py.File(path, "w") as file:
            _store(file, tree)
    return path


def _store(group, tree):
    for name, value in tree.items():
        if isinstance(value, dict):
            _store(group.create_group(name), value)
        else:
            array = np.atleast_1d(value)
            group[name] = array.astype("S") if array.dtype.kind == "U" else array


def write_bilby(path, samples, **priors):
    """Written by bilby itself, with its standard priors except for those given."""
    from bilby.core import prior as core
    from bilby.core.result import Result
    from bilby.gw import prior as gw

    standard = {
        "chirp_mass": gw.UniformInComponentsChirpMass(5, 100),
        "mass_ratio": gw.UniformInComponentsMassRatio(0.1, 1),
        "mass_1": core.Constraint(1, 500),
        "luminosity_distance": core.PowerLaw(2, 10, 9000),
        **{f"a_{i}": core.Uniform(0, 0.99) for i in "12"},
        **{f"tilt_{i}": core.Sine() for i in "12"},
    }
    chosen = {name: prior for name, prior in (standard | priors).items() if prior is not None}
    result = Result(
        label="run",
        outdir=str(path.parent),
        priors=core.PriorDict(chosen),
        posterior=samples,
        search_parameter_keys=list(chosen),
        meta_data={},
    )
    extension = "json" if "json" in path.name else "hdf5"
    result.save_to_file(str(path), extension=extension, gzip=path.suffix == ".gz")
    return path


def _cartesian(x):
    columns = {name: x[name] for name in ("mass1_source", "mass2_source", "redshift")}
    for i in "12":
        a, cosine, phi = x[f"a_{i}"], x[f"cos_tilt_{i}"], x[f"phi_{i}"]
        across = a * np.sqrt(1 - cosine**2)
        parts = (across * np.cos(phi), across * np.sin(phi), a * cosine)
        columns |= {f"spin{i}{axis}": part for axis, part in zip("xyz", parts, strict=True)}
    return columns, x["density"] / (2 * np.pi * x["a_1"] * x["a_2"]) ** 2


def _searches(x):
    """Two searches, each the only one to find half of the rows."""
    even = np.arange(len(x)) % 2 == 0
    return {"gstlal": np.where(even, x["far"], 50.0), "cwb": np.where(even, np.inf, x["far"])}


def write_o3(path, x=None, early_runs=False):
    """The layout of O3, or with `early_runs` that of O1+O2+O3, which has no distances."""
    x = injections() if x is None else x
    columns, density = _cartesian(x)
    columns |= {"sampling_pdf": density, "mixture_weight": x["weight"], "optimal_snr_net": x["snr"]}
    unsearched = x["semianalytic"] & early_runs
    for search, far in _searches(x).items():
        far = np.where(unsearched, np.inf, far)
        columns |= {f"far_{search}": far, f"ifar_{search}": 1 / far, f"pastro_{search}": 0 * x.snr}
    if early_runs:
        columns["name"] = np.where(unsearched, np.resize([b"o1", b"o2"], len(x)), b"o3")
    else:
        columns |= {"mass1": x["m1_det"], "mass2": x["m2_det"], "distance": x["distance"]}
    with h5py.File(path, "w") as file:
        _store(file, {"injections": {name: np.asarray(v) for name, v in columns.items()}})
        for node in (file, file["injections"]):
            node.attrs.update(total_generated=N_GENERATED, analysis_time_s=SECONDS)
    return path


def write_gwtc4(path, x=None, polar=False, runs=("o3", "o4a")):
    x = injections() if x is None else x
    columns, density = _cartesian(x)
    if polar:
        columns, density = dict(list(columns.items())[:3]), x["density"] / (2 * np.pi) ** 2
        for i in "12":
            angle = np.arccos(x[f"cos_tilt_{i}"])
            columns[f"spin{i}_magnitude"], columns[f"spin{i}_polar_angle"] = x[f"a_{i}"], angle
            columns[f"spin{i}_azimuthal_angle"], density = x[f"phi_{i}"], density * np.sin(angle)
    columns["_".join(["lnpdraw", *columns])] = np.log(density)
    columns |= {
        "luminosity_distance": x["distance"],
        "dluminosity_distance_dredshift": x["slope"],
        "weights": x["weight"],
        "estimated_optimal_snr_net": x["snr"],
        "semianalytic_observed_phase_maximized_snr_net": np.where(x["semianalytic"], x["snr"], 0),
    }
    for number, run in enumerate(runs):
        for search, far in _searches(x).items():
            own = ~x["semianalytic"] & (np.arange(len(x)) // 2 % len(runs) == number)
            columns[f"{run}_{search}_far"] = np.where(own, far, np.nan)
    with h5py.File(path, "w") as file:
        file["events"] = pd.DataFrame(columns).to_records(index=False)
        file.attrs.update(total_generated=N_GENERATED, total_analysis_time=SECONDS)
    return path


def write_icarogw(path, protocol=4, source_frame=None):
    """The format has neither spins nor weights, so both are folded into the density.

    `source_frame` is the astropy cosmology of `injections_at_source`, and icarogw's name for it.
    """
    x, modules = injections().query("snr > 9"), {"icarogw": types.ModuleType("icarogw")}

    def instance(module, name):
        modules[module] = types.ModuleType(module)
        setattr(modules[module], name, kind := type(name, (), {"__module__": module}))
        return kind()

    if source_frame:
        stored = instance("icarogw.injections", "injections_at_source")
        stored.cosmo_ref = instance("icarogw.cosmologies", source_frame[1])
        stored.cosmo_ref.astropy_cosmology = source_frame[0]
        names = {"m1s": "mass1_source", "m2s": "mass2_source", "z": "redshift"}
    else:
        stored = instance("icarogw.injections", "injections_at_detector")
        names = {"m1d": "m1_det", "m2d": "m2_det", "dl": "distance"}
    for theirs, ours in (names | {"snr": "snr"}).items():
        setattr(stored, f"{theirs}_original", x[ours].to_numpy())
    density = x["density" if source_frame else "detector_density"]
    stored.ini_prior_original = (4 * density / x["weight"]).to_numpy()
    stored.ifar, stored.m1det, stored.idet = np.full(len(x), np.inf), np.ones(5), (np.arange(5),)
    stored.ntotal_original, stored.ntotal, stored.Tobs = N_GENERATED, 100, np.float64(YEARS)
    with mock.patch.dict(sys.modules, modules):
        path.write_bytes(pickle.dumps(stored, protocol))
    return path


def write_hdf5(path, content, **attributes):
    """Datasets by their paths. A data frame becomes a compound dataset."""
    with h5py.File(path, "w") as file:
        file.attrs.update(attributes)
        for name, value in content.items():
            file[name] = value.to_records(index=False) if isinstance(value, pd.DataFrame) else value
    return path


def under(group, table):
    """A dataset for each column."""
    return {f"{group}/{name}": np.asarray(table[name]) for name in table}


def write_pycbc(path, rows, priors=None, **attributes):
    """`priors` are the options of the sections [prior-...], which PyCBC keeps as a pickled text."""
    content = under("samples", rows)
    if priors:
        text, parser = io.StringIO(), configparser.ConfigParser()
        parser.read_dict({f"prior-{name}": options for name, options in priors.items()})
        parser.write(text)
        content["config_file/0"] = np.frombuffer(pickle.dumps(text), "S1")
    return write_hdf5(path, content, filetype="posterior_file", **attributes)


def write_feather(path, table):
    columns = {name: arro3.core.Array.from_numpy(table[name].to_numpy()) for name in table}
    arro3.io.write_ipc(arro3.core.Table.from_pydict(columns), path, compression="lz4")
    return path


def plain_table():
    x = injections()
    return x[["m1_det", "m2_det", "distance", *SPINS, "weight", "far", "snr"]].assign(
        draw_density=x["detector_density"], n_generated=N_GENERATED, observing_time=YEARS
    )


def write_table(path, table, **options):
    table.to_csv(path, index=False, **options)
    return path
