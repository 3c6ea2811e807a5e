"""Readers for spectrum files: CAMB's, CLASS's and CosmoMC's output, Planck's tables, and CSV."""

from cobaya_kite.spectrum_files.covariance import read_covariance
from cobaya_kite.spectrum_files.spectrum import Reading, Spectrum, read_spectra

__all__ = ["Reading", "Spectrum", "read_covariance", "read_spectra"]
