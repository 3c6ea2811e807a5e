"""The best expression, and the bootstrap around it."""

from collections.abc import Sequence

import numpy as np

from .breeding import Breeder
from .curves import Curves
from .errors import InputError
from .fitness import Fitness
from .search import Census, Search, survivors

CHUNK = 250


def candidates(fitness: Fitness, searches: Sequence[Search]) -> np.ndarray:
    """The fittest distinct forms of all searches together, fittest first."""
    genomes = np.concatenate([search.genomes for search in searches])
    scores = np.concatenate([search.scores for search in searches])
    forms = Census(Breeder(fitness.grammar, fitness.settings).kinds).forms(genomes)
    return genomes[survivors(scores, forms, fitness.settings.population)]


def best_fit(fitness: Fitness, genomes: np.ndarray, positive: bool) -> Curves:
    """The first of `genomes`, fitted to the data, that is allowed."""
    for start in range(0, len(genomes), CHUNK):
        chunk = genomes[start : start + CHUNK]
        curves = fitness.solve(chunk, np.zeros((len(chunk), len(fitness.observed))))
        allowed = np.flatnonzero(_allowed(curves, positive))
        if allowed.size:
            return curves[allowed[0]]
    raise InputError("every good fit goes through zero: check the values, or add points in gaps")


def bootstrap(fitness: Fitness, genomes: np.ndarray, positive: bool) -> Curves:
    """Independent refits to the data plus fresh noise of the stated size.

    Each one chooses its own expression among `genomes` as the search does, so the spread holds
    the doubt about the form as well as about the weights.
    """
    settings = fitness.settings
    rng = np.random.default_rng([settings.seed, 1])
    # These data hold the noise twice, so a needless term gains twice the chi2 and pays twice.
    base = fitness(genomes)[1] + 2 * fitness.penalty(genomes)
    projections = list(fitness.projections(genomes))
    kept: list[Curves] = []
    drawn = count = 0
    while count < settings.refits:
        noise = rng.standard_normal((CHUNK, len(fitness.observed)))
        scores = np.tile(base[:, None], CHUNK)
        for rows, basis, residuals in projections:
            # chi2 with the noise added, less a part that all expressions share.
            along = basis @ noise.T
            scores[rows] += 2 * residuals @ noise.T - np.einsum("knr,knr->nr", along, along)
        curves = fitness.solve(genomes[scores.argmin(axis=0)], noise)
        kept.append(curves[_allowed(curves, positive)])
        drawn, count = drawn + CHUNK, count + len(kept[-1].offsets)
        if count < drawn / 20:
            raise InputError("nearly every refit goes through zero: add points, or better ones")
    arrays = zip(*((part.genomes, part.weights, part.offsets) for part in kept), strict=True)
    return Curves(fitness.grammar, *map(np.concatenate, arrays))[: settings.refits]


def _allowed(curves: Curves, positive: bool) -> np.ndarray:
    if not positive:
        return np.ones(len(curves.offsets), bool)
    x = np.linspace(*curves.grammar.domain, 129)
    y, slope = curves.with_derivative(x)
    # The margin of one step along the tangent covers a dip between two grid points.
    return np.all(y > np.abs(slope) * (x[1] - x[0]) * 0.5, axis=1)
