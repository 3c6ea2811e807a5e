"""One BLAS thread: on a busy machine, more make Kite's small products 20 times slower."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


@cache
def _libraries(with_scipy: bool) -> list[Any]:
    """The BLAS libraries now loaded. SciPy brings its own, so its import starts a new search."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_thread() -> Iterator[None]:
    """Matrix products are serial within this, which costs microseconds."""
    counts = [
        (library, library.num_threads) for library in _libraries("scipy.linalg" in sys.modules)
    ]
    threaded = [(library, count) for library, count in counts if count != 1]
    for library, _ in threaded:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in threaded:
            library.set_num_threads(count)
