"""How far apart two sets of spectra are. Each is D_l from multipole 0, shape (..., lmax + 1)."""

from collections.abc import Mapping

import numpy as np

Spectra = Mapping[str, np.ndarray]
_ARCMIN = np.pi / 10800


def scale_of(spectra: Spectra, name: str) -> np.ndarray:
    """What a spectrum's errors are measured against: itself, or sqrt(TT EE) for TE."""
    return np.sqrt(spectra["tt"] * spectra["ee"]) if name == "te" else spectra[name]


def fractional_error(spectra: Spectra, truth: Spectra, name: str) -> np.ndarray:
    """Signed, from multipole 2."""
    return (spectra[name] - truth[name])[..., 2:] / scale_of(truth, name)[..., 2:]


def chi2(
    spectra: Spectra,
    truth: Spectra,
    lmax: int,
    noise: float = 0.0,
    beam: float = 0.0,
    sky: float = 1.0,
) -> np.ndarray:
    """The joint chi2 of the differences in those of TT, TE and EE that `spectra` has.

    Sum over l of sky (2l + 1) / 2 tr[(C^-1 dC)^2], with C the 2 x 2 matrix of `truth` plus
    white noise of `noise` muK arcmin (twice the variance in polarisation) and a beam of FWHM
    `beam` arcmin. The defaults give cosmic variance on the full sky.
    """
    ell = np.arange(2, lmax + 1)
    smoothing = np.exp(ell * (ell + 1) * (beam * _ARCMIN) ** 2 / np.log(256))
    power = (noise * _ARCMIN) ** 2 * smoothing * ell * (ell + 1) / (2 * np.pi)
    tt, te, ee = (truth[name][..., 2 : lmax + 1] for name in ("tt", "te", "ee"))
    dt, dx, de = (
        spectra.get(name, truth[name])[..., 2 : lmax + 1] - value
        for name, value in (("tt", tt), ("te", te), ("ee", ee))
    )
    tt, ee = tt + power, ee + 2 * power
    if not {"tt", "te", "ee"} <= set(spectra):
        trace = (dt / tt) ** 2 + (de / ee) ** 2 + 2 * dx**2 / (tt * ee + te**2)
    else:
        cross = 2 * (ee * dx - te * de) * (tt * dx - te * dt)
        trace = ((ee * dt - te * dx) ** 2 + (tt * de - te * dx) ** 2 + cross) / (
            tt * ee - te**2
        ) ** 2
    return sky * trace @ (ell + 0.5)


def survey_chi2(spectra: Spectra, truth: Spectra, lmax: int) -> np.ndarray:
    """`chi2` for 10 muK arcmin noise, a 1.4 arcmin beam and 40% of the sky."""
    return chi2(spectra, truth, lmax, noise=10.0, beam=1.4, sky=0.4)
