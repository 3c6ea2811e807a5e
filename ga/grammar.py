"""The factors that expressions are made of.

An expression is a constant plus a weighted sum of terms, and a term is a product of factors. A
factor is f(a t^n), where t = x - origin is never negative and f is one of `FAMILIES`. Each f is
analytic from its `lowest` argument up, and a t^n is monotonic, so bounding it at x_max rules out a
singularity anywhere in the range: no expression has to be checked.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import floor, log2, log10
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError


class Family(NamedTuple):
    """A function of one argument; `value` takes NumPy or SymPy as its second."""

    value: Callable[[Any, Any], Any]
    slope: Callable[[np.ndarray], np.ndarray]
    needs: set[str]
    powers: tuple[int, ...]
    lowest: float  # of the argument at x_max


STEEPEST = 32.0
FAMILIES = {
    "poly": Family(lambda s, _: s, np.ones_like, {"poly"}, (1, 2, 3, 4, 5, 6), 0.0),
    "exp": Family(lambda s, lib: lib.exp(s), np.exp, {"exp"}, (1, 2), -STEEPEST),
    "log": Family(lambda s, lib: lib.log(1 + s), lambda s: 1 / (1 + s), {"log"}, (1,), -0.9),
    "1/poly": Family(
        lambda s, _: 1 / (1 + s), lambda s: -1 / (1 + s) ** 2, {"poly", "div"}, (1, 2), -0.9
    ),
    "1/log": Family(
        lambda s, lib: 1 / (2 + lib.log(1 + s)),
        lambda s: -1 / ((1 + s) * (2 + np.log(1 + s)) ** 2),
        {"log", "div"},
        (1,),
        0.0,
    ),
}
# Constants are round numbers, so that log(1 + x) and exp(-x/2) can be found as such.
MANTISSAS = (1, 1.2, 1.5, 1.8, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9)


class Factor(NamedTuple):
    """FAMILIES[family](scale * t**power), and its share of an expression's complexity."""

    family: str
    power: int
    scale: float
    cost: float = 0.0


ONE = Factor("exp", 1, 0.0)


@dataclass(frozen=True)
class Grammar:
    """The factors over one range of x. A genome holds indices into `factors`; 0 is `ONE`."""

    domain: tuple[float, float]
    origin: float
    factors: tuple[Factor, ...]

    @classmethod
    def over(cls, domain: tuple[float, float], allowed: Sequence[str]) -> "Grammar":
        """Every factor that `allowed` (see `Settings.grammar`) admits on `domain`."""
        low, high = domain
        origin = 0.0 if 0 <= low <= high / 4 else low  # formulas in x itself read better
        factors = [ONE]
        for name, family in FAMILIES.items():
            if family.needs <= set(allowed):
                for power in family.powers:
                    factors += _factors(name, power, (high - origin) ** power)
        return cls(domain, origin, tuple(factors))

    def evaluate(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values and exact derivatives of all factors, each of shape (factors, len(x))."""
        low, high = self.domain
        outside = x[~((x >= low) & (x <= high))]
        if outside.size:
            raise InputError(
                f"{outside[0]:g} is outside the data's range: stay from {low:g} to {high:g}"
            )
        t = x - self.origin
        values, slopes = np.empty((2, len(self.factors), len(x)))
        for i, (name, power, scale, _) in enumerate(self.factors):
            family, argument = FAMILIES[name], scale * t**power
            values[i] = family.value(argument, np)
            slopes[i] = family.slope(argument) * scale * power * t ** (power - 1)
        return values, slopes


def _factors(name: str, power: int, reach: float) -> Iterator[Factor]:
    """One family at one power, by rising scale. `reach` is t**power at x_max."""
    cost = 0.25 * (power - 1)
    if name == "poly":
        yield Factor(name, power, 1 / reach, cost)
        return
    decade = floor(-log10(reach))
    sizes = [float(f"{m}e{decade + shift}") for shift in range(-2, 3) for m in MANTISSAS]
    for scale in sorted(sign * size for size in sizes for sign in (-1, 1)):
        end = scale * reach
        if FAMILIES[name].lowest <= end <= STEEPEST and abs(end) >= 0.2:
            # A steep factor can bend to meet a single point, so it has to earn more.
            steepness = abs(end) if name == "exp" else abs(end) / min(1, 1 + end)
            yield Factor(name, power, scale, cost + 0.5 + 0.5 * log2(1 + steepness))
