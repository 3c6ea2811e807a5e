"""Fitted expressions: their values, exact derivatives and formulas."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .grammar import FAMILIES, Grammar


@dataclass(frozen=True)
class Curves:
    """One expression, or a stack of them along a leading axis.

    `genomes` (..., terms, factors) indexes the grammar's factors, `weights` (..., terms) multiplies
    the terms, and `offsets` (...) is added. An x outside `grammar.domain` is an error.
    """

    grammar: Grammar
    genomes: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray

    def __getitem__(self, index: Any) -> "Curves":
        return Curves(self.grammar, self.genomes[index], self.weights[index], self.offsets[index])

    def __call__(self, x: ArrayLike) -> np.ndarray:
        """y(x), of shape (..., *x.shape)."""
        return self.with_derivative(x)[0]

    def derivative(self, x: ArrayLike) -> np.ndarray:
        """dy/dx, of shape (..., *x.shape)."""
        return self.with_derivative(x)[1]

    def with_derivative(self, x: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """y and dy/dx, by the product rule."""
        x = np.asarray(x, float)
        used, genomes = np.unique(self.genomes, return_inverse=True)
        factors = tuple(self.grammar.factors[i] for i in used)
        values, slopes = replace(self.grammar, factors=factors).evaluate(x.ravel())
        genomes = genomes.reshape(self.genomes.shape)
        y, dy = np.zeros((2, *self.offsets.shape, x.size))
        y += self.offsets[..., None]
        for k in range(self.weights.shape[-1]):
            term, slope = self.weights[..., k, None], np.zeros(1)
            for index in np.moveaxis(genomes[..., k, :], -1, 0):
                slope = slope * values[index] + term * slopes[index]
                term = term * values[index]
            y += term
            dy += slope
        shape = self.offsets.shape + x.shape
        return y.reshape(shape), dy.reshape(shape)

    def expression(self, variable: str = "x", digits: int = 10) -> Any:
        """A single curve as a SymPy expression, with like terms and exponentials merged."""
        import sympy

        def number(value: float) -> Any:
            return sympy.Integer(value) if value % 1 == 0 and value < 1e6 else sympy.Float(value)

        t = sympy.Symbol(variable)
        total = sympy.Float(float(self.offsets), digits)
        for genes, weight in zip(self.genomes, self.weights, strict=True):
            term = sympy.Integer(1)
            for name, power, scale, _ in (self.grammar.factors[i] for i in genes):
                if name == "poly":
                    weight, scale = weight * scale, 1
                term *= FAMILIES[name].value(number(scale) * t**power, sympy)
            total += sympy.Float(weight, digits) * sympy.powsimp(term)
        if not self.grammar.origin:
            return total
        shifted = t - number(self.grammar.origin)
        # Multiplied out, exp(x - 2000) would overflow.
        with sympy.evaluate(False):
            return total.xreplace({t: shifted})
