"""One run of the genetic algorithm."""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from .breeding import Breeder
from .errors import InputError
from .fitness import Fitness


class Search(NamedTuple):
    """The last population, fittest first, and its leader's chi2 and score in each generation."""

    genomes: np.ndarray
    scores: np.ndarray
    history: np.ndarray


class Census:
    """Tells genomes apart, whatever the order of their terms and factors."""

    def __init__(self, kinds: np.ndarray) -> None:
        # Random labels make a sum of products a hash. They decide ties only, so need no seed.
        self.labels = np.random.default_rng(0).integers(2**62, size=len(kinds)) * 2 + 1
        self.labels[0] = 1
        self.form_labels = self.labels[kinds]

    def identities(self, genomes: np.ndarray) -> np.ndarray:
        """Equal for equal expressions."""
        return self._hash(self.labels, genomes)

    def forms(self, genomes: np.ndarray) -> np.ndarray:
        """Equal for expressions that differ only in their constants."""
        return self._hash(self.form_labels, genomes)

    @staticmethod
    def _hash(labels: np.ndarray, genomes: np.ndarray) -> np.ndarray:
        product = labels.take(genomes[..., 0])
        for j in range(1, genomes.shape[-1]):
            product *= labels.take(genomes[..., j])
        return np.einsum("nk->n", product)


def survivors(scores: np.ndarray, forms: np.ndarray, size: int) -> np.ndarray:
    """Indices of the best `size` forms, fittest first, each at its best constants.

    One place for each form keeps the population varied, which the error band depends on.
    """
    order = np.argsort(scores, kind="stable")[: np.isfinite(scores).sum()]
    return order[np.sort(np.unique(forms[order], return_index=True)[1])[:size]]


@threadpool_limits.wrap(limits=1)
def search(fitness: Fitness, index: int) -> Search:
    """Evolve a population. The result depends on the seed and on `index` alone."""
    settings = fitness.settings
    rng = np.random.default_rng([settings.seed, 0, index])
    breeder = Breeder(fitness.grammar, settings)
    census = Census(breeder.kinds)
    children = breeder.founders(rng)
    genomes, marks, keys = children[:0], np.empty((0, 2)), np.empty((0, 2), np.int64)
    history = np.empty((settings.generations, 2))
    for generation in range(settings.generations):
        identities = np.concatenate([keys[:, 0], census.identities(children)])
        first = np.unique(identities, return_index=True)[1]
        new = first[first >= len(genomes)]
        children = children.take(new - len(genomes), axis=0)
        genomes = np.concatenate([genomes, children])
        marks = np.concatenate([marks, np.column_stack(fitness(children))])
        keys = np.concatenate([keys, np.column_stack([identities[new], census.forms(children)])])
        kept = survivors(marks[:, 0], keys[:, 1], settings.population)
        if not kept.size:
            raise InputError(
                f"the data and grammar do not admit {settings.min_terms} independent terms: "
                "add points at other positions, widen the grammar or lower min_terms"
            )
        genomes, marks, keys = genomes.take(kept, 0), marks.take(kept, 0), keys.take(kept, 0)
        history[generation] = marks[0, ::-1]
        children = breeder.children(genomes, rng)
    return Search(genomes, marks[:, 0], history)
