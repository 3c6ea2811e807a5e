"""Gaussian-process regression of many outputs that share one kernel.

The kernel is a smooth part for the physics, plus a small rough part for CAMB's sampling
artefacts, which follow the first three latent variables, plus white noise. Its hyperparameters
`h` are ln(1 / length scale) for each input of each part, then the ln variances of the last two.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

_ROUGH = 3
_SEARCH_POINTS = 600  # the search for length scales costs the cube of this
_SEARCH_MODES = 30
_LOG_RATES = (-7.0, 2.5)
_LOG_VARIANCES = (-28.0, 0.0)


def _parts(
    h: np.ndarray, a: np.ndarray, b: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each part: `a` scaled, the kernel (1 + r^2 / 6)^-3, and 1 / (1 + r^2 / 6)."""
    parts = []
    for rates, variance in zip(
        np.split(np.exp(h[:-2]), [-_ROUGH]), (1.0, np.exp(h[-2])), strict=True
    ):
        scaled = a[:, : len(rates)] * rates
        base = cdist(scaled, b[:, : len(rates)] * rates, "sqeuclidean")
        base += 6
        np.divide(6, base, base)
        parts.append((scaled, variance * base * base * base, base))
    return parts


def _factor(h: np.ndarray, parts: list) -> tuple[tuple, np.ndarray]:
    """The Cholesky factor of the points' covariance, and its inverse."""
    covariance = parts[0][1] + parts[1][1]
    covariance.flat[:: len(covariance) + 1] += np.exp(h[-1])
    factor = cho_factor(covariance, overwrite_a=True, check_finite=False)
    upper = np.triu(lapack.dpotri(factor[0])[0])
    return factor, upper + np.triu(upper, 1).T


def _left_out_error(
    h: np.ndarray, x: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """ln of the weighted sum of the leave-one-out residuals' lengths, and its gradient by `h`.

    The residuals are those of Rasmussen and Williams (2006), eq. 5.12.
    """
    parts = _parts(h, x, x)
    _, inverse = _factor(h, parts)
    alpha, diagonal = inverse @ y, inverse.diagonal()[:, None]
    residuals = alpha / diagonal
    lengths = np.linalg.norm(residuals, axis=1) + 1e-300
    total = weights @ lengths
    pull = residuals * (weights / lengths / total)[:, None] / diagonal
    by_kernel = (inverse * (pull * residuals).sum(axis=1)) @ inverse - (inverse @ pull) @ alpha.T
    by_kernel = (by_kernel + by_kernel.T) / 2
    by_rates = []
    for scaled, kernel, base in parts:
        slope = by_kernel * kernel * base
        by_rates += list(
            2 * ((scaled * (slope @ scaled)).sum(axis=0) - slope.sum(axis=1) @ scaled**2)
        )
    return np.log(total), np.array(
        [*by_rates, np.vdot(by_kernel, parts[1][1]), np.trace(by_kernel) * np.exp(h[-1])]
    )


class Kriging:
    """A linear trend plus a Gaussian process, with hyperparameters chosen by leave-one-out error.

    Inputs (n, d) are of order one and may be redundant: those that do not help get long scales.
    `left_out` holds each point's residual when it is left out of the fit, shape (n, outputs).
    """

    def __init__(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        self._x = x
        self._trend = np.linalg.lstsq(_with_ones(x), y, rcond=1e-6)[0]
        y = y - _with_ones(x) @ self._trend
        some = slice(_SEARCH_POINTS)
        modes, sizes, _ = np.linalg.svd(y[some], full_matrices=False)
        self.h = minimize(
            _left_out_error,
            np.array([-2.0] * x.shape[1] + [0.7] * _ROUGH + [-14.0, -16.0]),
            (x[some], (modes * (sizes + 1e-15))[:, :_SEARCH_MODES], weights[some]),
            "L-BFGS-B",
            jac=True,
            bounds=[_LOG_RATES] * (x.shape[1] + _ROUGH) + [_LOG_VARIANCES] * 2,
            # The search crosses plateaus: a looser ftol can stop it at 50 times the least error.
            options={"maxfun": 40, "ftol": 1e-5},
        ).x
        factor, inverse = _factor(self.h, _parts(self.h, x, x))
        self._alpha = cho_solve(factor, y)
        self.left_out = self._alpha / inverse.diagonal()[:, None]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        (_, smooth, _), (_, rough, _) = _parts(self.h, x, self._x)
        return _with_ones(x) @ self._trend + (smooth + rough) @ self._alpha


def _with_ones(x: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(x)), x])
