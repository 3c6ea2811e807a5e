"""An encoder for band powers, fitted in closed form to their own windows and noise."""

from collections.abc import Callable

import numpy as np

LAYERS = 3
_SPECTRA_PER_AXIS = 16
# A layer trains on a region this many times wider than the error of the layer before it.
_MARGIN = 2.5
# In medians. One spectrum from a corner of the domain must not use up a layer's precision.
_FARTHEST = 1000


def run_encoder(residuals: Callable[[np.ndarray], np.ndarray], d: int) -> np.ndarray:
    """Each layer's estimate of the latent point, shape (LAYERS, d).

    `residuals` maps latent points (n, d) to whitened model less data (n, m). The first layer
    trains on the whole domain, and each later one around the estimate before it.
    """
    # A fixed design makes the estimate a function of the data alone.
    rng = np.random.default_rng(0)
    half = _SPECTRA_PER_AXIS * d // 2
    points = rng.uniform(-1, 1, (2 * half, d))
    estimates = []
    for _ in range(LAYERS):
        with np.errstate(over="ignore", invalid="ignore"):
            values = residuals(points)
            distances = np.linalg.norm(values, axis=1)
        near = distances <= _FARTHEST * np.nanmedian(distances)
        estimate, covariance = _linear_layer(points[near], values[near])
        estimates.append(np.clip(estimate, -1, 1))
        steps = _MARGIN * rng.multivariate_normal(np.zeros(d), covariance, half, method="eigh")
        points = np.clip(estimates[-1] + np.vstack([steps, -steps]), -1, 1)
    return np.array(estimates)


def _linear_layer(points: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best linear estimate of x where the residuals vanish, and its error covariance.

    With centred points X (n, d) and residuals Y (n, m), least squares over unit noise on Y gives
    the weights Y^T (Y Y^T + n I)^-1 X: ridge regression, solved among the n spectra.
    """
    n = len(points)
    offset = residuals.mean(axis=0)
    x, y = points - points.mean(axis=0), residuals - offset
    eigenvalues, vectors = np.linalg.eigh(y @ y.T)
    root = vectors / np.sqrt(np.maximum(eigenvalues, 0) + n)
    projected = root.T @ x
    return points.mean(axis=0) - (y @ offset) @ root @ projected, projected.T @ projected
