"""Which multipoles each row of a table averages, and with what weights."""

from dataclasses import dataclass

import numpy as np

from cobaya_kite.errors import KiteError

MAX_MULTIPOLE = 100_000
_WIDEST_PLANCK_BIN = 200
_SHORTEST_RUN = 3
# Half a unit in the second decimal, to which a spreadsheet may have rounded the multipoles.
_TOLERANCE = 0.0051

SINGLE = "single multipoles"
PLANCK = "Planck's bins (C_l weighted by l(l+1))"
FLAT = "bins flat in D_l"
GUESSED = "bins flat in D_l, as wide as their spacing (columns l_min and l_max would set them)"


@dataclass(frozen=True)
class Bins:
    """Bin i is labelled `ell[i]` and runs from `first[i]` to `last[i]`, which may be fractional."""

    ell: np.ndarray
    first: np.ndarray
    last: np.ndarray
    kind: str

    def weights(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The windows on D_l of some bins, as (position in `rows`, multipole, weight)."""
        first, last = self.first[rows], self.last[rows]
        counts = (np.ceil(last) - np.floor(first)).astype(int) + 1
        row = np.repeat(np.arange(len(first)), counts)
        ell = np.floor(first).astype(int)[row] + np.arange(len(row))
        ell -= (np.cumsum(counts) - counts)[row]
        weight = np.minimum(ell, last[row]) - np.maximum(ell, first[row]) + 1
        if self.kind == PLANCK:
            # D_b = l_b (l_b + 1) / 2 pi times the mean of C_l under the weights l (l + 1).
            label = self.ell[rows]
            return row, ell, (label * (label + 1) / np.bincount(row, ell * (ell + 1.0)))[row]
        return row, ell, weight / np.bincount(row, weight)[row]


def infer_bins(
    ell: np.ndarray, edges: tuple[np.ndarray, np.ndarray] | None, measured: bool, label: str
) -> Bins:
    """Bins for increasing multipoles. Measured rows are averages; a theory's rows are samples."""
    if ell[-1] > MAX_MULTIPOLE:
        raise KiteError(
            f"{label} has multipole {ell[-1]:g}, over the limit of {MAX_MULTIPOLE}; "
            "if that column is not the multipole, name the columns with --columns"
        )
    # The weights l (l + 1) put a bin's label a little above its middle.
    off_centre = np.any(2 * ell % 1)
    if edges is not None:
        first, last = edges
        if not (good := (first >= 0) & (first <= ell) & (ell <= last)).all():
            raise KiteError(f"{label}: at multipole {ell[~good][0]:g}, give l_min <= l <= l_max")
        if (first[1:] < last[:-1]).any():
            raise KiteError(f"{label} has bins that overlap; give each multipole to one bin")
        if len(ell) > 1 and (first[1:] == last[:-1]).all():
            # Shared edges: each bin stops short of the next, or is centred between the two.
            shift = np.clip(ell - (first + last - 1) / 2, 0, 0.5)
            first, last = first + shift, np.maximum(last - 1 + shift, first + shift)
        planck = off_centre and np.abs(_planck_label(first, last) - ell).max() < _TOLERANCE
        return Bins(ell, np.maximum(first, 2), np.maximum(last, 2), PLANCK if planck else FLAT)
    if off_centre and (planck_edges := _planck_edges(ell)) is not None:
        return Bins(ell, *planck_edges, PLANCK)
    gaps = np.r_[np.inf, np.diff(ell), np.inf]
    reach = np.clip((np.minimum(gaps[:-1], gaps[1:]) - 1) / 2, 0, ell - 2)
    if not measured or len(ell) == 1 or not reach.any():
        return Bins(ell, ell, ell, SINGLE)
    return Bins(ell, ell - reach, ell + reach, GUESSED)


def _planck_label(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The mean of l from `first` to `last` under the weights l (l + 1)."""
    middle, variance = (first + last) / 2, ((last - first + 1) ** 2 - 1) / 12
    return middle + variance * (2 * middle + 1) / (middle * (middle + 1) + variance)


def _planck_edges(ell: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The edges of runs of adjacent bins that Planck would label `ell`, if there are any."""
    found: list[tuple[float, float]] = []
    while len(found) < len(ell):
        rest = ell[len(found) :]
        starts = np.arange(max(2, np.floor(rest[0]) - _WIDEST_PLANCK_BIN), np.floor(rest[0]) + 1)
        run = _best_run(rest, starts)
        if len(run) < _SHORTEST_RUN:
            return None
        found += run
    first, last = np.array(found).T
    return first, last


def _best_run(ell: np.ndarray, starts: np.ndarray) -> list[tuple[float, float]]:
    """The longest, and then closest, run of adjacent bins from any of the first multipoles."""
    edges, miss = [starts], np.zeros(len(starts))
    alive = np.arange(len(starts))
    for label in ell:
        first = edges[-1][alive, None]
        last = first + np.arange(_WIDEST_PLANCK_BIN)
        misses = np.abs(_planck_label(first, last) - label)
        matched = misses.min(axis=1) < _TOLERANCE
        if not matched.any():
            break
        edges.append(np.zeros(len(starts)))
        edges[-1][alive] = first[:, 0] + misses.argmin(axis=1) + 1
        miss[alive] += misses.min(axis=1)
        alive = alive[matched]
    best = alive[miss[alive].argmin()]
    return [(edges[i][best], edges[i + 1][best] - 1) for i in range(len(edges) - 1)]
