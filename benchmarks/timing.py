"""What the speed benchmarks share."""

import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable

import numpy as np

from cobaya_kite.paper import BOX

# The case, its seconds, the baseline, its seconds.
Case = tuple[str, float, str, float]


def side_by_side(*functions: Callable[[], object], number: int = 1, rounds: int = 9) -> list[float]:
    """Each function's median seconds a call, timed in turns so that all meet the same machine."""
    for function in functions:
        function()
    times = [[timeit.timeit(f, number=number) / number for f in functions] for _ in range(rounds)]
    return np.median(times, axis=0).tolist()


def command(*arguments: str, rounds: int = 3, folder: str | None = None) -> float:
    """The median wall-clock seconds of `python ARGUMENTS`."""
    times = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as scratch:
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, *arguments], cwd=folder or scratch, check=True, capture_output=True
            )
            times.append(time.perf_counter() - start)
    return float(np.median(times))


def paper_points(count: int) -> np.ndarray:
    low, high = np.transpose(list(BOX.values()))
    return np.random.default_rng(count).uniform(low, high, (count, 6))
