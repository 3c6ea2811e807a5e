"""The encoder: a noise-free spectrum to the latent variables."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cobaya_kite.emulator.network import REACH, Network
from cobaya_kite.emulator.projector import Projector

_STEP = 4e-3  # of the finite differences, well above the decoder's float32 rounding
_POLISH_STEPS = 2
_LIMIT = 0.999 * REACH


@dataclass(frozen=True, eq=False)
class Encoder:
    """Reads one spectrum, as D_l from multipole 2."""

    network: Network  # of log(D_l / scale) if `logarithmic`, otherwise of D_l / scale
    scale: np.ndarray  # (multipoles,)
    logarithmic: np.ndarray  # scalar bool
    windows: np.ndarray  # (m, multipoles): the informative modes, in which CAMB's noise is white

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        """Latent points (n, d) for spectra (n, multipoles)."""
        scaled = np.divide(spectra, self.scale, dtype=np.float32)
        with np.errstate(invalid="ignore"):  # what is far from any spectrum becomes NaN
            return self.network((np.log(scaled, scaled) if self.logarithmic else scaled).T).T

    def polish(self, x: np.ndarray, spectra: np.ndarray, decoder: Projector) -> np.ndarray:
        """Gauss-Newton steps from `x` on the misfit in `windows`, as `decoder` predicts them."""
        n, d = x.shape
        x = np.clip(x, -1, 1)
        target = spectra @ self.windows.T
        steps = _STEP * np.eye(d)
        around = decoder.unchecked((x[:, None] + np.vstack([steps, -steps])).reshape(-1, d))
        around = around.reshape(n, 2, d, -1)
        jacobian = (around[:, 0] - around[:, 1]) / (2 * _STEP)
        gain = np.linalg.solve(jacobian @ jacobian.transpose(0, 2, 1), jacobian)
        for _ in range(_POLISH_STEPS):
            x = np.clip(x, -_LIMIT, _LIMIT)
            x += (gain @ (target - decoder.unchecked(x))[..., None])[..., 0]
        return x

    def arrays(self) -> dict:
        return vars(self) | {"network": self.network.arrays()}

    @classmethod
    def from_arrays(cls, arrays: Mapping) -> "Encoder":
        return cls(**{**arrays, "network": Network.from_arrays(arrays["network"])})
