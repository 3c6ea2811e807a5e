"""Many CAMB runs side by side, one single-threaded process each."""

import signal
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import joblib
import psutil

from cobaya_kite.boltzmann.run import CambFailure, Run, run_camb

Key = TypeVar("Key")


def memory_per_run(settings: Mapping[str, Any]) -> float:
    """Bytes, on the safe side: 1 GB was measured at multipole 3200, and 3 to 5 GB at 9000."""
    boost = max(1.0, settings.get("AccuracyBoost", 1.0)) ** 2
    sampling = max(1.0, settings.get("lSampleBoost", 1.0) / 3)
    return 1e9 * max(1.2, 4.5 * settings["lmax"] / 9000) * boost * sampling


def worker_count(settings: Mapping[str, Any], most: int | None = None) -> int:
    """As many workers as there are cores, `most`, and memory for."""
    room = int(psutil.virtual_memory().available / memory_per_run(settings))
    return max(1, min(most or joblib.cpu_count(), room))


def run_many(
    points: Mapping[Key, Mapping[str, float]],
    settings: Mapping[str, Any],
    workers: int | None = None,
) -> Iterator[tuple[Key, Run | CambFailure]]:
    """Yield each point's key and result as it finishes. Leaving the loop ends the workers."""
    count = min(worker_count(settings, workers), max(1, len(points)))
    with joblib.parallel_config("loky", inner_max_num_threads=1, initializer=_ignore_interrupts):
        pool = joblib.Parallel(count, return_as="generator_unordered", batch_size=1)
    return pool(joblib.delayed(_attempt)(key, point, settings) for key, point in points.items())


def _ignore_interrupts() -> None:
    # Ctrl-C reaches the workers too. The parent ends them, without a traceback from each.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _attempt(
    key: Key, point: Mapping[str, float], settings: Mapping[str, Any]
) -> tuple[Key, Run | CambFailure]:
    try:
        return key, run_camb(point, settings)
    except CambFailure as failure:
        return key, failure
