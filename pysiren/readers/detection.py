"""Which injections count as found."""

import numpy as np
from numpy.typing import NDArray

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.columns import check_column
from pysiren.catalogs.thresholds import DEFAULT_FAR, SEMIANALYTIC_SNR, Threshold
from pysiren.physics.spins import Array
from pysiren.readers.injection_files import Campaign


def found_rows(campaign: Campaign, asked: Threshold) -> tuple[NDArray[np.bool_], Threshold, str]:
    """Which injections count as found, under which threshold, and that threshold in words."""
    x = campaign.fields
    found = np.ones(len(next(iter(x.values()))), dtype=bool)
    if "found" in x:
        check_column("found", x["found"], (lambda flag: np.isin(flag, [0, 1]), "0 or 1"))
        found &= x["found"] == 1
    as_given = "found" in x or not x.keys() & {"far", "snr"}
    if not asked and as_given and found.any() and campaign.layout in ("table", "gwpopulation"):
        return found, asked, "that of the injections as given"
    threshold = asked or Threshold(far=DEFAULT_FAR)
    _check_followable(campaign, threshold)
    words = str(threshold)
    if threshold.far:
        found &= x["far"] < threshold.far
    if threshold.snr:
        found &= x["snr"] >= threshold.snr
    if "semianalytic_snr" in x:
        limit = max(threshold.snr or 0, SEMIANALYTIC_SNR if threshold.far else 0)
        if not threshold.far:
            found &= ~(x["semianalytic_snr"] > 0)
        found |= x["semianalytic_snr"] > limit
        words += f" (semi-analytic injections: SNR > {limit:g})"
    if threshold.far and _unsearched(campaign):
        words += " (injections that went through no search: SNR alone)"
    if not found.any():
        raise PysirenError(f"no injection passes the threshold {threshold}.")
    return found, threshold, words


def _unsearched(campaign: Campaign) -> bool:
    """icarogw marks injections that went through no search with an infinite IFAR."""
    return campaign.layout == "icarogw" and bool(np.any(campaign.fields["far"] == 0))


def _check_followable(campaign: Campaign, threshold: Threshold) -> None:
    x = campaign.fields
    refusal = f"the injections cannot follow the cut {threshold}:"
    if threshold.snr and ("snr" not in x or np.isnan(x["snr"]).all()):
        raise PysirenError(f"{refusal} they have no SNR.")
    unsearched = _unsearched(campaign)
    if threshold.far and ("far" not in x or (unsearched and not threshold.snr)):
        advice = " Cut on SNR with --snr." * ("snr" in x)
        raise PysirenError(f"{refusal} they have no false-alarm rates.{advice}")
    # The LVK's files keep the missed injections, and so follow any cut on FAR.
    if campaign.layout == "LVK" and threshold.far:
        return
    if threshold.snr and _stop_short(x["snr"], threshold.snr):
        raise PysirenError(f"{refusal} they were already cut at SNR {np.nanmin(x['snr']):.3g}.")
    if threshold.far and not unsearched:
        with np.errstate(divide="ignore"):
            if _stop_short(-np.log(x["far"]), -np.log(threshold.far)):
                raise PysirenError(
                    f"{refusal} they were already cut at FAR {x['far'].max():.2g}/yr. "
                    "State the cut with --far."
                )


def _stop_short(loudness: Array, cut: float) -> bool:
    """Whether the rows end above `cut`, by much more than the spacing of the quietest ones."""
    loudness = loudness[~np.isnan(loudness)]
    if loudness.size < 50 or loudness.min() <= cut:
        return False
    quietest = np.unique(loudness)[:20]
    return bool(quietest[0] - cut > 3 * (quietest[-1] - quietest[0]) > 0)
