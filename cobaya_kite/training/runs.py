"""A training set on disk: a folder of run files, which `pack` merges into one."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import portalocker

from cobaya_kite.boltzmann.run import Run
from cobaya_kite.emulator.decoder import SPECTRA
from cobaya_kite.emulator.misfit import scale_of
from cobaya_kite.errors import KiteError
from cobaya_kite.files import write_bytes
from cobaya_kite.training.design import Key
from cobaya_kite.training.recipe import Recipe

FORMAT_VERSION = 1
PACKED = "all.npz"
_QUANTUM = 2e-6  # in ln D_l: stored spectra are within 0.0001% of CAMB's
_ORDER = 3  # differences of this order along l are a few quanta, and compress to 3 bits each

Results = dict[Key, Run | str]  # a failure is kept as CAMB's message


class RunStore:
    """The runs of one recipe's design. Several processes may add to it at once."""

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self.folder, self._recipe = folder / "runs", recipe
        design = {
            "camb_settings": recipe.settings,
            "domain": recipe.domain.describe(),
            "seed": recipe.seed,
        }
        self._design = json.loads(json.dumps(design))
        self.camb_version: str | None = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from packing, or from saving a model, meanwhile."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with portalocker.Lock(self.folder / ".lock", timeout=600):
            yield

    def claim(self, camb_version: str) -> None:
        """Reserve the folder for this design and CAMB version, before any run is made."""
        with self.locked():
            self._read_all()
            if self.camb_version not in (None, camb_version):
                raise KiteError(
                    f"The runs in {self.folder} are from CAMB {self.camb_version}, and CAMB "
                    f"{camb_version} is installed. Install the former, or use another folder."
                )
            self.camb_version = camb_version
            if not (self.folder / PACKED).exists():
                self._write(PACKED, {})

    def add(self, key: Key, result: Run | str) -> None:
        self._write(f"{key[0]}-{key[1]:05d}.npz", {key: result})

    def adopt(self, folder: Path) -> None:
        """Add the runs in another model folder, which must be of the same design."""
        other = RunStore(folder, self._recipe)
        theirs, _ = other._read_all()
        if not theirs or other.camb_version is None:
            raise KiteError(
                f"{other.folder} holds no runs. The shipped models' runs are in the repository."
            )
        self.claim(other.camb_version)
        with self.locked():
            self._write(PACKED, dict(sorted((theirs | self._read_all()[0]).items())))

    def read(self) -> Results:
        with self.locked():
            return self._read_all()[0]

    def pack(self) -> None:
        with self.locked():
            results, paths = self._read_all()
            loose = [path for path in paths if path.name != PACKED]
            if loose:
                self._write(PACKED, results)
            for path in loose:
                path.unlink()

    def _read_all(self) -> tuple[Results, list[Path]]:
        results: Results = {}
        paths = sorted(self.folder.glob("[!.]*.npz"))
        for path in paths:
            header, content = read_runs(path)
            if not content and header["design"] != self._design and len(paths) == 1:
                path.unlink()  # claimed by a recipe that made no run, such as one with a slip
                return {}, []
            for part, expected in self._design.items():
                if header["design"][part] != expected:
                    raise KiteError(
                        f"{path} was made with another {part}: {header['design'][part]}, where "
                        f"this recipe has {expected}. Use another output folder."
                    )
            if self.camb_version not in (None, header["camb_version"]):
                raise KiteError(f"{path} is from another CAMB than {self.camb_version}; remove it.")
            self.camb_version = header["camb_version"]
            results |= content
        return dict(sorted(results.items())), paths

    def _write(self, name: str, results: Results) -> None:
        runs = [run for run in results.values() if isinstance(run, Run)]
        header = {
            "format_version": FORMAT_VERSION,
            "design": self._design,
            "camb_version": self.camb_version,
            "entries": [
                [*key, r if isinstance(r, str) else [r.point, r.scalars, round(r.seconds, 2)]]
                for key, r in results.items()
            ],
        }
        arrays: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        if runs:
            arrays |= _encode({name: np.array([r.spectra[name] for r in runs]) for name in SPECTRA})
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **arrays)
        write_bytes(self.folder / name, buffer.getvalue())


def read_runs(path: Path) -> tuple[dict[str, Any], Results]:
    """A run file's header, and its runs and failures by key."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            version = header["format_version"]
            spectra = _decode(arrays) if version == FORMAT_VERSION and "tt" in arrays else {}
    except (EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise KiteError(
            f"{path} is damaged ({error}). Remove it, and its runs are made again."
        ) from None
    if version != FORMAT_VERSION:
        raise KiteError(f"{path} has format version {version}. Upgrade cobaya-kite to read it.")
    rows = zip(*spectra.values(), strict=True)
    results: Results = {}
    for split, index, entry in header["entries"]:
        results[split, index] = (
            entry
            if isinstance(entry, str)
            else Run(entry[0], dict(zip(spectra, next(rows), strict=True)), *entry[1:])
        )
    return header, results


def _encode(spectra: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    arrays = {}
    for name, values in spectra.items():
        values = values[:, 2:]
        smooth = values / scale_of(spectra, name)[:, 2:] if name == "te" else np.log(values)
        steps = np.diff(np.rint(smooth / _QUANTUM), _ORDER, prepend=np.zeros((len(values), _ORDER)))
        # Offset so that small steps of either sign differ in the low byte alone.
        planes = (steps + 128).astype("<i4").view(np.uint8).reshape(*steps.shape, 4)
        arrays[name] = np.ascontiguousarray(planes.transpose(2, 0, 1))
    return arrays


def _decode(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    spectra = {}
    for name in SPECTRA:
        values = np.ascontiguousarray(arrays[name].transpose(1, 2, 0)).view("<i4")[..., 0] - 128.0
        for _ in range(_ORDER):
            values = values.cumsum(axis=1)
        values *= _QUANTUM
        spectra[name] = np.pad(values if name == "te" else np.exp(values), ((0, 0), (2, 0)))
    spectra["te"] *= scale_of(spectra, "te")
    return spectra
