"""The decoder: latent variables to spectra and scalars.

A trunk turns a latent point into features, the first of them 1, and each output is a linear
head on them. Latent points are float32, of shape (d,) or (d, n).
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import lru_cache

import numpy as np

from cobaya_kite.emulator.bump import Bump
from cobaya_kite.emulator.head import Head
from cobaya_kite.emulator.network import Network, Polynomial

SPECTRA = ("tt", "te", "ee", "bb", "pp")
CHUNK = 128  # rows at a time, so that the features stay in the processor's cache


def chunked(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """`function(x)`, CHUNK columns at a time."""
    if x.ndim == 1 or x.shape[1] <= CHUNK:
        return function(x)
    return np.hstack([function(x[:, i : i + CHUNK]) for i in range(0, x.shape[1], CHUNK)])


class Decoder:
    """Spectra (D_l in muK^2; [l(l+1)]^2 C_l / 2 pi for "pp") and logarithms of scalars."""

    def __init__(
        self, trunk: Network, bump: Bump, heads: Mapping[str, Head], scalars: Mapping
    ) -> None:
        self.trunk, self.bump, self.heads = trunk, bump, dict(heads)
        self.scalar_weights: np.ndarray = scalars["weights"]  # (scalars, features)
        self.scalar_offsets: np.ndarray = scalars["offsets"]
        self.features = lru_cache(32)(self._features)
        self.spectra = lru_cache(32)(lambda names, lmin, lmax: Spectra(self, names, lmin, lmax))

    def _features(self, size: int) -> Network | Polynomial:
        """A function that gives at least the first `size` features, as cheaply as it can."""
        first, *rest = self.trunk.layers
        if isinstance(first, Polynomial) and not rest:
            return Polynomial(first.powers[: max(size, len(self.bump.position))])
        return self.trunk

    def log_scalars(self, x: np.ndarray) -> np.ndarray:
        """Shape (scalars,) or (scalars, n)."""
        weights, size = self.scalar_weights, self.scalar_weights.shape[1]
        features = self.features(size)
        changes = chunked(lambda part: weights.dot(features(part)[:size]), x)
        return (changes.T + self.scalar_offsets).T

    def arrays(self) -> dict[str, dict]:
        return {
            "trunk": self.trunk.arrays(),
            "bump": self.bump.arrays(),
            "heads": {name: asdict(head) for name, head in self.heads.items()},
            "scalars": {"weights": self.scalar_weights, "offsets": self.scalar_offsets},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, dict]) -> "Decoder":
        heads = {name: Head(**head) for name, head in arrays["heads"].items()}
        trunk, bump = Network.from_arrays(arrays["trunk"]), Bump.from_arrays(arrays["bump"])
        return cls(trunk, bump, heads, arrays["scalars"])


class Spectra:
    """x -> float32 D_l from `lmin` (0 or 2) to `lmax`, of shape (names, l) or (names, n, l)."""

    def __init__(self, decoder: Decoder, names: tuple[str, ...], lmin: int, lmax: int) -> None:
        heads = [decoder.heads[name] for name in names]
        self._features = decoder.features(max(head.size for head in heads))
        self._bump = decoder.bump if any(head.low for head in heads) else None
        self._skip, self._length = 2 - lmin, lmax + 1 - lmin
        width = heads[0].blocks.shape[2]
        count = -((1 - lmax) // width)
        self._padded = self._skip + count * width
        self._parts = [(h, h.mixing[: count * h.blocks.shape[1]], h.blocks[:count]) for h in heads]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        out = np.empty((len(self._parts), *x.shape[1:], self._padded), np.float32)
        if x.ndim == 1:
            self._fill(x, out[:, self._skip :], 1)
        else:
            for start in range(0, x.shape[1], CHUNK):
                part = x[:, start : start + CHUNK]
                self._fill(part, out[:, start : start + CHUNK, self._skip :], part.shape[1])
        if self._skip:
            out[..., : self._skip] = 0
        return out[..., : self._length]

    def _fill(self, x: np.ndarray, out: np.ndarray, n: int) -> None:
        features = self._features(x)
        bump = self._bump(x, features) if self._bump else features
        for i, (head, mixing, blocks) in enumerate(self._parts):
            mixed = mixing.dot(head.coefficients(x, features)).reshape(len(blocks), -1, n)
            np.matmul(mixed.mT, blocks, out[i].reshape(n, len(blocks), -1).swapaxes(0, 1))
            if head.low:
                out[i, ..., : head.low] = head.low_multipoles(bump).T
