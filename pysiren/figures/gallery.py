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
from pysiren.figures.canvas import quietly
from pysiren.results.fits import Fit, Fits, labelled

FIGURES = {name.replace("_", "-"): getattr(figures, name) for name in figures.__all__}
_FORMATS = (".pdf", ".png", ".svg")
_INCHES = 2, 40


def plot(
    figure: str,
    fits: Fits,
    path: PathLike,
    *,
    overwrite: bool = False,
    cores: int | None = None,
    size: tuple[float, float] | None = None,
    **options: Any,
) -> None:
    """Write the figure of this name as PDF, PNG or SVG. The `options` go to its function.

    `size` is its width and height in inches. Text keeps its size.
    """
    if (name := figure.lower().replace("_", "-")) not in FIGURES:
        raise unknown("figure", figure, FIGURES)
    known = list(inspect.signature(FIGURES[name]).parameters)[2:]
    for option in options.keys() - known:
        others = f"It takes: {', '.join(known)}." if known else "It takes none."
        raise PysirenError(f"The figure {name} has no option '{option}'. {others}")
    if size is not None and not all(_INCHES[0] <= side <= _INCHES[1] for side in size):
        raise PysirenError("A figure's sides must be {} to {} inches.".format(*_INCHES))
    check_figure_file(path, overwrite)
    with workspace(cores):
        drawn = draw(name, labelled(fits), **options)
    if size is not None:
        drawn.set_size_inches(size)
    save(drawn, path, overwrite)


def check_figure_file(path: PathLike, overwrite: bool) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise PysirenError(f"Cannot write {path}. End it in {', '.join(_FORMATS)}.")
    check_output(path, overwrite)


def save(figure: Figure, path: PathLike, overwrite: bool) -> None:
    # Journals refuse matplotlib's default, Type 3 fonts.
    with atomic_output(path, overwrite) as scratch, rc_context({"pdf.fonttype": 42}), quietly():
        figure.savefig(scratch, dpi=300)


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
