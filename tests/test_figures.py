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
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text
from plain.models import rate_evolution
from plain.points import POINTS
from scipy import interpolate, signal, stats
from scipy.special import softmax

import pysiren
from pysiren import PysirenError, figures
from pysiren.cli import main
from pysiren.figures import canvas, labels
from pysiren.figures.corners import leading
from pysiren.figures.gallery import FIGURES, draw
from pysiren.figures.smoothing import density_curve, regions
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


def test_either_body_has_the_mean_mass_of_the_two():
    model, points = point_table("peak")
    found = {name: distribution(model, points, name)["density"][0] for name in ("m", "m1", "m2")}
    either, first, second = ((p * p[name]).integrate(name) for name, p in found.items())
    assert second < either < first
    assert found["m"].integrate("m") == pytest.approx(1)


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
    """With a guard that shapes the posterior, and that eases when an event goes."""
    model, grid = reduced("peak", "H0", max_variance=0.25), np.linspace(10, 200, 96)
    fit = pysiren.fit(small, model, seed=1, progress=False, min_ess=2000)
    assert np.mean(fit.statistic("guard_load") > 0.75) > 0.2

    def moments(catalog):
        guarded = partial(plain.Likelihood(catalog).guarded, "peak", max_variance=0.25)
        posterior = softmax([guarded(dict(small.truths) | {"H0": H0}) for H0 in grid])
        return posterior @ grid, np.sqrt(posterior @ grid**2 - (posterior @ grid) ** 2)

    table, (mean, deviation) = pysiren.influence(fit), moments(small)
    assert table["shift"].abs().is_monotonic_decreasing
    assert table["reliable"].sum() >= 4
    for event, row in table[table["reliable"]].head(4).iterrows():
        without = moments(small.select_events([name for name in small.names if name != event]))
        assert row["sigma"] == pytest.approx((without[0] - mean) / deviation, abs=0.1)
        assert row["shift"] == pytest.approx(without[0] - mean, abs=4 * row["error"])
        assert row["width"] == pytest.approx(without[1] / deviation, abs=0.1)
    loo = arviz_stats.loo(fit.tree, pointwise=True)
    assert loo.elpd_i.sizes["event"] == 12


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


@pytest.mark.parametrize(
    "truth",
    [
        stats.truncexpon(190 / 40, 10, 40),
        stats.uniform(10, 190),
        stats.norm(70, 1),
        stats.truncnorm(-5.25, -0.5, 220, 40),
        stats.lognorm(0.4, 10, 30),
    ],
)
def test_a_density_curve_is_right_up_to_the_bounds(truth):
    x, density = density_curve(truth.rvs(4000, random_state=0), (10, 200))
    np.testing.assert_allclose(density, truth.pdf(x), atol=0.1 * truth.pdf(x).max())
    assert len(signal.find_peaks(density, prominence=1e-3 * density.max())[0]) <= 1


def test_a_density_curve_keeps_a_second_mode():
    rng = np.random.default_rng(0)
    x, density = density_curve(np.append(rng.normal(60, 5, 900), rng.normal(140, 10, 100)))
    peaks = signal.find_peaks(density, prominence=0.01 * density.max())[0]
    np.testing.assert_allclose(x[peaks], [60, 140], atol=4)


@settings(max_examples=20)
@given(st.lists(st.floats(-1e6, 1e6).map(lambda x: round(x, 3)), min_size=2, max_size=50))
def test_any_draws_have_a_density(values):
    draws = np.repeat(values, 10).reshape(2, -1)  # as of chains that stand still
    x, density = density_curve(draws)
    assert np.all(density >= 0)
    assert np.ptp(draws) == 0 or np.trapezoid(density, x) == pytest.approx(1)


def test_a_region_holds_its_share_of_a_thin_ridge():
    truth = stats.multivariate_normal(cov=[[1, -0.98], [-0.98, 1]], seed=0)
    *grid, density, levels = regions(*truth.rvs(2000).T, [(-4, 4), (-4, 4)], [0.9, 0.5])
    fresh = interpolate.interpn(grid, density.T, truth.rvs(20_000), bounds_error=False)
    np.testing.assert_allclose(np.mean(fresh >= levels[:, None], axis=1), [0.9, 0.5], atol=0.05)
    area = np.sum(density >= levels[0]) * 0.1**2
    assert area == pytest.approx(np.pi * stats.chi2(2).ppf(0.9) * np.sqrt(1 - 0.98**2), rel=0.15)


