"""The detection threshold, which events and injections must share."""

import re
from dataclasses import dataclass

import numpy as np

from pysiren.basics.errors import PysirenError

DEFAULT_FAR = 1.0
# What the LVK counts as found among injections that went through no search.
SEMIANALYTIC_SNR = 10.0


@dataclass(frozen=True)
class Threshold:
    """A highest false-alarm rate per year and a lowest network SNR; None makes no cut."""

    far: float | None = None
    snr: float | None = None

    def __post_init__(self) -> None:
        for name, value in (("far", self.far), ("snr", self.snr)):
            if value is not None and not 0 < value < np.inf:
                raise PysirenError(f"--{name} must be a positive number, not {value:g}.")

    def __bool__(self) -> bool:
        return bool(self.far or self.snr)

    def __str__(self) -> str:
        cuts = [f"FAR < {self.far:g}/yr"] if self.far else []
        return " and ".join(cuts + ([f"SNR ≥ {self.snr:g}"] if self.snr else []))

    @classmethod
    def parse(cls, words: str) -> Threshold:
        """From a catalog's `threshold`. What it has in brackets is about some injections only."""
        cuts = (
            re.search(rf"{start} (\d[\d.]*(?:e[-+]\d+)?)", words.partition("(")[0])
            for start in ("FAR <", "SNR [≥>]")
        )
        return cls(*(cut and float(cut[1].rstrip(".")) for cut in cuts))

    def tightened(self, by: Threshold, name: str) -> Threshold:
        """The threshold of the list `name`, with the user's cuts, which cannot add events to it."""
        if (by.far or 0) > (self.far or np.inf) or (by.snr or np.inf) < (self.snr or 0):
            raise PysirenError(f"{name} has only the events with {self}, not all those with {by}.")
        return Threshold(by.far or self.far, by.snr or self.snr)

    def failure(self, far: float, snr: float) -> str:
        """Why an event falls short, or nothing if it passes or its values are NaN."""
        if self.far and far >= self.far:
            return f"FAR {far:g}/yr is not below {self.far:g}"
        if self.snr and snr < self.snr:
            return f"SNR {snr:g} is below {self.snr:g}"
        return ""
