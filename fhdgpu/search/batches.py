"""Dividing a search's queries into batches, and the batches among threads."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from ..runtime import Array, Backend, run
from ..runtime.linear_algebra import blas_threads
from .ops.nearest import NeighborArrays, sort_nearest
from .projection import count_variants
from .scan import Request, Scan
from .shortlist import Shortlister

#: With fewer queries than this for each thread, the threads divide the rows instead.
_MIN_QUERIES_PER_THREAD = 8


class QuerySet(NamedTuple):
    """The queries of one search, which are read a batch at a time."""

    read: Callable[[slice], Array]
    size: int
    dtype: Any
    template_array: Any  # the results are arrays of the same library, on the same device
    # If groups are given, a query never finds a row of its own group. Both arrays are int64.
    query_groups: np.ndarray | None = None
    row_groups: np.ndarray | None = None


def fill_nearest(
    backend: Backend,
    request: Request,
    queries: QuerySet,
    shortlister: Shortlister | None,
    shortlist_size: int,
    n_threads: int,
    found: NeighborArrays,
) -> None:
    """Search for the queries in batches, and write each one's nearest rows into `found`.

    The threads take different batches or, if the queries are too few for that, different rows for the same batch.
    """
    comparator = request.comparator
    n_variants = comparator.n_compared_poses if request.axes is None else count_variants(comparator)
    n_batch_threads = n_threads if queries.size >= _MIN_QUERIES_PER_THREAD * n_threads else 1

    def search_batch(batch: slice) -> None:
        groups = None if queries.query_groups is None else backend.to_device(queries.query_groups[batch])
        scan = Scan(backend, request, queries.read(batch), groups)
        if shortlister is None:
            scan.sweep(n_threads // n_batch_threads)
        else:
            shortlister.offer_candidates(scan, shortlist_size)
        results = NeighborArrays(*(array[batch] for array in found))
        sort_nearest(backend, scan.nearest, comparator.angles, comparator.mirrors, results)

    # A scan holds each query in every pose, and its heap. This limits the memory that those take.
    values_per_query = comparator.n_poses * max(comparator.width, 1) + 4 * request.k
    # Sizes count float32 values, and a heap's entry takes four. A batch may hold 16 times the backend's `BUDGET`.
    max_batch_size = max(
        min(16 * backend.BUDGET // values_per_query, backend.SIZES.scan_queries // n_variants), 1
    )
    # Every thread gets the same number of batches, of even sizes.
    n_batches = math.ceil(queries.size / (max_batch_size * n_batch_threads)) * n_batch_threads
    batch_size = math.ceil(queries.size / n_batches)
    # The search has threads of its own, so each of its matrix products gets one.
    with nullcontext() if request.axes is None else blas_threads(1):
        # `run` fills a batch until its costs reach `BUDGET`, so these costs give batches of about `batch_size` queries.
        run(backend, search_batch, np.full(queries.size, backend.BUDGET // batch_size), n_batch_threads)
