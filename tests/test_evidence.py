import numpy as np
import plain
import pytest
from scipy import integrate, stats
from test_fit import GRID, fit

import pysiren
from pysiren import PysirenError


def test_the_evidence_and_its_change_with_the_guard_against_quadrature(small, reduced):
    points = [dict(small.truths) | {"H0": H0} for H0 in GRID]
    values, variances = np.transpose([plain.log_likelihood(small, "peak", p) for p in points])
    threshold = 1.5 * variances[np.argmax(values)]

    def log_z(max_variance):
        density = np.exp(values - values.max() + plain.log_guard(variances, max_variance))
        return values.max() + np.log(integrate.simpson(density, x=GRID) / 190)

    result = fit(small, reduced("peak", "H0", max_variance=threshold))
    own, bridged = pysiren.evidence(result), pysiren.evidence(result, points=4000)
    assert log_z(threshold / 2) < log_z(threshold) - 1
    assert own.error < 0.04
    assert own.log_z == pytest.approx(log_z(threshold), abs=4 * own.error)
    for factor in (0.5, 2):  # the draws alone give it rightly or not at all
        found, expected = own.by_threshold[factor], log_z(factor * threshold)
        assert np.isnan(found) or found == pytest.approx(expected, abs=0.1)
    assert bridged.error < 0.02
    assert bridged.log_z == pytest.approx(log_z(threshold), abs=0.02)
    for factor in (0.5, 2):
        assert bridged.by_threshold[factor] == pytest.approx(log_z(factor * threshold), abs=0.1)


def test_a_fit_brings_its_evidence_so_that_compare_runs_no_program(small_fit, monkeypatch):
    expected = pysiren.evidence(small_fit, points=2000)
    monkeypatch.setattr("subprocess.Popen", None)
    row = pysiren.compare([small_fit]).iloc[0]
    assert row["ln Z"] == pytest.approx(
        expected.log_z, abs=4 * np.hypot(row["error"], expected.error)
    )


def test_the_prior_is_normalised_under_its_constraints(small):
    """An empty subpopulation's spin has no effect, but the constraint still halves its prior."""
    point = plain.points.POINTS["two-spin"] | {"m_min_1": 3, "m_max_1": 150, "r_2": 0}
    point |= {"mu_a_1": 0.5, "sigma_a_1": 0.5}
    fixed = {name: value for name, value in point.items() if name != "mu_a_2"}
    found = pysiren.evidence(fit(small, "two-spin", fix=fixed, max_variance=1000))
    expected, _ = plain.log_likelihood(small, "two-spin", point)
    assert found.log_z == pytest.approx(expected, abs=4 * found.error)
    assert found.error < 0.03


@pytest.mark.study
def test_savage_dickey_on_the_peaks_evolution(small, small_fit):
    evolving = fit(small, small_fit.model, evolving_peak=True, chains=8)
    table = pysiren.compare([evolving, small_fit])
    near = np.abs(evolving.draws("xi_z")) < 0.1
    ess = evolving.tree["diagnostics"]["ess_bulk"].sel(parameter="xi_z").item()
    error = np.hypot(
        stats.sem(near, axis=None) * np.sqrt(near.size / ess) / near.mean(),
        table["ln B error"].iloc[1],
    )
    assert error < 0.15
    assert table["ln B"].iloc[1] == pytest.approx(np.log(near.mean() / 0.1), abs=3 * error)


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        (11, {}, "different catalogs"),
        (12, {"max_variance": 3}, "different guards"),
        (12, {"priors": {"R0": "uniform(0, 1000)"}}, "different priors on the rate"),
    ],
)
def test_compare_refuses_what_is_not_comparable(small, small_fit, events, options, message):
    other = fit(small.select_events(small.names[:events]), small_fit.model, max_draws=20, **options)
    with pytest.raises(PysirenError, match=message):
        pysiren.compare([small_fit, other])
