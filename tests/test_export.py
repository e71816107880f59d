import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from popsummary.popresult import PopulationResult

import pysiren
from pysiren.cli import main
from pysiren.results.fits import FORMAT_VERSION, KIND, Fit


def made_up_fit(problems=()):
    """Two chains of three draws, in which every number differs."""
    model = pysiren.load_model("peak", fix={"beta": 1.5})
    values = iter(np.random.default_rng(0).random((40, 2, 3)))

    def by_draw(names):
        return xr.Dataset({name: (("chain", "draw"), next(values)) for name in names})

    header = {"kind": KIND, "format_version": FORMAT_VERSION, "model": model.to_json()}
    tree = xr.DataTree.from_dict(
        {
            "/": xr.Dataset(attrs=header | {"problems": json.dumps(problems)}),
            "posterior": by_draw([*model.free, "R0"]),
            "sample_stats": by_draw(["total_log_likelihood", "variance"]),
            "events": xr.Dataset(coords={"event": ["GW210101", "ü"]}),
        }
    )
    return Fit(tree)


def test_popsummary_reads_it_back(tmp_path):
    fit = made_up_fit()
    fit.save(tmp_path / "fit.nc")
    assert main(["export", str(tmp_path / "fit.nc"), "-o", str(tmp_path / "out.h5")]) == 0
    result = PopulationResult(str(tmp_path / "out.h5"), verbose=False)
    for name in ("H0", "mu_g", "R0"):
        stored = result.get_hyperparameter_samples(hyperparameters=[name])
        assert stored.ravel().tolist() == fit.tree["posterior"][name].values.ravel().tolist()
    assert np.all(result.get_hyperparameter_samples(hyperparameters=["beta"]) == 1.5)
    assert list(result.get_metadata("events")) == ["GW210101", "ü"]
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
        pysiren.export(made_up_fit(["R-hat is 1.2."]), tmp_path / name)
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
