"""Newton's method for the peak of a log density inside a box.

Differences are taken half a standard deviation along the axes of the latest covariance, so the
answer depends neither on the parameters' units nor on rounding noise in the density.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import lsq_linear

LogDensity = Callable[[np.ndarray], np.ndarray]
"""Maps points (n, d) to ln p (n,), which is -inf where the density is zero."""

MAX_STEPS = 60
MAX_SETBACKS = 6


@dataclass(frozen=True)
class Peak:
    """A maximum (d,) with the covariance (d, d) of the Gaussian that matches it there."""

    point: np.ndarray
    covariance: np.ndarray
    logp: float
    converged: bool

    @property
    def log_mass(self) -> float:
        """ln of the integral of that Gaussian, less d ln(2 pi) / 2."""
        return self.logp + np.linalg.slogdet(self.covariance)[1] / 2

    def distance(self, point: np.ndarray) -> float:
        """The Mahalanobis distance of a point, in standard deviations."""
        factor = np.linalg.cholesky(self.covariance)
        return float(np.linalg.norm(np.linalg.solve(factor, point - self.point)))


def climb(
    logp: LogDensity,
    start: np.ndarray,
    covariance: np.ndarray,
    bounds: np.ndarray,
    widths: np.ndarray,
    tolerance: float = 0.01,
    known: Sequence[Peak] = (),
) -> Peak:
    """Climb from `start`, where `covariance` is a first guess. A step costs d (d + 1) + 2 points.

    `bounds` (d, 2) may be infinite. `widths` (d,) are the priors' standard deviations, which cap
    the covariance along flat directions. The climb ends when a step promises to raise ln p by
    less than `tolerance`, or, unconverged, on coming near one of the `known` peaks.
    """
    peak = Peak(start, covariance, float(logp(start[None])[0]), converged=False)
    spacing, setbacks = 0.5, 0
    for _ in range(MAX_STEPS):
        if setbacks > MAX_SETBACKS or any(other.distance(peak.point) < 3 for other in known):
            break
        axes = np.linalg.cholesky(peak.covariance)
        slopes = _differences(logp, peak, axes, spacing, bounds)
        if slopes is None:
            spacing, setbacks = spacing / 3, setbacks + 1
            continue
        gradient, curvature = slopes
        precision = _positive(curvature, axes / widths[:, None])
        # In `root`'s coordinates the quadratic model is a unit sphere about `aim`.
        root = np.linalg.cholesky(precision).T
        aim = np.linalg.solve(root.T, gradient)
        to_sphere = root @ np.linalg.inv(axes)
        step, pressed = _nearest(to_sphere, aim, bounds - peak.point[:, None])
        promise = (aim @ aim - np.sum((aim - to_sphere @ step) ** 2)) / 2
        # Against a bound the density falls as exp(-|slope| x), whose variance is 1 / slope^2.
        pressure = (pressed * (to_sphere.T @ (aim - to_sphere @ step)))[:, None] * axes
        values, vectors = np.linalg.eigh(precision + pressure.T @ pressure)
        factor = axes @ vectors / np.sqrt(values)
        point, value = _line_search(logp, peak, step, promise, bounds)
        settled = bool(np.all(np.abs(np.log(values)) < np.log(4)))
        stalled = value - peak.logp < tolerance / 10
        peak = Peak(point, factor @ factor.T, value, converged=False)
        if settled and promise < tolerance:
            return replace(peak, converged=True)
        if stalled:
            setbacks += settled
            spacing /= 1 + settled
    return peak


def _differences(
    logp: LogDensity, peak: Peak, axes: np.ndarray, spacing: float, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The gradient and minus the Hessian along `axes`, or None if the stencil meets a zero."""
    d = len(axes)
    first, second = np.triu_indices(d, 1)
    half = spacing * np.concatenate([np.eye(d), np.eye(d)[first] + np.eye(d)[second]]) @ axes.T
    # Near a bound the stencil moves inwards along the degeneracies, not across them.
    room = bounds - peak.point[:, None] + 1.01 * np.abs(half).max(axis=0)[:, None] * [1, -1]
    if np.any(room[:, 0] >= room[:, 1]):
        return None
    shift, _ = _nearest(np.linalg.inv(axes), np.zeros(d), room)
    values = logp(peak.point + shift + np.concatenate([np.zeros((1, d)), half, -half]))
    if not np.all(np.isfinite(values)):
        return None
    up, down = (values[1:] - values[0]).reshape(2, -1)
    bend = -(up + down) / spacing**2
    curvature = np.diag(bend[:d])
    curvature[first, second] = curvature[second, first] = (
        bend[d:] - bend[first] - bend[second]
    ) / 2
    gradient = (up - down)[:d] / (2 * spacing) + curvature @ np.linalg.solve(axes, shift)
    return gradient, curvature


def _positive(curvature: np.ndarray, axes_in_widths: np.ndarray) -> np.ndarray:
    """`curvature` made positive, and large enough that no direction is wider than the prior."""
    values, vectors = np.linalg.eigh(curvature)
    root = vectors * np.sqrt(np.abs(values).clip(1e-4))
    _, spans, turn = np.linalg.svd(axes_in_widths @ np.linalg.inv(root).T)
    root = root @ turn.T * spans.clip(1)
    return root @ root.T


def _nearest(matrix: np.ndarray, aim: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The x in `box` (d, 2) that minimises |matrix x - aim|, and which bounds it touches."""
    unit = 1 / np.linalg.norm(matrix, axis=0)
    fit = lsq_linear(matrix * unit, aim, tuple(box.T / unit), method="bvls")
    return fit.x * unit, fit.active_mask != 0


def _line_search(
    logp: LogDensity, peak: Peak, step: np.ndarray, promise: float, bounds: np.ndarray
) -> tuple[np.ndarray, float]:
    """The best point found along `step`. Other lengths are tried only if the full one misleads."""
    point, value = peak.point, peak.logp
    for lengths in ([1.0], [4.0, 2.0, 0.5, 0.25, 0.1, 0.01]):
        trials = (peak.point + np.outer(lengths, step)).clip(*bounds.T)
        values = logp(trials)
        if values.max() > value:
            point, value = trials[values.argmax()], float(values.max())
        if abs(value - peak.logp - promise) < 0.2 * promise + 0.01:
            break
    return point, value


def other_peaks(
    logp: LogDensity, best: Peak, starts: np.ndarray, bounds: np.ndarray, widths: np.ndarray
) -> list[Peak]:
    """Heaviest first, the peaks of notable mass among `best` and those reached from `starts`."""
    peaks = [best]
    for start in starts:
        # A start of zero density moves towards the known peak until it has some.
        nearer = (best.point + (start - best.point) / 2**k for k in range(12))
        point = next((x for x in nearer if np.isfinite(logp(x[None])[0])), None)
        if point is not None:
            peak = climb(logp, point, best.covariance, bounds, widths, 0.1, known=peaks)
            if all(other.distance(peak.point) >= 3 for other in peaks):
                peaks.append(peak)
    peaks.sort(key=lambda peak: -peak.log_mass)
    return [peak for peak in peaks if peak.log_mass > peaks[0].log_mass - 12]
