"""Choosing among the analyses in one file."""

import re
from collections.abc import Sequence

from pysiren.basics.errors import PysirenError

# Without --label, the first of these that a file holds.
DEFAULT_LABELS = (
    "Mixed",
    "Overall",
    "PublicationSamples",
    "PrecessingSpinIMRHM",
    "Combined_PHM",
    "IMRPhenomXPHM-SpinTaylor",
    "IMRPhenomXPHM",
    "IMRPhenomPv2_NRTidal",
    "IMRPhenomPv2NRT",
)


def is_low_spin(label: str) -> bool:
    """Whether a label says that a neutron star's spin was held small."""
    return bool(re.search(r"low[-_ ]?(secondary)?[-_ ]?spin|[-_:]ls$", label.lower()))


def choose_label(available: Sequence[str], wanted: Sequence[str]) -> str:
    """The first of `wanted` that is available. A waveform's name means its high-spin analysis."""
    for name in wanted or DEFAULT_LABELS:
        pattern = rf"(c\d\d:)?{re.escape(name)}([-_:](high[-_]?spin|hs))?(_posterior)?"
        matches = [label for label in available if label.lower() == name.lower()] or [
            label for label in available if re.fullmatch(pattern, label, re.IGNORECASE)
        ]
        if len(matches) == 1:
            return matches[0]
    unrestricted = [label for label in available if not is_low_spin(label)] or available
    if len(unrestricted) == 1 and not wanted:
        return unrestricted[0]
    problem = f"no analysis {' or '.join(wanted)}" if wanted else "several analyses"
    raise PysirenError(
        f"the file has {problem}. Choose with --label [EVENT=]LABEL from: {', '.join(available)}."
    )