def test_a_band_holds_nine_curves_in_ten():
    ax, x = Figure().subplots(), np.linspace(0, 1, 5)
    slopes = np.random.default_rng(0).normal(size=(4000, 1))
    top = canvas.band(ax, x, slopes * x, None, color="k")
    np.testing.assert_allclose(top, stats.norm.ppf(0.95) * x, rtol=0.05)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 0, atol=0.06)


def test_every_fit_has_its_own_colour(small_fit):
    ax = figures.hubble({f"fit {i}": small_fit for i in range(16)}, Figure())
    colours = [to_hex(line.get_color()) for line in ax.lines if line.get_label().startswith("fit")]
    assert len({*colours, *(to_hex(patch.get_facecolor()) for patch in ax.patches)}) == 16 + 2


def test_a_corner_shows_a_measured_mass_scale_that_is_not_correlated_with_H0():
    model, rng = pysiren.load_model("spin-transition"), np.random.default_rng(0)
    draws = {n: model.parameters[n].distribution.rvs((2, 200), rng) for n in model.free}
    for name in ("alpha", "beta", "gamma", "kappa", "m_max"):
        draws[name] += draws["H0"] / 10
    draws["m_t"] = rng.normal(45, 3, (2, 200))
    posterior = xr.Dataset({name: (("chain", "draw"), each) for name, each in draws.items()})
    tree = xr.DataTree.from_dict({"posterior": posterior})
    tree.attrs = {"model": model.to_json()}
    assert leading([pysiren.Fit(tree)])[:2] == ["H0", "m_t"]


@pytest.fixture(scope="module")
def hurried():
    """Fits that have not converged, of a user's variant and of the model with subpopulations."""
    fit = partial(miniature.hurried_fit, miniature.catalog(), max_variance=100)
    return {"variant": fit(VARIANT, split_h0=True), "two-spin": fit("two-spin")}


def assert_legible(figure):
    """No text is cut off by the figure's edge, or lies on other text."""
    drawn = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, renderer: drawn.append(text))
        FigureCanvasAgg(figure).draw()
    boxes = {t: t.get_window_extent().padded(-1) for t in drawn if t.get_visible() and t.get_text()}
    assert boxes
    for text, box in boxes.items():
        assert figure.bbox.count_contains(box.corners()) == 4, text
    for first, second in combinations(boxes, 2):
        assert not boxes[first].overlaps(boxes[second]), (first, second)


@pytest.mark.parametrize("name", [name for name in FIGURES if name != "galaxies"])
@pytest.mark.parametrize("model", ["variant", "two-spin"])
def test_every_figure_is_legible_and_warns(hurried, model, name):
    figure = draw(
        name, {"_my $fit$ with a name far longer than anyone should give": hurried[model]}
    )
    assert_legible(figure)
    assert round(figure.get_figwidth(), 1) in (3.4, 7.0) or name == "corner"
    assert not figure.findobj(lambda artist: artist.get_rasterized())
    if name not in ("trace", "rank", "energy"):
        assert any("NOT CONVERGED" in text.get_text() for text in figure.findobj(Text))


def test_figures_draw_on_the_axes_that_they_are_given(small_fit, hurried):
    _, axes = plt.subplots(1, 2)
    assert figures.hubble({"a": small_fit, **hurried}, axes[0]) is axes[0]
    x, y = axes[0].lines[0].get_data()
    assert np.trapezoid(x * y, x) == pytest.approx(small_fit.draws("H0").mean(), rel=0.02)
    ax = figures.hubble(small_fit, axes[1], others={"published": [60.0, 70.0, 80.0] * 10})
    assert "published" in [text.get_text() for text in ax.get_legend().texts]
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
    chosen = "plot corner fit.nc --names gamma H0 --size 4 5 -o corner.png"
    assert main(chosen.split()) == 0
    assert plt.imread("corner.png").shape[:2] == (1500, 1200)
    refusals = {
        "corner fit.nc --names H0 gama -o a.pdf": "Did you mean 'gamma'",
        "hubble fit.nc --variable q -o a.pdf": "no option 'variable'",
        "hubble fit.nc --size 0 3 -o a.pdf": "2 to 40 inches",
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
