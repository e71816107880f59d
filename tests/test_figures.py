"""The figures, and the numbers behind them."""

from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import arviz_stats
import matplotlib.pyplot as plt
import miniature
import numpy as np
import pandas as pd
import plain
import pytest
import synthetic
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text
from plain.models import rate_evolution
from plain.points import POINTS
from scipy import stats
from scipy.special import softmax

import pysiren
from pysiren import PysirenError, figures
from pysiren.cli import main
from pysiren.figures import labels
from pysiren.figures.gallery import FIGURES, draw
from pysiren.results.distributions import distribution, merger_rate
from pysiren.results.predictions import reweighted

VARIANT = Path(__file__).parents[1] / "examples" / "spin-mean-with-q.stan"


def point_table(name, **changes):
    model = pysiren.load_model(name)
    fixed = {n: p.fixed for n, p in model.parameters.items() if p.fixed is not None}
    return model, pd.DataFrame([fixed | POINTS[name] | changes])


@pytest.mark.parametrize("variable", ["m1", "m2", "q"])
def test_mass_distributions_against_plain_quadrature(variable):
    model, points = point_table("peak", xi_z=0.3)
    found = distribution(model, points, variable, z=0.5)["density"][0]
    x, other = np.meshgrid(found[variable], np.geomspace(2, 300, 3000), indexing="ij")
    m1, m2 = {"m1": (x, other), "m2": (other, x), "q": (other, x * other)}[variable]
    sources = pd.DataFrame({"m1": m1.ravel(), "m2": np.minimum(m1, m2).ravel(), "z": 0.5})
    density = plain.density("peak", points.iloc[0].to_dict(), sources).reshape(x.shape) * (m2 <= m1)
    expected = np.trapezoid(density * (m1 if variable == "q" else 1), other)
    expected /= np.trapezoid(expected, x[:, 0])
    shown = expected > 1e-3 * expected.max()
    np.testing.assert_allclose(found[shown], expected[shown], rtol=0.05, atol=2e-3 * expected.max())


def test_spin_distributions_are_those_of_the_model():
    model, points = point_table("spin-transition")
    p = points.iloc[0]
    light = distribution(model, points, "chi_eff", primaries=(2, 0.99 * p.m_t))["density"][0]
    expected = stats.norm(p.mu_chi, 10**p.log10_sigma_chi).pdf(light["chi_eff"])
    np.testing.assert_allclose(light, expected, atol=0.02 * expected.max())

    model, points = point_table("two-spin")
    p, found = points.iloc[0], distribution(model, points, "a_1").isel(point=0)
    for part, i in ((found["density"] - found["second"], 1), (found["second"], 2)):
        shape = stats.norm(p[f"mu_a_{i}"], p[f"sigma_a_{i}"]).pdf(found["a_1"])
        np.testing.assert_allclose(part / part.sum(), shape / shape.sum(), atol=1e-4)
    masses = distribution(model, points, "m1").isel(point=0)
    assert (masses["second"].sel(m1=slice(0.99 * p.m_min_2)) == 0).all()
    heavy = masses.sel(m1=slice(p.m_max_1, None))
    np.testing.assert_allclose(heavy["second"], heavy["density"], atol=1e-12)
    share = found["second"].integrate("a_1").item()
    assert share == pytest.approx(masses["second"].integrate("m1").item(), rel=0.1)


def test_the_merger_rate_is_psi():
    model, points = point_table("peak", xi_z=0.3, H0=150)
    z = np.linspace(0, 2, 9)
    np.testing.assert_allclose(
        merger_rate(model, points, z)[0], rate_evolution(z, points.iloc[0]), rtol=0.01
    )


