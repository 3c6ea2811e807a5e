"""What T(z) implies. Equation numbers are those of Arjona's paper."""

from typing import NamedTuple

import numpy as np

from .curves import Curves
from .data import Data
from .grammar import ONE, Factor, Grammar

LABELS = {
    "T": "T",
    "beta": r"\beta",
    "eta": r"\eta",
    "opacity": r"\tau",
    "dalpha": r"\Delta\alpha/\alpha",
}


class Temperature(NamedTuple):
    """T (K) and dT/dz, of shape (..., n), at redshifts z (n,), and T0 (K) of shape (..., 1)."""

    z: np.ndarray
    T: np.ndarray
    slope: np.ndarray
    T0: np.ndarray

    @classmethod
    def of(cls, curves: Curves, z: np.ndarray) -> "Temperature":
        return cls(z, *curves.with_derivative(z), curves([0.0]))

    def quantities(self, epsilon: float) -> dict[str, np.ndarray]:
        """The quantities named in `LABELS`, each of the shape of T."""
        ratio = self.T / (self.T0 * (1 + self.z))
        return {
            "T": self.T,
            "beta": 1 - (1 + self.z) * self.slope / self.T,  # eq. 2.9
            "eta": ratio**2,  # eq. 2.12
            "opacity": 4 * np.log(ratio),  # eq. 2.15
            "dalpha": (ratio - 1) / epsilon,  # eq. 2.22
        }

    def shifts(self, dT: np.ndarray, dslope: np.ndarray, epsilon: float) -> dict[str, np.ndarray]:
        """How the quantities move, to first order and at fixed T0, when T moves by dT(z)."""
        standard = self.T0 * (1 + self.z)
        return {
            "T": dT,
            "beta": -(1 + self.z) * (dslope - dT * self.slope / self.T) / self.T,  # eq. B.3
            "eta": 2 * self.T * dT / standard**2,  # eq. B.5
            "opacity": 4 * dT / self.T,  # eq. B.7, corrected
            "dalpha": dT / (epsilon * standard),  # eq. B.9
        }


def profile(data: Data, shape: np.ndarray) -> tuple[float, float]:
    """T0 (eq. 2.3) and its error, in K, for T = T0 * shape."""
    model = data.whiten(shape)
    return float(model @ data.whiten(data.y) / (model @ model)), float(model @ model) ** -0.5


def paper_curve(data: Data) -> Curves:
    """Eq. 2.7, with T0 profiled."""
    factors = (ONE, *(Factor("poly", n, 1.0) for n in (1, 2, 3)), Factor("exp", 2, 0.00123))
    grammar = Grammar((0.0, float(data.x.max())), 0.0, factors)
    genome, weights = np.array([[1, 4], [2, 0], [3, 0]]), np.array([1, -0.03581, 0.00678])
    T0, _ = profile(data, Curves(grammar, genome, weights, np.array(1.0))(data.x))
    return Curves(grammar, genome, T0 * weights, np.array(T0))
