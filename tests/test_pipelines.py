"""Each pipeline's samples, in its own layout and names, give the right values and prior."""

import json
import pickle

import h5py
import numpy as np
import pandas as pd
import plain
import pytest
import synthetic as s
import xarray as xr
from astropy.cosmology import Planck15, Planck18
from hypothesis import given, settings
from hypothesis import strategies as st

import pysiren
from pysiren import PysirenError
from pysiren.cli import main

X = s.event(0, Planck15)[0]
X["q"], X["phi"] = X["mass_2"] / X["mass_1"], np.linspace(0, 6, len(X))
X["mc"] = (X["mass_1"] * X["mass_2"]) ** 0.6 / (X["mass_1"] + X["mass_2"]) ** 0.2
for i in "12":
    across = X[f"a_{i}"] * np.sqrt(1 - X[f"cos_tilt_{i}"] ** 2)
    X[f"x{i}"], X[f"y{i}"] = across * np.cos(X["phi"]), across * np.sin(X["phi"])
    X[f"cos_tilt_{i}"] += 1e-9  # no aligned component may be exactly 0
    X[f"z{i}"], X[f"t{i}"] = X[f"a_{i}"] * X[f"cos_tilt_{i}"], np.arccos(X[f"cos_tilt_{i}"])
X["chi"] = (X["z1"] + X["q"] * X["z2"]) / (1 + X["q"])
Z, D = X["redshift"].to_numpy(), X["luminosity_distance"].to_numpy()
CLEAN = X[["mass_1", "mass_2", "luminosity_distance", *s.SPINS]]
WEIGHTS = np.tile([0.5, 2, 1], 20)
EUCLIDEAN = 2 * np.log(D)
VOLUME = np.log(Planck15.differential_comoving_volume(Z).value / s.slope(Z, Planck15))
OGC = VOLUME - 2 * np.log1p(Z)
INJECTIONS = s.plain_table().query("far < 1")


def named(**columns):
    return pd.DataFrame(
        {new: X[old] if isinstance(old, str) else old for new, old in columns.items()}
    )


def prepare(source, **options):
    return s.prepare([source], INJECTIONS, **options)


def assert_read(catalog, log_prior, spins=s.SPINS, pipeline=None):
    found = catalog.samples.to_dataframe()
    expected = named(m1_det="mass_1", m2_det="mass_2", distance=D, chi_eff="chi").join(X[spins])
    assert set(found) == {*expected, "log_reference"}
    np.testing.assert_allclose(found[list(expected)], expected, rtol=1e-6, atol=1e-7)
    assert np.ptp(found["log_reference"] - log_prior) < 1e-5
    if pipeline:
        assert catalog.events["format"].item() == pipeline


def saved(method, **options):
    return lambda path, x: getattr(x, method)(path, **options)


def netcdf3(path, x):
    xr.Dataset({"event": xr.DataArray(x.T, dims=["param", "row"])}).to_netcdf(path, engine="scipy")


def pandas_blocks(path, x):
    names = np.array(list(x), "S")
    s.write_hdf5(path, {"df/axis0": names, "df/block0_items": names, "df/block0_values": x.values})


