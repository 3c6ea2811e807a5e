"""Lets a Cobaya input name the theory `kite`. Nothing in Kite imports this module."""


def get_cobaya_class() -> type:
    """The class that Cobaya uses for a `kite:` block."""
    from cobaya_kite.theory import Kite

    return Kite
