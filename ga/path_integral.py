"""The error band of Arjona's paper. It reproduces the paper, and is not a 68% band."""

import numpy as np
from numpy.polynomial import Polynomial
from scipy.optimize import least_squares
from scipy.special import erf

from .data import Data


def half_width(data: Data, model: np.ndarray) -> Polynomial:
    """The quadratic d(x) for which model +- d holds about 68% of each point's probability.

    With r = (y - model) / sigma and u = d / sigma, the band holds C = [erf((u - r) / sqrt 2) +
    erf((u + r) / sqrt 2)] / 2. This minimises sum (C / erf(1 / sqrt 2) - 1)^2 + sum (r - u)^2.
    """
    r = data.whiten(data.y - model)
    basis = data.whiten(np.vander(data.x, 3, increasing=True))

    def residuals(coefficients: np.ndarray) -> np.ndarray:
        u = basis @ coefficients
        held = (erf((u - r) / np.sqrt(2)) + erf((u + r) / np.sqrt(2))) / 2
        return np.r_[held / erf(1 / np.sqrt(2)) - 1, r - u]

    start = np.linalg.lstsq(basis, np.ones(len(r)), rcond=None)[0]
    return Polynomial(least_squares(residuals, start, x_scale="jac", ftol=1e-14, xtol=1e-14).x)
