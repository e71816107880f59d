"""Columns of weights and of their logarithms, under the names that samplers give them."""

import re
from collections.abc import Iterable

import numpy as np

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.columns import check_column
from pysiren.readers.fields import Fields
from pysiren.readers.spellings import WEIGHT


def is_weight(name: str) -> bool:
    return bool(WEIGHT.fullmatch(name))


def may_be_weight(name: str) -> bool:
    return bool(re.search(r"w[ei]*gh?t|(^|_)wts?($|_)|^w$", name)) or is_weight(name)


def weight_columns(names: Iterable[str]) -> dict[str, str]:
    return {name: name for name in sorted(names) if is_weight(name)}


def weight_doubts(names: Iterable[str], option: str) -> dict[str, str]:
    """For the check `weight-column`."""
    if odd := sorted(name for name in names if may_be_weight(name) and not is_weight(name)):
        advice = (
            f"Read it with {option} weight={odd[0]} (or log_weight=), or ignore it with {odd[0]}=."
        )
        return {"weight-column": f"the column '{odd[0]}' may hold weights. {advice}"}
    return {}


def with_log_weight(x: Fields) -> Fields:
    """`x` with its columns of weights as one, `log_weight`. A weight of zero becomes −∞."""
    found = {}
    for name in weight_columns(x):
        base = WEIGHT.fullmatch(name)[1]  # type: ignore[index]
        if base:
            check_column(name, x[name], (lambda w: w < np.inf, "a number or -inf"))
            found[name] = x[name] * (np.log(10) if base == "log10" else 1)
        else:
            check_column(name, x[name], (lambda w: (w >= 0) & (w < np.inf), "zero or more"))
            with np.errstate(divide="ignore"):
                found[name] = np.log(x[name])
        if np.all(found[name] == -np.inf):
            raise PysirenError(f"column '{name}' gives every row a weight of zero.")
    if not found:
        return x
    (name, first), *others = found.items()
    for other, values in others:
        if np.abs(np.exp(first - first.max()) - np.exp(values - values.max())).max() > 1e-3:
            raise PysirenError(
                f"the columns '{name}' and '{other}' hold other weights. "
                f"Choose one, as in --column {name}={name}."
            )
    return {key: values for key, values in x.items() if key not in found} | {"log_weight": first}


def weighted_samples(x: Fields) -> Fields:
    """With weights up to 1 in `weight`, and without the rows of weight 0, whatever they hold."""
    x = with_log_weight(x)
    if "log_weight" not in x:
        return x
    log_weight = x.pop("log_weight")
    weight = np.exp(log_weight - log_weight.max())
    return {name: values[weight > 0] for name, values in (x | {"weight": weight}).items()}
