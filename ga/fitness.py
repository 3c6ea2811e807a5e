"""Least squares for a whole population at once, at a cost that does not grow with the data.

Every term is smooth, so its values at `NODES` Chebyshev points fix it over the whole range. One QR
decomposition turns the data into at most NODES + 1 independent unit-variance numbers that give
each term the chi2 that the data give it.
"""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial import chebyshev

from .curves import Curves
from .data import Data
from .grammar import Grammar
from .settings import Settings

NODES = 48
# A term that adds less than this share of itself to the others is lost in interpolation error.
RESOLUTION = 1e-6


class Fitness:
    """Scores genomes of shape (individuals, terms, factors): chi2 plus a cost for complexity.

    The weights of the terms are profiled, and so is the constant unless `anchor` = (x, y) fixes it.
    """

    def __init__(
        self, data: Data, grammar: Grammar, settings: Settings, anchor: tuple[float, float] | None
    ) -> None:
        self.grammar, self.settings, self.anchor = grammar, settings, anchor
        low, high = grammar.domain
        nodes = chebyshev.chebpts1(NODES)
        to_series = np.linalg.inv(chebyshev.chebvander(nodes, NODES - 1))

        def interpolation(x: np.ndarray) -> np.ndarray:
            return chebyshev.chebvander(2 * (x - low) / (high - low) - 1, NODES - 1) @ to_series

        whitened = data.whiten(np.column_stack([interpolation(data.x), data.y]))
        reduced = np.asarray(np.linalg.qr(whitened, mode="r"))
        # A strided view would round differently from the copy of it that a worker process gets.
        design, self.observed = reduced[:, :-1], reduced[:, -1].copy()
        self.unit = design.sum(axis=1)
        # The constant is linear in the rest, so it is taken out once for all expressions.
        self.level = (
            self.unit @ design / (self.unit @ self.unit)
            if anchor is None
            else interpolation(np.array([anchor[0]]))[0]
        )
        self.design = (design - np.outer(self.unit, self.level)).T.copy()
        self.floor = RESOLUTION**2 * np.sum(self.design**2) / NODES
        self.values = grammar.evaluate(low + (nodes + 1) / 2 * (high - low))[0]
        self.costs = np.array([factor.cost for factor in grammar.factors])
        # One distinct x goes to the constant, and one is left to judge the fit by.
        self.max_terms = min(settings.max_terms, len(np.unique(data.x)) - 2)

    def __call__(self, genomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores and chi2, each (individuals,); infinite for too few or dependent terms."""
        chi2 = np.full(len(genomes), np.inf)
        for rows, _, residuals in self.projections(genomes):
            chi2[rows] = np.einsum("nd,nd->n", residuals, residuals)
        return chi2 + self.penalty(genomes), chi2

    def penalty(self, genomes: np.ndarray) -> np.ndarray:
        """Parsimony times complexity, which is 1 for each term plus the costs of its factors."""
        complexity = _occupied(genomes).sum(axis=1) + np.einsum("nkf->n", self.costs[genomes])
        return self.settings.parsimony * complexity

    def projections(
        self, genomes: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each number of terms: the valid rows, their orthonormal bases and their residuals.

        The shapes are (n,), (terms, n, d) and (n, d), where d is `len(self.observed)`.
        """
        occupied = _occupied(genomes)
        counts = occupied.sum(axis=1)
        target = self._centred(self.observed)[1]
        for count in range(self.settings.min_terms, self.max_terms + 1):
            rows = np.flatnonzero(counts == count)
            if not rows.size:
                continue
            terms = genomes[rows][occupied[rows]].reshape(len(rows), count, -1).swapaxes(0, 1)
            values = self._terms(terms)
            floors = self.floor * np.einsum("knm,knm->kn", values, values)
            basis = values @ self.design
            valid = np.ones(len(rows), bool)
            for k, vector in enumerate(basis):  # modified Gram-Schmidt
                norm = np.einsum("nd,nd->n", vector, vector)
                valid &= norm > floors[k]
                vector *= (valid / np.sqrt(np.where(valid, norm, 1)))[:, None]
                later = basis[k + 1 :]
                later -= np.einsum("kn,nd->knd", np.einsum("knd,nd->kn", later, vector), vector)
            basis = basis if valid.all() else basis[:, valid]
            yield rows[valid], basis, target - np.einsum("kn,knd->nd", basis @ target, basis)

    def solve(self, genomes: np.ndarray, noise: np.ndarray) -> Curves:
        """Fit genome i to the data plus `noise[i]`, of shape (d,) and in units of the errors."""
        levels, targets = self._centred(self.observed + noise)
        values = self._terms(genomes) * _occupied(genomes)[..., None]
        columns = values @ self.design
        norms = np.linalg.norm(columns, axis=-1, keepdims=True)
        scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        weights = (targets[:, None] @ np.linalg.pinv(columns * scales, rtol=1e-13))[:, 0] * scales[
            ..., 0
        ]
        if self.anchor is None:
            reached = np.sum(weights * (values @ self.level), axis=1)
        else:
            reached = Curves(self.grammar, genomes, weights, np.zeros(len(genomes)))(self.anchor[0])
        return Curves(self.grammar, genomes, weights, levels - reached)

    def _terms(self, genomes: np.ndarray) -> np.ndarray:
        product = self.values.take(genomes[..., 0], axis=0)
        for j in range(1, genomes.shape[-1]):
            product *= self.values.take(genomes[..., j], axis=0)
        return product

    def _centred(self, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The level (the weighted mean, or the anchor's y), and the data less that level."""
        if self.anchor is None:
            level = np.asarray(observed @ self.unit / (self.unit @ self.unit))
        else:
            level = np.full(observed.shape[:-1], self.anchor[1])
        return level, observed - level[..., None] * self.unit


def _occupied(genomes: np.ndarray) -> np.ndarray:
    # einsum sums a short last axis several times as fast as `any` does.
    return np.einsum("nkf->nk", genomes) > 0
