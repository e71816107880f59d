import re

import numpy as np
import pytest
from stan_harness import CALLS, call, call_with_gradient

from pysiren.models.program import STAN_DIR

M = np.geomspace(2, 150, 60)
# These take the grids or the samples, and are tested against plain likelihoods and quadrature.
IN_WHOLE_MODELS = {"paired", "given_primary", "paired_by_ratio", "tapered_power_law"}
IN_WHOLE_MODELS |= {"varying_power_law", "varying_taper", "normalised_by_z", "given_primary_by_z"}
IN_WHOLE_MODELS |= {"drifting_peak", "peak_scale", "peak_cut", "dark_energy_scale"}
IN_WHOLE_MODELS |= {"planck_mass_running", "ordered_pair_count", "switched_pair_count"}
IN_WHOLE_MODELS |= {"los_offsets", "los_cells"}
IN_WHOLE_MODELS |= {"stretched_cells", "in_other_frame", "frame_stretch", "switched_pairs_by_z"}
CHI = np.linspace(-0.95, 0.95, 20)


def test_every_function_is_called_by_a_test(request):
    library = "".join(
        path.read_text() for path in (STAN_DIR / "pysiren" / "functions").glob("*.stan")
    )
    defined = set(re.findall(r"^(?:real|int|vector|array\S+ \w+) (\w+)\(", library, re.MULTILINE))
    assert defined == set(CALLS) | IN_WHOLE_MODELS
    tests = "".join(path.read_text() for path in request.path.parent.glob("test_*.py"))
    assert set(CALLS) <= set(re.findall(r'call\(\s*"(\w+)"', tests))


@pytest.mark.parametrize(
    ("name", "p", "x"),
    [
        ("power_law", [-1, 5, 80], M),
        ("power_law", [-3.4, 5, 80], M),
        ("broken_power_law", [-1, -4, 35, 5, 80], M),
        ("taper", [5, 0], M),
        ("taper", [5, 4], M),
        ("upper_taper", [60, 8], M),
        ("gaussian_peak", [34, 3, 5], M),
        ("centred_uniform", [0.5], CHI),
        ("truncated_normal", [0.1, 0.3, -1, 1], CHI),
        ("madau_dickinson", [2.7, 3, 2], M / 50),
        ("log_wave_distances", [0.3, -0.9, 0.4, 1.5, 2, 1.2, 4.5, 3, 2, 70], M / 50),
    ],
)
def test_the_samplers_gradients_match_finite_differences(name, p, x):
    _, gradient = call_with_gradient(name, p, x, soft=0.02)
    steps = 1e-5 * np.eye(len(p))
    ups, downs = ([np.sum(call(name, p + s * h, x, soft=0.02)) for h in steps] for s in (1, -1))
    np.testing.assert_allclose(gradient, np.subtract(ups, downs) / 2e-5, rtol=1e-4, atol=1e-6)
