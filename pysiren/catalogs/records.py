"""What a catalog's `provenance` records for the checks."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from pysiren.basics.errors import PysirenError

EXCLUDED = "excluded by the user"


class Found(BaseModel):
    """How the detections of a smooth population are spread, as far as the injections tell."""

    snr: list[float] = Field(default_factory=list)  # percentiles
    far: list[float] = Field(default_factory=list)
    optimal: bool = False  # whether the SNRs are without noise
    runs: dict[str, float] = Field(default_factory=dict)  # the share of each observing run


class Record(BaseModel):
    """A catalog may lack any of these. The dictionaries are by event, unless they say otherwise."""

    accepted: list[str] = Field(default_factory=list)  # names of checks
    preselected: list[str] = Field(default_factory=list)  # events that pass on the user's word
    found: Found = Found()
    left_out: dict[str, str] = Field(default_factory=dict)  # why
    passed_over: dict[str, dict[str, float]] = Field(default_factory=dict)  # their `snr` and `far`
    too_light: dict[str, float] = Field(default_factory=dict)  # their lighter mass
    cut_off: dict[str, dict[str, float]] = Field(default_factory=dict)  # the share lost, by bound
    doubts: dict[str, dict[str, str]] = Field(default_factory=dict)  # by check, and then by file
    thinned: str = ""  # how many samples were kept, and at what cost
    caveat: str = ""

    @property
    def excluded(self) -> list[str]:
        """The events that the user left out by name."""
        return [name for name, why in self.left_out.items() if why == EXCLUDED]

    @classmethod
    def within(cls, provenance: Mapping[str, Any]) -> Record:
        try:
            return cls.model_validate(dict(provenance))
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise PysirenError(f"The catalog's provenance is damaged at '{place}'.") from None
