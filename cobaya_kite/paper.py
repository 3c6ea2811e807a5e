"""The two functions of the Cosmic Kite paper (de los Rios, arXiv:2202.05853)."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from cobaya_kite.emulator.catalogue import load_model
from cobaya_kite.emulator.decoder import Spectra
from cobaya_kite.emulator.domain import BASE_PARAMETERS
from cobaya_kite.emulator.model import Model
from cobaya_kite.errors import DomainError, KiteError

LMAX = 2650
_ELL = slice(2, LMAX + 1)
# The paper's Table 1.
BOX = {
    "ombh2": (0.02128, 0.02348),
    "omch2": (0.1096, 0.130),
    "H0": (58.12, 76.52),
    "ns": (0.9375, 0.9945),
    "tau": (0.014, 0.094),
    "As": (1.930e-9, 2.270e-9),
}
_ROWS = 256  # spectra encoded at a time, which bounds the memory beyond the input's
_MISFIT = 2e-3  # mean fractional; CAMB's accuracy settings account for a fifth of this
_SLACK = 0.02  # of the domain's half-width: a spectrum from its edge may encode just beyond


@cache
def _lcdm() -> tuple[Model, Spectra]:
    model = load_model("lcdm")
    return model, model.decoder.spectra(("tt",), LMAX)


def _rows(values: ArrayLike, width: int, content: str) -> np.ndarray:
    try:
        array = np.asarray(values)
        if array.dtype.kind != "f":
            array = array.astype(float, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise KiteError(f"Expected numbers: {content} ({error}).") from None
    if array.ndim not in (1, 2) or array.shape[-1] != width:
        raise KiteError(f"Expected shape (n, {width}) or ({width},), {content}; got {array.shape}.")
    return array


def pars2ps(p: ArrayLike) -> np.ndarray:
    """D_l TT in muK^2 for multipoles 2 to 2650, as float32 of shape (n, 2649) or (2649,).

    `p` has shape (n, 6) or (6,), in the order ombh2, omch2, H0, ns, tau, As.
    """
    rows = _rows(p, 6, "in the order ombh2, omch2, H0, ns, tau, As")
    one = rows.ndim == 1
    if not one and len(rows) == 1:
        return pars2ps(rows[0])[None]
    ombh2, omch2, H0, ns, tau, As = rows.tolist() if one else rows.T.astype(float, order="C")
    given = {"ombh2": ombh2, "omch2": omch2, "H0": H0, "ns": ns, "tau": tau, "As": As}
    model, tt = _lcdm()
    if not one:
        return tt(model.locate(given).x)[0, :, _ELL]
    # `locate` would add a tenth to the time, so it is left the points that need an explanation.
    x = None
    if 0.01 < ombh2 < 0.1 and 0.01 < omch2 < 1.0 and 10.0 < H0 < 500.0 and tau > 0.0 and As > 0.0:
        x = model.domain.to_cube(given, model.background.theta(given))
    if x is None or not model.domain.inside(x):
        x = model.locate(given).x
    return tt.parts[0](x, tt.features(x)).ravel()[_ELL]


def ps2pars(s: ArrayLike, polish: bool = True) -> np.ndarray:
    """The inverse of `pars2ps`, for noise-free spectra. `polish=False` gives the bare encoder.

    For measured band powers use `cobaya_kite.encode`.
    """
    model, rows = _lcdm()[0], _rows(s, LMAX - 1, "D_l TT in muK^2 for multipoles 2 to 2650")
    spectra = np.atleast_2d(rows)
    result = np.empty((len(spectra), 6))
    for start in range(0, len(spectra), _ROWS):
        x = _encode(model, spectra[start : start + _ROWS], polish, start)
        p = model.parameters_at(x[0] if len(x) == 1 else x)
        result[start : start + _ROWS] = np.transpose([p[name] for name in BASE_PARAMETERS])
    return result if rows.ndim == 2 else result[0]


def _encode(model: Model, spectra: np.ndarray, polish: bool, start: int) -> np.ndarray:
    if not (spectra.min() > 0 and spectra.max() < 1e30):
        row, column = np.argwhere(~((spectra > 0) & (spectra < 1e30)))[0]
        raise KiteError(
            f"Row {start + row}: D_l = {spectra[row, column]} at multipole {column + 2}; "
            "every value must be positive and finite."
        )
    x = model.encode(spectra, polish)
    fitted = _lcdm()[1](np.clip(x.T, -1, 1, dtype=np.float32))[0, :, _ELL]
    fitted /= spectra
    fitted -= 1
    misfit = np.abs(fitted, fitted).mean(axis=1)
    bad = ~(misfit < _MISFIT) | (np.abs(x).max(axis=1) > 1 + _SLACK)
    if bad.any():
        row = int(bad.argmax())
        raise DomainError(
            f"Row {start + row}: {_diagnosis(model, spectra[row], x[row], misfit[row])}"
        )
    return x


def _diagnosis(model: Model, spectrum: np.ndarray, x: np.ndarray, misfit: float) -> str:
    if spectrum[0] > 100 * spectrum[218]:
        return "this looks like C_l; multiply it by l(l+1)/2 pi to get D_l."
    if not 1e2 < spectrum[218] < 1e5:
        return f"D_220 = {spectrum[218]:.3g}, where muK^2 gives about 5700; check the units."
    axis = model.domain.axes[int(np.abs(x).argmax())]
    if misfit < _MISFIT:
        return (
            f"the spectrum has {axis.name} = {axis.from_cube(x[np.abs(x).argmax()]):.5g}, outside "
            f"the range {axis.limits[0]} to {axis.limits[1]} of the model {model.name!r}."
        )
    return (
        f"no cosmology in the domain of the model {model.name!r} has this spectrum (the encoder's "
        f"answer misses it by {100 * misfit:.2g}%). For noisy data use cobaya_kite.encode."
    )
