"""What `encode` returns."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from cobaya_kite.emulator.model import Model
from cobaya_kite.encoding.fit import Fit
from cobaya_kite.encoding.objective import DOMAIN_SIGMA, jacobian, quantities

FORMAT_VERSION = 1
_ALSO_REPORTED = ("logA", "theta_MC_100", "omegam", "sigma8")
_POOR_P_VALUE = 1e-3


@dataclass(frozen=True)
class Estimate:
    """A best fit with its Fisher errors.

    `covariance` is ordered as `parameters`: the model's own, then logA, theta_MC_100, omegam and
    sigma8. `encoder` is the bare encoder's estimate, before the polish. `chi2` includes the
    priors. For a table without errors, `p_value` is None and `misfit` judges the fit.
    """

    model: str
    parameters: dict[str, float]
    errors: dict[str, float]
    covariance: np.ndarray = field(repr=False)
    encoder: dict[str, float]
    chi2: float
    dof: int
    p_value: float | None
    misfit: float
    notes: list[str]
    fit: Fit = field(repr=False)

    @classmethod
    def from_fit(cls, model: Model, fit: Fit, notes: list[str]) -> Self:
        """A fit in latent variables, turned into named parameters."""
        names = list(dict.fromkeys([*model.parameters, *_ALSO_REPORTED]))

        def named(x: np.ndarray) -> np.ndarray:
            values = quantities(model, x)
            return np.column_stack([values[name] for name in names])

        def by_name(values: np.ndarray) -> dict[str, float]:
            return dict(zip(names, values.tolist(), strict=True))

        slopes = jacobian(named, fit.x)
        covariance = slopes @ fit.covariance @ slopes.T
        best, bare = named(np.array([fit.x, fit.layers[-1]]))
        return cls(
            model=model.name,
            parameters=by_name(best),
            errors=by_name(np.sqrt(np.diag(covariance))),
            covariance=covariance,
            encoder=by_name(bare),
            chi2=fit.chi2,
            dof=fit.dof,
            p_value=fit.p_value,
            misfit=fit.misfit,
            notes=notes + _remarks(model, fit),
            fit=fit,
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        values = {key: value for key, value in vars(self).items() if key != "fit"}
        return {"format_version": FORMAT_VERSION, **values, "covariance": self.covariance.tolist()}


def _remarks(model: Model, fit: Fit) -> list[str]:
    remarks = []
    sigmas = np.sqrt(np.diag(fit.covariance))
    loose = [n for n, s in zip(model.domain.names, sigmas, strict=True) if s > DOMAIN_SIGMA / 4]
    if loose:
        remarks.append(f"The data hardly constrain {', '.join(loose)}; --prior adds what is known.")
    if fit.widened:
        remarks.append(
            f"The fit is far from Gaussian in {', '.join(fit.widened)}, so the errors are widened."
        )
    if fit.edges:
        remarks.append(f"The best fit is at the edge of the domain in {', '.join(fit.edges)}.")
    if fit.p_value is not None and fit.p_value < _POOR_P_VALUE:
        remarks.append("The fit is poor: look at the residuals with --plot.")
    return remarks
