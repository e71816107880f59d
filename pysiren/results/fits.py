"""A finished fit, and its file."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import xarray as xr
from pydantic import TypeAdapter

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import PathLike
from pysiren.basics.trees import check_header, open_tree, save_tree
from pysiren.results.migrations import from_format_1
from pysiren.results.posteriors import Posterior
from pysiren.results.summaries import Summary, summarise

FORMAT_VERSION = 2
KIND = "pysiren fit"
_REQUIRED = (
    *("model", "seed", "versions", "catalog_hash", "problems", "notes", "seconds", "gradients"),
    *("subset_size", "posterior", "sample_stats", "raw_posterior", "raw_sample_stats"),
    *("diagnostics", "quantile_errors", "events", "catalog"),
)


class Fit(Posterior):
    """A posterior that can be summarised and saved."""

    def summary(self, probability: float = 0.9, hdi: bool = False) -> Summary:
        """Medians and central intervals (or modes and narrowest intervals), and what to trust."""
        return summarise(self, probability, hdi)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the fit as one netCDF file."""
        save_tree(self.tree, path, overwrite)


Fits = Fit | PathLike | Iterable[Fit | PathLike] | Mapping[str, Fit | PathLike]


def load_fit(path: PathLike) -> Fit:
    """Read a fit written by `Fit.save`."""
    with open_tree(path, "fit") as tree:
        check_header(tree, KIND, FORMAT_VERSION, "`pysiren fit`")
        _check_parts(tree.load())
        fit = Fit(from_format_1(tree) if tree.attrs["format_version"] == 1 else tree)
        _check_whole(fit)
        return fit


def _check_parts(tree: xr.DataTree) -> None:
    for name in _REQUIRED:
        if name not in tree.children and name not in tree.attrs:
            raise ValueError(f"it lacks '{name}'")


def _check_whole(fit: Fit) -> None:
    """Read each part that later code relies on, so that a fault is blamed on the file."""
    for name in ("problems", "notes"):
        TypeAdapter(list[str]).validate_json(fit.tree.attrs[name])
    TypeAdapter(dict[str, str]).validate_json(fit.tree.attrs["versions"])
    if "evidence" in fit.tree.children:
        found = {name: each.item() for name, each in fit.tree["evidence"].to_dataset().items()}
        TypeAdapter(tuple[float, float]).validate_python((found.get("log_z"), found.get("error")))
    if not fit.model.free or fit.points(1).empty or not fit.catalog.names:
        raise ValueError("it has no draws")


def as_fit(fit: Fit | PathLike) -> Fit:
    return fit if isinstance(fit, Fit) else load_fit(fit)


def labelled(fits: Fits) -> dict[str, Fit]:
    """One or several fits, each under its key, its file's name or its model's name."""
    if isinstance(fits, Mapping):
        pairs = [(str(label), as_fit(each)) for label, each in fits.items()]
    else:
        pairs = [
            (each.model.name, each) if isinstance(each, Fit) else (Path(each).stem, load_fit(each))
            for each in ([fits] if isinstance(fits, Fit | str | os.PathLike) else fits)
        ]
    if not pairs:
        raise PysirenError("Give at least one fit.")
    distinct = len(dict(pairs)) == len(pairs)
    return {label if distinct else f"{i}: {label}": fit for i, (label, fit) in enumerate(pairs, 1)}


def summary(fit: Fit | PathLike, probability: float = 0.9, hdi: bool = False) -> Summary:
    """`Fit.summary` of a fit or its file."""
    return as_fit(fit).summary(probability, hdi)
