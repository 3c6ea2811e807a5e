"""Many CAMB runs side by side, one single-threaded process each."""

import importlib
import os
import signal
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any, TypeVar

import joblib
import psutil
from threadpoolctl import threadpool_limits

from cobaya_kite.boltzmann.run import CambFailure, Run, run_camb
from cobaya_kite.errors import KiteError

Key = TypeVar("Key")
Result = TypeVar("Result")


def memory_per_run(settings: Mapping[str, Any]) -> float:
    """Bytes, on the safe side: 1 GB was measured at multipole 3200, and 3 to 5 GB at 9000."""
    boost = max(1.0, settings.get("AccuracyBoost", 1.0)) ** 2
    sampling = max(1.0, settings.get("lSampleBoost", 1.0) / 3)
    return 1e9 * max(1.2, 4.5 * settings["lmax"] / 9000) * boost * sampling


def worker_count(settings: Mapping[str, Any], most: int | None = None) -> int:
    """As many workers as there are cores, or `most`, and memory for."""
    if most is not None and most < 1:
        raise KiteError(f"The number of workers is {most}; give 1 or more.")
    room = int(psutil.virtual_memory().available / memory_per_run(settings))
    return max(1, min(most or joblib.cpu_count(), room))


def in_parallel(
    function: Callable[[Any], Result], tasks: Mapping[Key, Any], workers: int
) -> Iterator[tuple[Key, Result]]:
    """Yield each task's key and result as it finishes. Leaving the loop ends the workers."""
    warnings.filterwarnings("ignore", r"\d+ tasks .* (cancelled|not used)", module="joblib")
    with joblib.parallel_config("loky", inner_max_num_threads=1, initializer=_follow_parent):
        pool = joblib.Parallel(
            min(workers, len(tasks)), return_as="generator_unordered", batch_size=1
        )
    return pool(joblib.delayed(_keyed)(key, function, task) for key, task in tasks.items())


def run_many(
    points: Mapping[Key, Mapping[str, float]],
    settings: Mapping[str, Any],
    workers: int | None = None,
) -> Iterator[tuple[Key, Run | CambFailure]]:
    """CAMB at each of `points`."""
    attempt = partial(_attempt, uuid.uuid4(), settings)
    return in_parallel(attempt, points, worker_count(settings, workers))


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, which ends its workers; and end if the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()


def _keyed(key: Key, function: Callable[[Any], Result], task: Any) -> tuple[Key, Result]:
    # A lone worker is this process itself, and may be one of many under MPI.
    importlib.import_module("camb")
    with threadpool_limits(1):
        return key, function(task)


@lru_cache(1)
def _start_afresh(job: uuid.UUID) -> None:
    """Once a job and process: CAMB would reuse Bessel tables of other settings, 1e-6 apart."""
    importlib.import_module("camb").free_global_memory()


def _attempt(
    job: uuid.UUID, settings: Mapping[str, Any], point: Mapping[str, float]
) -> Run | CambFailure:
    _start_afresh(job)
    try:
        return run_camb(point, settings)
    except CambFailure as failure:
        return failure
