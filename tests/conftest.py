import os
from pathlib import Path

import pytest
from hypothesis import settings

import pysiren

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The files that `make quick` leaves out. They run first, the longest foremost, so that the workers
# of `make test` finish together.
SLOW = "docs own_models fit plain_stan samplers gwtc3 simulation figures neutron_stars study"
SLOW += " evidence detectors report peers stored_fits loglike cli sirens failures coverage wheel"
SLOW += " reweight referee export galaxies mock_galaxies forecast"
PLACES = {f"test_{name}": place for place, name in enumerate(SLOW.split())}


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: PLACES.get(item.path.stem, len(PLACES)))


def pytest_itemcollected(item):
    if item.path.stem in PLACES:
        item.add_marker("slow")


@pytest.fixture(scope="session")
def shared():
    """The folder with the real data (`data/`) and the reference values (`reference/`)."""
    if "PYSIREN_REFERENCE_DIR" not in os.environ:
        pytest.skip("PYSIREN_REFERENCE_DIR is not set")
    return Path(os.environ["PYSIREN_REFERENCE_DIR"])


@pytest.fixture(scope="session")
def gwtc3(shared):
    return pysiren.data("gwtc3-lite", source=shared / "data" / "gwtc3-lite")


@pytest.fixture(scope="session")
def small():
    """A simulated catalog that is quick to fit, and large enough to be compressed."""
    return pysiren.simulate("demo", events=12, samples=200, injections=6000, seed=0)


@pytest.fixture(scope="session")
def reduced(small):
    """Makes a model with only the named parameters free, and the rest at their true values."""

    def model(name, *free, **options):
        free = {*free, *options.get("priors", {})}
        fixed = {p: small.truths[p] for p in pysiren.load_model(name).free if p not in free}
        return pysiren.load_model(name, fix=fixed | options.pop("fix", {}), **options)

    return model


@pytest.fixture(scope="session")
def small_fit(small, reduced):
    return pysiren.fit(small, reduced("peak", "H0", "mu_g", "gamma"), seed=1, progress=False)


@pytest.fixture(autouse=True)
def unfinished(tmp_path_factory, monkeypatch):
    """Each test's own folder of stopped fits, so that none resumes another's."""
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("pysiren.inference.checkpoints.cache_dir", lambda: cache)
    return cache / "unfinished"
