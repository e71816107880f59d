"""gwcosmo's line-of-sight priors (Gray et al. 2023, arXiv:2308.02281): a dataset for each pixel."""

from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from pydantic import BaseModel, Field, ValidationError
from tqdm import tqdm

from pysiren.basics.errors import PysirenError, listing
from pysiren.basics.files import check_expansion
from pysiren.catalogs.galaxies import BLOCK, DarkEnergy, Galaxies, Matter
from pysiren.physics.cosmology import DEFAULT_COSMOLOGY
from pysiren.readers.fields import as_text, parse_literal

_FARTHEST = 1000  # where the table of distances ends


class _Header(BaseModel):
    """What matters of the attribute `opts`. The rest varies with gwcosmo's version."""

    nside: int = Field(ge=1, le=2**13)
    offset: float = Field(1.0, ge=0, allow_inf_nan=False)
    Om: Matter = Field(DEFAULT_COSMOLOGY["Om"], alias="Omega_m")
    w0: DarkEnergy = DEFAULT_COSMOLOGY["w0"]
    wa: DarkEnergy = DEFAULT_COSMOLOGY["wa"]
    pixel_index: Any = None


def is_gwcosmo_prior(file: h5py.File) -> bool:
    return "z_array" in file or "empty_catalogue" in file


def read_gwcosmo_prior(path: Path, smooth: float, progress: bool) -> Galaxies:
    """Only a few pixels are in memory at once, since a file can take many gigabytes."""
    with h5py.File(path) as file:
        options = parse_literal(as_text(file.attrs.get("opts")))
        header = _header(options)
        count = 12 * header.nside**2
        _check_pixels(file, count)
        z = _row(file, "z_array")
        if not (len(z) > 1 and z[0] >= 0 and np.all(np.diff(z) >= 0) and 0 < z[-1] < _FARTHEST):
            raise PysirenError(f"'z_array' must hold rising redshifts, from 0 to {_FARTHEST}.")
        check_expansion(4 * count * len(z), path)
        widths = np.convolve(np.diff(z), [0.5, 0.5])  # of the trapezoid rule

        def hosts(name: str, offset: float) -> np.ndarray:
            # The file holds ln(p + offset), and nearby p is tiny: exp(x) − 1 would lose it.
            with np.errstate(over="ignore"):
                density = np.expm1(_row(file, name, len(z))) + (1 - offset)
            if not density.max() < np.inf:
                raise PysirenError(f"'{name}' holds values that are no logarithms of a density.")
            return density.clip(0) * widths

        def blocks() -> Iterator[np.ndarray]:
            hidden = None if progress else True
            pixels = tqdm(range(count), "Pixels", unit="pixel", disable=hidden, delay=2)
            for block in batched(pixels, BLOCK // len(z) + 1, strict=False):
                yield np.array([hosts(str(pixel), header.offset) for pixel in block])

        if not (uniform := hosts("empty_catalogue", 1)).any():
            raise PysirenError("'empty_catalogue' is zero at every redshift.")
        cosmology = header.model_dump(include={"Om", "w0", "wa"})
        provenance = {"file": path.name, "gwcosmo": {str(k): str(v) for k, v in options.items()}}
        z = z.clip(np.finfo(float).tiny)
        return Galaxies.of_hosts(z, blocks(), uniform, header.nside, cosmology, smooth, provenance)


def _header(options: Any) -> _Header:
    if not isinstance(options, dict):
        raise PysirenError("its attribute 'opts', with gwcosmo's options, is missing or damaged.")
    try:
        header = _Header.model_validate(options)
    except ValidationError as error:
        first = error.errors()[0]
        raise PysirenError(
            f"'{first['loc'][0]}' in its attribute 'opts': {first['msg']}."
        ) from None
    if header.pixel_index is not None:
        raise PysirenError(
            f"it holds one pixel only (pixel_index is {header.pixel_index}). "
            "Use the file of the whole sky, whose pixel_index is None."
        )
    return header


def _check_pixels(file: h5py.File, count: int) -> None:
    present = {int(name) for name in file if str(name).isdecimal()}
    if max(present, default=0) >= count:
        raise PysirenError(f"it has a pixel {max(present)}, but its nside allows only {count:,}.")
    if len(present) < count:
        first = (str(i) for i in range(min(count, len(present) + 100)) if i not in present)
        raise PysirenError(
            f"{count - len(present):,} of its {count:,} pixels are missing: {listing(first)}. "
            "gwcosmo skips a pixel that fails, so make the file again."
        )


def _row(file: h5py.File, name: str, length: int | None = None) -> np.ndarray:
    row = file[name] if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
    if not isinstance(row, h5py.Dataset) or row.external or row.is_virtual:
        raise PysirenError(f"it lacks the dataset '{name}'.")
    if row.dtype.kind not in "fiu" or row.shape != (length or row.size,):
        raise PysirenError(f"'{name}' must hold one number for each redshift.")
    if length is None:
        check_expansion(row.nbytes, Path(file.filename))
    return row[()].astype(float)
