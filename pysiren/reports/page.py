"""`report`: one self-contained page about one or several fits."""

import base64
import io
import json
import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from operator import itemgetter
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike, atomic_output, check_output
from pysiren.engine.processes import usable_cores, workspace
from pysiren.figures.gallery import caption, draw
from pysiren.models.program import OutdatedProgramError, upgrade_advice
from pysiren.results.fits import Fit, Fits, labelled
from pysiren.results.influences import influence
from pysiren.results.summaries import concerns, interval, rounded

logger = logging.getLogger(__name__)

MAX_FITS = 12
_DPI = 130
_ABOUT_THE_POPULATION = ("corner", "mass-distance", "masses", "spins", "merger-rate", "predictive")
_ABOUT_THE_SAMPLER = ("variance", "trace", "rank", "energy")


@dataclass(frozen=True)
class Image:
    name: str
    caption: str
    png: str  # in base 64
    width: int  # in CSS pixels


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
    with workspace(cores):
        sections = [_section(label, fit) for label, fit in fits.items()]
        together = _images(["hubble", "expansion"] * measured, fits)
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


def _section(label: str, fit: Fit) -> dict[str, Any]:
    model = fit.model
    population = [n for n in _ABOUT_THE_POPULATION if n != "spins" or model.program.spin_columns]
    images = _images([*_ABOUT_THE_SAMPLER, "influence", *population], {label: fit})
    missing = [name for name in (*population, "influence") if name not in images]
    return {
        "label": label,
        "fit": fit,
        "summary": fit.summary(),
        "results": {n: interval(fit.draws(n).ravel(), 0.9) for n in model.free_hubble},
        "concerns": concerns(fit),
        "population": [images[name] for name in population if name in images],
        "missing": missing
        and f"Left out: {', '.join(missing)}. {upgrade_advice(model.program.main)}",
        "influence": influence(fit) if "influence" in images else None,
        "influence_figure": images.get("influence"),
        "sampler": [images[name] for name in _ABOUT_THE_SAMPLER],
        "priors": model.described(),
        "provenance": _provenance(fit),
    }


def _images(names: Sequence[str], fits: Mapping[str, Fit]) -> dict[str, Image]:
    """Figures that wait for Stan should come last: the others are rendered meanwhile. Those
    that need a program which can no longer run are left out."""
    with ThreadPoolExecutor(1) as renderer:
        pending = {}
        for name in names:
            with suppress(OutdatedProgramError):
                pending[name] = renderer.submit(_rendered, name, draw(name, fits))
                if usable_cores(None) == 1:
                    pending[name].result()
    return {name: image.result() for name, image in pending.items()}


def _rendered(name: str, figure: Figure) -> Image:
    figure.savefig(file := io.BytesIO(), dpi=_DPI, format="png", metadata={"Software": None})
    png = base64.b64encode(file.getvalue()).decode()
    return Image(name, caption(name), png, round(96 * figure.get_figwidth()))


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
