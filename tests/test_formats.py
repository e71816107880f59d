"""One population, written in every format, gives one likelihood."""

from pathlib import Path

import numpy as np
import plain
import pytest
import synthetic as s
from astropy.cosmology import Planck15
from plain.points import POINTS

import pysiren

FIXTURES = Path(__file__).parent / "fixtures"
MODELS = ("peak", "spin-transition", "peak-default-spin")
EUCLIDEAN = {"luminosity_distance": s.EUCLIDEAN}
LAL_PRIOR = {"luminosity_distance": s.source_frame_string("'Planck15_LAL'")}
INLINE = "LambdaCDM(name=None, H0=67.9 km / (Mpc s), Om0=0.306, Ode0=0.694, m_nu=[0. 0. 0.] eV)"


def assert_same_likelihood(catalog, expected, models=MODELS):
    for model in models:
        for h0 in (45.0, 110.0):
            point = POINTS[model] | {"H0": h0}
            value = plain.log_likelihood(expected, model, point)[0]
            assert np.isfinite(value)
            assert plain.log_likelihood(catalog, model, point)[0] == pytest.approx(value, abs=1e-6)


def release(name, reweighted, sibling=EUCLIDEAN, labels=("C01:Mixed", "C01:IMRPhenomXPHM"), **how):
    def write(folder, number, cosmology=s.LAL):
        sets = s.event(number, cosmology)
        analyses = {labels[0]: sets[reweighted], labels[1]: sets[0][:5]}
        path = folder / name.format(f"GW2002{number + 10}_120000")
        return sets[0], s.write_pesummary(path, analyses, {labels[1]: sibling}, **how)

    return write


def recorded(text, cosmology, name="{}.h5", time_dilation=True, **how):
    def write(folder, number):
        original, reweighted = s.event(number, cosmology, time_dilation)
        priors = {"mine": {"luminosity_distance": text}}
        path = folder / name.format(number)
        return original, s.write_pesummary(path, {"mine": reweighted}, priors, **how)

    return write


def bilby(ending, cosmology=None):
    def write(folder, number):
        from bilby.gw.prior import UniformSourceFrame

        original, x = s.event(number, cosmology or s.LAL)
        priors = {}
        if cosmology:
            name = "luminosity_distance"
            priors[name] = UniformSourceFrame(10, 9000, name=name, cosmology=cosmology)
        x = x if cosmology else original
        sampled = x[["luminosity_distance", "a_1", "a_2"]].assign(
            chirp_mass=(x.mass_1 * x.mass_2) ** 0.6 / (x.mass_1 + x.mass_2) ** 0.2,
            mass_ratio=x.mass_2 / x.mass_1,
            tilt_1=np.arccos(x.cos_tilt_1),
            tilt_2=np.arccos(x.cos_tilt_2),
        )
        return original, s.write_bilby(folder / f"{number}_result.{ending}", sampled, **priors)

    return write


def text(ending, convert=lambda x: x, **options):
    def write(folder, number):
        samples = s.event(number)[0]
        return samples, s.write_table(folder / f"{number}.{ending}", convert(samples), **options)

    return write


def lalinference(x):
    names = {"mass_1": "m1", "mass_2": "m2", "a_1": "a1", "a_2": "a2", "cos_tilt_1": "costilt1"}
    x = x.rename(columns=names | {"cos_tilt_2": "costilt2"})
    return x.assign(logdistance=np.log(x.pop("luminosity_distance")))


def lighter_first(x):
    swapped = {name: name.translate(str.maketrans("12", "21")) for name in x}
    return x.rename(columns=swapped)


def gwtc1(folder, number):
    samples = s.event(number)[0]
    return samples, s.write_gwtc1(folder / f"GW1601{number + 10}_GWTC-1.hdf5", samples)


