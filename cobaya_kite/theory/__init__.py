"""Kite as a Cobaya theory. Only `component` imports Cobaya."""

from cobaya_kite.theory.component import Kite

__all__ = ["Kite"]
