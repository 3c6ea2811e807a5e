"""Symbolic regression by a genetic algorithm, and the CMB temperature T(z) reconstructed by it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError
from .settings import Settings

if TYPE_CHECKING:
    from .analysis import reconstruct
    from .engine import fit
    from .tables import read_table, shipped_table

__all__ = ["InputError", "Settings", "fit", "read_table", "reconstruct", "shipped_table"]

_HOMES = {
    "fit": "engine",
    "read_table": "tables",
    "reconstruct": "analysis",
    "shipped_table": "tables",
}


def __getattr__(name: str) -> Any:
    # Importing on first use keeps NumPy out of `kite-ga --help`.
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
