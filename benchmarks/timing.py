"""What the speed benchmarks share."""

import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cobaya_kite.paper import BOX

# A child's peak memory counts its parent's, so a bare interpreter starts each command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
use = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, use.ru_utime + use.ru_stime, use.ru_maxrss / 1024)
sys.exit(done.returncode)
"""


class Case(NamedTuple):
    name: str
    seconds: float
    baseline: str
    baseline_seconds: float
    megabytes: float


class Usage(NamedTuple):
    """Seconds, with the workers' in `cpu`, and the memory of the largest process."""

    wall: float
    cpu: float
    megabytes: float


def side_by_side(*functions: Callable[[], object], number: int = 1, rounds: int = 9) -> list[float]:
    """Each function's median seconds a call, timed in turns so that all meet the same machine."""
    for function in functions:
        function()
    times = [[timeit.timeit(f, number=number) / number for f in functions] for _ in range(rounds)]
    return np.median(times, axis=0).tolist()


def against(
    name: str, ours: Callable, baseline: str, theirs: Callable, number: int = 1, rounds: int = 15
) -> Case:
    mine, other = side_by_side(ours, theirs, number=number, rounds=rounds)
    return Case(name, mine, baseline, other, allocated(ours))


def cpu(action: Callable[[], object]) -> float:
    """CPU seconds, which other work on the machine changes least."""
    return timeit.timeit(action, timer=time.process_time, number=1)


def allocated(action: Callable[[], object]) -> float:
    """The most megabytes that a call holds at once, its result included."""
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def command(*arguments: str, rounds: int = 1, folder: str | None = None) -> Usage:
    """The median usage of `python ARGUMENTS`."""
    line, usages = [sys.executable, "-c", _LAUNCHER, sys.executable, *arguments], []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as scratch:
            done = subprocess.run(line, cwd=folder or scratch, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{arguments} failed: {done.stderr}")
        usages.append(np.array(done.stdout.split(), float))
    return Usage(*np.median(usages, axis=0).tolist())


def whole(name: str, usage: Usage, baseline: str, seconds: float) -> Case:
    """A command by the wall clock."""
    return Case(name, usage.wall, baseline, seconds, usage.megabytes)


def paper_points(count: int) -> np.ndarray:
    low, high = np.transpose(list(BOX.values()))
    return np.random.default_rng(count).uniform(low, high, (count, 6))
