"""The figures by name, and `plot`, which writes one to a file."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from pysiren import figures
from pysiren.basics.errors import PysirenError, unknown
from pysiren.basics.files import PathLike, atomic_output, check_output
from pysiren.engine.processes import workspace
from pysiren.results.fits import Fit, Fits, labelled

FIGURES = {name.replace("_", "-"): getattr(figures, name) for name in figures.__all__}
_FORMATS = (".pdf", ".png", ".svg")


def plot(
    figure: str,
    fits: Fits,
    path: PathLike,
    *,
    overwrite: bool = False,
    cores: int | None = None,
    **options: Any,
) -> None:
    """Write the figure of this name as PDF, PNG or SVG. The `options` go to its function."""
    if (name := figure.lower().replace("_", "-")) not in FIGURES:
        raise unknown("figure", figure, FIGURES)
    check_figure_file(path, overwrite)
    with workspace(cores):
        save(draw(name, labelled(fits), **options), path, overwrite)


def check_figure_file(path: PathLike, overwrite: bool) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise PysirenError(f"Cannot write {path}. End it in {', '.join(_FORMATS)}.")
    check_output(path, overwrite)


def save(figure: Figure, path: PathLike, overwrite: bool) -> None:
    # Journals refuse matplotlib's default, Type 3 fonts.
    with atomic_output(path, overwrite) as scratch, rc_context({"pdf.fonttype": 42}):
        figure.savefig(scratch, dpi=200)


def draw(name: str, fits: Mapping[str, Fit], **options: Any) -> Figure:
    function, figure = FIGURES[name], Figure()
    if "fits" in inspect.signature(function).parameters:
        function(fits, figure, **options)
    elif len(fits) == 1:
        function(*fits.values(), figure, **options)
    else:
        raise PysirenError(f"The figure {name} shows one fit, not {len(fits)}.")
    return figure


def caption(name: str) -> str:
    """The first paragraph of the function's docstring."""
    return " ".join(FIGURES[name].__doc__.split("\n\n")[0].split())
