import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import FlatLambdaCDM
from popsummary.popresult import PopulationResult

import pysiren
from pysiren.cli import main


def made_up_fit(problems=()):
    """A stored fit, with a name that is not ASCII and these problems."""
    tree = pysiren.load_fit(Path(__file__).parent / "fixtures" / "fit-format-1.nc").tree
    events = tree["events"].to_dataset()
    tree["events"] = events.assign_coords(event=["ü", *events["event"].values[1:]])
    tree.attrs["problems"] = json.dumps(problems)
    return pysiren.Fit(tree)


def test_popsummary_reads_it_back(tmp_path):
    fit = made_up_fit()
    fit.save(tmp_path / "fit.nc")
    assert (
        main(["export", str(tmp_path / "fit.nc"), "--draws", "0", "-o", str(tmp_path / "out.h5")])
        == 0
    )
    result = PopulationResult(str(tmp_path / "out.h5"), verbose=False)
    for name in fit.names:
        stored = result.get_hyperparameter_samples(hyperparameters=[name])
        assert stored.ravel().tolist() == fit.tree["posterior"][name].values.ravel().tolist()
    assert np.all(result.get_hyperparameter_samples(hyperparameters=["Om"]) == 0.3065)
    assert list(result.get_metadata("events")) == ["ü", *fit.catalog.names[1:]]
    assert list(result.get_metadata("model_names")) == ["peak"]
    assert result.get_metadata("converged")


def test_csv_holds_each_draw_exactly(tmp_path):
    fit = made_up_fit()
    pysiren.export(fit, tmp_path / "out.csv")
    table = pd.DataFrame(np.genfromtxt(tmp_path / "out.csv", None, delimiter=",", names=True))
    stored = table.set_index(["chain", "draw"]).to_xarray()
    np.testing.assert_array_equal(stored["H0"], fit.tree["posterior"]["H0"])
    np.testing.assert_array_equal(stored["variance"], fit.tree["sample_stats"]["variance"])
    assert set(table) >= set(fit.model.parameters)


def test_an_unconverged_fit_is_marked(tmp_path, caplog):
    for name in ("out.csv", "out.h5"):
        pysiren.export(made_up_fit(["R-hat is 1.2."]), tmp_path / name, draws=0)
    assert not pd.read_csv(tmp_path / "out.csv")["converged"].any()
    metadata = PopulationResult(str(tmp_path / "out.h5"), verbose=False).get_metadata()
    assert (metadata["converged"], metadata["problems"]) == (False, "R-hat is 1.2.")
    assert "NOT CONVERGED" in caplog.text


@pytest.mark.parametrize(("name", "cause"), [("out.txt", r"\.csv"), ("kept.h5", "exists")])
def test_refusals(tmp_path, name, cause):
    (tmp_path / "kept.h5").write_text("mine")
    with pytest.raises(pysiren.PysirenError, match=cause):
        pysiren.export(made_up_fit(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_popsummary_has_rates_and_reweighted_samples(small_fit, tmp_path):
    pysiren.export(small_fit, tmp_path / "out.h5", draws=6)
    result, points = PopulationResult(str(tmp_path / "out.h5"), verbose=False), small_fit.points(6)
    point, last = points.iloc[-1], {"hyper_sample_idx": [points.index[-1]]}
    last["use_hyperparameter_sample_idx_map"] = True
    for name in ("mass_1", "mass_2", "mass_ratio"):
        (nodes,), rates = result.get_rates_on_grids(name)
        np.testing.assert_allclose(np.trapezoid(rates, nodes), points["R0"], rtol=1e-3)
    (z,), (rate,) = result.get_rates_on_grids("redshift", **last)
    gamma, total, turn = point["gamma"], point["gamma"] + point["kappa"], 1 + point["z_p"]
    shape = (1 + z) ** gamma / (1 + ((1 + z) / turn) ** total)
    np.testing.assert_allclose(rate, point["R0"] * shape / shape[0], rtol=0.02)

    names, catalog = list(result.get_metadata("event_parameters")), small_fit.catalog
    for read in (result.get_reweighted_injections, result.get_reweighted_event_samples):
        assert read().shape == (12, 1, 6, len(names))
        rows = pd.DataFrame(read(**last)[:, 0, 0], columns=names)
        distance = FlatLambdaCDM(point["H0"], point["Om"]).luminosity_distance(rows["redshift"])
        np.testing.assert_allclose(distance.value, rows["luminosity_distance"], rtol=1e-4)
        np.testing.assert_allclose(rows["mass_1"] * (1 + rows["redshift"]), rows["mass_1_detector"])
        assert rows["mass_2"].min() > point["m_min"]
    own = np.split(catalog.samples["m1_det"].values, catalog.offsets[1:-1])
    assert all(x in each for x, each in zip(rows["mass_1_detector"], own, strict=True))
