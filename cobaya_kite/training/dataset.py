"""Runs as arrays, ready to fit or to test against."""

from collections.abc import Sequence

import numpy as np

from cobaya_kite.boltzmann.run import Run
from cobaya_kite.emulator.background import Background
from cobaya_kite.emulator.computed import Computed
from cobaya_kite.emulator.domain import Domain
from cobaya_kite.training.runs import Results


class Dataset(Computed):
    """A batch of computed cosmologies, with their latent points `x` of shape (n, d)."""

    def __init__(self, runs: Sequence[Run], domain: Domain, background: Background) -> None:
        point, spectra, scalars = (
            {
                name: np.array([getattr(run, part)[name] for run in runs])
                for name in getattr(runs[0], part)
            }
            for part in ("point", "spectra", "scalars")
        )
        super().__init__(point, spectra, scalars, background, scalars)
        self.domain = domain
        self.x = np.transpose(domain.to_cube(point, background.theta(point)))


def datasets(results: Results, domain: Domain, background: Background) -> dict[str, Dataset]:
    """The successful runs of each split."""
    splits: dict[str, list[Run]] = {}
    for (split, _), run in sorted(results.items()):
        if isinstance(run, Run):
            splits.setdefault(split, []).append(run)
    return {split: Dataset(runs, domain, background) for split, runs in splits.items()}
