"""Scanning a tile of an index's rows for a few queries, in three launches and without waiting for the GPU."""

from typing import Any

import cupy
import numpy as np

from ..data import Array, DistanceFormula, Nearest
from ..search import ScanQueries, ScanRows, Stages
from .bounds import list_near_pairs, threshold_arguments
from .constants import TEAM_BLOCK_THREADS, WARP_SIZE
from .distances import span_arguments
from .launch import FULL_GRID_BLOCKS, count_blocks, launch
from .nearest import CountedNearest, keep_listed


def scan_rows(
    nearest: Nearest, queries: ScanQueries, rows: ScanRows, tile: slice, formulas: Stages[DistanceFormula]
) -> None:
    """Merge a tile of rows into the heaps of a few queries, each row in its best pose."""
    assert isinstance(nearest, CountedNearest)
    coarse_rows = rows.matrices.coarse[tile]
    n_queries = len(nearest.keys)
    n_rows = len(coarse_rows)

    # List the pairs that the coarse bound lets through. Every list has room for all pairs, so the host never needs
    # to know how many passed.
    capacity = n_queries * n_rows
    pairs = cupy.empty((2, capacity), np.int64)
    coarse_queries = queries.matrices.coarse
    list_near_pairs(nearest, coarse_queries, coarse_rows, tile.start, formulas.coarse, pairs, nearest.n_pairs)

    # Prune those by the fine bound, and list each query's remaining rows with their exact distances.
    distances = cupy.empty((n_queries, n_rows), np.float32)
    keys = cupy.empty((n_queries, n_rows), np.int64)
    has_ids = rows.ids is not None
    ids = (rows.ids if has_ids else cupy.empty(0, np.int64), has_ids, rows.first_id)
    lists = (distances, keys, n_rows, nearest.n_listed)
    launch(
        "scan.refine_pairs",
        min(count_blocks(capacity, TEAM_BLOCK_THREADS // WARP_SIZE), FULL_GRID_BLOCKS),
        TEAM_BLOCK_THREADS,
        pairs,
        capacity,
        nearest.n_pairs,
        *_stage_arguments(queries.matrices.fine, rows.matrices.fine, formulas.fine),
        *_stage_arguments(queries.matrices.exact, rows.matrices.exact, formulas.exact),
        queries.min_trusted,
        *ids,
        *threshold_arguments(nearest),
        nearest.n_poses,
        *lists,
        REAL="float",
        CHI2=int(formulas.exact.chi2),
        TEAM=WARP_SIZE,
    )
    keep_listed(nearest, distances, keys)


def _stage_arguments(queries: Array, rows: Array, formula: DistanceFormula) -> tuple[Any, ...]:
    """Return the kernel arguments that make one `Stage` of scan.cu."""
    return queries, rows, rows.shape[1], *span_arguments(formula)
