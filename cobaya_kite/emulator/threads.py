"""One BLAS thread: on a busy machine, more make Kite's small products 20 times slower."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


@cache
def _libraries(with_scipy: bool) -> Any:
    """The BLAS libraries now loaded. SciPy brings its own, so its import starts a new search."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Matrix products are serial within this, which costs microseconds."""
    with _libraries("scipy.linalg" in sys.modules).limit(limits=1):
        yield
