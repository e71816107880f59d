"""Stan's unconstrained coordinates, for values that were drawn under other bounds."""

from collections.abc import Mapping

import numpy as np

from pysiren.engine.inputs import in_slots
from pysiren.models.model import Model


def unconstrained(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Stan's coordinate for a real with these bounds. A value beyond one is put on it."""
    below, above = (np.log(np.maximum(gap, 1e-300)) for gap in (values - low, high - values))
    if np.isfinite(low):
        return below - above if np.isfinite(high) else below
    return above if np.isfinite(high) else values


def with_values(
    model: Model, coordinates: np.ndarray, values: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """These rows of coordinates, with some adjustable parameters set to `values` under the bounds
    of `model`; and whether each row lies within those."""
    coordinates, inside = coordinates.copy(), np.ones(len(coordinates), dtype=bool)
    for column, parameter in enumerate(in_slots(model, model.free)):  # which come first
        if (given := values.get(parameter.name)) is not None:
            low, high = parameter.support
            coordinates[:, column] = unconstrained(given, low, high)
            inside &= (low <= given) & (given <= high)
    return coordinates, inside
