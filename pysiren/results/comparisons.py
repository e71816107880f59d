"""Results, priors and Bayes factors of several fits, as rows of numbers."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pysiren.basics.errors import PysirenError, unknown
from pysiren.results.evidences import difference, evidence
from pysiren.results.fits import Fit
from pysiren.results.summaries import interval, quantities

logger = logging.getLogger(__name__)

LOG_BAYES = "ln B"
_NUMBERS = dict.fromkeys(("median", "low", "high", "error"), np.nan)


def side_by_side(
    fits: Mapping[str, Fit], parameters: Sequence[str], probability: float
) -> pd.DataFrame:
    """A row for each fit and quantity. `parameters` chooses among those, unless it is empty."""
    draws = {label: quantities(fit)[0] for label, fit in fits.items()}
    names = _chosen(fits, [name for each in draws.values() for name in each], parameters)
    factors, rows = dict(_log_bayes_factors(fits)), []
    for label, fit in fits.items():
        status = "converged" if fit.converged else "NOT CONVERGED"
        status += ", reweighted" * ("reweighted" in fit.tree.attrs)
        about = {"fit": label, "model": fit.model.name, "events": len(fit.catalog.names)}
        blank = about | {"status": status, "quantity": "", **_NUMBERS, "prior": "", "note": ""}
        priors = {"R0": fit.model.described()["R0"]}
        priors |= {name: str(each) for name, each in fit.model.parameters.items()}
        for name in names:
            span = interval(draws[label][name], probability) if name in draws[label] else {}
            rows.append(blank | {"quantity": name, "prior": priors.get(name, ""), **span})
        if len(fits) > 1:
            rows.append(blank | {"quantity": LOG_BAYES, **factors[label]})
    return pd.DataFrame(rows)


def _chosen(fits: Mapping[str, Fit], drawn: list[str], asked: Sequence[str]) -> list[str]:
    """A vector's name stands for its elements, and H0 for each Hubble constant."""
    hubble = [name for fit in fits.values() for name in fit.model.free_hubble]
    known = list(dict.fromkeys([*hubble, *drawn]))
    chosen = []
    for wanted in asked:
        found = [name for name in known if wanted in (name, name.partition("[")[0])]
        if not (found := hubble if wanted == "H0" else found):
            raise unknown("free or derived parameter", wanted, known)
        chosen += found
    return list(dict.fromkeys(chosen)) or known


def _log_bayes_factors(fits: Mapping[str, Fit]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Over the first fit, or a note on why there is none."""
    (first, base), *others = fits.items()
    yield first, {"median": 0.0}
    reference = None
    for label, fit in others:
        if what := difference(fit, base):
            yield label, {"note": f"different {what}"}
        elif not (fit.converged and base.converged):
            yield label, {"note": "NOT CONVERGED"}
        else:
            try:
                reference, found = reference or evidence(base), evidence(fit)
            except PysirenError as error:
                logger.warning("%s has no Bayes factor. %s", label, error)
                yield label, {"note": "no evidence"}
                continue
            scatter = np.hypot(found.error, reference.error)
            yield label, {"median": found.log_z - reference.log_z, "error": scatter}
