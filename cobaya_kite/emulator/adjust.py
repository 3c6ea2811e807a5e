"""A decoder changed so that it gives other spectra and scalars."""

from collections.abc import Mapping

import numpy as np

from cobaya_kite.emulator.decoder import Decoder
from cobaya_kite.emulator.head import Head
from cobaya_kite.emulator.misfit import scale_of
from cobaya_kite.emulator.network import Polynomial
from cobaya_kite.emulator.values import Latent, as_latent


def match_spectra(decoder: Decoder, x: np.ndarray, wanted: Mapping[str, np.ndarray]) -> Decoder:
    """A decoder whose spectra are `wanted` at `x`, and change by the same fractions elsewhere."""
    names, x = tuple(decoder.heads), as_latent(x)
    lmax = len(wanted[names[0]]) - 1
    ours = dict(wanted) | dict(
        zip(names, decoder.spectra(names, lmax)(x)[:, : lmax + 1].astype(float), strict=True)
    )
    bump = decoder.bump(x, decoder.trunk(x))
    heads = {}
    for name, head in decoder.heads.items():
        factor = scale_of(wanted, name)[2:] / scale_of(ours, name)[2:]
        # TE crosses zero, so what the factor leaves of its change is added instead.
        shift = wanted[name][2:] - factor * ours[name][2:] if name == "te" else None
        heads[name] = _adjusted(head, factor, shift, x, bump)
    return Decoder(decoder.trunk, decoder.bump, heads, decoder.arrays()["scalars"])


def _adjusted(
    head: Head, factor: np.ndarray, shift: np.ndarray | None, x: Latent, bump: np.ndarray
) -> Head:
    count, local, width = head.blocks.shape

    def in_blocks(values: np.ndarray) -> np.ndarray:
        return np.pad(values[head.low :], (2 + head.low, count * width - 2 - len(values))).reshape(
            count, 1, width
        )

    weights, mixing, blocks = head.weights, head.mixing, head.blocks * in_blocks(factor)
    low_weights, low_basis = head.low_weights, head.low_basis
    if head.low:
        rows = [np.log(factor[: head.low])]
        if shift is not None:
            envelope = np.exp(low_basis[0] @ low_weights @ bump[: low_weights.shape[1]])
            rows.append(shift[: head.low] / (factor[: head.low] * envelope))
        low_weights, low_basis = _with_constant(low_weights), np.dstack([low_basis, rows])
    if shift is not None:
        weights = _with_constant(weights)
        blocks = np.hstack([blocks, in_blocks(shift / np.exp(head.gain @ x))])
        mixing = np.pad(mixing.reshape(count, local, -1), ((0, 0), (0, 1), (0, 1)))
        mixing[:, -1, -1] = 1
    arrays = (weights, head.gain, mixing.reshape(-1, len(weights)), blocks, low_weights, low_basis)
    return Head(*(np.ascontiguousarray(array, np.float32) for array in arrays))


def _with_constant(weights: np.ndarray) -> np.ndarray:
    return np.vstack([weights, np.eye(1, weights.shape[1])])


def match_scalars(
    decoder: Decoder, x: np.ndarray, rows: list[int], wanted: np.ndarray, terms: int
) -> Decoder:
    """A decoder whose log-scalars in `rows` come closest to `wanted` (rows, n) at `x` (d, n).

    Only the weights on the `terms` features of lowest degree change.
    """
    weights = decoder.scalar_weights.copy()
    size, first = weights.shape[1], decoder.trunk.layers[0]
    degrees = first.powers[:size].sum(axis=1) if isinstance(first, Polynomial) else range(size)
    columns = np.argsort(degrees, kind="stable")[:terms]
    misses = wanted - decoder.log_scalars(x)[rows]
    change = np.linalg.lstsq(decoder.features(size)(x)[columns].T, misses.T, rcond=1e-5)[0]
    weights[np.ix_(np.array(rows), columns)] += change.T
    return Decoder(
        decoder.trunk,
        decoder.bump,
        decoder.heads,
        {"weights": weights, "offsets": decoder.scalar_offsets},
    )
