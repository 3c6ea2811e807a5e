"""Finished searches on disk, so that a stopped fit resumes."""

import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from .fitness import Fitness
from .search import Search

FORMAT_VERSION = 1


class Checkpoints:
    """One file for each search, named by a digest of everything that decides its result."""

    def __init__(self, folder: str | Path, fitness: Fitness) -> None:
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = replace(fitness.settings, searches=1, refits=20)  # no search depends on these
        digest = hashlib.sha256(repr((settings, fitness.grammar, fitness.anchor)).encode())
        digest.update(fitness.design.tobytes() + fitness.observed.tobytes())
        self.stem = f"search-v{FORMAT_VERSION}-{digest.hexdigest()[:20]}"

    def load(self, count: int) -> dict[int, Search]:
        """Those of the first `count` searches that are there and whole."""
        found = {}
        for index in range(count):
            with (
                suppress(FileNotFoundError, BadZipFile, EOFError, KeyError, ValueError),
                self._path(index).open("rb") as file,
                np.load(file, allow_pickle=False) as arrays,
            ):
                found[index] = Search(*(arrays[name] for name in Search._fields))
        return found

    def save(self, index: int, search: Search) -> None:
        partial = self._path(index).with_suffix(f".{os.getpid()}.partial")
        with partial.open("wb") as file:
            np.savez(file, **search._asdict())
        partial.replace(self._path(index))

    def _path(self, index: int) -> Path:
        return self.folder / f"{self.stem}-{index}.npz"