GWTC2 = ("PublicationSamples", "C01:IMRPhenomPv2")
GWTC4 = ("C00:Mixed", "C00:NRSur7dq4")
EVENT_WRITERS = {
    "GWTC-1": gwtc1,
    "GWTC-2": release("{}.h5", False, labels=GWTC2),
    "GWTC-2 comoving": release("{}_comoving.h5", True, labels=GWTC2),
    "nocosmo": release("IGWN-GWTC3p0-v2-{}_PEDataRelease_mixed_nocosmo.h5", False),
    "cosmo": release("IGWN-GWTC3p0-v2-{}_PEDataRelease_mixed_cosmo.h5", True),
    "cosmo, no record": release("IGWN-GWTC2p1-v2-{}_PEDataRelease_mixed_cosmo.h5", True, {}),
    "cosmo JSON": release("{}_cosmo.json.gz", True),
    "GWTC-4": release("IGWN-GWTC4p0-1a206db3d_721-{}-combined.hdf5", True, {}, GWTC4),
    "GWTC-5": release("IGWN-GWTC5p0-29ebe06b7_25-{}-combined.hdf5", True, LAL_PRIOR, GWTC4),
    "Planck15": recorded(s.source_frame_string("'Planck15'"), Planck15),
    "inline cosmology": recorded(s.source_frame_string(INLINE), s.LAL, "{}.json"),
    "comoving volume": recorded("UniformComovingVolume(1, 9000)", Planck15, time_dilation=False),
    "old HDF5": recorded(LAL_PRIOR["luminosity_distance"], s.LAL, old=True),
    "old JSON": recorded(LAL_PRIOR["luminosity_distance"], s.LAL, "{}.json", old=True),
    "bilby JSON": bilby("json"),
    "bilby JSON, inline cosmology": bilby("json", s.LAL),
    "bilby HDF5, Planck15": bilby("hdf5", Planck15),
    "PESummary text": text("dat", sep="\t"),
    "LALInference text": text("dat", lalinference, sep=" "),
    "spreadsheet": text("csv", lambda x: x.rename(columns=str.upper), sep=";", decimal=","),
    "source masses": text("csv", lambda x: x.drop(columns=["mass_1", "mass_2"])),
    "lighter mass first": text("csv", lighter_first),
}
INJECTION_WRITERS = {
    "O3": lambda folder: s.write_o3(folder / "o3.hdf5"),
    "O1+O2+O3": lambda folder: s.write_o3(folder / "o123.hdf5", early_runs=True),
    "Cartesian": lambda folder: s.write_gwtc4(folder / "cartesian.hdf"),
    "polar": lambda folder: s.write_gwtc4(folder / "polar.hdf", polar=True),
    "text": lambda folder: s.write_table(folder / "injections.csv", s.plain_table()),
    "data frame": lambda folder: s.plain_table(),
    "record array": lambda folder: s.plain_table().to_records(),
}


@pytest.mark.parametrize("name", EVENT_WRITERS)
def test_event_format(name, tmp_path):
    samples, path = EVENT_WRITERS[name](tmp_path, 3)
    stated = "euclidean" if path.suffix in (".csv", ".dat") else None
    catalog = s.prepare([path], s.plain_table(), distance_prior=stated)
    assert_same_likelihood(catalog, s.by_hand([samples]))


def test_all_event_formats_in_one_catalog(tmp_path):
    written = [write(tmp_path, i) for i, write in enumerate(EVENT_WRITERS.values())]
    samples, paths = zip(*written, strict=True)
    catalog = s.prepare(paths, s.write_gwtc4(tmp_path / "i.hdf"), distance_prior="euclidean")
    assert_same_likelihood(catalog, s.by_hand(samples))


