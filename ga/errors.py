"""The error that blames the input and not the program."""


class InputError(ValueError):
    """Input that cannot be used. The message is one line: the cause, then the remedy."""
