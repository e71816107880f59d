"""A model and a catalog as files that Stan runs without pysiren."""

import json
import re
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import stanio

from pysiren.basics.files import PathLike, atomic_output, check_output
from pysiren.catalogs.catalog import Catalog, as_catalog
from pysiren.catalogs.checks import Names
from pysiren.engine.inputs import SOFT, Target, as_declared, program_data, to_json
from pysiren.engine.nuts import inits
from pysiren.engine.prior import JointPrior
from pysiren.engine.processes import workspace
from pysiren.engine.samples import catalog_samples, samples_drawn
from pysiren.inference.compress import Compressor
from pysiren.inference.likelihood import Likelihood
from pysiren.inference.settings import PRIOR_DRAWS
from pysiren.inference.start import find_starts
from pysiren.models.literal import literal_name, literal_program
from pysiren.models.loading import ModelLike, load_model
from pysiren.models.model import Model
from pysiren.models.options import ModelOptions
from pysiren.workflows.fitting import ready_to_fit

FILES = ("model.stan", "data.json", "inits.json")
# Nothing corrects these draws, so the edges are sharper than in a fit. NUTS needs some blur.
_RESOLUTION = SOFT.sharpened(4)


def stan_data(
    catalog: Catalog | PathLike,
    model: ModelLike,
    *,
    accept: Names = (),
    **options: Unpack[ModelOptions],
) -> dict[str, Any]:
    """The data of the model's plain program: every sample, with edges blurred by 0.5%."""
    model = load_model(model, **options)
    return json.loads(_data(ready_to_fit(as_catalog(catalog), model, accept), model))


def stan(
    catalog: Catalog | PathLike,
    model: ModelLike,
    folder: PathLike,
    *,
    accept: Names = (),
    overwrite: bool = False,
    cores: int | None = None,
    **options: Unpack[ModelOptions],
) -> list[Path]:
    """Write model.stan, with the options and the library in it, data.json and inits.json."""
    model = load_model(model, **options)
    catalog = ready_to_fit(as_catalog(catalog), model, accept)
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = [check_output(Path(folder, name), overwrite) for name in FILES]
    program = literal_program(model, with_library=True).encode()
    contents = program, _data(catalog, model), _start(catalog, model, cores)
    for path, content in zip(paths, contents, strict=True):
        with atomic_output(path, overwrite) as scratch:
            scratch.write_bytes(content)
    return paths


def _data(catalog: Catalog, model: Model) -> bytes:
    samples = catalog_samples(catalog.distinct, model)
    target = Target(samples_drawn(catalog.distinct), catalog.observing_time)
    return to_json(program_data(model, samples, _RESOLUTION, target))


def _start(catalog: Catalog, model: Model, cores: int | None) -> bytes:
    """The best of some draws from the prior. At most of them, some event has no weight."""
    rng = np.random.default_rng(0)
    with workspace(cores) as space:
        prior, likelihood = JointPrior(space, model), Likelihood(space, catalog, model)
        best = find_starts(Compressor(likelihood).rough, prior.draw(PRIOR_DRAWS, rng), rng)[:1]
        values = dict(zip(model.parameters, prior.at(best)[0][0], strict=True))
    names = {name: literal_name(model, model.parameters[name]) for name in model.free}
    columns = {name: re.sub(r"\[(\d+)]", r".\1", new) for name, new in names.items()}
    return stanio.dump_stan_json(inits(columns | as_declared(model), values)).encode()
