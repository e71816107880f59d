"""Catalogs keep each sample's sky position, or the reason why they cannot."""

import numpy as np
import pandas as pd
import pytest
import synthetic as s
from bilby.core import prior as bilby

import pysiren
from pysiren import PysirenError


def placed(number=0):
    """Positions follow from the masses, so that a row that strays shows."""
    samples = s.event(number)[0]
    return samples.assign(ra=samples["mass_1"] / 20, dec=np.sin(samples["mass_2"]))


SAMPLES = placed()
BARE = SAMPLES.drop(columns=["ra", "dec"])
ISOTROPIC = {"ra": "Uniform(minimum=0, maximum=6.283)", "dec": "Cosine(name='dec')"}


def prepare(*events, **options):
    return s.prepare(events, s.plain_table(), distance_prior="euclidean", **options)


def assert_placed(catalog):
    catalog.require_sky()
    x = catalog.samples
    np.testing.assert_allclose([x["ra"], x["dec"]], [x["m1_det"] / 20, np.sin(x["m2_det"])])
    assert "ra" not in catalog.injections


def write_pycbc(path, **priors):
    rows = SAMPLES.drop(columns="redshift")
    return s.write_pycbc(path, rows, {k: {"name": v} for k, v in priors.items()})


SOURCES = {
    "a.csv": lambda path: s.write_table(path, SAMPLES.rename(columns=str.upper)),
    "a.h5": lambda path: s.write_hdf5(
        path, {"post": SAMPLES.rename(columns={"ra": "right_ascension", "dec": "declination"})}
    ),
    "a.feather": lambda path: s.write_feather(path, SAMPLES),
    "pesummary.h5": lambda path: s.write_pesummary(path, {"a": SAMPLES}, {"a": ISOTROPIC}),
    "bilby.json": lambda path: s.write_bilby(path, SAMPLES, zenith=bilby.Sine()),
    "pycbc.hdf": lambda path: write_pycbc(path, **{"ra+dec": "uniform_sky"}),
    "angles.hdf": lambda path: write_pycbc(path, ra="uniform_angle", dec="cos_angle"),
    "weighted": lambda path: SAMPLES.assign(weight=np.arange(len(SAMPLES)) % 3),
}


@pytest.mark.parametrize("name", SOURCES)
def test_positions_are_kept(name, tmp_path):
    assert_placed(prepare(SOURCES[name](tmp_path / name)))


def test_positions_under_other_names():
    own = SAMPLES.rename(columns={"ra": "alpha", "dec": "delta"})
    assert_placed(prepare(own, columns={"ra": "alpha", "dec": "delta"}))
    assert "ra" not in prepare(SAMPLES, columns={"ra": None, "dec": None}).samples


FAULTS = {
    "no columns ra and dec": lambda path: BARE,
    "'ra' must be in radians": lambda path: SAMPLES.assign(ra=np.degrees(SAMPLES["ra"])),
    "'dec' must be in radians.* nan in row 1": lambda path: SAMPLES.assign(dec=SAMPLES.dec.shift()),
    "missing column 'dec'": lambda path: SAMPLES.drop(columns="dec"),
    "'ra' must hold numbers": lambda path: s.write_table(path, SAMPLES.assign(ra="13:09:48")),
    "'ra' appears more than once": lambda path: s.write_table(
        path, pd.concat([SAMPLES, SAMPLES["ra"]], axis=1)
    ),
    "unequal length": lambda path: dict(SAMPLES) | {"ra": 1.0},
    "prior on dec is Uniform, which is not isotropic": lambda path: s.write_pesummary(
        path, {"a": SAMPLES}, {"a": ISOTROPIC | {"dec": ISOTROPIC["ra"]}}
    ),
    "prior on ra is gaussian": lambda path: write_pycbc(path, ra="gaussian"),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_unusable_positions_are_left_out_with_the_reason(reason, tmp_path):
    catalog = prepare(("odd", FAULTS[reason](tmp_path / "file")), ("good", placed(1)))
    expected = prepare(("odd", BARE), ("good", placed(1)))
    np.testing.assert_allclose(catalog.samples.to_dataarray(), expected.samples.to_dataarray())
    with pytest.raises(PysirenError, match=f"lacks for odd: [^:]*{reason}.*leave those events out"):
        catalog.require_sky()
    assert "No sky positions for odd: " in catalog.describe()
    assert_placed(catalog.select_events("good"))


def test_positions_and_reasons_survive_storing_merging_and_thinning(tmp_path):
    prepare(("a", SAMPLES), ("b", placed(1).assign(ra=200))).save(tmp_path / "first.nc")
    merged = prepare(tmp_path / "first.nc", ("c", placed(2)), samples=20)
    assert merged.samples.sizes["sample"] == 60
    assert_placed(merged.select_events(["c", "a"]))
    with pytest.raises(PysirenError, match="lacks for b: column 'ra' must be in radians"):
        merged.require_sky()


def test_a_catalog_stored_without_positions_is_refused_by_name():
    with pytest.raises(PysirenError, match="event-0, event-1: none were stored"):
        s.by_hand([BARE, placed(1)]).require_sky()


def test_gwpopulations_posteriors():
    x = s.injections().query("far < 1")

    def table(m1, m2, distance):
        columns = {"mass_1_detector": m1, "mass_ratio": m2 / m1, "luminosity_distance": distance}
        return columns | {"prior": m1 * distance**2, "ra": m1 / 20, "dec": np.sin(m2)}

    posterior = table(*(SAMPLES[n] for n in ("mass_1", "mass_2", "luminosity_distance")))
    found = table(x["m1_det"], x["m2_det"], x["distance"])
    found |= {"total_generated": s.N_GENERATED, "analysis_time": s.YEARS}
    assert_placed(pysiren.from_gwpopulation([pd.DataFrame(posterior)], found))
