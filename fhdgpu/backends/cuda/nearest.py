"""Top-k selection: a heap of each query's k nearest rows so far."""

from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np

from ..data import Array, Nearest
from ..search import NeighborArrays
from .constants import WARP_SIZE
from .launch import THREADS, c_type, count_blocks, launch


@dataclass(frozen=True, eq=False)
class CountedNearest(Nearest):
    """This adds to the heaps the counters of a scan's lists. They stay on the GPU, and are zero between operations."""

    n_pairs: Array  # (1,) int64: the pairs of a query and a row that the coarse bound lets through
    n_listed: Array  # (queries,) int64: the rows that may enter each heap


def _heap_arguments(nearest: Nearest) -> tuple[Any, ...]:
    """Return the first three arguments of every kernel in nearest.cu: the heaps' distances, their keys, and k."""
    return nearest.distances, nearest.keys, nearest.keys.shape[1]


def start_nearest(queries: Array, k: int, n_poses: int, max_distance: float, margin: float) -> Nearest:
    """Return an empty heap of k slots for each query, whose margin is `margin` times the query's sum."""
    n_queries, width = queries.shape
    nearest = CountedNearest(
        distances=cupy.empty((n_queries, k)),
        keys=cupy.empty((n_queries, k), np.int64),
        margins=cupy.empty(n_queries),
        n_poses=n_poses,
        n_pairs=cupy.empty(1, np.int64),
        n_listed=cupy.empty(n_queries, np.int64),
    )
    outputs = (*_heap_arguments(nearest), nearest.margins, nearest.n_pairs, nearest.n_listed)
    inputs = (queries, width, float(max_distance), float(margin))
    launch("nearest.start_nearest", n_queries, THREADS, *outputs, *inputs, REAL=c_type(queries))
    return nearest


def keep_nearest(nearest: Nearest, posed: Array, ids: Array, distances: Array) -> None:
    """Merge candidates into the heaps. Each is a posed query's number, a row's id, and their distance."""
    n_queries = len(nearest.keys)
    order = cupy.argsort(posed) if n_queries > 1 else cupy.empty(0, np.int64)
    arguments = (*_heap_arguments(nearest), nearest.n_poses, order, posed, ids, distances, len(ids))
    launch("nearest.keep_nearest", n_queries, WARP_SIZE, *arguments, REAL=c_type(distances))


def keep_listed(nearest: CountedNearest, distances: Array, keys: Array) -> None:
    """Merge into each heap the first `nearest.n_listed` entries of its row of both arrays, and clear the counters."""
    n_queries, capacity = keys.shape
    arguments = (*_heap_arguments(nearest), distances, keys, capacity, nearest.n_listed, nearest.n_pairs)
    launch("nearest.keep_listed", n_queries, WARP_SIZE, *arguments, REAL=c_type(distances))


def sort_nearest(nearest: Nearest, angles: np.ndarray, mirrors: np.ndarray, found: NeighborArrays) -> None:
    """Empty the heaps into `found`, nearest first, given each pose's angle and whether it is mirrored."""
    n_queries = len(nearest.keys)
    n_blocks = count_blocks(n_queries, WARP_SIZE)
    arguments = (*_heap_arguments(nearest), nearest.n_poses, n_queries, angles, mirrors, *found)
    launch("nearest.sort_nearest", n_blocks, WARP_SIZE, *arguments, REAL=c_type(found.distances))