def test_reweighted_events_are_those_of_the_plain_likelihood(small, small_fit):
    likelihood, points = plain.Likelihood(small), small_fit.points(48).to_dict("records")
    weights = np.array([likelihood.weights("peak", p, likelihood.samples) for p in points])
    weights = weights.reshape(48, 12, -1)
    weights /= weights.sum(axis=-1, keepdims=True)
    distances = small.samples["distance"].values.reshape(12, -1)
    medians = reweighted(small_fit).event_quantiles("distance", [0.5])
    # The median is itself a sample, which may be heavy: at most half lies on either side of it.
    for side in (distances < medians, distances > medians):
        assert np.all(np.sum(weights.mean(0) * side, axis=1) < 0.5 + 0.01)

    observed, predicted = reweighted(small_fit).replicates(np.random.default_rng(0))
    assert np.array_equal(observed // 200, np.tile(np.arange(12), (48, 1)))
    weights = np.array([likelihood.weights("peak", p, likelihood.injections) for p in points])
    expected = np.mean(weights @ likelihood.injections["m1_det"] / weights.sum(axis=1))
    masses = reweighted(small_fit).rows["m1_det"].to_numpy()[predicted]
    assert masses.mean() == pytest.approx(expected, abs=4 * stats.sem(masses.ravel()))


def test_leaving_out_an_event_against_quadrature(small, reduced):
    fit = pysiren.fit(small, reduced("peak", "H0"), seed=1, chains=8, progress=False)
    table, grid = pysiren.influence(fit), np.linspace(10, 200, 96)

    def moments(catalog):
        guarded = plain.Likelihood(catalog).guarded
        posterior = softmax([guarded("peak", dict(small.truths) | {"H0": H0}) for H0 in grid])
        return posterior @ grid, np.sqrt(posterior @ grid**2 - (posterior @ grid) ** 2)

    mean, deviation = moments(small)
    assert table["shift"].abs().is_monotonic_decreasing
    for event, row in table[table["reliable"]].head(3).iterrows():
        without = moments(small.select_events([name for name in small.names if name != event]))
        assert row["sigma"] == pytest.approx((without[0] - mean) / deviation, abs=0.1)
        assert row["shift"] == pytest.approx(without[0] - mean, abs=4 * row["error"])
        assert row["width"] == pytest.approx(without[1] / deviation, abs=0.1)
    loo = arviz_stats.loo(fit.tree, pointwise=True)
    assert loo.elpd_i.sizes["event"] == 12


def test_leaving_out_an_event_eases_the_guard(small, reduced):
    model, grid = reduced("peak", "H0", max_variance=0.25), np.linspace(10, 200, 96)
    fit = pysiren.fit(small, model, seed=1, progress=False, min_ess=2000)
    assert np.mean(fit.statistic("guard_load") > 0.75) > 0.2

    def mean(catalog):
        exact = pysiren.loglike(catalog, model, {"H0": grid})
        guard = plain.log_guard(exact["variance"].to_numpy() * 4 / 0.25)
        return softmax(exact["log_likelihood"] + guard) @ grid

    whole = mean(small)
    for event, row in pysiren.influence(fit).query("reliable").head(4).iterrows():
        without = mean(small.select_events([name for name in small.names if name != event]))
        assert row["shift"] == pytest.approx(without - whole, abs=4 * row["error"])


def test_an_event_that_walls_the_posterior_in_cannot_be_reweighted_away(reduced):
    exact = pysiren.simulate("demo", events=12, measurement="none", injections=6000, seed=0)
    fit = pysiren.fit(
        exact, reduced("peak", priors={"m_max": "uniform(20, 100)"}), seed=1, progress=False
    )
    grid = np.linspace(0, 3, 300)
    z = np.interp(exact.samples["distance"], synthetic.distance(grid, synthetic.LAL), grid)
    source_masses = exact.samples["m1_det"].values / (1 + z)
    table = pysiren.influence(fit)
    assert table.index[~table["reliable"]].tolist() == [exact.names[np.argmax(source_masses)]]


def test_a_stored_fit_without_the_events_likelihoods_has_them_computed(small_fit):
    bare = pysiren.Fit(small_fit.tree.drop_nodes("log_likelihood"))
    shifts = (pysiren.influence(each)["shift"].sort_index() for each in (bare, small_fit))
    np.testing.assert_allclose(*shifts, atol=1e-2)


@given(st.text(max_size=60) | st.from_regex(r"[A-Za-z]\w{0,12}(\[\d\])?", fullmatch=True))
def test_any_name_can_be_drawn(name):
    assert "$" not in labels.plain(name).replace(r"\$", "")
    if name.isascii() and name.isidentifier():
        assert MathTextParser("path").parse(labels.axis_label(name)).width > 0


@pytest.fixture(scope="module")
def hurried():
    """Fits that have not converged, of a user's variant and of the model with subpopulations."""
    fit = partial(miniature.hurried_fit, miniature.catalog(), max_variance=100)
    return {"variant": fit(VARIANT, split_h0=True), "two-spin": fit("two-spin")}


def assert_legible(figure):
    """No text is cut off by the figure's edge, or lies on other text."""
    drawn, draw_text = [], Text.draw
    with pytest.MonkeyPatch.context() as patch:
        FigureCanvasAgg(figure).draw()
        figure.set_layout_engine("none")
        patch.setattr(Text, "draw", lambda text, r: (drawn.append(text), draw_text(text, r)))
        figure.canvas.draw()
    boxes = {t: t.get_window_extent().padded(-1) for t in drawn if t.get_visible() and t.get_text()}
    assert boxes
    for text, box in boxes.items():
        assert figure.bbox.count_contains(box.corners()) == 4, text
    for first, second in combinations(boxes, 2):
        assert not boxes[first].overlaps(boxes[second]), (first, second)


@pytest.mark.parametrize("name", FIGURES)
@pytest.mark.parametrize("model", ["variant", "two-spin"])
def test_every_figure_is_legible_and_warns(hurried, model, name):
    figure = draw(
        name, {"_my $fit$ with a name far longer than anyone should give": hurried[model]}
    )
    assert_legible(figure)
    if name not in ("trace", "rank", "energy"):
        assert any("NOT CONVERGED" in text.get_text() for text in figure.findobj(Text))


def test_figures_draw_on_the_axes_that_they_are_given(small_fit, hurried):
    _, axes = plt.subplots(1, 2)
    assert figures.hubble({"a": small_fit, **hurried}, axes[0]) is axes[0]
    x, y = axes[0].lines[0].get_data()
    assert np.trapezoid(x * y, x) == pytest.approx(small_fit.draws("H0").mean(), rel=0.02)
    with pytest.raises(PysirenError, match="needs 2 × 2 axes"):
        figures.predictive(small_fit, axes)
    assert figures.corner(small_fit).shape == (3, 3)
    plt.close("all")


def test_a_catalog_without_spins(small_fit):
    catalog = small_fit.catalog
    columns = ["m1_det", "m2_det", "distance", "log_reference"]
    tree = small_fit.tree.copy()
    tree["catalog"] = replace(catalog, samples=catalog.samples[columns]).to_tree()
    for name in ("mass-distance", "predictive"):
        assert_legible(draw(name, {"bare": pysiren.Fit(tree)}))


def test_the_plot_and_influence_commands(small_fit, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    small_fit.save("fit.nc")
    for ending, start in {"pdf": b"%PDF", "PNG": b"\x89PNG"}.items():
        assert main(["plot", "hubble", "fit.nc", "fit.nc", "-o", f"H0.{ending}"]) == 0
        assert Path(f"H0.{ending}").read_bytes().startswith(start)
    refusals = {
        "hubble fit.nc -o H0.pdf": "exists",
        "huble fit.nc -o a.pdf": "Did you mean 'hubble'",
        "hubble fit.nc -o a.doc": "End it in .pdf",
        "trace fit.nc fit.nc -o a.pdf": "one fit, not 2",
        "spins fit.nc -o a.pdf": "describes spins",
    }
    for line, message in refusals.items():
        assert main(["plot", *line.split()]) == 1
        assert message in capsys.readouterr().err
    assert main(["influence", "fit.nc", "--parameter", "mu_g"]) == 0
    assert capsys.readouterr().out.count("S00") == 12
