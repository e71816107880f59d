"""Priors from tables of galaxies and from gwcosmo's files, against plain quadrature."""

import gzip
from functools import cache

import arro3.core
import arro3.io
import h5py
import numpy as np
import pandas as pd
import pytest
import synthetic as s
from astropy import units
from astropy.cosmology import Flatw0waCDM
from astropy.table import QTable, Table
from astropy_healpix import healpix_to_lonlat
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad, trapezoid
from scipy.interpolate import CubicSpline
from scipy.stats import truncnorm

import pysiren
from pysiren import PysirenError, Schechter
from pysiren.cli import main
from pysiren.preparation.galaxy_priors import as_galaxies

K_BAND = (-1.09, -23.39, -27.0, -19.0)
Z = np.geomspace(1e-4, 4, 40_000)


def in_pixels(counts, nside=1, seed=0):
    """So many galaxies in each pixel, half of them with photometric errors."""
    rng = np.random.default_rng(seed)
    pixel = np.repeat(list(counts), list(counts.values()))
    n = len(pixel)
    inside = dict(zip(("dx", "dy"), rng.uniform(0.1, 0.9, (2, n)), strict=True))
    ra, dec = healpix_to_lonlat(pixel, nside, order="nested", **inside)
    z = rng.uniform(0.01, 0.3, n)
    sigma = rng.choice([3e-4, 0.03], n) * (1 + z)
    columns = {"z": z, "sigma_z": sigma, "magnitude": rng.uniform(12, 17, n), "pixel": pixel}
    return pd.DataFrame({"ra": ra.rad, "dec": dec.rad, **columns}).sample(frac=1, random_state=1)


TABLE = in_pixels({0: 30, 5: 13, 11: 9})


def build(source=TABLE, **options):
    return pysiren.galaxies(source, **{"nside": 1} | options)


@cache
def background(Om=0.3065, w0=-1, wa=0):
    """d_L and dVc/dz at `Z`."""
    universe, z = Flatw0waCDM(H0=100, Om0=Om, w0=w0, wa=wa), np.geomspace(Z[0], Z[-1], 100)
    curves = universe.luminosity_distance(z), 4 * np.pi * universe.differential_comoving_volume(z)
    return [np.exp(CubicSpline(np.log(z), np.log(c.value))(np.log(Z))) for c in curves]


def brighter(x, schechter, weighting):
    alpha, star, bright, faint = schechter
    t = 10 ** (-0.4 * (np.linspace(faint, bright, 200) - star))
    values = [quad(lambda u: u ** (alpha + weighting) * np.exp(-u), low, t[-1])[0] for low in t]
    return CubicSpline(np.log(t), values)(np.log(np.clip(x, t[0], t[-1])))


def densities(own, region, nside, options):
    """p(z|k) and p_0 as the manual writes them. `region` are the galaxies that set m_k and φ*."""
    distance, sky = background(*(options[k] for k in ("Om", "w0", "wa") if k in options))
    schechter, power = options.get("schechter", K_BAND), options.get("weighting", 1)
    modulus = 5 * np.log10(distance) + 25 + options.get("k_correction", 0) * np.log10(1 + Z)
    below, v = options.get("z_cut", np.inf) > Z, sky / (12 * nside**2)
    limit = options.get("magnitude_limit", region["magnitude"].median())

    def x(m):
        return 10 ** (-0.4 * (m - modulus - schechter[1]))

    def listed(galaxies, power):
        return below * sum(
            truncnorm.pdf(Z, -g.z / g.sigma_z, np.inf, g.z, g.sigma_z)
            * x(g.magnitude) ** power
            * (g.magnitude - modulus < schechter[3])
            for g in galaxies[galaxies["magnitude"] <= limit].itertuples()
        )

    phi = options.get("phi_star") or trapezoid(listed(region, 0), Z) / trapezoid(
        below * sky / (12 * min(nside, 32) ** 2) * brighter(x(limit), schechter, 0), Z
    )
    uniform = v * brighter(0, schechter, power)
    return listed(own, power) / phi + uniform - below * v * brighter(
        x(limit), schechter, power
    ), uniform


