"""Fits of the real catalog, with default settings, against other programs' posteriors."""

from functools import cache
from itertools import combinations

import h5py
import numpy as np
import pytest
from scipy import signal
from test_samplers import assert_same_posterior

import pysiren
from pysiren.results.distributions import distribution

study = pytest.mark.study

# The 5%, 50% and 95% quantiles from short NumPyro runs, and the allowance on the median. That on
# the tails is twice as large.
REFERENCES = {
    "peak": {"H0": (39, 86, 150, 6), "mu_g": (26.2, 32.0, 37.7, 0.6)},
    "spin-transition": {"H0": (45, 81, 140, 6)},
    "spin-transition split": {
        "H0_mass": (43, 88, 144, 6),
        "H0_spin": (28, 100, 179, 12),
        "H0_redshift": (19, 80, 185, 12),
    },
    "spin-transition evolving": {"H0": (23, 55, 130, 12)},
    "two-spin": {"H0": (40, 70, 118, 12)},
}


@pytest.fixture(scope="module")
def fitted(gwtc3):
    @cache
    def fit(name, seed=1):
        options = {"split_h0": "split" in name, "evolving_peak": "evolving" in name}
        return pysiren.fit(gwtc3, name.split()[0], seed=seed, progress=False, **options)

    return fit


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name == "peak" else study) for name in REFERENCES]
)
def test_reference_posteriors(fitted, name):
    assert fitted(name).converged
    for parameter, (*expected, allowance) in REFERENCES[name].items():
        found = np.quantile(fitted(name).draws(parameter), [0.05, 0.5, 0.95])
        assert np.all(np.abs(found - expected) <= np.array([2, 1, 2]) * allowance), parameter


@study
@pytest.mark.parametrize("name", pysiren.list_models())
def test_every_model_converges(fitted, name):
    if name == "two-spin-table1":
        pytest.xfail("Its chains pass too rarely between two modes, and take hours to give up.")
    assert fitted(name).problems == []
    assert "R0" in fitted(name).names


@study
def test_a_gaussian_process_finds_the_features_at_10_and_35_solar_masses(fitted):
    fit = fitted("gaussian-process")
    density = distribution(fit.model, fit.points(200), "m1")["density"]
    height = (density * density["m1"] ** 3).median("point")  # over a power law
    peaks = signal.find_peaks(np.log(height + 1e-9), prominence=1)[0]
    np.testing.assert_allclose(height["m1"][peaks], [10, 35], rtol=0.15)


@study
def test_five_seeds_agree(fitted):
    posteriors = [fitted("spin-transition", seed).tree["posterior"] for seed in range(1, 6)]
    for first, second in combinations(posteriors, 2):
        assert_same_posterior(first, second, ["H0", "mu_g", "m_t"])


@study
def test_the_lvks_own_posterior_at_fixed_cosmology(shared, gwtc3):
    fit = pysiren.fit(
        gwtc3,
        "peak-default-spin",
        fix={"H0": 67.9, "Om": 0.3065, "z_p": 1000, "kappa": 3},
        priors={"m_max": "uniform(30, 100)"},
        # Their posterior presses on a cut at 69 effective samples an event. Thinned samples have
        # about a fifth as many, so this guard's cut at 20 is the nearest to it.
        guard="effective-samples",
        seed=1,
        progress=False,
    )
    assert fit.converged
    names = {"alpha": "alpha", "beta": "beta", "mu_g": "mpp", "m_min": "mmin", "gamma": "lamb"}
    with h5py.File(shared / "data" / "published" / "all_samples_PLPP_GWTC3.h5") as file:
        for ours, theirs in names.items():
            published = file[theirs][()]
            shift = (np.median(fit.draws(ours)) - np.median(published)) / published.std()
            print(f"{ours}: {shift:+.2f} standard deviations")
            assert abs(shift) < 0.5, ours
