"""Multipoles rescaled by the acoustic angle, so that the peaks stand still."""

import numpy as np
from scipy.ndimage import map_coordinates


def _smoothstep(u: np.ndarray) -> np.ndarray:
    u = np.clip(u, 0, 1)
    return u * u * (3 - 2 * u)


class Warp:
    """l -> l * stretch^s(l) for each row, on arrays (n, multipoles from 2).

    The exponent s is 1 except near the ends: reionisation does not scale with the acoustic
    angle, and no run has multipoles beyond lmax to lend.
    """

    def __init__(self, stretch: np.ndarray, lmax: int) -> None:
        self._ell = ell = np.arange(2.0, lmax + 1)
        exponent = _smoothstep((ell - 30) / 70) * _smoothstep((lmax - ell) / (0.16 * lmax))
        self._moved = ell * stretch[:, None] ** exponent

    def apply(self, values: np.ndarray) -> np.ndarray:
        return self._resample(values, [np.interp(self._ell, m, self._ell) for m in self._moved])

    def undo(self, values: np.ndarray) -> np.ndarray:
        return self._resample(values, self._moved)

    @staticmethod
    def _resample(values: np.ndarray, multipoles: list | np.ndarray) -> np.ndarray:
        rows = zip(values, multipoles, strict=True)
        return np.array([map_coordinates(row, [ell - 2], mode="mirror") for row, ell in rows])
