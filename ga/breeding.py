"""Selection, crossover and mutation (Appendix C of Arjona's paper), on a whole population."""

import numpy as np

from .grammar import Grammar
from .settings import Settings


class Breeder:
    """Makes and varies genomes of shape (individuals, terms, factors)."""

    def __init__(self, grammar: Grammar, settings: Settings) -> None:
        self.settings = settings
        self.shape = (settings.max_terms, settings.max_factors if "mul" in settings.grammar else 1)
        names = ["", *(f"{factor.family}{factor.power}" for factor in grammar.factors[1:])]
        # Factors of one kind differ only in their constant, and are neighbours in the grammar.
        _, first, self.kinds, sizes = np.unique(
            names, return_index=True, return_inverse=True, return_counts=True
        )
        self.first, self.sizes = first, sizes

    def founders(self, rng: np.random.Generator) -> np.ndarray:
        """A random population, with every allowed number of terms."""
        size, (terms, factors) = self.settings.population, self.shape
        genomes = self._factors(rng, (size, terms, factors))
        genomes[..., 1:] *= rng.random((size, terms, factors - 1)) < 0.3
        counts = rng.integers(self.settings.min_terms, terms + 1, size)
        return genomes * (np.arange(terms) < counts[:, None])[..., None]

    def children(self, ranked: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The next generation of `ranked`, which is ordered from the fittest down."""
        pairs = -(-self.settings.population // 2)
        parents = ranked.take(self._select(len(ranked), 2 * pairs, rng), axis=0)
        self._cross(parents.reshape(2, pairs, -1), rng)
        self._mutate(parents, rng)
        return parents

    def _select(self, size: int, count: int, rng: np.random.Generator) -> np.ndarray:
        if self.settings.selection == "tournament":
            return rng.integers(size, size=(2, count)).min(axis=0)
        # The wheel gives rank r a share of sqrt(r + 1) - sqrt(r). Shares taken from chi2 itself
        # would go all to one individual for precise data, and be all but equal for poor data.
        return (size * rng.random(count) ** 2).astype(int)

    def _cross(self, pairs: np.ndarray, rng: np.random.Generator) -> None:
        """Swap the genes between two cuts, in place. A cut inside a term mixes its factors."""
        _, count, genes = pairs.shape
        cuts = rng.integers(genes + 1, size=(2, count, 1))
        cuts *= rng.random((count, 1)) < self.settings.crossover
        position = np.arange(genes)
        pairs ^= (pairs[0] ^ pairs[1]) * ((position < cuts[0]) != (position < cuts[1]))

    def _mutate(self, genomes: np.ndarray, rng: np.random.Generator) -> None:
        """In place: nudge constants, or replace a term, replace a factor or drop either."""
        rows = np.flatnonzero(rng.random(len(genomes)) < self.settings.mutation)
        term, factor = (rng.integers(size, size=len(rows)) for size in self.shape)
        clear_term, drop, nudge = rng.random((3, len(rows))) < [[0.5], [0.25], [0.35]]
        nudged = genomes[rows[nudge]]
        steps = rng.integers(-3, 4, nudged.shape) * (rng.random(nudged.shape) < 0.6)
        first, sizes = self.first[self.kinds[nudged]], self.sizes[self.kinds[nudged]]
        genomes[rows[clear_term], term[clear_term]] = 0
        genomes[rows, term, factor] = self._factors(rng, rows.shape) * ~drop
        genomes[rows[nudge]] = np.clip(nudged + steps, first, first + sizes - 1)

    def _factors(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        kind = rng.integers(1, len(self.first), shape)
        return self.first[kind] + (rng.random(shape) * self.sizes[kind]).astype(int)
