"""The LVK's guard: over 10 effective samples for each event, and 4 injections an event."""

import numpy as np
import pytest

import pysiren


@pytest.mark.parametrize(
    ("least", "injections", "allowed"), [(10.5, 565, True), (9.5, 1e6, False), (1e3, 563, False)]
)
def test_the_lvks_rule_in_the_weights_and_in_stans_data(least, injections, allowed):
    guard = pysiren.load_model("peak", guard="lvk").guard
    load = guard.load(np.array(99.0), np.array(least), np.array(injections), 141)
    assert np.exp(guard.log_factor(load)) == allowed
    limits, _ = guard.walls(141, lenient=False)
    assert (np.multiply(limits, [99, 1 / least, 1 / injections]).max() < 1) == allowed
