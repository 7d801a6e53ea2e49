"""Top-k selection: a heap of each query's k nearest rows so far."""

from typing import Any

import cupy
import numpy as np

from fhdgpu.distances.ops.pruning import Nearest, Pairs, pair_arguments
from fhdgpu.runtime import Array
from fhdgpu.runtime.cuda.launch import THREADS, WARP_SIZE, c_type, count_blocks, launch

from . import NeighborArrays


def _heap_arguments(nearest: Nearest) -> tuple[Any, ...]:
    """Return the first three arguments of each of these kernels: the heaps' distances, their keys, and k."""
    return nearest.distances, nearest.keys, nearest.keys.shape[1]


def start_nearest(queries: Array, k: int, n_poses: int, max_distance: float, margin: float) -> Nearest:
    """Return an empty heap of k slots for each query, whose margin is `margin` times the query's sum."""
    n_queries, width = queries.shape
    shape = (n_queries, k)
    nearest = Nearest(cupy.empty(shape), cupy.empty(shape, np.int64), cupy.empty(n_queries), n_poses)
    outputs = (*_heap_arguments(nearest), nearest.margins)
    inputs = (queries, width, float(max_distance), float(margin))
    launch("start_nearest", n_queries, THREADS, *outputs, *inputs, REAL=c_type(queries))
    return nearest


def keep_nearest(nearest: Nearest, pairs: Pairs, distances: Array) -> None:
    """Offer the row of each pair, at its distance, to the heap of the pair's posed query."""
    n_queries = len(nearest.keys)
    order = cupy.argsort(pairs.queries) if n_queries > 1 else cupy.empty(0, np.int64)
    arguments = (*_heap_arguments(nearest), nearest.n_poses, order, *pair_arguments(pairs), distances)
    launch("keep_nearest", n_queries, WARP_SIZE, *arguments, REAL=c_type(distances))


def sort_nearest(nearest: Nearest, angles: np.ndarray, mirrors: np.ndarray, found: NeighborArrays) -> None:
    """Empty the heaps into `found`, nearest first, given each pose's angle and whether it is mirrored."""
    n_queries = len(nearest.keys)
    n_blocks = count_blocks(n_queries, WARP_SIZE)
    arguments = (*_heap_arguments(nearest), nearest.n_poses, n_queries, angles, mirrors, *found)
    launch("sort_nearest", n_blocks, WARP_SIZE, *arguments, REAL=c_type(found.distances))
