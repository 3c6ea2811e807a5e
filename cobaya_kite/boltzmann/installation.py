"""Which CAMB will run."""

import hashlib
import sys
from importlib.metadata import version
from pathlib import Path

from cobaya_kite.errors import KiteError


def use_camb(path: str | None, packages_path: str | None) -> str:
    """Choose the CAMB that Cobaya would, and return its version, or a digest of a local build."""
    folders = [Path(packages_path, "code", "CAMB")] if packages_path and not path else []
    if path and path != "global":
        folders = [Path(path).expanduser()]
    for folder in folders:
        library = folder / "camb" / ("cambdll.dll" if sys.platform == "win32" else "camblib.so")
        if library.is_file():
            sys.path.insert(0, str(folder.resolve()))
            return "build " + hashlib.sha256(library.read_bytes()).hexdigest()[:12]
        if path:
            raise KiteError(
                f"`path: {path}` holds no compiled CAMB. Compile it, or remove the option."
            )
    return version("camb")
