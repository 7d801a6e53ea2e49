"""Splitting a job into batches, and running them on threads or within a GPU's memory."""

import functools
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

from .backend import Backend
from .data import offsets_of
from .interrupts import deferred_interrupt

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()


def count_threads(n_jobs: int | None = None) -> int:
    """Return the number of threads that `n_jobs` stands for.

    None is all the cores that this process may use, and -n is all cores but n - 1. A job that runs inside another
    job's thread gets one.
    """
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
    allotted = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(allotted)) if allotted.isdigit() and int(allotted) else cores


def _mark_worker() -> None:
    """Mark the calling thread as a pool's worker, so that jobs inside it start no more threads."""
    _thread.is_worker = True


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = None
) -> Generator[Result, None, None]:
    """Yield `function(item)` for each item, in order, computed on threads only a few items ahead of the consumer."""
    threads = count_threads(n_jobs)
    items = iter(items)
    first_two = list(itertools.islice(items, 2))
    items = itertools.chain(first_two, items)
    if threads == 1 or len(first_two) < 2:
        yield from map(function, items)
        return
    # A pool lives for one job only, so that no thread is missing after a fork.
    pool = ThreadPoolExecutor(threads, "fhdgpu", _mark_worker)
    # Each future arrives in a queue of its own when it is done. Unlike a future, that is safe to wait for under Ctrl-C.
    pending: deque[SimpleQueue[Future[Result]]] = deque()
    try:
        for item in items:
            pending.append(SimpleQueue())
            with deferred_interrupt():
                pool.submit(function, item).add_done_callback(pending[-1].put)
            if len(pending) > 2 * threads:
                yield pending.popleft().get().result()
        while pending:
            yield pending.popleft().get().result()
    finally:
        pool.shutdown(cancel_futures=True)


def split_into_batches(costs: Any, budget: float) -> list[slice]:
    """Split items into slices of consecutive ones that cost at most `budget`. A costlier item stands alone."""
    cumulative_costs = offsets_of(costs)
    batches = []
    start = 0
    while start < len(costs):
        stop = max(
            start + 1, int(cumulative_costs.searchsorted(cumulative_costs[start] + budget, "right")) - 1
        )
        batches.append(slice(start, stop))
        start = stop
    return batches


def run(
    backend: Backend, function: Callable[[slice], Result], costs: Any, n_jobs: int | None = None
) -> list[Result]:
    """Call `function` on slices that cover a job's items, and return the results in order.

    `costs` has each item's size, in pixels or the like. The CPU takes cache-sized batches on threads. A GPU takes
    large batches one after the other on the current stream. A batch that runs out of memory is halved, so
    `function` must be safe to repeat.
    """
    attempt = functools.partial(_within_memory, function)
    done = map_threads(
        attempt, split_into_batches(costs, backend.BUDGET), n_jobs if backend.KIND == "cpu" else 1
    )
    return [result for results in done for result in results]


def _within_memory(function: Callable[[slice], Result], batch: slice) -> list[Result]:
    """Return the results of `function` on a batch, which is halved recursively while memory runs out."""
    # Not a closure in `run`: one that calls itself is a cycle, and keeps the job's arrays until the next collection.
    try:
        return [function(batch)]
    except MemoryError:
        if batch.stop - batch.start == 1:
            raise
    # Outside the handler, whose traceback would keep the failed attempt's arrays alive.
    middle = (batch.start + batch.stop) // 2
    halves = slice(batch.start, middle), slice(middle, batch.stop)
    return [result for half in halves for result in _within_memory(function, half)]
