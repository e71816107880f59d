"""The likelihood with galaxies, from the contrast's definition and with no table."""

import numpy as np
from astropy import units
from astropy_healpix import HEALPix

from plain.cosmology import Redshifts
from plain.likelihood import Likelihood


class HostedLikelihood(Likelihood):
    """`hosts` has the amount in each pixel at each of `z`, and `uniform` that with no catalog."""

    def __init__(self, catalog, z, hosts, uniform, smooth=0.02):
        super().__init__(catalog)
        sky = HEALPix(round((len(hosts) / 12) ** 0.5), order="nested")
        ra, dec = (self.samples[name] * units.rad for name in ("ra", "dec"))
        self.samples["pixel"] = sky.lonlat_to_healpix(ra, dec)
        self.injections["pixel"] = np.full(len(self.injections["distance"]), len(hosts))
        self.log_z = np.arange(np.log(z[0]), np.log(z[-1]), smooth / 20)
        kernel = np.exp(-0.5 * ((np.log(z)[:, None] - self.log_z) / smooth) ** 2)
        self.contrast = np.vstack([hosts, hosts.mean(axis=0)]) @ kernel / (uniform @ kernel)

    def weights(self, model, point, x):
        log_z, contrast = (
            np.log(Redshifts(x["distance"], point)["redshift"]),
            np.empty_like(x["distance"]),
        )
        for pixel in np.unique(x["pixel"]):
            rows = x["pixel"] == pixel
            contrast[rows] = np.interp(log_z[rows], self.log_z, self.contrast[pixel], 1, 1)
        return super().weights(model, point, x) * contrast
