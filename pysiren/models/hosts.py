"""The option that puts a model's events in a catalog's galaxies."""

import logging
import math
from collections.abc import Container
from dataclasses import replace

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike
from pysiren.catalogs.galaxies import Galaxies
from pysiren.models.model import Model
from pysiren.models.outline import LIBRARY
from pysiren.preparation.galaxy_priors import as_galaxies

logger = logging.getLogger(__name__)


def with_galaxies(model: Model, source: Galaxies | PathLike | None, freed: Container[str]) -> Model:
    """The prior holds for one shape of the expansion, so what the program samples of that is
    fixed at the prior's value. What an option has `freed` or set is not overruled."""
    if source is None:
        return replace(model, galaxies=None)
    if f"{LIBRARY}functions/galaxies.stan" not in model.program.sources:
        raise PysirenError(
            f"This copy of {model.name} was stored before pysiren could use galaxies. Name the "
            "model or its file instead."
        )
    galaxies, parameters = as_galaxies(source), dict(model.parameters)
    for name, value in galaxies.cosmology.items():
        own = parameters[name]
        as_written = own == model.program.outline.parameters[name] and name not in freed
        if own.fixed is None and own.adjustable and as_written:
            logger.info("%s is fixed at %g, for which the galaxies' prior was built.", name, value)
            parameters[name] = replace(own, fixed=value)
        elif own.fixed is None or not math.isclose(own.fixed, value, abs_tol=1e-6):
            raise PysirenError(
                f"The galaxies' prior was built for {name} = {value:g}, but in {model.name} "
                f"{name} is {'free' if own.fixed is None else own}. Use --fix {name}={value:g}, "
                "or build the prior for the value that you want."
            )
    return replace(model, parameters=parameters, galaxies=galaxies)