def assert_contrast(prior, pixel, p, uniform):
    """Between nodes ρ is linear, so the kernel at a node is narrower by the variance of that."""
    log_z = np.log(prior.redshifts)
    widths = np.sqrt(prior.smooth**2 - np.gradient(log_z) ** 2 / 6)
    expected = []
    for node, width in zip(log_z[::3], widths[::3], strict=True):
        near = slice(*np.searchsorted(Z, np.exp(node + width * np.array([-7, 7]))))
        kernel = np.exp(-0.5 * ((np.log(Z[near]) - node) / width) ** 2) * Z[near]
        expected.append(p[near] @ kernel / (uniform[near] @ kernel))
    # A spike's far flanks, and an edge, are matched to a share of their height.
    height = pd.Series(expected).rolling(3, center=True, min_periods=1).max()
    assert np.all(np.abs(prior.contrast[pixel, ::3] - expected) < 0.01 * height + 1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weighting": 0, "magnitude_limit": 16, "smooth": 0.05},
        {"phi_star": 1e-7, "magnitude_limit": 16.5, "z_cut": 0.2, "k_correction": -6},
        {"schechter": (-0.7, -21, -24, -17), "weighting": 0.5, "Om": 0.5, "w0": -0.8, "wa": 0.3},
    ],
)
def test_the_contrast_follows_the_formulas(options):
    prior = build(**options)
    for pixel in (0, 5):
        own = TABLE[TABLE["pixel"] == pixel]
        assert_contrast(prior, pixel, *densities(own, own, 1, options))


def test_fine_pixels_take_their_limit_and_phi_star_from_their_parent():
    table, options = in_pixels({400: 9, 401: 6, 404: 9}, 64), {"smooth": 0.2, "z_cut": 0.25}
    prior, parent = build(table, nside=64, **options), table[table["pixel"] < 404]
    for pixel in (401, 403):
        own = table[table["pixel"] == pixel]
        assert_contrast(prior, pixel, *densities(own, parent, 64, options))
    assert np.all(prior.contrast[404:] == 1)


def test_a_pixel_without_galaxies_is_empty_only_if_the_limit_and_phi_star_are_given():
    assert np.all(build().contrast[[3, 11]] == 1)
    assert np.all(build(magnitude_limit=17).contrast[3] == 1)
    complete = build(magnitude_limit=17, phi_star=1e-7)
    assert np.all(complete.contrast[3, complete.redshifts < 0.04] < 1e-6)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(0.02, 0.4), st.floats(-30, -2.5), st.floats(0.01, 0.05))
def test_one_galaxy_is_one_host_however_sharp_its_redshift(z, log_sigma, smooth):
    one = {"ra": [0.8], "dec": [0.7], "z": [z], "sigma_z": [10**log_sigma], "magnitude": [12]}
    complete = {"magnitude_limit": 40, "phi_star": 1e-3, "weighting": 0, "z_cut": 1}
    prior = build(one, smooth=smooth, **complete)
    at = prior.redshifts[prior.redshifts < 0.7]
    volume = np.interp(at, Z, background()[1]) / 12
    hosts = prior.contrast[0, : len(at)] * volume * 1e-3 * brighter(0, K_BAND, 0)
    assert trapezoid(hosts, at) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("weighting", [0, 1])
def test_the_schechter_function(weighting):
    x = np.array([0, 0.03, 1, 8, 100])
    expected = brighter(x, K_BAND, weighting)
    assert Schechter().above(x, weighting) == pytest.approx(expected, rel=1e-4, abs=1e-12)


def in_degrees(kind=Table):
    table = kind.from_pandas(TABLE)
    for name in ("ra", "dec"):
        table[name] = np.degrees(TABLE[name].to_numpy()) * units.deg
    return table


