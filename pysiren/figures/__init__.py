"""Figures. Each function draws on `ax` and returns it.

`ax` is one axes, or an array of them for a figure with several panels. It may also be an empty
matplotlib figure to fill, or None for a new one. Several fits can be given as a list, or as a
dictionary whose keys are their labels.
"""

from pysiren.figures.chains import energy, rank, trace
from pysiren.figures.checks import influence, predictive, variance
from pysiren.figures.corners import corner
from pysiren.figures.expansion import expansion, hubble, mass_distance
from pysiren.figures.hosts import galaxies
from pysiren.figures.populations import distribution, masses, merger_rate, spins

__all__ = [
    "corner",
    "distribution",
    "energy",
    "expansion",
    "galaxies",
    "hubble",
    "influence",
    "mass_distance",
    "masses",
    "merger_rate",
    "predictive",
    "rank",
    "spins",
    "trace",
    "variance",
]
