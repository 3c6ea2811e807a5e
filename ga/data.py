"""Measurements y(x) with Gaussian errors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError

MAX_POINTS = 100_000


@dataclass(frozen=True)
class Data:
    """`x`, `y` and `sigma` of shape (n,); `cholesky` (n, n) is None for independent errors."""

    x: np.ndarray
    y: np.ndarray
    sigma: np.ndarray
    cholesky: np.ndarray | None = None

    @classmethod
    def checked(cls, x: ArrayLike, y: ArrayLike, errors: ArrayLike) -> "Data":
        """`errors` is one standard deviation, n of them, or an (n, n) covariance matrix."""
        x, y, errors = (np.array(array, float) for array in (x, y, errors))
        n = x.size
        if x.shape != (n,) or y.shape != (n,) or errors.shape not in {(), (n,), (n, n)}:
            raise InputError(
                f"x, y and the errors have shapes {x.shape}, {y.shape} and {errors.shape}: "
                "give (n,), (n,) and (n,) or (n, n)"
            )
        if not 0 < n <= MAX_POINTS:
            raise InputError(f"there are {n} points: give from 1 to {MAX_POINTS}")
        errors = errors if errors.ndim else np.full(n, errors)
        for name, array in (("x", x), ("y", y), ("the error", errors)):
            _require(np.abs(array) < 1e40, f"{name} is missing or not finite: correct it")
        if errors.ndim == 1:
            _require(errors > 1e-40, "the error is not positive: correct it")
            return cls(x, y, errors)
        cholesky = _cholesky(errors)
        return cls(x, y, np.sqrt(np.diag(errors)), cholesky)

    def require_positions(self, needed: int) -> None:
        """Refuse data with fewer distinct values of x than `needed`."""
        distinct = len(np.unique(self.x))
        if distinct < needed:
            raise InputError(
                f"too few rows: the fit has {distinct} distinct positions, give at least {needed}"
            )

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """`values`, of shape (n,) or (n, m), in units where the errors are independent and 1."""
        if self.cholesky is None:
            return (values.T / self.sigma).T
        from scipy.linalg import solve_triangular

        return solve_triangular(self.cholesky, values, lower=True)

    def chi2(self, model: np.ndarray) -> float:
        """Eq. 2.1 of Arjona's paper for a model of shape (n,), or its form with a covariance."""
        return float(np.sum(self.whiten(self.y - model) ** 2))


def _require(good: np.ndarray, problem: str) -> None:
    if not good.all():
        raise InputError(f"row {np.argwhere(~good)[0, 0] + 1}: {problem}")


def _cholesky(covariance: np.ndarray) -> np.ndarray:
    from scipy.linalg.lapack import dpotrf

    variance = np.diag(covariance)
    _require(variance > 0, "the covariance is not positive definite: make this variance positive")
    _require(
        np.abs(covariance - covariance.T) <= 1e-5 * np.sqrt(np.outer(variance, variance)),
        "the covariance is not symmetric: give the whole matrix",
    )
    factor, failed_row = dpotrf(covariance, lower=True)
    problem = "the covariance is not positive definite: check this row's correlations"
    if failed_row:
        raise InputError(f"row {failed_row}: {problem}")
    # Rounding can let a singular matrix through LAPACK.
    _require(np.diag(factor) ** 2 > 1e-12 * variance, problem)
    return factor