def write_parquet(path):
    columns = {name: arro3.core.Array.from_numpy(TABLE[name].to_numpy()) for name in TABLE}
    arro3.io.write_parquet(arro3.core.Table.from_pydict(columns), path)


def write_named(path):
    text = TABLE.rename(index="NGC {}".format, columns=str.upper).to_csv(index_label="name")
    path.write_text(text + "#NGC 0,1,1,0.1,0.1,3,0\n" * ("comment" in path.name))


def write_zipped_fits(path):
    in_degrees().write(plain := path.with_suffix(""))
    path.write_bytes(gzip.compress(plain.read_bytes()))


WRITERS = {
    "a.csv": lambda path: s.write_table(path, TABLE, sep=";", decimal=","),
    "named.csv": write_named,
    "comment.csv": write_named,
    "group.h5": lambda path: s.write_hdf5(path, s.under("survey/all", TABLE)),
    "records.h5": lambda path: s.write_hdf5(path, {"galaxies": TABLE}),
    "a.fits": lambda path: in_degrees().write(path),
    "a.fits.gz": write_zipped_fits,
    "a.parquet": write_parquet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_prior(name, tmp_path):
    WRITERS[name](tmp_path / name)
    prior = build(tmp_path / name)
    np.testing.assert_allclose(prior.contrast, build().contrast, rtol=1e-6)
    assert prior.provenance["file"] == name


def test_astropys_tables_keep_their_units_and_masks():
    for kind in (Table, QTable):
        assert np.array_equal(build(in_degrees(kind)).contrast, build().contrast)
    table = Table(in_degrees(), masked=True)
    table["z"].mask[4] = True
    with pytest.raises(PysirenError, match=r"'z'.* nan in row 5"):
        build(table)
    table["ra"].unit = "km"
    with pytest.raises(PysirenError, match="no unit of angle"):
        build(table)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.assign(ra=np.degrees(TABLE["ra"])), {}, "'ra' must be in radians.*not in degrees"),
        (TABLE.assign(dec=TABLE["dec"] + np.pi / 2), {}, "'dec' must be in radians"),
        (TABLE.assign(z=TABLE["z"] - 0.05), {}, "'z' must be a redshift.* is -0.0"),
        (TABLE.assign(z=TABLE["z"] * 3e5), {}, "'z' must be a redshift"),
        (TABLE.assign(sigma_z=0), {}, "'sigma_z' must be a positive"),
        (TABLE.assign(magnitude=np.nan), {}, "'magnitude'.* nan"),
        (TABLE.assign(magnitude=-22), {}, "an apparent magnitude"),
        (TABLE.drop(columns="sigma_z"), {}, "missing column 'sigma_z'.*--column"),
        (TABLE[:0], {}, "empty"),
        (3, {}, "holds no table"),
        (TABLE, {"nside": 32}, "every pixel is left empty.*--nside"),
        (TABLE, {"magnitude_limit": 5}, "every pixel is left empty"),
        (TABLE, {"columns": {"mag": "z"}}, "Unknown column 'mag'"),
        (TABLE, {"columns": {"z": "zphot"}}, "missing column 'zphot'"),
        (TABLE, {"nside": 12}, "power of 2"),
        (TABLE, {"nside": 4096, "magnitude_limit": 17}, "Use fewer pixels"),
        (TABLE, {"smooth": 0}, "smoothing"),
        (TABLE, {"phi_star": np.nan}, "phi_star"),
        (TABLE, {"Om": 30}, "Om"),
        (TABLE, {"schechter": (-1, -23)}, "four numbers"),
        (TABLE, {"schechter": (-1, -23, -19, -27)}, "M_faint must lie above M_bright"),
    ],
)
def test_bad_tables_and_options_are_refused(table, options, message):
    with pytest.raises(PysirenError, match=message):
        build(table, **options)


