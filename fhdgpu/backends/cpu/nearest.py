"""Each query's k nearest so far, as a heap with the farthest on top."""

import numpy as np

from ..data import NO_KEY, Nearest
from ..search import NeighborArrays
from .jit import inline, jit


def start_nearest(queries: np.ndarray, k: int, n_poses: int, max_distance: float, margin: float) -> Nearest:
    shape = (len(queries), k)
    margins = margin * queries.sum(axis=1, dtype=np.float64)
    return Nearest(np.full(shape, float(max_distance)), np.full(shape, NO_KEY, np.int64), margins, n_poses)


def keep_nearest(nearest: Nearest, posed: np.ndarray, ids: np.ndarray, distances: np.ndarray) -> None:
    _keep(
        nearest.distances, nearest.keys, nearest.n_poses, posed, ids, distances.astype(np.float64, copy=False)
    )


def sort_nearest(nearest: Nearest, angles: np.ndarray, mirrors: np.ndarray, found: NeighborArrays) -> None:
    _sort(nearest.distances, nearest.keys)
    taken = nearest.keys != NO_KEY
    ids, poses = np.divmod(np.where(taken, nearest.keys, -nearest.n_poses), nearest.n_poses)
    found.distances[...] = np.where(taken, nearest.distances, np.inf)
    found.ids[...] = ids
    found.angles[...] = angles[poses]
    found.mirrored[...] = mirrors[poses]


@inline
def _precedes(distance: float, key: int, other: float, other_key: int) -> bool:
    return distance < other or (distance == other and key < other_key)


@inline
def _replace_top(
    distances: np.ndarray, keys: np.ndarray, query: int, size: int, distance: float, key: int
) -> None:
    at, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += _precedes(
                distances[query, child],
                keys[query, child],
                distances[query, child + 1],
                keys[query, child + 1],
            )
        if not _precedes(distance, key, distances[query, child], keys[query, child]):
            break
        distances[query, at], keys[query, at] = distances[query, child], keys[query, child]
        at, child = child, 2 * child + 1
    distances[query, at], keys[query, at] = distance, key


@inline
def offer(distances: np.ndarray, keys: np.ndarray, query: int, distance: float, key: int) -> None:
    """Put a row in a query's heap if it precedes the farthest there."""
    if _precedes(distance, key, distances[query, 0], keys[query, 0]):
        _replace_top(distances, keys, query, keys.shape[1], distance, key)


@jit
def _keep(
    distances: np.ndarray, keys: np.ndarray, n_poses: int, posed: np.ndarray, ids: np.ndarray, new: np.ndarray
) -> None:
    for i in range(len(posed)):
        query, key = posed[i] // n_poses, ids[i] * n_poses + posed[i] % n_poses
        offer(distances, keys, query, new[i], key)


@jit
def _sort(distances: np.ndarray, keys: np.ndarray) -> None:
    for query in range(len(keys)):
        for last in range(keys.shape[1] - 1, 0, -1):
            distance, key = distances[query, last], keys[query, last]
            distances[query, last], keys[query, last] = distances[query, 0], keys[query, 0]
            _replace_top(distances, keys, query, last, distance, key)
