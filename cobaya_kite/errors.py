"""Errors that a user can mend. Each message names the cause and the remedy."""


class KiteError(ValueError):
    """Bad input, a damaged file, or a request that Kite cannot meet."""


class DomainError(KiteError):
    """A point lies outside the region that a model was trained on."""