def test_the_command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = TABLE.rename(columns={"magnitude": "m_K", "z": "zphot"})
    s.write_hdf5("two.h5", {"north": own, "south": own[:20]})
    command = "galaxies two.h5 -o g.nc --nside 1 --column magnitude=m_K,z=zphot --Om 0.25"
    command += " --schechter -1 -23 -26 -18 --k-correction -6 --z-cut 0.5"
    assert main(command.split()) == 1
    assert "--label: north, south" in capsys.readouterr().err
    assert main([*command.split(), "--label", "north"]) == 0
    assert "of 52 galaxies, over 16.7% of the sky" in capsys.readouterr().err
    expected = build(Om=0.25, schechter=Schechter(-1, -23, -26, -18), k_correction=-6, z_cut=0.5)
    stored = as_galaxies("g.nc")
    assert stored.fingerprint == expected.fingerprint
    assert stored.provenance["options"] == expected.provenance["options"]
    assert main(command.split()) == 1
    assert "--overwrite" in capsys.readouterr().err
    with pytest.raises(PysirenError, match="pysiren galaxies TABLE"):
        as_galaxies("two.h5")


def write_gwcosmo(path, rows, uniform, **changes):
    opts = {"nside": 1, "offset": 1.0, "Omega_m": 0.25, "pixel_index": None, "H0": 70} | changes
    scale = trapezoid(uniform, Z)
    content = {str(k): np.log(p / scale + opts["offset"]) for k, p in enumerate(rows)}
    content |= {"z_array": Z, "empty_catalogue": np.log(uniform / scale + 1)}
    return s.write_hdf5(path, {k: v.astype("f4") for k, v in content.items()}, opts=np.bytes_(opts))


@pytest.mark.parametrize("offset", [1.0, 1e-9])
def test_gwcosmos_file(offset, tmp_path):
    own = TABLE[TABLE["pixel"] == 0]
    p, uniform = densities(own, own, 1, {"Om": 0.25})
    path = write_gwcosmo(
        tmp_path / "los.hdf5", [uniform] * 10 + [p, uniform], uniform, offset=offset
    )
    for prior in (as_galaxies(path), pysiren.galaxies(path, smooth=0.04)):
        assert_contrast(prior, 10, p, uniform)
        assert_contrast(prior, 2, uniform, uniform)
    assert (prior.smooth, prior.cosmology["Om"], prior.provenance["file"]) == (
        0.04,
        0.25,
        path.name,
    )
    with pytest.raises(PysirenError, match="only smooth applies, and not Om, nside"):
        pysiren.galaxies(path, nside=1, Om=0.3)


@pytest.mark.parametrize(
    ("options", "datasets", "message"),
    [
        ({"pixel_index": 3}, {}, "one pixel only"),
        ({"nside": 2}, {}, "36 of its 48 pixels are missing: 12, 13"),
        ({"nside": "many"}, {}, "'nside' in its attribute 'opts'"),
        ({"H0": print}, {}, "'opts'.* damaged"),
        ({}, {"7": None}, "missing: 7"),
        ({}, {"12": Z}, "has a pixel 12"),
        ({}, {"7": Z[1:]}, "'7' must hold one number for each redshift"),
        ({}, {"7": Z * np.nan}, "'7' holds values"),
        ({}, {"7": h5py.SoftLink("/6")}, "lacks the dataset '7'"),
        ({}, {"empty_catalogue": None}, "lacks the dataset 'empty_catalogue'"),
        ({}, {"z_array": Z[::-1]}, "rising redshifts"),
    ],
)
def test_bad_files_of_gwcosmos_are_refused(options, datasets, message, tmp_path):
    path = write_gwcosmo(tmp_path / "los.hdf5", [Z] * 12, Z, **options)
    with h5py.File(path, "a") as file:
        for name, values in datasets.items():
            file.pop(name, None)
            if values is not None:
                file[name] = values
    with pytest.raises(PysirenError, match=rf"los\.hdf5: .*{message}"):
        as_galaxies(path)
