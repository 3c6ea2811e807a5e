"""Planck 2018 plik-lite: `PlanckLite` for plain Python; `TT`, `TE`, `EE`, `TTTEEE` for Cobaya."""

from importlib import import_module
from typing import Any

from cobaya_kite.planck_lite.likelihood import PlanckLite

_COMPONENTS = ("EE", "TE", "TT", "TTTEEE")
__all__ = ["PlanckLite", *_COMPONENTS]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `PlanckLite` does not import Cobaya.
    if name not in _COMPONENTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.components"), name)
