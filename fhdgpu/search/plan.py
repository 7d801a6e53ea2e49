"""Dividing a search among threads: by queries if there are many, and otherwise by rows."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from ..backends import Array, Backend, NeighborArrays, map_threads, offsets_of, run
from ..backends.linear_algebra import blas_threads
from ..distances import Comparator
from .blocks import NumberedBlock
from .scan import Request, Scan

#: A function that offers some rows to a scan. The sweeps of one search cover different rows.
Sweep = Callable[[Scan], None]


class QuerySet(NamedTuple):
    """The queries of one search, which are read a batch at a time."""

    read: Callable[[slice], Array]
    size: int
    dtype: Any
    template_array: Any  # the results are arrays of the same library, on the same device
    # If groups are given, a query never finds a row of its own group. Both arrays are int64.
    query_groups: np.ndarray | None = None
    row_groups: np.ndarray | None = None


class Plan(NamedTuple):
    """How one search is carried out."""

    request: Request
    sweeps: list[Sweep]
    uses_blas: bool  # whether the sweeps multiply matrices

    def run(self, backend: Backend, queries: QuerySet, n_threads: int, found: NeighborArrays) -> None:
        """Write the queries' nearest rows into `found`."""

        def start_scan(batch: slice) -> Scan:
            groups = None if queries.query_groups is None else backend.to_device(queries.query_groups[batch])
            return Scan(backend, self.request, queries.read(batch), groups)

        # The search has threads of its own, so each of its matrix products gets one.
        with blas_threads(1) if self.uses_blas else nullcontext():
            _fill_nearest(backend, self.request.comparator, start_scan, self.sweeps, n_threads, found)


def exact_sweeps(blocks: Sequence[NumberedBlock], count: int) -> list[Sweep]:
    """Return `count` sweeps that each scan an equal fraction of the blocks' rows.

    A sweep is a function that offers its rows to a `Scan`, the state of the search for a batch of queries.
    """
    block_starts = offsets_of([len(block.vectors) for block in blocks]).tolist()
    cuts = [block_starts[-1] * number // count for number in range(count + 1)]
    sweeps: list[Sweep] = []
    for start, stop in itertools.pairwise(cuts):
        ranges = [
            (block, slice(max(start - block_start, 0), min(stop - block_start, len(block.vectors))))
            for block, block_start in zip(blocks, block_starts, strict=False)
            if start < block_start + len(block.vectors) and block_start < stop
        ]
        sweeps.append(functools.partial(Scan.sweep, ranges=ranges))
    return sweeps


def _fill_nearest(
    backend: Backend,
    comparator: Comparator,
    start_scan: Callable[[slice], Scan],
    sweeps: Sequence[Sweep],
    n_threads: int,
    found: NeighborArrays,
) -> None:
    """Search for the queries in batches, and write each one's nearest rows into `found`.

    `start_scan` returns a new scan for a slice of the queries. With one sweep, the threads take different batches.
    With several, they take different sweeps for the same batch, whose results are then merged.
    """
    n_queries, k = found.ids.shape

    def search_batch(batch: slice) -> None:
        def run_sweep(sweep: Sweep) -> Scan:
            scan = start_scan(batch)
            sweep(scan)
            return scan

        merged, *others = map_threads(run_sweep, sweeps, n_threads)
        for other in others:
            merged.absorb(other)
        results = NeighborArrays(*(array[batch] for array in found))
        backend.sort_nearest(merged.nearest, comparator.angles, comparator.mirrors, results)

    # A scan holds each query in every pose, and its heap. This limits the memory that those take.
    values_per_query = comparator.n_poses * max(comparator.width, 1) + 4 * k
    # Sizes count float32 values, and a heap's entry takes four. A batch may hold 16 times the backend's `BUDGET`.
    max_batch_size = min(max(16 * backend.BUDGET // values_per_query, 1), backend.SIZES.scan_queries)
    # Every thread gets the same number of batches, of even sizes.
    n_batch_threads = n_threads if len(sweeps) == 1 else 1
    n_batches = math.ceil(n_queries / (max_batch_size * n_batch_threads)) * n_batch_threads
    batch_size = math.ceil(n_queries / n_batches)
    # `run` fills a batch until its costs reach `BUDGET`, so these costs give batches of about `batch_size` queries.
    run(backend, search_batch, np.full(n_queries, backend.BUDGET // batch_size), n_batch_threads)
