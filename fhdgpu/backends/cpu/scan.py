"""The whole search of a tile of rows for a few queries: coarse bounds, then fine bounds, then exact distances."""

from typing import NamedTuple

import numpy as np

from ..data import DistanceFormula, Nearest
from ..search import ScanQueries, ScanRows, Stages
from . import simd
from .jit import inline, inner, jit
from .nearest import Heaps, heaps_of, offer, pruning_threshold
from .terms import Operands, checked_distance, fast_distance, may_be_near, operands_of

#: How many rows pass through one stage before the next stage starts, so that their loads from memory overlap.
_BATCH_ROWS = 256
#: How many rows ahead each stage prefetches. Tuned for one query among a million default descriptors.
_COARSE_ROWS_AHEAD = 16
_FINE_ROWS_AHEAD = 2
_FLOATS_PER_CACHE_LINE = 16
_NO_IDS = np.empty(0, np.int64)


class _Refinement(NamedTuple):
    """What is needed to finish the search of a block's rows once the coarse bound has let them through."""

    fine: Operands  # the fine summaries of the posed queries and of the rows
    exact: Operands  # their vectors
    min_trusted: np.ndarray  # for each posed query
    ids: np.ndarray  # each row's id, or −1 if it is deleted; empty if ids count up from `first_id`
    first_id: int


def scan_rows(
    nearest: Nearest, queries: ScanQueries, rows: ScanRows, tile: slice, formulas: Stages[DistanceFormula]
) -> None:
    """Offer a tile of rows to the heaps of a few queries, each row in its best pose.

    `tile` is a range of the block's rows, and each query's heap in `nearest` holds its k nearest so far. A pose is a
    rotation or mirroring of the query. Two lower bounds, from the coarse and the fine summaries, spare most rows the
    exact distance.
    """
    refinement = _Refinement(
        operands_of(queries.matrices.fine, rows.matrices.fine, formulas.fine),
        operands_of(queries.matrices.exact, rows.matrices.exact, formulas.exact),
        queries.min_trusted,
        _NO_IDS if rows.ids is None else rows.ids,
        rows.first_id,
    )
    _scan(
        heaps_of(nearest),
        operands_of(queries.matrices.coarse, rows.matrices.coarse, formulas.coarse),
        refinement,
        tile.start,
        tile.stop,
        np.empty(_BATCH_ROWS, np.int64),
        np.empty((_BATCH_ROWS, nearest.n_poses)),
    )


@inline
def _prefetch_row(matrix: np.ndarray, row: int) -> None:
    """Start loading a row of a float32 matrix into the cache."""
    width = matrix.shape[1]
    for column in range(0, width, _FLOATS_PER_CACHE_LINE):
        simd.prefetch(matrix, row * width + column)


@inner
def _offer_best_pose(heaps: Heaps, refinement: _Refinement, bounds: np.ndarray, query: int, row: int) -> None:
    """Offer a row to a query's heap, in the first of the poses that give the least exact distance.

    `bounds` has a lower bound for each pose. Poses that it rules out are skipped, and so is a deleted row.
    """
    row_id = refinement.ids[row] if len(refinement.ids) else refinement.first_id + row
    if row_id < 0:
        return
    threshold = pruning_threshold(heaps, query)
    best_pose = -1
    best_distance = np.inf
    for pose in range(heaps.n_poses):
        if not may_be_near(bounds[pose], threshold):
            continue
        posed = query * heaps.n_poses + pose
        # Results are float32, so poses and rows must tie exactly where their float32 distances do.
        distance = float(np.float32(checked_distance(refinement.exact, refinement.min_trusted, posed, row)))
        if best_pose < 0 or distance < best_distance:
            best_pose = pose
            best_distance = distance
    if best_pose >= 0:
        # A heap's key holds both the row's id and the pose.
        offer(heaps, query, best_distance, row_id * heaps.n_poses + best_pose)


@jit
def _scan(
    heaps: Heaps,
    coarse: Operands,
    refinement: _Refinement,
    start: int,
    stop: int,
    candidates: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """Offer the rows from `start` to `stop` to every query's heap, skipping those that a lower bound rules out.

    `candidates` (_BATCH_ROWS,) and `bounds` (_BATCH_ROWS, poses) are scratch space.

    A query's heap holds its k nearest rows so far, and its threshold is about the farthest of their distances.
    `coarse` and `refinement.fine` hold summaries: short forms of the vectors, whose distances are lower bounds. The
    fine ones have a row for each pose (rotation or mirroring) of each query.
    """
    for first in range(start, stop, _BATCH_ROWS):
        for query in range(len(heaps.keys)):
            threshold = pruning_threshold(heaps, query)

            # List the rows that pass the coarse bound. Always writing, and counting only those, avoids a branch.
            n_candidates = 0
            for row in range(first, min(first + _BATCH_ROWS, stop)):
                _prefetch_row(coarse.rows, row + _COARSE_ROWS_AHEAD)
                candidates[n_candidates] = row
                n_candidates += may_be_near(fast_distance(coarse, query, row), threshold)

            # Compute their fine bounds in every pose. These rows are scattered in memory, so ask for them early.
            for place in range(min(_FINE_ROWS_AHEAD, n_candidates)):
                _prefetch_row(refinement.fine.rows, candidates[place])
            n_near = 0
            for place in range(n_candidates):
                if place + _FINE_ROWS_AHEAD < n_candidates:
                    _prefetch_row(refinement.fine.rows, candidates[place + _FINE_ROWS_AHEAD])
                row = candidates[place]
                is_near = False
                for pose in range(heaps.n_poses):
                    bounds[n_near, pose] = fast_distance(refinement.fine, query * heaps.n_poses + pose, row)
                    is_near |= may_be_near(bounds[n_near, pose], threshold)
                candidates[n_near] = row
                n_near += is_near

            for place in range(n_near):
                _offer_best_pose(heaps, refinement, bounds[place], query, candidates[place])
