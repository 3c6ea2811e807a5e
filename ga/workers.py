"""Searches side by side, in processes that never outlive their parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from multiprocessing.connection import Connection

from .fitness import Fitness
from .search import Search, search


def run_searches(
    fitness: Fitness, indices: Sequence[int], jobs: int
) -> Generator[tuple[int, Search], None, None]:
    """Yield each index with its search as it finishes. Closing the iterator stops the rest."""
    jobs = min(jobs, len(indices))
    if jobs <= 1:
        yield from ((index, search(fitness, index)) for index in indices)
        return
    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(jobs, context, _hold_on, (lifeline,))
    # The pipe closes first, so the pool does not wait for searches that nobody wants.
    with lifeline, pool, held_end:
        with _interrupts_deferred():
            futures = {pool.submit(search, fitness, index): index for index in indices}
        try:
            for future in as_completed(futures):
                yield futures[future], future.result()
        except BrokenExecutor as error:
            raise ChildProcessError("a worker process was killed or could not start") from error


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Processes started inside never see Ctrl-C, not even while they import."""
    if os.name != "posix":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _hold_on(lifeline: Connection) -> None:
    def leave() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave, daemon=True).start()
