"""Stored fits of format 1, as format 2. Nothing that they hold is lost, and nothing is compiled."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import xarray as xr

from pysiren.inference.groups import with_sampler_statistics
from pysiren.models.model import Model
from pysiren.models.options import choose_program
from pysiren.models.program import built_in_programs
from pysiren.results.coordinates import unconstrained
from pysiren.results.posteriors import Posterior

# The SHA-256 of each built-in program's sources in format 1, which held no library.
_BUILT_IN = {
    "c6cbd13f3652627b5d1d": "broken-power-law-two-peaks",
    "48927ac4dde74bb157c7": "multi-peak",
    "83e79db17b5351a41f44": "no-spin",
    "b6c2892963bb99788a97": "peak-default-spin",
    "9eb56142720e869d4b37": "peak",
    "3de9b61ef9f968150a40": "spin-transition",
    "ef1ac687d8fc0b9ad4a2": "spline-default-spin",
    "125584cace82b5af9704": "two-spin",
}


def from_format_1(tree: xr.DataTree) -> xr.DataTree:
    """A built-in program is replaced by today's, which has the same density. A user's own is kept
    as it is, and cannot run."""
    tree, stored = tree.copy(), json.loads(tree.attrs["model"])
    sources = stored["program"]["sources"]
    built_in = _BUILT_IN.get(hashlib.sha256("".join(sources.values()).encode()).hexdigest()[:20])
    changes = {"program": {"sources": sources}, "mass_features": stored["program"]["mass_features"]}
    model = Model.from_json(json.dumps(stored | changes))
    if built_in:
        program = built_in_programs(built_in)[0]
        model = choose_program(replace(model, program=program, built_in=built_in))
    tree.attrs |= {"format_version": 2, "model_format_1": tree.attrs["model"]}
    tree.attrs["model"] = model.to_json()

    fit = Posterior(tree)
    x = [unconstrained(fit.draws(n, raw=True), *model.parameters[n].support) for n in model.free]
    raw = tree["raw_sample_stats"].to_dataset()
    raw["unconstrained"] = ("chain", "draw", "unconstrained_index"), np.stack(x, axis=-1)
    tree["raw_sample_stats"] = raw
    tree["sample_stats"] = with_sampler_statistics(tree["sample_stats"].to_dataset(), raw)
    return tree
