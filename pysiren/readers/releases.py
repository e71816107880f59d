"""What a file settles about its distance prior, counting the conventions of the LVK releases."""

import re
from functools import partial

from pysiren.basics.errors import PysirenError
from pysiren.physics.frames import FixedCosmology
from pysiren.readers.cosmologies import fitting_cosmology
from pysiren.readers.labels import is_low_spin
from pysiren.readers.pipelines import GWTC1, PESUMMARY
from pysiren.readers.priors import EUCLIDEAN, SOURCE_FRAME, Prior, distance_prior
from pysiren.readers.recorded import Priors
from pysiren.readers.sample_files import Analysis


def related_labels(analysis: Analysis) -> list[str]:
    """The analysis's own label or, for a release's label without priors, those of its siblings."""
    if analysis.priors.get(analysis.label):
        return [analysis.label]
    if re.match(r"C\d\d:|.*mixed", analysis.label, re.IGNORECASE):
        return [
            label
            for label, priors in analysis.priors.items()
            if priors and is_low_spin(label) == is_low_spin(analysis.label)
        ]
    return []


def related_priors(analysis: Analysis) -> list[Priors]:
    return [analysis.priors[label] for label in related_labels(analysis)]


def is_release(analysis: Analysis) -> bool:
    """Whether it is the LVK's, whose mass and spin priors are standard unless it records others."""
    labels = r"C\d\d:.*|PublicationSamples|PrecessingSpinIMRHM.*"
    return analysis.pipeline is GWTC1 or bool(re.fullmatch(labels, analysis.label))


def settled_distance_prior(
    analysis: Analysis, file_name: str, stated: FixedCosmology | None = None
) -> tuple[Prior | None, str]:
    """The prior and how it is known, or None and why it is not."""
    if analysis.pipeline is GWTC1:
        return EUCLIDEAN, "GWTC-1"
    cosmology = partial(_cosmology, analysis, stated)
    recorded = {distance_prior(priors, cosmology) for priors in related_priors(analysis)} - {None}
    if analysis.pipeline is PESUMMARY and (by_name := _by_name(analysis, file_name, recorded)):
        return by_name
    if len(recorded) == 1:
        return recorded.pop(), analysis.basis if analysis.priors.get(analysis.label) else "siblings"
    if recorded:
        return None, "its analyses record different distance priors"
    return None, "it does not record its distance prior"


def _cosmology(analysis: Analysis, stated: FixedCosmology | None) -> FixedCosmology:
    """The one in which redshifts or comoving distances were sampled."""
    x = analysis.fields
    if "redshift" in x and "luminosity_distance" in x:
        return fitting_cosmology(x["redshift"], x["luminosity_distance"], stated, "--cosmology")
    if cosmology := stated or analysis.pipeline.cosmology:
        return cosmology
    raise PysirenError(
        "its prior on distance depends on a cosmology, which it does not show. "
        "State that with --cosmology Planck15, which is bilby's default, or another."
    )


def _by_name(
    analysis: Analysis, file_name: str, recorded: set[Prior | None]
) -> tuple[Prior | None, str] | None:
    """Reweighted files still record the Euclidean prior: only their names tell them apart."""
    if analysis.label.endswith("_comoving"):
        return SOURCE_FRAME, "label"
    name = re.sub(r"no[-_]cosmo", "nocosmo", file_name.lower())
    words = set(re.split(r"[^a-z0-9]+", name))
    gwtc2 = bool({"PublicationSamples", "PrecessingSpinIMRHM"} & analysis.priors.keys())
    has_twin = gwtc2 or analysis.label.startswith("C01:")
    reweighted = "cosmo" in words or "comoving" in words
    original = "nocosmo" in words or (
        gwtc2 and re.fullmatch(r"gw\d{6}(_\d{6})?\.\w+|igwn-gwtc2p1-v1-.*release\.h5", name)
    )
    if reweighted and original:
        return None, "its name says both cosmo and nocosmo"
    if reweighted:
        if has_twin or not recorded:
            return SOURCE_FRAME, "file name"
        if EUCLIDEAN in recorded:
            return None, "its name suggests reweighted samples, but it records a Euclidean prior"
    elif original:
        if recorded <= {EUCLIDEAN}:
            return EUCLIDEAN, "file name"
        return None, "its name says Euclidean, but it records another distance prior"
    elif has_twin and recorded <= {EUCLIDEAN}:
        return None, (
            "its name has lost the _cosmo, _nocosmo or _comoving that tells reweighted samples "
            "from the original ones (both record the same prior)"
        )
    elif name.startswith("igwn-gwtc4p0") and len(recorded) != 1:
        return SOURCE_FRAME, "GWTC-4.0"
    return None
