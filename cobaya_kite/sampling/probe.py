"""A search for parts of the posterior that a proposal all but misses.

Importance weights cannot reveal a place where no draw lands, such as the tip of a curved
degeneracy. Random walkers that are drawn to large weights follow the ridge there.
"""

from collections.abc import Callable

import numpy as np

from cobaya_kite.sampling.proposal import Proposal

# The pull ends at this weight, so that walkers then spread as the posterior does.
CEILING = 1e6


def probe(
    proposal: Proposal,
    logp: Callable[[np.ndarray, np.ndarray], np.ndarray],
    draws: np.ndarray,
    log_unit: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Points (m, d) that the walkers visit, and their ln weights less `log_unit`.

    `draws` (n, d) are sorted by falling weight. `logp` takes points and a mask of those in the
    far tails, for which it may give -inf to save time. The walkers make Metropolis steps on the
    density p min(w, CEILING)^2.
    """

    def scored(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_density, log_needed = proposal.log_density(points)
        log_posterior = logp(points, log_needed < 0)
        log_weights = log_posterior - log_density - log_unit
        return log_posterior + 2 * np.minimum(log_weights, np.log(CEILING)), log_weights

    # Each component sends its heaviest draws, since a cliff edge can leave no heavy draw at all.
    simple = len(proposal.mixture.shares) == 1
    homes = proposal.nearest(draws)
    each = (64 if simple else 160) // len(proposal.mixture.shares)
    points = np.concatenate([draws[homes == k][:each] for k in np.unique(homes)])
    scores, log_weights = scored(points)
    visited, visited_weights = [], []
    for stage in range(12):
        for _ in range((1 if simple else 4) + draws.shape[1] // 4):
            trials = proposal.nudged(points, rng)
            trial_scores, trial_weights = scored(trials)
            moved = trial_scores > scores - rng.exponential(size=len(points))
            points[moved], scores[moved] = trials[moved], trial_scores[moved]
            log_weights[moved] = trial_weights[moved]
        if stage >= 4:
            visited.append(points.copy())
            visited_weights.append(log_weights.copy())
    return np.concatenate(visited), np.concatenate(visited_weights)
