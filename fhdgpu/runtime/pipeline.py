"""A pipeline of two steps, one on the host and one on a device, with the threads that suit that device."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import TypeVar

from .backend import Backend
from .driver import map_threads

Task = TypeVar("Task")
Item = TypeVar("Item")
Result = TypeVar("Result")


def pipeline(
    backend: Backend,
    prepare: Callable[[Task], Iterable[Item]],
    process: Callable[[Iterable[Item]], Iterable[Result]],
    tasks: Iterable[Task],
    n_threads: int,
) -> Iterator[Result]:
    """Yield, in order, what `process` makes of the items that `prepare` makes of each task.

    `prepare` runs on the host's threads. `process` uses the backend, and must take any run of consecutive items.
    """
    if backend.KIND == "cpu":
        # Each thread takes its task all the way, while the data are in its cache.
        done = map_threads(lambda task: list(process(prepare(task))), tasks, n_threads)
        with closing(done):
            yield from itertools.chain.from_iterable(done)
    else:
        # Threads prepare ahead, while this one keeps the GPU busy with large batches.
        prepared = map_threads(lambda task: list(prepare(task)), tasks, n_threads)
        with closing(prepared):
            yield from process(itertools.chain.from_iterable(prepared))
