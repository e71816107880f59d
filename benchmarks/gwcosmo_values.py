"""Time gwcosmo 3.1's likelihood on a catalog simulated with `fullpop` or `peak`, and print JSON.

gwcosmo pins old libraries, so this runs in an environment of its own, without pysiren:
`python benchmarks/gwcosmo_values.py CATALOG H0... [--prior FILE]`.

gwcosmo needs sky positions and a redshift prior for each line of sight. With `--prior` it has its
own default settings, and each event's sky map is the histogram of its samples. Otherwise both are
set as cheaply as it allows: each event lies in one pixel, and every line of sight has the prior of
an empty galaxy catalog, with a fifth of the usual redshifts.
"""

import argparse
import ast
import json
import tempfile
import time
from pathlib import Path

import h5py
import healpy
import numpy as np
import pandas as pd
import torch
from astropy.cosmology import FlatLambdaCDM
from gwcosmo.injections import injections_at_detector
from gwcosmo.likelihood.dark_siren_likelihood import PixelatedGalaxyCatalogMultipleEventLikelihood
from gwcosmo.prior.priors import BBH_powerlaw_gaussian, multipopulation_pairing_func_broken
from gwcosmo.utilities.cosmology import standard_cosmology
from gwcosmo.utilities.host_galaxy_merger_relations import RedshiftEvolutionMadau
from ligo.skymap.io.fits import write_sky_map

NSIDE, PIXEL = 1, 4
RATE_NAMES = {"kappa": "Madau_k", "z_p": "Madau_zp"}
FULLPOP_NAMES = {
    "m_min": "mmin",
    "m_max": "mmax",
    "lambda_low": "lambda_g_0",
    "mu_g_low": "mu_g_0",
    "sigma_g_low": "sigma_g_0",
    "mu_g_high": "mu_g_1",
    "sigma_g_high": "sigma_g_1",
    "delta_min": "delta_m_low_pass",
    "delta_max": "delta_m_high_pass",
    "gap_depth": "A",
    "gap_low": "notch_left",
    "gap_high": "notch_right",
    "delta_gap_low": "notch_smooth_left",
    "delta_gap_high": "notch_smooth_right",
}
MODELS = {
    "fullpop": (multipopulation_pairing_func_broken, RATE_NAMES | FULLPOP_NAMES),
    "peak": (BBH_powerlaw_gaussian, RATE_NAMES | {"m_min": "mminbh", "m_max": "mmaxbh"}),
}


def write_empty_prior(path: Path, Om: float) -> None:
    z = np.geomspace(1e-4, 10, 2000)
    volume = FlatLambdaCDM(70, Om).differential_comoving_volume(z).value
    with h5py.File(path, "w") as file:
        file.attrs["opts"] = np.bytes_(repr({"nside": NSIDE, "offset": 0}))
        file["z_array"] = z
        for name in ("combined_pixels", *map(str, range(healpy.nside2npix(NSIDE)))):
            file[name] = np.log(volume / volume.max())


def in_one_pixel(rows: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    sky = np.full(healpy.nside2npix(NSIDE), 1e-9)
    sky[[PIXEL, PIXEL + 1]] = 0.998, 0.002  # gwcosmo keeps the pixels below 99.9%
    colatitude, ra = healpy.pix2ang(NSIDE, PIXEL, nest=True)
    return rows.assign(ra=ra, dec=np.pi / 2 - colatitude), sky


def histogram(rows: pd.DataFrame, nside: int) -> np.ndarray:
    pixels = healpy.ang2pix(nside, np.pi / 2 - rows["dec"], rows["ra"], nest=True)
    return np.bincount(pixels, minlength=healpy.nside2npix(nside)) / len(rows)


def write_events(catalog: h5py.File, folder: Path, nside: int | None) -> dict[str, dict[str, str]]:
    ours = {"mass_1": "m1_det", "mass_2": "m2_det", "luminosity_distance": "distance"}
    ours |= {"ra": "ra", "dec": "dec"} if nside else {}
    samples = pd.DataFrame({name: catalog["samples"][own][:] for name, own in ours.items()})
    counts, events = catalog["events/n_samples"][:], {}
    for number, rows in samples.groupby(np.repeat(np.arange(len(counts)), counts)):
        placed, sky = (rows, histogram(rows, nside)) if nside else in_one_pixel(rows)
        placed.to_csv(path := folder / f"{number}.dat", sep=" ", index=False)
        sky_path = str(path.with_suffix(".fits"))
        write_sky_map(sky_path, [sky, *np.ones((3, len(sky)))], nest=True)
        events[path.stem] = {
            "posterior_file_path": str(path),
            "skymap_path": sky_path,
            "PEprior_kind": "m1d_m2d_uniform_dL_square_PE_priors",
        }
    return events


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog", type=Path)
    parser.add_argument("H0", type=float, nargs="+")
    parser.add_argument("--prior", type=Path, help="a line-of-sight prior in gwcosmo's layout")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch, h5py.File(args.catalog) as catalog:
        truths, provenance = (json.loads(catalog.attrs[key]) for key in ("truths", "provenance"))
        masses, their_names = MODELS[provenance["simulated"]]
        found = [catalog["injections"][name][:] for name in ("m1_det", "m2_det", "distance")]
        reference = np.exp(catalog["injections/log_reference"][:])
        loud = np.full(len(reference), 100.0)
        generated = float(np.ravel(catalog.attrs["n_generated"])[0])
        if prior := args.prior:
            with h5py.File(prior) as file:
                nside, settings = ast.literal_eval(file.attrs["opts"].decode())["nside"], {}
        else:
            write_empty_prior(prior := Path(scratch, "prior.h5"), truths["Om"])
            nside, settings = None, {"min_pixels": 1, "dtype": torch.float64}
        events, began = write_events(catalog, Path(scratch), nside), time.process_time()
        likelihood = PixelatedGalaxyCatalogMultipleEventLikelihood(
            events,
            injections_at_detector(*found, reference, loud, 0, loud, 0, generated, 1),
            prior,
            RedshiftEvolutionMadau(),
            standard_cosmology(Omega_m=truths["Om"]),
            masses(),
            **settings,
        )
    likelihood.parameters.update({their_names.get(k, k): value for k, value in truths.items()})
    set_up = time.process_time() - began
    likelihood.log_likelihood()  # which compiles
    values, seconds = [], []
    for H0 in args.H0:
        likelihood.parameters["H0"], began = H0, time.process_time()
        values.append(likelihood.log_likelihood())
        seconds.append(time.process_time() - began)
    costs = {"core_seconds": np.median(seconds), "set_up": set_up}
    print(json.dumps({"log_likelihood": values, **costs}))


if __name__ == "__main__":
    main()
