"""Each event's prior is worked out or asked for, and never guessed."""

import numpy as np
import pytest
import synthetic as s
from hypothesis import given
from hypothesis import strategies as st

from pysiren import PysirenError
from pysiren.readers.recorded import Recorded, parse

SAMPLES = s.event(0)[0]


def prepared(path, **options):
    return s.prepare([path], s.plain_table(), **options)


def metafile(path, **priors):
    """A PESummary file with these distance priors, under labels such as C01_Mixed → C01:Mixed."""
    priors = {label.replace("_", ":"): prior for label, prior in priors.items()}
    analytic = {label: {"luminosity_distance": p} for label, p in priors.items() if p}
    analyses = {label: SAMPLES[i:] for i, label in enumerate(priors)}
    return s.write_pesummary(path, analyses, analytic)


@pytest.mark.parametrize(
    ("name", "priors", "cause"),
    [
        ("GW210101.h5", {"C01_Mixed": None, "C01_A": s.EUCLIDEAN}, "lost the _cosmo"),
        ("cosmology.h5", {"C01_A": s.EUCLIDEAN}, "lost the _cosmo"),
        ("mine.h5", {"PublicationSamples": s.EUCLIDEAN}, "lost the _cosmo"),
        ("x_cosmo_nocosmo.h5", {"C01_Mixed": None}, "both"),
        ("x_cosmo.h5", {"mine": s.EUCLIDEAN}, "suggests reweighted"),
        ("x.h5", {"mine": None}, "does not record"),
        ("x.h5", {"C00_Mixed": None, "C00_A": s.EUCLIDEAN, "C00_B": "Uniform(1, 9)"}, "different"),
    ],
)
def test_an_unsettled_prior_is_asked_for(tmp_path, name, priors, cause):
    path = metafile(tmp_path / name, **priors)
    with pytest.raises(PysirenError, match=rf"{name}.*{cause}.*--distance-prior"):
        prepared(path)
    events = prepared(path, distance_prior="source-frame").events
    assert events["distance_prior"].item() == "source-frame:Planck15_LAL"
    assert events["prior_source"].item() == "stated"


def test_a_comoving_label_holds_reweighted_samples(tmp_path):
    analyses = dict.fromkeys(["PrecessingSpinIMRHM", "PrecessingSpinIMRHM_comoving"], SAMPLES)
    path = s.write_pesummary(tmp_path / "IGWN-GWTC2p1-v1-GW210101_PEDataRelease.h5", analyses)
    priors = [prepared(path, label=label).events["distance_prior"].item() for label in analyses]
    assert priors == ["euclidean", "source-frame:Planck15_LAL"]


def test_only_a_prior_stated_for_the_event_overrides_its_file(tmp_path):
    path = metafile(tmp_path / "GW210101_no_cosmo.h5", C01_Mixed=None)
    assert prepared(path, distance_prior="source-frame").events["distance_prior"] == "euclidean"
    stated = {"GW210101": "PowerLaw(alpha=1, minimum=1, maximum=9000)"}
    assert prepared(path, distance_prior=stated).events["distance_prior"] == "d^1"
    with pytest.raises(PysirenError, match="Unknown event 'GW210102'"):
        prepared(path, distance_prior={"GW210102": "euclidean"})
    with pytest.raises(PysirenError, match="Did you mean 'euclidean'"):
        prepared(path, distance_prior="euclidian")


@pytest.mark.parametrize(
    "prior",
    [
        "__import__('pathlib').Path({marker!r}).touch()",
        "PowerLaw(alpha=open({marker!r}, 'w'), minimum=1, maximum=2)",
        "PowerLaw(alpha=2*3, minimum=1, maximum=2)",
        "Cauchy(alpha=400, beta=10)",
        "UniformSourceFrame(1, 2, cosmology='Planck15_lol')",
    ],
)
def test_prior_strings_are_never_run_or_half_understood(tmp_path, prior):
    path = metafile(tmp_path / "x.h5", mine=prior.format(marker=str(tmp_path / "ran")))
    with pytest.raises(PysirenError, match=r"x\.h5.*EVENT=PRIOR"):
        prepared(path, distance_prior="euclidean")
    assert not (tmp_path / "ran").exists()


@given(st.floats(allow_nan=False, allow_infinity=False), st.text(max_size=20))
def test_parsing_finds_the_number_beside_any_label(alpha, label):
    parsed = parse(f"bilby.core.prior.PowerLaw(latex_label={label!r}, alpha={alpha!r}, unit=None)")
    assert isinstance(parsed, Recorded)
    assert (parsed.kind, parsed.number("alpha")) == ("PowerLaw", alpha)


def variables(m1, m2):
    chirp = (m1 * m2) ** 0.6 / (m1 + m2) ** 0.2
    return {
        "mass_1": m1,
        "mass_2": m2,
        "chirp_mass": chirp,
        "mass_ratio": m2 / m1,
        "total_mass": m1 + m2,
    }


def assert_reference(catalog, log_factor):
    expected = 2 * np.log(SAMPLES["luminosity_distance"]) + log_factor
    assert np.ptp(catalog.samples["log_reference"].values - np.asarray(expected)) < 1e-4


