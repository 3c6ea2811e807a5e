"""From band powers to a best fit: the encoder, a polish through the decoder, and the verdict."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import OptimizeResult, least_squares
from scipy.special import chdtrc

from cobaya_kite.emulator.model import Model
from cobaya_kite.encoding.bands import Bands
from cobaya_kite.encoding.cosmic_variance import with_cosmic_variance
from cobaya_kite.encoding.covariance import fit_covariance
from cobaya_kite.encoding.layers import run_encoder
from cobaya_kite.encoding.objective import Objective, Priors, jacobian
from cobaya_kite.errors import DomainError

MIN_P_VALUE = 1e-6
# This admits linear lensing (up to 0.6%), which is CLASS's default, but not unlensed spectra (3%).
MAX_THEORY_MISFIT = 0.0075
MAX_SIGMAS_OUTSIDE = 3.0
# Beyond this no model is near, and the squares of the residuals may overflow.
_HOPELESS = 1e12


class NoFit(DomainError):
    """No model in the domain fits a spectrum."""


@dataclass(frozen=True)
class Fit:
    """The best fit `x` (d,), its `covariance` (d, d), and the bare encoder's `layers`.

    `misfit` is the residual's size as a fraction of the signal's. `p_value` is None for theory.
    `edges` names the axes on which the fit touches the domain's edge, and `widened` those whose
    errors exceed the Fisher matrix's.
    """

    bands: Bands
    x: np.ndarray
    covariance: np.ndarray
    layers: np.ndarray
    prediction: np.ndarray
    chi2: float
    dof: int
    p_value: float | None
    misfit: float
    edges: list[str]
    widened: list[str]


def fit_bands(model: Model, bands: Bands, priors: Priors) -> Fit:
    """The best fit in the model's domain. Raises NoFit if it does not describe the data."""
    axes, m = model.domain.names, len(bands.dl)
    centre = np.zeros(len(axes))
    refusal = f"no cosmology in the domain of model {model.name} fits the spectrum"
    refusal += " and the priors" if priors else ""
    if bands.noise_free:
        bands = with_cosmic_variance(bands, model, centre)
    objective = Objective(model, bands, priors)
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.abs(objective(centre[None])).max() < _HOPELESS:
            raise NoFit(f"{refusal}: it is orders of magnitude away")
    layers = run_encoder(objective, len(axes))
    if bands.noise_free:
        bands = _with_theory_errors(model, bands, layers[-1])
        objective = Objective(model, bands, priors)
    solution = _polish(objective, layers[-1])

    x, prediction = solution.x, bands.predict(model, solution.x[None])
    chi2 = float(np.sum(solution.fun[: m + len(priors)] ** 2))
    dof = max(m + len(priors) - len(axes), 0)
    misfit = float(np.linalg.norm(solution.fun[:m]) / np.linalg.norm(bands.whiten(prediction)))
    p_value = None if bands.noise_free else float(chdtrc(max(dof, 1), chi2))
    edges = [name for name, at in zip(axes, x, strict=True) if abs(at) > 1 - 1e-6]
    if p_value is None and misfit > MAX_THEORY_MISFIT:
        raise NoFit(
            f"{refusal}: the nearest is {misfit:.2%} away, and theory must be within "
            f"{MAX_THEORY_MISFIT:.2%}"
        )
    if p_value is not None and p_value < MIN_P_VALUE:
        raise NoFit(f"{refusal}: the nearest has chi2 = {chi2:.5g} for {dof} degrees of freedom")
    if (outside := np.sqrt(_gain_without_bounds(solution))) > MAX_SIGMAS_OUTSIDE:
        raise NoFit(
            f"{refusal}: the best fit lies {outside:.3g} sigma beyond its edge in "
            f"{', '.join(edges) or 'some direction'}"
        )
    covariance, wide = fit_covariance(objective.regularised, x, solution.jac, 2 * solution.cost)
    widened = [axes[axis] for axis in wide]
    return Fit(
        bands, x, covariance, layers, prediction[0], chi2, dof, p_value, misfit, edges, widened
    )


def _polish(objective: Objective, start: np.ndarray) -> OptimizeResult:
    # Dogbox takes plain Gauss-Newton steps until one fails or meets the edge of the domain.
    return least_squares(
        lambda x: objective.regularised(x[None])[0],
        start,
        lambda x: jacobian(objective.regularised, x),
        bounds=(-1, 1),
        method="dogbox",
        x_scale="jac",
        ftol=1e-6,
        xtol=1e-5,
        max_nfev=100,
    )


def _gain_without_bounds(solution: OptimizeResult) -> float:
    """What one more Gauss-Newton step, free to leave the domain, would take off chi2."""
    return solution.grad @ np.linalg.solve(solution.jac.T @ solution.jac, solution.grad)


def _with_theory_errors(model: Model, bands: Bands, x: np.ndarray) -> Bands:
    """Cosmic variance times sqrt(1 + chi2).

    Another code's spectrum differs smoothly from the model's. As much of that difference as no
    parameters can absorb may have been absorbed by them.
    """
    bands = with_cosmic_variance(bands, model, x)
    solution = _polish(Objective(model, bands, {}), x)
    chi2 = np.sum(solution.fun[: len(bands.dl)] ** 2) - _gain_without_bounds(solution)
    return replace(bands, errors=bands.errors * np.sqrt(1 + max(chi2, 0)))
