"""What `encode` minimises: the whitened residuals of the band powers and of the priors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from cobaya_kite.emulator.model import Model
from cobaya_kite.encoding.bands import Bands
from cobaya_kite.errors import KiteError

Priors = Mapping[str, tuple[float, float]]

DERIVED = ("omegam", "sigma8", "zrei", "thetastar")
# A Gaussian as wide as the whole domain keeps finite the directions that no data constrain.
DOMAIN_SIGMA = 2.0
# The decoder works in single precision, which smaller steps would show.
_STEP = 1e-2


def quantities(model: Model, x: np.ndarray, derived: Sequence[str] = DERIVED) -> dict:
    """The model's parameters, their usual other forms, and some derived ones, at latent points."""
    values = dict(model.parameters_at(x))
    values["logA"] = np.log(1e10 * values["As"])
    values["theta_MC_100"] = 100 * values["cosmomc_theta"]
    return values | (model.derived_at(x, derived) if derived else {})


def jacobian(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """Derivatives (m, d) of a function from (n, d) to (n, m), by differences inside the domain."""
    steps = _STEP * np.eye(len(x))
    above, below = np.minimum(x + steps, 1), np.maximum(x - steps, -1)
    values = function(np.vstack([above, below]))
    return (values[: len(x)] - values[len(x) :]).T / np.diag(above - below)


def checked_priors(model: Model, priors: Priors) -> Priors:
    """The priors, once each names a quantity that the domain can bring near its mean."""
    if not priors:
        return {}
    corners = quantities(model, np.array(list(product([-1.0, 1.0], repeat=len(model.parameters)))))
    checked = {}
    for name, prior in priors.items():
        if name not in corners:
            raise KiteError(f"no prior can be set on {name!r}; choose from {', '.join(corners)}")
        try:
            mean, sigma = map(float, prior)
        except (TypeError, ValueError):
            mean = sigma = np.nan
        if not (np.isfinite(mean) and 0 < sigma < np.inf):
            raise KiteError(f"the prior on {name} is {prior!r}; give a mean and a positive sigma")
        low, high = corners[name].min(), corners[name].max()
        if not low - sigma <= mean <= high + sigma:
            raise KiteError(
                f"the prior {name} = {mean:g} +- {sigma:g} lies outside {low:.4g} to {high:.4g}, "
                f"the range of model {model.name}; check its units (H0 not h, ombh2 not Omega_b, "
                "As not logA, cosmomc_theta not theta_MC_100)"
            )
        checked[name] = (mean, sigma)
    return checked


@dataclass(frozen=True)
class Objective:
    """Maps latent points (n, d) to residuals of unit variance: the m bands', then the priors'."""

    model: Model
    bands: Bands
    priors: Priors

    def __call__(self, x: np.ndarray) -> np.ndarray:
        columns = [self.bands.whiten(self.bands.predict(self.model, x) - self.bands.dl)]
        if self.priors:
            values = quantities(self.model, x, [name for name in DERIVED if name in self.priors])
            columns += [
                (values[name] - mean) / sigma for name, (mean, sigma) in self.priors.items()
            ]
        return np.column_stack(columns)

    def regularised(self, x: np.ndarray) -> np.ndarray:
        """The residuals, followed by those of a weak prior that is centred on the domain."""
        return np.hstack([self(x), x / DOMAIN_SIGMA])
