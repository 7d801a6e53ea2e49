"""Cutting a job into pieces, and running them on threads or within a GPU's memory."""

import functools
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from .data import offsets_of
from .protocol import Backend

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()


def count_threads(n_jobs: int | None = None) -> int:
    """How many threads `n_jobs` stands for. A job inside another job's thread gets one."""
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of threads, or None or -1 for all cores, not {n_jobs!r}.")
    if getattr(_thread, "is_worker", False):
        return 1
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if n_jobs is not None:
        return max(1, cores + 1 + n_jobs)
    # joblib, Dask and batch schedulers hand each process its share of the cores in this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(share)) if share.isdigit() and int(share) else cores


def _mark_worker() -> None:
    _thread.is_worker = True


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = None
) -> Generator[Result, None, None]:
    """`map` on threads: in order, and only a few items ahead of the consumer."""
    threads, items = count_threads(n_jobs), iter(items)
    first_two = list(itertools.islice(items, 2))
    items = itertools.chain(first_two, items)
    if threads == 1 or len(first_two) < 2:
        yield from map(function, items)
        return
    # A pool lives for one job only, so that no thread is missing after a fork.
    pool = ThreadPoolExecutor(threads, "fhdgpu", _mark_worker)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def split_into_batches(costs: Any, budget: float) -> list[slice]:
    """Runs of consecutive items that cost at most `budget`; a dearer item stands alone."""
    ends = offsets_of(costs)
    pieces, start = [], 0
    while start < len(costs):
        stop = max(start + 1, int(ends.searchsorted(ends[start] + budget, "right")) - 1)
        pieces.append(slice(start, stop))
        start = stop
    return pieces


def run(
    backend: Backend, function: Callable[[slice], Result], costs: Any, n_jobs: int | None = None
) -> list[Result]:
    """`function` on consecutive slices of a job's items, whose `costs` are in pixels or the like.

    The CPU takes cache-sized pieces on threads. A GPU takes large pieces one after the other on the
    current stream. A piece that runs out of memory is halved, so `function` must be safe to repeat.
    """
    attempt = functools.partial(_within_memory, function)
    done = map_threads(attempt, split_into_batches(costs, backend.BUDGET), n_jobs if backend.THREADED else 1)
    return [result for results in done for result in results]


def _within_memory(function: Callable[[slice], Result], piece: slice) -> list[Result]:
    # Not a closure in `run`: one that calls itself is a cycle, and keeps the job's arrays until the next collection.
    try:
        return [function(piece)]
    except MemoryError:
        if piece.stop - piece.start == 1:
            raise
    # Outside the handler, whose traceback would keep the failed attempt's arrays alive.
    middle = (piece.start + piece.stop) // 2
    halves = slice(piece.start, middle), slice(middle, piece.stop)
    return [result for half in halves for result in _within_memory(function, half)]
