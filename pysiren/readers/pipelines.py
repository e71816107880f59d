"""The one table of conventions: how each pipeline's samples are known, and what they leave open."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from pysiren.physics.frames import PLANCK15, FixedCosmology


@dataclass(frozen=True)
class Pipeline:
    """What holds for a program's samples, unless their file says otherwise."""

    name: str
    signs: tuple[str, ...] = ()  # columns that only this program writes
    detector_frame: bool = True  # for masses whose names state no frame
    # Names that it uses in a sense of its own, under those that say what it means.
    spellings: Mapping[str, str] = field(default_factory=dict)
    cosmology: FixedCosmology | None = None
    # The priors that differ from run to run, so that no standard one can be assumed: those on
    # `spins`, on `aligned spins`, and on `other masses` than the two in the detector frame.
    varies: tuple[str, ...] = ()


TABLE = Pipeline("table", detector_frame=False)
GWTC1 = Pipeline("GWTC-1")
PESUMMARY = Pipeline("PESummary")
BILBY = Pipeline("bilby")
DINGO = Pipeline("Dingo")
PYCBC = Pipeline(
    "PyCBC",
    ("srcmass1", "srcmchirp", "spin1_a", "spin1_polar", "coa_phase", "delta_tc"),
    detector_frame=False,
    spellings={"inverse_mass_ratio": "q"},
    cosmology=PLANCK15,
    varies=("aligned spins", "other masses"),
)
RIFT = Pipeline("RIFT", ("a1x", "phiorb"), varies=("aligned spins",))
LALINFERENCE = Pipeline(
    "LALInference", ("a_spin1", "rightascension", "a1z"), varies=("aligned spins",)
)
COGWHEEL = Pipeline("cogwheel", ("d_luminosity", "cumchidiff", "vphi"), varies=("spins",))
# The IAS's samples of O1 and O2 are the ones that come like this.
UNNAMED = Pipeline("unnamed columns", ("1",), detector_frame=False, varies=("spins",))


def recognised(names: Collection[str], path: str) -> Pipeline:
    """The pipeline that a table's columns, or its path in its file, give away."""
    if path.endswith("_posterior") and "m1_detector_frame_msun" in names:
        return GWTC1
    if path.startswith("lalinference/"):
        return LALINFERENCE
    for pipeline in (COGWHEEL, PYCBC, RIFT, LALINFERENCE, UNNAMED):
        if any(sign in names for sign in pipeline.signs):
            return pipeline
    return TABLE
