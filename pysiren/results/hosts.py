"""What a fit's galaxies add, overall and for each event."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import softmax

from pysiren.basics.errors import PysirenError
from pysiren.inference.hosts import apparent_hubble
from pysiren.models.priors import tilted
from pysiren.results.posteriors import Posterior

ALL = "all events"
_QUANTILES = (np.arange(2000) + 0.5) / 2000  # of the prior: finer than the galaxies' peaks


def host_curves(fit: Posterior) -> pd.DataFrame:
    """ln of the galaxies' factor on the likelihood, by H0: for all events, and then for each."""
    if not fit.model.galaxies:
        raise PysirenError(f"This fit of {fit.model.name} has no galaxies. Add --galaxies FILE.")
    curves = fit.tree["hosts"].to_dataset()["log_factor"].to_pandas().T
    return pd.concat([curves.sum(axis=1).rename(ALL), curves], axis=1)


def galaxies_alone(fit: Posterior) -> dict[str, np.ndarray]:
    """Draws of H0 from the galaxies' factor and the prior, if there are galaxies and it is free."""
    if not fit.model.galaxies or (name := fit.model.hubble["redshift"]) not in fit.model.free:
        return {}
    curve = host_curves(fit)[ALL]
    return {"galaxies": tilted(fit.prior(name), lambda h0: np.interp(h0, curve.index, curve))}


def host_table(fit: Posterior) -> pd.DataFrame:
    """For all events and for each, the most telling first: ln of the galaxies' factor on the
    likelihood and the variance that they add to it, on average over the posterior; and what that
    factor alone tells of H0, in bits, and where it peaks."""
    curves, name = host_curves(fit), fit.model.hubble["redshift"]
    variances = fit.tree["hosts"].to_dataset()["variance"].values

    def at(hubble: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.array([np.interp(hubble, curves.index, row) for row in rows])

    draws = apparent_hubble(fit.catalog, fit.model, fit.points()[[*fit.model.parameters]].values)
    columns = {
        "ln factor": at(draws, curves.to_numpy().T).mean(axis=1),
        "variance": at(draws, np.vstack([variances.sum(axis=0), variances])).mean(axis=1),
    }
    if name in fit.model.free:
        grid = fit.prior(name).ppf(_QUANTILES)
        shares = softmax(at(grid, curves.to_numpy().T), axis=1)
        columns["bits alone"] = np.log2(len(grid)) - stats.entropy(shares, base=2, axis=1)
        columns["peak"] = grid[np.argmax(shares, axis=1)]
    table = pd.DataFrame(columns, curves.columns.rename(None))
    events = table[1:].sort_values(table.columns[2 * (name in fit.model.free)], ascending=False)
    return pd.concat([table[:1], events])
