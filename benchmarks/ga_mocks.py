"""Known T(z) curves, and mock tables drawn from them at the shipped redshifts and errors."""

from collections.abc import Callable

import numpy as np
from scipy.integrate import quad

from kite_ga import shipped_table
from kite_ga.tables import Table

T0 = 2.72548
SHIPPED = shipped_table()
BETAS: dict[str, Callable[[float], float]] = {
    "LCDM": lambda z: 0.0,
    "beta = 0.05": lambda z: 0.05,
    "beta = 0.1 sin 2z": lambda z: 0.1 * np.sin(2 * z),
}


def true_temperature(name: str, z: np.ndarray) -> np.ndarray:
    """T in K, by integrating eq. 2.9 of Arjona's paper."""
    integral = [quad(lambda s: (1 - BETAS[name](s)) / (1 + s), 0, end)[0] for end in z]
    return T0 * np.exp(integral)


def mock(name: str, rng: np.random.Generator, scale: float = 1.0, copies: int = 1) -> Table:
    """`copies` times the 37 rows, each at a slightly lower z, with errors times `scale`."""
    z = np.outer(np.linspace(1, 0.9, copies), SHIPPED.z).ravel()
    sigma = np.tile(SHIPPED.errors, copies) * scale
    truth = true_temperature(name, z)
    while np.any((T := rng.normal(truth, sigma)) <= 0):  # no table holds a negative temperature
        pass
    return Table(z, T, sigma)