@pytest.mark.parametrize(
    "pair",
    [
        ("chirp_mass", "mass_ratio"),
        ("total_mass", "mass_ratio"),
        ("mass_1", "mass_ratio"),
        ("mass_1", "mass_2"),
    ],
)
@pytest.mark.parametrize("shape", ["flat", "power", "components"])
def test_mass_priors_against_bilby(tmp_path, pair, shape):
    from bilby.core.prior import LogUniform, PowerLaw, Uniform
    from bilby.gw.prior import UniformInComponentsMassRatio

    first = Uniform(1, 200) if shape == "flat" else LogUniform(1, 200)
    second = Uniform(0.1, 100) if shape == "flat" else PowerLaw(1.5, 0.1, 100)
    if shape == "components" and pair[1] == "mass_ratio":
        second = UniformInComponentsMassRatio(0.1, 1)
    priors = {"chirp_mass": None, "mass_ratio": None, pair[0]: first, pair[1]: second}
    m1, m2 = SAMPLES["mass_1"].to_numpy(), SAMPLES["mass_2"].to_numpy()
    here, by_1, by_2 = variables(m1, m2), variables(m1 + 1e-6, m2), variables(m1, m2 + 1e-6)
    (a, b), (c, d) = [(by_1[name] - here[name], by_2[name] - here[name]) for name in pair]
    expected = (
        first.ln_prob(here[pair[0]]) + second.ln_prob(here[pair[1]]) + np.log(abs(a * d - b * c))
    )
    assert_reference(prepared(s.write_bilby(tmp_path / "x.json", SAMPLES, **priors)), expected)
    if (pair[0], shape) == ("chirp_mass", "flat"):
        stated = prepared(SAMPLES, distance_prior="euclidean", mass_prior="chirp-mass")
        assert_reference(stated, expected)


def test_uneven_spin_priors(tmp_path):
    from bilby.core.prior import Beta, PowerLaw, Uniform

    priors = {"a_1": PowerLaw(2, 0, 1), "tilt_2": Uniform(0, np.pi)}
    expected = np.log(SAMPLES["a_1"] ** 2 / np.sin(np.arccos(SAMPLES["cos_tilt_2"])))
    assert_reference(prepared(s.write_bilby(tmp_path / "x.json", SAMPLES, **priors)), expected)
    with pytest.raises(PysirenError, match="Beta on a_1"):
        prepared(s.write_bilby(tmp_path / "y.json", SAMPLES, a_1=Beta(2, 5)))


@pytest.mark.parametrize("flat", [True, False])
def test_aligned_spins_give_only_chi_eff(tmp_path, flat):
    from bilby.core.prior import Uniform
    from bilby.gw.prior import AlignedSpin

    prior = Uniform(-1, 1) if flat else AlignedSpin(a_prior=Uniform(0, 0.8))
    chi = {"chi_1": SAMPLES["a_1"] + 0.05, "chi_2": -0.05 - SAMPLES["a_2"] / 2}
    x = SAMPLES.assign(**chi, a_1=chi["chi_1"], a_2=-chi["chi_2"], cos_tilt_1=1.0, cos_tilt_2=-1.0)
    priors = dict.fromkeys(["a_1", "a_2", "tilt_1", "tilt_2"]) | dict.fromkeys(chi, prior)
    catalog = prepared(s.write_bilby(tmp_path / "x.json", x, **priors))
    assert_reference(catalog, sum(prior.ln_prob(v) - np.log(-np.log(abs(v))) for v in chi.values()))
    catalog.require_columns(["chi_eff"])
    with pytest.raises(PysirenError, match="a_1 for x"):
        catalog.require_columns(["a_1"])


def test_spins_held_at_zero_or_absent_are_no_measurement():
    events = {
        "zero": SAMPLES.assign(a_1=0.0, a_2=0.0),
        "absent": s.event(1)[0].drop(columns=s.SPINS),
        "measured": s.event(2)[0],
    }
    catalog = s.prepare(events, s.plain_table(), distance_prior="euclidean")
    with pytest.raises(PysirenError, match=r"chi_eff for zero, absent\."):
        catalog.require_columns(["chi_eff"])


def test_labels_for_all_events_or_for_one(tmp_path):
    paths = [
        s.write_pesummary(
            tmp_path / f"GW21010{i}_nocosmo.h5",
            {f"C01:{label}": s.event(i)[0][:n] for n, label in enumerate(["A", "B", "Mixed"], 5)},
        )
        for i in (1, 2)
    ]

    def counts(label):
        catalog = s.prepare(paths, s.plain_table(), label=label)
        return catalog.events["n_samples"].values.tolist()

    assert counts(None) == [7, 7]
    assert counts("absent, b") == [6, 6]
    assert counts({"*": "C01:A", "GW210102": "B"}) == [5, 6]
    with pytest.raises(PysirenError, match=r"(?s)GW210101.*C01:A, C01:B, C01:Mixed.*GW210102"):
        counts("NRSur7dq4")
