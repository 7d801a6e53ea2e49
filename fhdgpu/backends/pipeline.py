"""Two steps over a stream of work, one on the host and one on a device, shared between threads to suit it."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import TypeVar

from .driver import map_threads
from .protocol import Backend

Group = TypeVar("Group")
Item = TypeVar("Item")
Result = TypeVar("Result")


def pipeline(
    backend: Backend,
    prepare: Callable[[Group], Iterable[Item]],
    process: Callable[[Iterable[Item]], Iterable[Result]],
    groups: Iterable[Group],
    n_threads: int,
) -> Iterator[Result]:
    """Yield, in order, what `process` makes of the items that `prepare` makes of each group.

    `prepare` runs on the host's threads. `process` uses the backend, and must take any run of consecutive items.
    """
    if backend.THREADED:
        # Each thread takes its group all the way, while the data are in its cache.
        done = map_threads(lambda group: list(process(prepare(group))), groups, n_threads)
        with closing(done):
            yield from itertools.chain.from_iterable(done)
    else:
        # Threads prepare ahead, while this one keeps the GPU busy with large batches.
        prepared = map_threads(lambda group: list(prepare(group)), groups, n_threads)
        with closing(prepared):
            yield from process(itertools.chain.from_iterable(prepared))
