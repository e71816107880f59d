"""Which events drive a result."""

import numpy as np
import pandas as pd

from pysiren.errors import unknown
from pysiren.files import PathLike
from pysiren.inference.correct import correct
from pysiren.inference.diagnostics import MAX_KHAT
from pysiren.results.fits import Fit, as_fit


def influence(fit: Fit | PathLike, parameter: str | None = None) -> pd.DataFrame:
    """For each event, the change that leaving it out makes to a parameter; the largest first.

    `shift` is that of the posterior mean, `sigma` the same in standard deviations, and `width` the
    new standard deviation over the old. The draws are reweighted, with the guard as it was. That is
    not `reliable` where `khat` is 0.7 or more: fit again without such an event.
    """
    fit = as_fit(fit)
    name = parameter or fit.model.headline
    if name not in fit.model.free:
        raise unknown("free parameter", name, fit.model.free)
    values = fit.draws(name)
    rows = {}
    for event, log_factor in zip(fit.catalog.names, fit.event_log_likelihood, strict=True):
        without = correct(-log_factor)
        mean = np.sum(without.weights * values)
        rows[event] = {
            "shift": mean - values.mean(),
            "sigma": (mean - values.mean()) / values.std(),
            "width": np.sqrt(np.sum(without.weights * (values - mean) ** 2)) / values.std(),
            "khat": without.khat,
            "reliable": without.khat < MAX_KHAT,
        }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(columns=name)
    return table.sort_values("shift", key=np.abs, ascending=False)
