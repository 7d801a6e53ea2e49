"""Listing the pairs of a query and a row that the distance between their points does not rule out."""

from collections.abc import Sequence

import cupy
import numpy as np

from fhdgpu.distances.ops.pruning import Nearest, Pairs, threshold_arguments
from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import THREADS, count_blocks, launch
from fhdgpu.runtime.cuda.products import dot_products
from fhdgpu.runtime.cuda.transfers import join, table

from . import HEAD_SLACK, QueryPoints, ScannedRows

#: The rows that one lane takes.
ROWS_PER_LANE = 8


def head_norms(heads: Array, weights: np.ndarray) -> Array:
    """Return the weighted squared length of each head, less what rounding a query's head can add to a bound."""
    sizes = cupy.abs(heads).astype(np.float32)
    return (sizes * (sizes * table(weights[: heads.shape[1]]) - HEAD_SLACK)).sum(axis=1)


def near_pairs(nearest: Nearest, queries: QueryPoints, parts: Sequence[ScannedRows], first_row: int) -> Pairs:
    """Return the pairs of a query and a row whose points are within the query's threshold, without waiting."""
    n_queries = len(nearest.keys)
    heads, tails, norms = map(join, zip(*parts, strict=True))
    # The list has room for all pairs, so the host need not know how many pass.
    listed = cupy.empty((2, n_queries * len(norms)), np.int64)
    pairs = Pairs(listed[0], listed[1], length=cupy.zeros(1, np.int64))
    launch(
        "near_pairs",
        (count_blocks(len(norms), THREADS * ROWS_PER_LANE), n_queries),
        THREADS,
        queries.points,
        len(queries.points) // n_queries,
        queries.weights,
        queries.unit,
        queries.power,
        queries.rounding,
        dot_products(queries.heads, heads.astype(np.float16, copy=False)),
        norms,
        heads.shape[1],
        tails,
        *tails.shape,
        *threshold_arguments(nearest),
        first_row,
        pairs.queries,
        pairs.rows,
        pairs.length,
    )
    return pairs
