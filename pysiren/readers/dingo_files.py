"""The priors that a Dingo result records."""

from collections.abc import Mapping

import h5py

from pysiren.basics.errors import PysirenError
from pysiren.readers.fields import as_text, member, parse_literal

# What `default` stands for. The default tilts are isotropic, which needs no record.
_DEFAULTS = {
    "luminosity_distance": "Uniform(minimum=100, maximum=6000)",
    "chirp_mass": "UniformInComponentsChirpMass(minimum=25, maximum=100)",
    "mass_ratio": "UniformInComponentsMassRatio(minimum=0.125, maximum=1)",
    **dict.fromkeys(("mass_1", "mass_2"), "Constraint(minimum=10, maximum=80)"),
    **dict.fromkeys(("a_1", "a_2"), "Uniform(minimum=0, maximum=0.99)"),
}


def prior_texts(file: h5py.File) -> dict[str, str]:
    """By parameter: the priors of the training set, or those that importance sampling put in."""
    if (settings := parse_literal(as_text(file.attrs["settings"]))) is None:
        raise PysirenError("its settings, which hold its priors, are damaged.")
    if member(settings, "train_settings", "data", "unconditional"):
        settings = member(settings, "base")
    extrinsic = member(settings, "train_settings", "data", "extrinsic_prior")
    texts = {}
    for priors in (
        member(settings, "dataset_settings", "intrinsic_prior"),
        {"luminosity_distance": "default"} | extrinsic if isinstance(extrinsic, dict) else None,
        member(file, "importance_sampling_metadata", "prior_update"),
    ):
        for name, value in priors.items() if isinstance(priors, Mapping) else ():
            text = as_text(value)
            texts[str(name)] = _DEFAULTS.get(name, "") if text.lower() == "default" else text
    return texts
