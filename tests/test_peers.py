"""The tests' own likelihood against gwpopulation's."""

import numpy as np
import plain
import pytest
from peers import Gwpopulation
from plain.points import scattered


@pytest.mark.parametrize("model", ["peak", "multi-peak", "spin-transition"])
def test_plain_matches_gwpopulation(gwtc3, model):
    peer = Gwpopulation(gwtc3, model)
    for point in scattered(model, 3):
        value, variance = plain.log_likelihood(gwtc3, model, point)
        assert np.isfinite(value)
        their_value, their_variance = peer(point)
        assert value == pytest.approx(their_value, abs=0.01)
        assert variance == pytest.approx(their_variance, rel=0.005)
