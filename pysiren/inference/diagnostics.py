"""The rules that a fit must meet before it is called converged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

from pysiren.inference.weights import Correction

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_KHAT = 0.7
# k-hat ignores the weights' scale. While none is this many times their mean, they have no tail.
LIGHT_WEIGHT = 3
MAX_DIVERGENT = 0.01
# Resampling each chain by itself is right only if the chains carry about the same weight.
MAX_CHAIN_IMBALANCE = 0.15


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """How well the chains mixed and how well the weights corrected them."""

    table: xr.Dataset  # by parameter: r_hat, r_hat_raw (before resampling), ess_bulk, ess_tail
    targets: Sequence[str]  # the parameters that need `min_ess` effective draws
    min_ess: int
    khat: float
    efficiency: float
    chain_imbalance: float
    divergent: float

    def __str__(self) -> str:
        slowest, rhat = self.worst_rhat
        return (
            f"R-hat {rhat:.3f} ({slowest}), ESS {self.least_ess[1]:.0f}, "
            f"k-hat {khat_text(self.khat)}, "
            f"efficiency {self.efficiency:.0%}, divergent {self.divergent:.1%}"
        )

    @property
    def worst_rhat(self) -> tuple[str, float]:
        rhat = self.table[["r_hat", "r_hat_raw"]].to_dataframe().fillna(np.inf).max(axis=1)
        return rhat.idxmax(), rhat.max()

    @property
    def least_ess(self) -> tuple[str, float]:
        ess = self.table[["ess_bulk", "ess_tail"]].to_dataframe().fillna(0).min(axis=1)
        return ess[self.targets].idxmin(), ess[self.targets].min()

    @property
    def problems(self) -> list[str]:
        """Each rule that is broken, with advice."""
        (slowest, rhat), (scarcest, ess) = self.worst_rhat, self.least_ess
        rules = {
            f"R-hat of {slowest} is {rhat:.3f}, above {MAX_RHAT}. Raise --max-draws; if it stays "
            "high, look at the chains for separate modes.": rhat <= MAX_RHAT,
            f"{scarcest} has {ess:.0f} effective draws, under {self.min_ess}. "
            "Raise --max-draws.": ess >= self.min_ess,
            f"Pareto k-hat is {self.khat:.2f}, not under {MAX_KHAT}: a few draws carry the "
            "correction. Raise --max-draws, or use --no-compress.": self.khat < MAX_KHAT,
            f"{self.divergent:.1%} of the steps diverged, not under {MAX_DIVERGENT:.0%}. Raise "
            "--max-draws, and write sharp edges with the helpers that soften them.": self.divergent
            < MAX_DIVERGENT,
            f"One chain's mean weight is {self.chain_imbalance:.0%} from the others'. "
            "Raise --max-draws.": self.chain_imbalance <= MAX_CHAIN_IMBALANCE,
        }
        return [advice for advice, met in rules.items() if not met]


def khat_text(khat: float) -> str:
    return "(no tail)" if khat == -np.inf else f"{khat:.2f}"


def diagnose(
    draws: Mapping[str, np.ndarray],
    hubble_names: Sequence[str],
    divergent: float,
    picks: np.ndarray,
    correction: Correction,
    min_ess: int,
) -> Diagnostics:
    """Judge the draws as they came, and as `picks` resamples them."""
    names, before = list(draws), np.array(list(draws.values()))
    after = np.take_along_axis(before, picks[None], axis=-1)
    with np.errstate(all="ignore"):
        columns = {
            "r_hat": array_stats.rhat(after),
            "r_hat_raw": array_stats.rhat(before),
            "ess_bulk": array_stats.ess(after),
            "ess_tail": array_stats.ess(after, method="tail", prob=(0.05, 0.95)),
        }
    weights = correction.weights
    light = np.isfinite(correction.khat) and weights.max() < LIGHT_WEIGHT * weights.mean()
    return Diagnostics(
        xr.Dataset({k: ("parameter", v) for k, v in columns.items()}, {"parameter": list(names)}),
        targets=[name for name in hubble_names if name in names] or list(names),
        min_ess=min_ess,
        khat=-np.inf if light else correction.khat,
        efficiency=correction.efficiency,
        chain_imbalance=correction.chain_imbalance,
        divergent=divergent,
    )
