"""Each query's k nearest so far."""

from dataclasses import dataclass

import cupy
import numpy as np

from ..data import Array, Nearest
from ..search import NeighborArrays
from .launch import THREADS, blocks, c_type, launch


@dataclass(frozen=True, eq=False)
class CountedNearest(Nearest):
    """Heaps with the counters of a scan's lists, which stay on the GPU. They are zero between operations."""

    n_near: Array  # (1,) int64: the pairs that the coarse bounds let through
    n_listed: Array  # (queries,) int64: the rows that may enter each heap


def start_nearest(queries: Array, k: int, n_poses: int, max_distance: float, margin: float) -> Nearest:
    count, width = queries.shape
    nearest = CountedNearest(
        distances=cupy.empty((count, k)),
        keys=cupy.empty((count, k), np.int64),
        margins=cupy.empty(count),
        n_poses=n_poses,
        n_near=cupy.empty(1, np.int64),
        n_listed=cupy.empty(count, np.int64),
    )
    heaps = (nearest.distances, nearest.keys, k, nearest.margins, nearest.n_near, nearest.n_listed)
    given = (queries, width, float(max_distance), float(margin))
    launch("nearest.start_nearest", count, THREADS, *heaps, *given, REAL=c_type(queries))
    return nearest


def keep_nearest(nearest: Nearest, posed: Array, ids: Array, distances: Array) -> None:
    count, k = nearest.keys.shape
    order = cupy.argsort(posed) if count > 1 else cupy.empty(0, np.int64)
    heaps = (nearest.distances, nearest.keys, k, nearest.n_poses)
    launch(
        "nearest.keep_nearest",
        count,
        32,
        *heaps,
        order,
        posed,
        ids,
        distances,
        len(ids),
        REAL=c_type(distances),
    )


def keep_listed(nearest: CountedNearest, distances: Array, keys: Array) -> None:
    """Offer each query the first `nearest.n_listed` entries of its row of both arrays, and clear the counters."""
    count, k = nearest.keys.shape
    lists = (distances, keys, keys.shape[1], nearest.n_listed, nearest.n_near)
    launch(
        "nearest.keep_listed", count, 32, nearest.distances, nearest.keys, k, *lists, REAL=c_type(distances)
    )


def sort_nearest(nearest: Nearest, angles: np.ndarray, mirrors: np.ndarray, found: NeighborArrays) -> None:
    count, k = nearest.keys.shape
    heaps = (nearest.distances, nearest.keys, k, nearest.n_poses, count)
    launch(
        "nearest.sort_nearest",
        blocks(count, 32),
        32,
        *heaps,
        angles,
        mirrors,
        *found,
        REAL=c_type(found.distances),
    )
