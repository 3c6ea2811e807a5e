"""Cosmic variance, which weights a theory spectrum that comes with no errors."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from cobaya_kite.emulator.model import Model
from cobaya_kite.encoding.bands import Bands


def with_cosmic_variance(bands: Bands, model: Model, x: np.ndarray) -> Bands:
    """The bands with the full-sky covariance of the model at the latent point x, (d,).

    Cov(D^ab, D^cd) = (D^ac D^bd + D^ad D^bc) / (2 l + 1), over the multipoles that a band holds.
    """
    ell, where = np.unique(bands.ell, return_inverse=True)
    needed = bands.names if len(bands.names) == 1 and bands.names != ("te",) else ("tt", "te", "ee")
    spectra = model.spectra_at(x, needed, bands.lmax)
    dl = {name: np.interp(ell, np.arange(bands.lmax + 1), spectra[name]) for name in needed}

    def power(a: str, b: str) -> np.ndarray:
        return dl["".join(sorted(a + b, reverse=True))]

    pairs = [(name[0], name[1]) for name in bands.names]
    blocks = np.array(
        [
            [power(a, c) * power(b, d) + power(a, d) * power(b, c) for c, d in pairs]
            for a, b in pairs
        ]
    ).transpose(2, 0, 1)
    which = np.searchsorted(bands.names, bands.spectrum)
    band = np.full(blocks.shape[:2], -1)
    band[where, which] = np.arange(len(where))
    both = (band[:, :, None] >= 0) & (band[:, None, :] >= 0)
    sigma = np.sqrt(np.einsum("lii->li", blocks))
    correlation = np.where(both, blocks / sigma[:, :, None] / sigma[:, None, :], np.eye(len(pairs)))
    inverse = np.linalg.inv(np.linalg.cholesky(correlation))
    i, row, column = np.nonzero(both)
    matrix = sparse.csr_array((inverse[both], (band[i, row], band[i, column])))
    width = bands.windows.sum(axis=1) ** 2 / bands.windows.power(2).sum(axis=1)
    errors = sigma[where, which] / np.sqrt((2 * bands.ell + 1) * width)
    return replace(bands, errors=np.array([errors, errors]), decorrelate=matrix.dot)
