"""`report`: one self-contained page about one or several fits."""

import base64
import io
import json
import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from operator import itemgetter
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike, atomic_output, check_output
from pysiren.engine.processes import usable_cores, workspace
from pysiren.figures.canvas import quietly
from pysiren.figures.checks import influence_table
from pysiren.figures.gallery import caption, draw
from pysiren.models.program import OutdatedProgramError, upgrade_advice
from pysiren.results.fits import Fit, Fits, labelled
from pysiren.results.predictive_checks import predictive
from pysiren.results.sensitivities import sensitivity
from pysiren.results.summaries import concerns, interval, rounded

logger = logging.getLogger(__name__)

MAX_FITS = 12
_DPI, _PIXELS_PER_INCH = 180, 130  # of the images, and on the page
_TOGETHER = ("hubble", "expansion")
_FROM_THE_DRAWS = ("corner", "galaxies", "trace", "rank", "energy", "variance")
_FROM_STAN = ("predictive", "mass-distance", "masses", "influence", "spins", "merger-rate")


@dataclass(frozen=True)
class Image:
    name: str
    caption: str
    png: str  # in base 64
    width: int  # in CSS pixels


type _Images = dict[str, Future[Image]]


def report(
    fits: Fits, path: PathLike, *, overwrite: bool = False, cores: int | None = None
) -> None:
    """Write the results and whether to trust them, then figures, priors, diagnostics and
    provenance. `fits` may be a dictionary, whose keys then label them."""
    check_output(path, overwrite)
    fits = labelled(fits)
    if len(fits) > MAX_FITS:
        raise PysirenError(f"A report holds at most {MAX_FITS} fits, not {len(fits)}.")
    measured = any(fit.model.free_hubble for fit in fits.values())
    with workspace(cores), quietly(), ThreadPoolExecutor(1) as renderer:
        together = _images(_TOGETHER * measured, fits, renderer)
        sections = [_section(label, fit, renderer) for label, fit in fits.items()]
    for section in filter(itemgetter("missing"), sections):
        logger.warning("%s: %s", section["label"], section["missing"])
    pages = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["cell"] = _cell
    page = pages.get_template("page.html").render(
        sections=sections, together=together, version=version("pysiren-gw")
    )
    with atomic_output(path, overwrite) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _section(label: str, fit: Fit, renderer: Executor) -> dict[str, Any]:
    """What page.html shows of one fit. It places each of `images` by name."""
    model = fit.model
    needs = {"spins": model.program.spin_columns, "galaxies": model.galaxies}
    names = [name for name in _FROM_THE_DRAWS + _FROM_STAN if needs.get(name, True)]
    images = _images(names, {label: fit}, renderer)
    missing = [name for name in names if name not in images]
    return {
        "label": label,
        "fit": fit,
        "summary": fit.summary(),
        "results": {n: interval(fit.draws(n).ravel(), 0.9) for n in model.free_hubble},
        "concerns": concerns(fit),
        "images": images,
        "missing": missing
        and f"Left out: {', '.join(missing)}. {upgrade_advice(model.program.main)}",
        "influence": influence_table(fit, None) if "influence" in images else None,
        "predictive": predictive(fit) if "predictive" in images else None,
        "sensitivity": _sensitivity(fit),
        "priors": model.described(),
        "provenance": _provenance(fit),
    }


def _sensitivity(fit: Fit) -> pd.DataFrame | None:
    with suppress(OutdatedProgramError):
        return sensitivity(fit)
    return None


def _images(names: Sequence[str], fits: Mapping[str, Fit], renderer: Executor) -> _Images:
    """This thread, which Ctrl-C reaches, waits for Stan while the renderer does the rest.
    Figures that need a program which can no longer run are left out."""
    images = {}
    for name in names:
        with suppress(OutdatedProgramError):
            figure = draw(name, fits) if name in _FROM_STAN else None
            images[name] = renderer.submit(_rendered, name, fits, figure)
            if usable_cores(None) == 1:
                images[name].result()
    return images


def _rendered(name: str, fits: Mapping[str, Fit], figure: Figure | None) -> Image:
    figure = figure or draw(name, fits)
    figure.set_dpi(_DPI)  # savefig would go through the figure twice
    FigureCanvasAgg(figure).print_png(file := io.BytesIO(), metadata={"Software": None})
    png = base64.b64encode(file.getvalue()).decode()
    return Image(name, caption(name), png, round(_PIXELS_PER_INCH * figure.get_figwidth()))


def _provenance(fit: Fit) -> dict[str, object]:
    catalog, attrs = fit.catalog, fit.tree.attrs
    origin = {key: catalog.provenance.get(key) for key in ("data_set", "simulated", "measurement")}
    return {
        "events": f"{len(catalog.names)}, with {catalog.samples.sizes['sample']:,} samples",
        "injections": f"{catalog.injections.sizes['injection']:,} found of "
        f"{catalog.n_generated:,.0f}, over {catalog.observing_time:.3g} years",
        "threshold": catalog.threshold or "not recorded",
        **{key.replace("_", " "): value for key, value in origin.items() if value},
        "catalog SHA-256": attrs["catalog_hash"],
        "seed": attrs["seed"],
        "sampling": f"{attrs['seconds']:.0f} s, {attrs['gradients']:,} gradients, "
        f"the last on {attrs['subset_size']:,} samples",
        **json.loads(attrs["versions"]),
    }


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if pd.isna(value) else rounded(value) if isinstance(value, float) else str(value)
