"""A program's own transformed parameters and generated quantities, at a fit's draws."""

import re
from functools import partial

import numpy as np

from pysiren.compiler.declarations import element_name
from pysiren.compiler.source import identifiers
from pysiren.engine.calls import Output, generate, write_points
from pysiren.engine.compiled import compile_model
from pysiren.engine.derive import COPY
from pysiren.engine.inputs import EXACT, Target, point_options, program_data, write_data
from pysiren.engine.processes import Workspace
from pysiren.engine.samples import Samples, one_sample
from pysiren.models.model import Model

_WITHOUT_SAMPLES = {"G", "m", "dm", "mass_spacing", "mass_spline", "softness"}


def generated(
    space: Workspace, model: Model, samples: Samples, target: Target, values: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """Each element by chain and draw, for `values` by chain, draw and parameter."""
    outline = model.program.outline
    if not outline.outputs and not outline.source.statements("generated quantities"):
        return {}
    whole = _reads_the_catalog(model)
    data = program_data(model, samples if whole else one_sample(model), EXACT, target)
    options = point_options(model, "generating", *["sampling"] * whole)
    path, stan = write_data(space.new_path(".json"), data | options), compile_model(model)

    def run(chain: int) -> Output:
        points = write_points(space, model, values[chain])
        return generate(space, stan, path, points, 12, (seed + chain) % 2**31)

    outputs = space.run([partial(run, chain) for chain in range(len(values))])
    names = [re.sub(rf"^{COPY}(\w+)\.1", r"\1", column) for column in outputs[0].columns]
    columns = np.moveaxis(np.array([each.rows for each in outputs]), -1, 0)
    return dict(zip(map(element_name, names), columns, strict=True))


def _reads_the_catalog(model: Model) -> bool:
    """If not, one sample will do in its place, which is far quicker."""
    outline = model.program.outline
    source, blocks = outline.source, ("transformed data", "transformed parameters")
    library = outline.declared("data") + outline.declared("transformed data")
    names = {each.name for each in library if not outline.is_own(each.statement.start)}
    own = [x for block in blocks for x in source.statements(block) if outline.is_own(x.start)]
    own = [x for x in own if x != outline.densities and x.code != "real log_likelihood;"]
    code = " ".join(each.code for each in own + source.statements("generated quantities"))
    read = {*names, "log_likelihood"} & set(identifiers(code))
    return outline.exports or not read <= _WITHOUT_SAMPLES