def pandas_table(path, x):
    with h5py.File(path, "w") as file:
        file["df/table"] = np.rec.fromarrays([x.values], [("values_block_0", "f8", x.shape[1])])
        file["df/table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(list(x), 0))


CONTAINERS = {
    "root.h5": lambda path, x: s.write_hdf5(path, s.under("", x) | {"evidence": 3.0}),
    "group.h5": lambda path, x: s.write_hdf5(path, s.under("a/b", x) | s.under("prior", x[:9])),
    "pesummary.h5": lambda path, x: s.write_hdf5(path, {"posterior_samples": x}),
    "pandas.h5": pandas_blocks,
    "pandas table.h5": pandas_table,
    "netcdf3.h5": netcdf3,
    "pesummary.json": lambda p, x: p.write_text(
        json.dumps({"posterior_samples": x.to_dict("list")})
    ),
    **{
        f"{orient}.json": saved("to_json", orient=orient, double_precision=15)
        for orient in ("columns", "records", "split", "table")
    },
    "records.npy": lambda path, x: np.save(path, x.to_records()),
    "a.npz": lambda path, x: np.savez_compressed(path, **x),
    "a.feather": s.write_feather,
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_columns_and_weights(tmp_path, name):
    outside = CLEAN[:2].assign(mass_2=np.nan, weights=0.0)
    rows = pd.concat([outside, CLEAN.assign(weights=WEIGHTS)], ignore_index=True)
    CONTAINERS[name](tmp_path / name, rows)
    catalog = prepare(tmp_path / name, distance_prior="euclidean")
    assert_read(catalog, EUCLIDEAN - np.log(WEIGHTS), pipeline="table, weighted")


def lalinference(path, **spins):
    from astropy.table import Table
    from lalinference.io.hdf5 import write_samples

    rows = named(chirpmass="mc", q="q", logdistance=np.log(D), **spins)
    write_samples(
        Table.from_pandas(rows), path, path="lalinference/lalinference_nest/posterior_samples"
    )
    return path


def test_lalinference(tmp_path):
    spins = {"a_spin1": "a_1", "a_spin2": "a_2", "tilt_spin1": "t1", "tilt_spin2": "t2"}
    catalog = prepare(lalinference(tmp_path / "a.hdf5", **spins), distance_prior="euclidean")
    assert_read(catalog, EUCLIDEAN, pipeline="LALInference")

    aligned = lalinference(tmp_path / "b.hdf5", a_spin1="z1", a_spin2="z2")
    with pytest.raises(PysirenError, match="--spin-prior"):
        prepare(aligned, distance_prior="euclidean")
    catalog = prepare(aligned, distance_prior="euclidean", spin_prior="aligned-flat")
    assert_read(catalog, EUCLIDEAN - np.log(np.log(abs(X["z1"])) * np.log(abs(X["z2"]))), [])


def test_rift(tmp_path):
    spins = {f"a{i}{axis}": f"{axis}{i}" for i in "12" for axis in "xyz"}
    rows = named(m1="mass_1", m2="mass_2", **spins, distance=D, p=WEIGHTS, ps=1e-4, redshift=Z)
    np.savetxt(tmp_path / "a.dat", rows, header=" ".join(rows))
    assert_read(prepare(tmp_path / "a.dat", distance_prior="euclidean"), EUCLIDEAN, pipeline="RIFT")
    catalog = prepare(rows, distance_prior="euclidean", spin_prior="volumetric")
    assert_read(catalog, EUCLIDEAN + 2 * np.log(X["a_1"] * X["a_2"]))
    with pytest.raises(PysirenError, match="not sampled"):
        prepare(rows.assign(distance=1000.0), distance_prior="euclidean")


@pytest.mark.parametrize(
    ("extrinsic", "update", "log_prior"),
    [
        ({"luminosity_distance": "default"}, {}, 0 * D),
        ({"luminosity_distance": s.EUCLIDEAN}, {}, EUCLIDEAN),
        ({}, {"luminosity_distance": "UniformComovingVolume(minimum=1, maximum=9e3)"}, VOLUME),
    ],
)
def test_dingo(tmp_path, extrinsic, update, log_prior):
    intrinsic = dict.fromkeys(["mass_ratio", "a_1", "a_2", "tilt_1"], "default")
    intrinsic |= {"chirp_mass": "bilby.core.prior.Uniform(5, 99)", "luminosity_distance": 100.0}
    recorded = {
        "dataset_settings": {"intrinsic_prior": intrinsic},
        "train_settings": {"data": {"extrinsic_prior": extrinsic}},
    }
    rows = named(chirp_mass="mc", mass_ratio="q", tilt_1="t1", tilt_2="t2", weights=WEIGHTS)
    content = {"samples": rows.join(X[["a_1", "a_2", "luminosity_distance"]])}
    content |= {f"importance_sampling_metadata/prior_update/{k}": v for k, v in update.items()}
    path = s.write_hdf5(tmp_path / "a.hdf5", content, settings=str(recorded), dataset_type="result")
    assert_read(prepare(path), log_prior - np.log(WEIGHTS * X["mc"]), pipeline="Dingo, weighted")


PYCBC_SPINS = {"spin1_a": "a_1", "spin2_a": "a_2", "spin1_polar": "t1", "spin2_polar": "t2"}
SAMPLED = {"srcmchirp": X["mc"] / (1 + Z), "q": 1 / X["q"]}
SAMPLED["comoving_volume"] = Planck15.comoving_volume(Z).value


@pytest.mark.parametrize(
    ("formula", "frame"),
    [
        ("srcmass{}", "_source"),
        ("primary_mass(srcmass1, srcmass{})", "_source"),
        ("srcmass{} * (1 + redshift)", ""),
        ("mass{}/(1+redshift_from_comoving_volume(comoving_volume))", "_source"),
    ],
)
def test_pycbcs_mass1_is_in_the_frame_that_its_formula_shows(tmp_path, formula, frame):
    masses = {f"mass{i}": f"mass_{i}{frame}" for i in "12"}
    path = s.write_pycbc(
        tmp_path / "a.hdf",
        named(**masses, distance=D, redshift=Z, **PYCBC_SPINS),
        variable_params=["srcmass1", "srcmass2", "comoving_volume"],
        remapped_params=[[formula.format(i), f"mass{i}"] for i in "12"],
    )
    catalog = prepare(path, distance_prior="euclidean")
    assert_read(catalog, OGC, pipeline="PyCBC")
    assert f"mass1: {'source' if frame else 'detector'} frame" in catalog.describe()


def test_a_nested_samplers_own_file(tmp_path):
    rows = named(**SAMPLED, **PYCBC_SPINS, logwt=np.log(WEIGHTS) + 1e5)
    path = s.write_pycbc(tmp_path / "a.hdf", rows, variable_params=list(SAMPLED))
    assert_read(prepare(path), OGC - np.log(WEIGHTS))


def test_pycbcs_recorded_priors(tmp_path):
    priors = {
        "mchirp": {"name": "uniform_log10", "min-mchirp": 5, "max-mchirp": 90},
        "q": {"name": "uniform", "min-q": 1, "max-q": 8},
        "distance": {"name": "uniform_radius", "min-distance": 10, "max-distance": 9000},
        "spin1_a": {"name": "uniform_power_law", "dim": 2, "min-spin1_a": 0, "max-spin1_a": 0.99},
        "spin1_polar+spin1_azimuthal": {"name": "uniform_solidangle"},
        "ra+dec": {"name": "uniform_sky"},
    }
    rows = named(mchirp="mc", q=1 / X["q"], distance=D, **PYCBC_SPINS)
    # |∂(Mc, m1/m2)/∂(m1, m2)| is Mc/m2², and the prior on Mc is 1/Mc.
    expected = EUCLIDEAN + np.log(X["a_1"] / X["mass_2"] ** 2)
    assert_read(prepare(s.write_pycbc(tmp_path / "a.hdf", rows, priors)), expected)

    priors["q"] = {"name": "external"}
    with pytest.raises(PysirenError, match="external on mass_ratio"):
        prepare(s.write_pycbc(tmp_path / "a.hdf", rows, priors))


def test_what_pycbcs_files_leave_open_is_asked_for(tmp_path):
    rows = named(srcmass1="mass_1_source", srcmass2="mass_2_source", distance=D, redshift=Z)
    stated = {"distance_prior": "comoving-volume:Planck15"}
    rows = rows.join(named(**PYCBC_SPINS))
    with pytest.raises(PysirenError, match="--mass-prior"):
        prepare(rows, **stated)
    assert_read(prepare(rows, mass_prior="source-frame", **stated), OGC)
    rows = rows.rename(columns=lambda name: name.removeprefix("src"))
    with pytest.raises(PysirenError, match="mass_1_det=mass1 or mass_1_source=mass1"):
        prepare(s.write_pycbc(tmp_path / "a.hdf", rows), **stated)
    with pytest.raises(PysirenError, match="mass_ratio=q or inverse_mass_ratio=q"):
        prepare(named(mass1="mass_1", q="q", distance=D, coa_phase="phi"), **stated)
    chains = {name: np.ones((2, 5, 9)) for name in ("mass1", "mass2", "loglikelihood")}
    with pytest.raises(PysirenError, match="pycbc_inference_extract_samples"):
        prepare(s.write_pycbc(tmp_path / "b.hdf", chains))


def cogwheel(x=X):
    spins = {f"s{i}{axis}_n": x[f"{axis}{i}"] for i in "12" for axis in "xy"}
    return pd.DataFrame(spins | {"s1z": x["z1"], "s2z": x["z2"]}).assign(
        m1=x["mass_1"], m2=x["mass_2"], d_luminosity=x["luminosity_distance"]
    )


def test_cogwheel_is_asked_for_its_spin_prior(tmp_path):
    path = s.write_feather(tmp_path / "samples.feather", cogwheel().assign(z=Z))
    with pytest.raises(PysirenError, match=r"cogwheel.*--spin-prior"):
        prepare(path, distance_prior="euclidean")
    assert_read(prepare(path, distance_prior="euclidean", spin_prior="isotropic"), EUCLIDEAN)
    isotropic = plain.spins.isotropic_chi_eff(X["chi"].to_numpy(), X["q"].to_numpy())
    catalog = prepare(path, distance_prior="euclidean", spin_prior="flat-chi-eff")
    assert_read(catalog, EUCLIDEAN - np.log(isotropic), [])


@pytest.mark.parametrize("in_plane", [1, 0])
def test_draws_from_the_ias_prior_are_weighted_back_to_isotropy(in_plane):
    rng, count, q = np.random.default_rng(0), 200_000, 0.6
    total = (1 + q) * rng.uniform(-1, 1, count)
    z1 = rng.uniform(np.maximum(total - q, -1), np.minimum(total + q, 1))
    x = pd.DataFrame({"mass_1": 30.0, "mass_2": 30 * q, "z1": z1, "z2": (total - z1) / q})
    for i in "12":
        x[f"x{i}"], x[f"y{i}"] = in_plane * np.sqrt(rng.random(count) * (1 - x[f"z{i}"] ** 2)), 0.0
    rows = cogwheel(x.assign(luminosity_distance=900.0))
    samples = prepare(rows, distance_prior="euclidean", spin_prior="ias").samples.to_dataframe()
    # The weights grow without bound at a spin of 0, so the spins are compared away from it.
    kept = samples.query("a_1 > 0.2 and a_2 > 0.2") if in_plane else samples
    moment = (1 + 0.2 * in_plane + 0.04 * in_plane) / 3  # of a² on [0.2, 1], or on [0, 1]
    expected = {"chi_eff": moment / 3 * (1 + q**2) / (1 + q) ** 2}
    expected |= {"a_1": moment, "a_2": moment, "cos_tilt_1": 1 / 3} if in_plane else {}
    for name, value in expected.items():
        mean = np.average(kept[name] ** 2, weights=np.exp(-kept["log_reference"]))
        assert mean == pytest.approx(value, rel=0.02)


@pytest.mark.parametrize("ending", ["npy", "txt"])
def test_columns_without_names(tmp_path, ending):
    rows = named(a="mc", b=X["q"] / (1 + X["q"]) ** 2, c="z1", d="z2", e="phi", f=D).to_numpy()
    (np.save if ending == "npy" else np.savetxt)(path := tmp_path / f"a.{ending}", rows)
    with pytest.raises(PysirenError, match="--column" if ending == "npy" else "no header"):
        prepare(path)
    columns = {"chirp_mass": 1, "eta": 2, "s1z": 3, "s2z": 4, "distance": 6}
    with pytest.raises(PysirenError, match="--spin-prior"):
        prepare(path, columns=columns, distance_prior="euclidean")
    catalog = prepare(path, columns=columns, distance_prior="euclidean", spin_prior="isotropic")
    assert_read(catalog, EUCLIDEAN, [])


def bilby(path, rows=X, **priors):
    rows = rows[[name for name in rows if name in (*CLEAN, "redshift")]]
    path.write_text(json.dumps({"posterior": {"content": rows.to_dict("list")}, "priors": priors}))
    return path


@pytest.mark.parametrize("cosmology", [Planck15, s.LAL, Planck18])
def test_priors_on_redshift_and_comoving_distance(tmp_path, cosmology):
    grid = np.linspace(0.01, 2, 4000)
    z = np.interp(D, s.distance(grid, cosmology), grid)
    rows, path, per_distance = X.assign(redshift=z), tmp_path / "a.json", 1 / s.slope(z, cosmology)
    catalog = prepare(bilby(path, rows, redshift="PowerLaw(alpha=1.5)"))
    assert_read(catalog, np.log(z**1.5 * per_distance))
    catalog = prepare(bilby(path, rows, comoving_distance="Uniform()"))
    assert_read(catalog, np.log(per_distance / cosmology.efunc(z)))


def test_a_prior_on_redshift_needs_its_cosmology(tmp_path):
    expected, path = (
        -np.log(s.slope(Z, Planck15)),
        bilby(tmp_path / "a.json", CLEAN, redshift="Uniform()"),
    )
    with pytest.raises(PysirenError, match="--cosmology"):
        prepare(path)
    assert_read(prepare(path, cosmology="Planck15"), expected)
    for stated in ("uniform-redshift:Planck15", "Uniform(0, 2, name='redshift')"):
        assert_read(prepare(CLEAN, distance_prior=stated), expected)


def test_recorded_priors_on_chi_eff_and_normal_ones(tmp_path):
    isotropic = plain.spins.isotropic_chi_eff(X["chi"].to_numpy(), X["q"].to_numpy())
    priors = {"luminosity_distance": "Gaussian(mu=900, sigma=500)", "chi_eff": "Uniform(-1, 1)"}
    expected = -(((D - 900) / 500) ** 2) / 2 - np.log(isotropic)
    assert_read(prepare(bilby(tmp_path / "a.json", **priors)), expected, [])
    with pytest.raises(PysirenError, match="--spin-prior"):
        prepare(bilby(tmp_path / "a.json", chi_diff="Uniform(-1, 1)", **priors))


def test_a_prior_for_all_events_spares_the_lvks_releases(tmp_path):
    path = s.write_pesummary(tmp_path / "GW210101_nocosmo.h5", {"C01:Mixed": CLEAN})
    assert_read(prepare(path, spin_prior="ias", mass_prior="chirp-mass"), EUCLIDEAN)


@settings(max_examples=8)
@given(st.permutations(["mass_1", "Q", "z", "a_2", "odd name", "M2", "weight", "cos_tilt_1"]))
def test_a_mapping_outranks_whatever_the_columns_are_called(names):
    rows = CLEAN.set_axis(names[:7], axis=1).assign(**{"luminosity_distance": -1.0})
    mapping = dict(zip(["m1_det", "m2_det", "distance", *s.SPINS], names, strict=False))
    assert_read(prepare(rows, columns=mapping, distance_prior="euclidean"), EUCLIDEAN)


def test_an_unknown_layout_says_what_it_holds_and_what_would_help(tmp_path, capsys):
    rows = named(m1src="mass_1_source", m2src="mass_2_source", far_away=D, z=Z).join(X[s.SPINS])
    path = s.write_hdf5(tmp_path / "a.h5", {"one/draws": rows[:9], "two/draws": rows})
    found = s.write_table(tmp_path / "i.csv", INJECTIONS.rename(columns={"draw_density": "pdf"}))
    command = f"prepare {path} --injections {found} --preselected --distance-prior euclidean"
    command = [*command.split(), "-o", str(tmp_path / "c.nc")]
    for advice, options in [
        ("observing_time, pdf", "--injection-column draw_density=pdf"),
        ("two/draws: m1src, m2src, far_away", "--column mass_1=m1src,mass_2=m2src"),
        ("from: one/draws, two/draws", "--label two"),
        ("--cosmology", "--column distance=far_away"),
        ("mass_1_source=m1src", "--column a=mass_1_source=m1src,mass_2_source=m2src"),
    ]:
        assert main(command) == 1
        assert advice in capsys.readouterr().err
        command += options.split()
    assert main(command) == 0
    assert "m1src: source frame" in capsys.readouterr().out
    assert_read(pysiren.load_catalog(tmp_path / "c.nc"), EUCLIDEAN)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [({"weight": "wieght"}, "No event's file has"), ({"mas_1": "m"}, "Did you mean 'mass_1'")],
)
def test_a_mistyped_mapping(columns, cause):
    with pytest.raises(PysirenError, match=cause):
        prepare(CLEAN, columns=columns, distance_prior="euclidean")


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.pkl", CLEAN.to_pickle, "to_csv or to_json"),
        ("a.npy", lambda path: np.save(path, {"mass_1": D}), "pickled objects"),
        ("a.db", lambda path: path.write_bytes(b"SQLite format 3" + bytes(99)), "is not read"),
        ("a.h5", lambda path: s.write_hdf5(path, {"prior": CLEAN}), "--label PATH"),
        ("a.h5", lambda path: s.write_hdf5(path, {"my_posterior": CLEAN}), "--distance-prior"),
        ("a.h5", s.write_gwtc4, "looks like injections"),
    ],
)
def test_an_intact_file_is_refused_for_what_it_is(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(PysirenError, match=cause):
        prepare(tmp_path / name)


def test_an_event_out_of_a_real_netcdf3_file(shared, gwtc3):
    (path,) = (shared / "data" / "gwtc3-lite").glob("xarray*")
    options = {"label": "GW150914", "distance_prior": "euclidean", "cosmology": "Planck15"}
    with pytest.raises(PysirenError, match="either frame"):
        prepare(path, **options)
    columns = {"mass_1_source": "mass_1", "mass_2_source": "mass_2"}
    expected = gwtc3.select_events("GW150914_095045").samples
    xr.testing.assert_allclose(prepare(path, columns=columns, **options).samples, expected)


def test_a_column_can_be_ignored():
    rows = CLEAN.assign(m1_source=X["mass_1"], w=3.0, weight=1.0, logwt=np.log(WEIGHTS))
    columns = {"mass_1_source": None, "w": None, "log_weight": "logwt"}
    catalog = prepare(rows, columns=columns, distance_prior="euclidean")
    assert_read(catalog, EUCLIDEAN - np.log(WEIGHTS))