@pytest.mark.study
@pytest.mark.parametrize("name", INJECTION_WRITERS)
def test_stan_agrees_on_all_formats(name, tmp_path):
    samples, paths = zip(
        *(w(tmp_path, i) for i, w in enumerate(EVENT_WRITERS.values())), strict=True
    )
    catalog = s.prepare(paths, INJECTION_WRITERS[name](tmp_path), distance_prior="euclidean")
    at = POINTS["spin-transition"] | {"H0": [45.0, 110.0]}
    values = [pysiren.loglike(c, "spin-transition", at) for c in (catalog, s.by_hand(samples))]
    np.testing.assert_allclose(*(v["log_likelihood"] for v in values), rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", ["pesummary.h5", "pesummary.json"])
def test_files_written_by_pesummary(name):
    catalog = s.prepare([FIXTURES / name], s.plain_table())
    assert_same_likelihood(catalog, s.by_hand([s.event(0)[0]]))


@pytest.mark.parametrize(
    ("stated", "cosmology"), [("source-frame", s.LAL), ("source-frame:Planck15", Planck15)]
)
def test_stated_prior_of_arrays(stated, cosmology):
    original, reweighted = s.event(2, cosmology)
    catalog = s.prepare([reweighted.to_dict("list")], s.plain_table(), distance_prior=stated)
    assert_same_likelihood(catalog, s.by_hand([original]))


@pytest.mark.parametrize("wrong", ["euclidean", "source-frame:Planck15"])
def test_the_comparison_notices_a_wrong_prior(wrong):
    original, reweighted = s.event(2)
    catalog = s.prepare([reweighted], s.plain_table(), distance_prior=wrong)
    with pytest.raises(AssertionError):
        assert_same_likelihood(catalog, s.by_hand([original]))


def test_weighted_samples_count_as_often_as_their_weight():
    original, repeated = s.event(1)
    weighted = original.assign(weights=np.tile([5, 4, 3, 2], 15))
    catalog = s.prepare([weighted], s.plain_table(), distance_prior="euclidean")
    assert_same_likelihood(catalog, s.by_hand([repeated]))


@pytest.mark.parametrize("name", INJECTION_WRITERS)
def test_injection_format(name, tmp_path):
    events = [s.event(i)[0] for i in (0, 5)]
    catalog = s.prepare(events, INJECTION_WRITERS[name](tmp_path), distance_prior="euclidean")
    assert_same_likelihood(catalog, s.by_hand(events))
    assert (catalog.n_generated, catalog.observing_time) == pytest.approx((s.N_GENERATED, s.YEARS))


def test_injections_in_astropys_planck15(tmp_path):
    x, events = s.injections("Planck15"), [s.event(0)[0]]
    catalog = s.prepare(events, s.write_o3(tmp_path / "i.h5", x), distance_prior="euclidean")
    assert_same_likelihood(catalog, s.by_hand(events, x.query("far < 1")))


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_icarogw_injections(protocol, tmp_path):
    events, path = [s.event(0)[0]], s.write_icarogw(tmp_path / "i.inj", protocol)
    catalog = s.prepare(events, path, distance_prior="euclidean", snr=10, preselected=True)
    assert_same_likelihood(catalog, s.by_hand(events), ["peak"])


@pytest.mark.parametrize("model", MODELS)
def test_sensitive_volume_equals_the_sum_in_the_files_own_variables(model, tmp_path):
    path = s.write_gwtc4(tmp_path / "i.hdf", polar=True)
    catalog = s.prepare([s.event(0)[0]], path, distance_prior="euclidean")
    point, x = POINTS[model] | {"H0": 67.9}, s.injections().query("far < 1")
    sources = x[s.SPINS].assign(m1=x["mass1_source"], m2=x["mass2_source"], z=x["redshift"])
    population = plain.density(model, point, sources) / 4  # isotropic spins have density 1/4
    expected = s.YEARS * np.sum(x["weight"] * population / x["density"]) / s.N_GENERATED
    assert plain.sensitive_volume_time(catalog, model, point) == pytest.approx(expected, rel=1e-5)


def gwpopulation_tables(spins):
    """Source-frame `mass_1`, and a `prior` in (mass_1, mass_ratio, redshift) and the spins."""
    original, x = s.event(4)[0], s.injections().query("far < 1")
    z = original["redshift"]
    posterior = original[["redshift", *s.SPINS]].assign(
        mass_1=original["mass_1_source"],
        mass_ratio=original["mass_2"] / original["mass_1"],
        prior=s.distance(z, s.LAL) ** 2 * s.slope(z, s.LAL) * (1 + z) * original["mass_1"] / 4,
    )
    found = x[["redshift", *s.SPINS]].assign(
        mass_1=x["mass1_source"],
        mass_ratio=x["mass2_source"] / x["mass1_source"],
        prior=x["density"] * x["mass1_source"] / x["weight"],
    )
    for t in (posterior, found) if spins == "chi_eff" else ():
        q = t["mass_ratio"].to_numpy()
        t["chi_eff"] = (t.a_1 * t.cos_tilt_1 + q * t.a_2 * t.cos_tilt_2) / (1 + q)
        t["prior"] *= 4 * plain.spins.isotropic_chi_eff(t["chi_eff"].to_numpy(), q)
    totals = {"total_generated": s.N_GENERATED, "analysis_time": s.YEARS}
    return original, posterior, found.to_dict("series") | totals


@pytest.mark.parametrize(("spins", "models"), [(None, MODELS), ("chi_eff", MODELS[:2])])
def test_gwpopulation_tables(spins, models):
    original, posterior, found = gwpopulation_tables(spins)
    catalog = pysiren.from_gwpopulation(
        [posterior], found, cosmology="Planck15_LAL", prior_spins=spins
    )
    assert_same_likelihood(catalog, s.by_hand([original]), models)


def test_gwpopulation_tables_are_never_guessed_at():
    _, posterior, found = gwpopulation_tables("chi_eff")
    with pytest.raises(pysiren.PysirenError, match="prior_spins"):
        pysiren.from_gwpopulation([posterior], found, cosmology="Planck15")
    with pytest.raises(pysiren.PysirenError, match="cosmology"):
        pysiren.from_gwpopulation([posterior], found, prior_spins="chi_eff")
    with pytest.raises(pysiren.PysirenError, match=r"either frame.*from_gwpopulation"):
        s.prepare([posterior], s.plain_table(), distance_prior="euclidean")


def test_a_short_event_loses_nothing_and_costs_nothing():
    events = [
        s.event(i)[0].sample(n, replace=True, random_state=i)
        for i, n in enumerate([10_000, 200, 10_000])
    ]
    catalog = s.prepare(events, s.plain_table(), distance_prior="euclidean")
    assert catalog.events["n_samples"].values.tolist() == [10_000, 200, 10_000]
    assert catalog.samples["m1_det"].values.tolist() == [m for e in events for m in e["mass_1"]]
    point = POINTS["peak"]
    alone = [plain.log_likelihood(s.by_hand([e]), "peak", point)[0] for e in events]
    assert plain.log_likelihood(catalog, "peak", point)[0] == pytest.approx(sum(alone), abs=1e-9)


def test_real_files(shared):
    folder = shared / "data" / "formats"
    paths = [*sorted(folder.glob("GW17*")), *folder.glob("MCMC*")]
    catalog = s.prepare(paths, s.plain_table())
    assert catalog.names == ["GW170608_020116", "GW150914_095045"]
    assert catalog.events["n_samples"].values.tolist() == [6448, 5847]
    assert catalog.events["distance_prior"].values.tolist() == ["euclidean"] * 2
    assert "lighter mass" in catalog.provenance["left_out"]["GW170817"]

    metafile = [folder / "pesummary_metafile.h5"]
    with pytest.raises(pysiren.PysirenError, match="fake-pe, fake-pe-2, fake-pe-3"):
        s.prepare(metafile, s.plain_table())
    with pytest.raises(pysiren.PysirenError, match="--distance-prior"):
        s.prepare(metafile, s.plain_table(), label="fake-pe-2")
    catalog = s.prepare(
        metafile, s.plain_table(), label="fake-pe-2", distance_prior="euclidean", min_mass=0
    )
    assert catalog.samples.sizes["sample"] == 50
