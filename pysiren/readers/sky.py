"""An event's sky positions, which only a galaxy catalog needs: a fault in them refuses nothing."""

from collections.abc import Iterable

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.columns import RULES, SKY, check_column
from pysiren.readers.fields import Fields, require
from pysiren.readers.recorded import SKY_ANGLES, Priors


def sky_positions(x: Fields, recorded: Iterable[Priors]) -> tuple[Fields, str]:
    """`ra` and `dec`; or neither, and the reason."""
    if x.keys().isdisjoint(SKY):
        return {}, "the samples have no columns ra and dec"
    for name, prior in (item for priors in recorded for item in priors.items()):
        if prior.kind not in (SKY_ANGLES[name], "uniform_sky"):  # the second is PyCBC's
            return {}, f"the prior on {name} is {prior.kind}, which is not isotropic"
    try:
        require(x, *SKY)
        for name in SKY:
            check_column(name, x[name], RULES[name])
    except PysirenError as error:
        return {}, str(error).rstrip(".")
    return {name: x[name] for name in SKY}, ""
