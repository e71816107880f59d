import os
from pathlib import Path

import pytest
from hypothesis import settings

import pysiren

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder with the real data (`data/`) and the reference values (`reference/`)."""
    if "PYSIREN_REFERENCE_DIR" not in os.environ:
        pytest.skip("PYSIREN_REFERENCE_DIR is not set")
    return Path(os.environ["PYSIREN_REFERENCE_DIR"])


@pytest.fixture(scope="session")
def gwtc3(shared):
    return pysiren.data("gwtc3-lite", source=shared / "data" / "gwtc3-lite")
