"""Linear functions of the spectra, such as band powers, without forming the spectra."""

from collections.abc import Mapping

import numpy as np

from cobaya_kite.emulator.decoder import Decoder, chunked
from cobaya_kite.emulator.threads import one_thread


class Projector:
    """x -> the sum over spectra of windows @ D_l, which is `mean + coefficients(x) @ matrix`.

    Each window has shape (m, multipoles from 0). The coefficients are measured from those at
    the centre of the domain, so that float32 rounding stays far below any data's noise.
    """

    def __init__(
        self, decoder: Decoder, windows: Mapping[str, np.ndarray], centre: np.ndarray
    ) -> None:
        self._parts, blocks = [], []
        for name, window in windows.items():
            head = decoder.heads[name]
            window = np.pad(window, ((0, 0), (0, head.basis.shape[1] - window.shape[1])))
            low = window[:, 2 : 2 + head.low]
            self._parts.append((head, bool(low.any())))
            blocks += [head.basis @ window.T, low.T] if low.any() else [head.basis @ window.T]
        self._features = decoder.features(max(head.size for head, _ in self._parts))
        self._bump = decoder.bump if any(low for _, low in self._parts) else None
        self.matrix = np.vstack(blocks)
        self._matrix32 = self.matrix.astype(np.float32)
        self._centre = np.zeros(len(self.matrix), np.float32)
        self._centre = self.coefficients(centre)
        self.mean = self._centre @ self.matrix

    def _stack(self, x: np.ndarray) -> np.ndarray:
        features = self._features(x)
        bump = self._bump(x, features) if self._bump else features
        parts = []
        for head, low in self._parts:
            parts.append(head.coefficients(x, features))
            if low:
                parts.append(head.low_multipoles(bump))
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def coefficients(self, x: np.ndarray) -> np.ndarray:
        """Float32, shape (k,) or (n, k), for latent points of shape (d,) or (n, d)."""
        coefficients = chunked(self._stack, np.asarray(x, np.float32).T).T
        coefficients -= self._centre
        return coefficients

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Shape (m,) or (n, m)."""
        coefficients = self.coefficients(x)
        if coefficients.ndim == 1:
            return self.mean + coefficients.dot(self._matrix32)
        with one_thread():
            return self.mean + coefficients.dot(self._matrix32)
