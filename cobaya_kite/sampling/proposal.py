"""The density that importance sampling draws from, and how it is learnt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from cobaya_kite.inference.peak import Peak
from cobaya_kite.sampling.mixture import DEGREES, Mixture, fit_mixture

# This share of the draws has heavy tails, which bounds the weights.
DEFENSIVE_SHARE = 0.1
DEFENSIVE_DEGREES = 3.0
DEFENSIVE_SCALE = 1.3


@dataclass(frozen=True)
class Proposal:
    """A mixture in coordinates where the `opened` (d,) parameters are probits of their `bounds`."""

    mixture: Mixture
    bounds: np.ndarray
    opened: np.ndarray

    @classmethod
    def around(cls, peaks: Sequence[Peak], bounds: np.ndarray) -> "Proposal":
        """One component a peak. Light peaks get extra draws, since their mass is only a guess."""
        shares = 0.8 * softmax([peak.log_mass for peak in peaks]) + 0.2 / len(peaks)
        centres = np.array([peak.point for peak in peaks])
        factors = 1.05 * np.linalg.cholesky([peak.covariance for peak in peaks])
        mixture = Mixture(shares, centres, factors, DEGREES[-1])
        return cls(mixture, bounds, np.zeros(len(bounds), dtype=bool))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Independent points (count, d)."""
        z = self.mixture.draw(count, rng)
        defensive = rng.random(count) < DEFENSIVE_SHARE
        z[defensive] = self._heavy().draw(int(defensive.sum()), rng)
        return self._close(z)

    def log_density(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ln density (n,) at points (n, d), and ln of how much each point is needed.

        That is 1 except in the far tails, which only the defensive draws reach.
        """
        z = self._open(points)
        squared = self.mixture.squared_distances(z)
        core = np.log1p(-DEFENSIVE_SHARE) + self.mixture.explain(squared)[0]
        tails = np.log(DEFENSIVE_SHARE) + self._heavy().explain(squared / DEFENSIVE_SCALE**2)[0]
        density = np.logaddexp(core, tails)
        return density + self._log_stretch(z), np.minimum(core - density + np.log(30), 0)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The index (n,) of the component that is fewest standard deviations from each point."""
        return self.mixture.squared_distances(self._open(points)).argmin(axis=0)

    def nudged(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Random steps from points (n, d), shaped like the nearest component, of mixed lengths."""
        z = self._open(points)
        factors = self.mixture.factors[self.nearest(points)]
        lengths = rng.choice([0.7, 2.0], (len(z), 1)) / np.sqrt(z.shape[1])
        return self._close(z + lengths * np.einsum("nij,nj->ni", factors, rng.normal(size=z.shape)))

    def refitted(self, points: np.ndarray, weights: np.ndarray) -> "Proposal":
        """The fit to points (n, d), whose weights (n,) add up to their effective number."""
        parts = self.mixture.explain(self.mixture.squared_distances(self._open(points)))[1]
        best = replace(self, opened=np.zeros_like(self.opened))
        # A probit makes a Gaussian of an edge but bends a straight degeneracy: try each in turn.
        for i in np.flatnonzero(np.isfinite(self.bounds).all(axis=1)):
            trial = replace(best, opened=best.opened | (np.arange(len(self.bounds)) == i))
            if (
                trial._gaussian_score(points, weights)
                > best._gaussian_score(points, weights) + 0.01
            ):
                best = trial
        return replace(best, mixture=fit_mixture(best._open(points), weights, parts))

    def _heavy(self) -> Mixture:
        degrees = min(DEFENSIVE_DEGREES, self.mixture.degrees)
        return replace(
            self.mixture, factors=DEFENSIVE_SCALE * self.mixture.factors, degrees=degrees
        )

    def _close(self, z: np.ndarray) -> np.ndarray:
        low, high = self.bounds[self.opened].T
        points = z.copy()
        points[:, self.opened] = (low + (high - low) * ndtr(z[:, self.opened])).clip(low, high)
        return points

    def _open(self, points: np.ndarray) -> np.ndarray:
        low, high = self.bounds[self.opened].T
        z = points.copy()
        z[:, self.opened] = ndtri(((z[:, self.opened] - low) / (high - low)).clip(1e-15, 1 - 1e-15))
        return z

    def _log_stretch(self, z: np.ndarray) -> np.ndarray:
        """ln |dz/dx| (n,)."""
        low, high = self.bounds[self.opened].T
        return (z[:, self.opened] ** 2 / 2 + np.log(np.sqrt(2 * np.pi) / (high - low))).sum(axis=1)

    def _gaussian_score(self, points: np.ndarray, weights: np.ndarray) -> float:
        """The mean ln density of the best Gaussian in these coordinates, less a constant."""
        z = self._open(points)
        volume = np.linalg.slogdet(np.atleast_2d(np.cov(z.T, aweights=weights)))[1] / 2
        return np.average(self._log_stretch(z), weights=weights) - volume
