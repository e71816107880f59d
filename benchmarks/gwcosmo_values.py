"""Time gwcosmo 3.1's `fullpop` likelihood on a simulated catalog, and print JSON on the last line.

gwcosmo pins old libraries, so this runs in an environment of its own, without pysiren:
`python benchmarks/gwcosmo_values.py CATALOG TRUTHS_AS_JSON H0...`.

gwcosmo needs sky positions and a redshift prior for each line of sight. Each event is given a round
patch of sky, and every line of sight the prior of an empty galaxy catalog. Both are set as cheaply
as it allows: each event lies in one pixel, and the prior has a fifth of its usual redshifts.
"""

import json
import sys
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
from gwcosmo.prior.priors import multipopulation_pairing_func_broken
from gwcosmo.utilities.cosmology import standard_cosmology
from gwcosmo.utilities.host_galaxy_merger_relations import RedshiftEvolutionMadau
from ligo.skymap.io.fits import write_sky_map

NSIDE, PIXEL = 1, 4
THEIR_NAMES = {
    "kappa": "Madau_k",
    "z_p": "Madau_zp",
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


def write_empty_prior(path: Path, Om: float) -> None:
    z = np.geomspace(1e-4, 10, 2000)
    volume = FlatLambdaCDM(70, Om).differential_comoving_volume(z).value
    with h5py.File(path, "w") as file:
        file.attrs["opts"] = np.bytes_(repr({"nside": NSIDE, "offset": 0}))
        file["z_array"] = z
        for name in ("combined_pixels", *map(str, range(healpy.nside2npix(NSIDE)))):
            file[name] = np.log(volume / volume.max())


def write_events(catalog: h5py.File, folder: Path) -> dict[str, dict[str, str]]:
    sky = np.full(healpy.nside2npix(NSIDE), 1e-9)
    sky[[PIXEL, PIXEL + 1]] = 0.998, 0.002  # gwcosmo keeps the pixels below 99.9%
    write_sky_map(str(folder / "sky.fits"), [sky, *np.ones((3, len(sky)))], nest=True)
    colatitude, ra = healpy.pix2ang(NSIDE, PIXEL, nest=True)
    ours = {"mass_1": "m1_det", "mass_2": "m2_det", "luminosity_distance": "distance"}
    samples = pd.DataFrame({name: catalog["samples"][own][:] for name, own in ours.items()})
    counts, events = catalog["events/n_samples"][:], {}
    for number, rows in samples.groupby(np.repeat(np.arange(len(counts)), counts)):
        path = folder / f"{number}.dat"
        rows.assign(ra=ra, dec=np.pi / 2 - colatitude).to_csv(path, sep=" ", index=False)
        events[path.stem] = {
            "posterior_file_path": str(path),
            "skymap_path": str(folder / "sky.fits"),
            "PEprior_kind": "m1d_m2d_uniform_dL_square_PE_priors",
        }
    return events


def main(path: str, truths_as_json: str, *hubble_constants: str) -> None:
    truths = json.loads(truths_as_json)
    with tempfile.TemporaryDirectory() as scratch, h5py.File(path) as catalog:
        found = [catalog["injections"][name][:] for name in ("m1_det", "m2_det", "distance")]
        prior = np.exp(catalog["injections/log_reference"][:])
        loud = np.full(len(prior), 100.0)
        generated = float(np.ravel(catalog.attrs["n_generated"])[0])
        write_empty_prior(Path(scratch, "prior.h5"), truths["Om"])
        likelihood = PixelatedGalaxyCatalogMultipleEventLikelihood(
            write_events(catalog, Path(scratch)),
            injections_at_detector(*found, prior, loud, 0, loud, 0, generated, 1),
            Path(scratch, "prior.h5"),
            RedshiftEvolutionMadau(),
            standard_cosmology(Omega_m=truths["Om"]),
            multipopulation_pairing_func_broken(),
            min_pixels=1,
            dtype=torch.float64,
        )
    likelihood.parameters.update({THEIR_NAMES.get(k, k): value for k, value in truths.items()})
    likelihood.log_likelihood()  # which compiles
    values, seconds = [], []
    for H0 in hubble_constants:
        likelihood.parameters["H0"], began = float(H0), time.process_time()
        values.append(likelihood.log_likelihood())
        seconds.append(time.process_time() - began)
    print(json.dumps({"log_likelihood": values, "core_seconds": np.median(seconds)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
