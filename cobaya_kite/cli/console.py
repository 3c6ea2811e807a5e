"""What the commands share in printing."""

import logging
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


def decimals(error: float) -> int:
    """The places that show an error's second significant digit."""
    return max(0, 1 - math.floor(math.log10(error)))


def with_error(value: float, error: float) -> str:
    """`value +- error`, both to the error's second significant digit."""
    power = math.floor(math.log10(max(abs(value), error)))
    if power < -4:
        return f"({with_error(value / 10**power, error / 10**power)})e{power}"
    return f"{value:.{decimals(error)}f} +- {error:.{decimals(error)}f}"


@contextmanager
def cobaya_on_stderr() -> Iterator[None]:
    """Keep standard output for results. Cobaya logs there, and logs each error that it raises."""
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(lambda record: record.levelno < logging.ERROR)
    logging.root.addHandler(handler)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        logging.root.removeHandler(handler)
