"""gwpopulation's likelihood on a pysiren catalog, with the cosmology free."""

import gwpopulation
import numpy as np
import pandas as pd
from gwpopulation import hyperpe
from gwpopulation.experimental.cosmo_models import CosmoModel
from gwpopulation.models import mass
from gwpopulation.models.redshift import MadauDickinsonRedshift
from gwpopulation.utils import truncnorm
from gwpopulation.vt import ResamplingVT
from plain.spins import isotropic_chi_eff

FINE_GRID = (4000, 1000)
THEIR_NAMES = {
    "Om": "Om0",
    "z_p": "z_peak",
    "m_min": "mmin",
    "m_max": "mmax",
    "lambda_g": "lam",
    "lambda_low": "lam_1",
    "mu_g": "mpp",
    "mu_g_low": "mpp_1",
    "mu_g_high": "mpp_2",
    "sigma_g": "sigpp",
    "sigma_g_low": "sigpp_1",
    "sigma_g_high": "sigpp_2",
}
MASS_MODELS = {
    "peak": mass.SinglePeakSmoothedMassDistribution,
    "multi-peak": mass.MultiPeakSmoothedMassDistribution,
    "spin-transition": mass.SinglePeakSmoothedMassDistribution,
}


def spin_transition(dataset, m_t, w, zeta, mu_chi, log10_sigma_chi, mu_u, log10_sigma_u):
    """Tong, Fishbach & Thrane 2025 (arXiv:2502.10780), eq. 11, as a gwpopulation model."""
    chi = dataset["chi_eff"]
    light = truncnorm(chi, mu_chi, 10**log10_sigma_chi, high=1, low=-1)
    normal = truncnorm(chi, mu_u, 10**log10_sigma_u, high=1, low=-1)
    heavy = zeta * (abs(chi) <= w) / (2 * w) + (1 - zeta) * normal
    return hyperpe.xp.where(dataset["mass_1"] < m_t, light, heavy)


def their_columns(table, with_spins):
    """The columns in gwpopulation's variables: m1_det, q, distance and perhaps χ_eff."""
    m1, q = table["m1_det"].values, (table["m2_det"] / table["m1_det"]).values
    columns = {
        "mass_1_detector": m1,
        "mass_ratio": q,
        "ln_mass_ratio": np.log(q),
        "luminosity_distance": table["distance"].values,
        "ln_prior": table["log_reference"].values + np.log(m1),
    }
    if with_spins:
        columns["chi_eff"] = table["chi_eff"].values
        columns["ln_prior"] += np.log(isotropic_chi_eff(columns["chi_eff"], q))
    return columns


class Gwpopulation:
    """Call with a point under pysiren's names, for ln L and its variance.

    `grid` is the shape of the (m1, q) grid on which gwpopulation normalises the masses.
    """

    def __init__(self, catalog, model, grid=FINE_GRID, backend="numpy", double_precision=True):
        gwpopulation.set_backend(backend, enable_x64=double_precision)
        with_spins = model == "spin-transition"

        def population():
            factors = [
                MASS_MODELS[model](mmin=2, mmax=200, normalization_shape=grid, cache=False),
                MadauDickinsonRedshift(z_max=100, cosmo_model="FlatLambdaCDM"),
                *([spin_transition] if with_spins else []),
            ]
            return CosmoModel(factors, cosmo_model="FlatLambdaCDM")

        samples = pd.DataFrame(their_columns(catalog.samples, with_spins))
        counts = catalog.events["n_samples"].values
        events = [event for _, event in samples.groupby(np.repeat(np.arange(len(counts)), counts))]
        found = their_columns(catalog.injections, with_spins)
        found["total_generated"] = catalog.n_generated
        self.likelihood = hyperpe.HyperparameterLikelihood(
            events,
            population(),
            selection_function=ResamplingVT(population(), found, enforce_convergence=False),
            require_equal_samples=len(set(counts)) == 1,
        )

    def __call__(self, point):
        theirs = {THEIR_NAMES.get(name, name): value for name, value in point.items()}
        theirs["kappa"] = point["gamma"] + point["kappa"]
        return self.likelihood.ln_likelihood_and_variance(theirs)
