"""Symbolic regression of any y(x), with errors. Nothing here knows about temperature."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from .checkpoints import Checkpoints
from .curves import Curves
from .data import Data
from .errors import InputError
from .fitness import Fitness
from .grammar import Grammar
from .refits import best_fit, bootstrap, candidates
from .settings import Settings
from .workers import run_searches

BAND = (0.15865525, 0.84134475)  # the quantiles of a Gaussian at one standard deviation


@dataclass(frozen=True)
class Fit:
    """The best curve, its chi2 and the refits.

    `history` (searches, generations, 2) holds the chi2 and the score of each search's leader.
    """

    best: Curves
    chi2: float
    refits: Curves
    history: np.ndarray

    def band(self, x: ArrayLike) -> np.ndarray:
        """Lower and upper 68% limits of y, of shape (2, *x.shape)."""
        return np.quantile(self.refits(x), BAND, axis=0)


def fit(
    x: ArrayLike,
    y: ArrayLike,
    errors: ArrayLike,
    settings: Settings | None = None,
    *,
    anchor: tuple[float, float] | None = None,
    domain: tuple[float, float] | None = None,
    positive: bool = False,
    jobs: int = 1,
    progress: bool = False,
    checkpoints: str | Path | None = None,
) -> Fit:
    """Find an expression for y(x), and a calibrated ensemble around it.

    `errors` is one standard deviation, one for each point, or a covariance matrix. Every curve
    passes through `anchor` = (x, y), and stays above zero if `positive`. Curves are defined over
    the data and the anchor, and over `domain` where that is wider. `jobs` processes share the
    searches and do not change the result. Finished searches are kept in the folder `checkpoints`,
    and reused from it.
    """
    settings = settings or Settings()
    data = Data.checked(x, y, errors)
    data.require_positions(settings.min_terms + 2)
    grammar = Grammar.over(_range(data, anchor, domain), settings.grammar)
    # The last digits of a matrix product depend on the number of threads.
    with threadpool_limits(limits=1):
        fitness = Fitness(data, grammar, settings, anchor)
        store = Checkpoints(checkpoints, fitness) if checkpoints else None
        done = store.load(settings.searches) if store else {}
        left = [index for index in range(settings.searches) if index not in done]
        bar = tqdm(
            desc="searches",
            unit="search",
            total=settings.searches,
            initial=len(done),
            disable=not progress,
        )
        with bar, closing(run_searches(fitness, left, jobs)) as finished:
            for index, search in finished:
                done[index] = search
                if store:
                    store.save(index, search)
                bar.update()
        searches = [done[index] for index in range(settings.searches)]
        genomes = candidates(fitness, searches)
        best = best_fit(fitness, genomes, positive)
        history = np.array([search.history for search in searches])
        return Fit(best, data.chi2(best(data.x)), bootstrap(fitness, genomes, positive), history)


def _range(
    data: Data,
    anchor: tuple[float, float] | None,
    domain: tuple[float, float] | None,
) -> tuple[float, float]:
    for name, pair in (("anchor", anchor), ("domain", domain)):
        if pair is not None and (np.shape(pair) != (2,) or not np.isfinite(pair).all()):
            raise InputError(f"{name} is {pair!r}: give two finite numbers")
    reach = np.r_[data.x, [] if anchor is None else anchor[0], [] if domain is None else domain]
    if not 1e-30 < np.ptp(reach) < 1e30:
        raise InputError(f"x spans {np.ptp(reach):g}: change its unit to bring that nearer to 1")
    return float(reach.min()), float(reach.max())
