"""Each query's k nearest so far, as a heap with the farthest on top."""

import numpy as np

from ..data import NO_KEY, Nearest
from .jit import inline, jit


def keep_nearest(nearest: Nearest, posed: np.ndarray, ids: np.ndarray, distances: np.ndarray) -> None:
    _keep(
        nearest.distances, nearest.keys, nearest.n_poses, posed, ids, distances.astype(np.float64, copy=False)
    )


def sort_nearest(nearest: Nearest, distances: np.ndarray, ids: np.ndarray, poses: np.ndarray) -> None:
    _sort(nearest.distances, nearest.keys)
    found = nearest.keys != NO_KEY
    distances[...] = np.where(found, nearest.distances, np.inf)
    ids[...], poses[...] = np.divmod(np.where(found, nearest.keys, -nearest.n_poses), nearest.n_poses)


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


@jit
def _keep(
    distances: np.ndarray, keys: np.ndarray, n_poses: int, posed: np.ndarray, ids: np.ndarray, new: np.ndarray
) -> None:
    for i in range(len(posed)):
        query, key = posed[i] // n_poses, ids[i] * n_poses + posed[i] % n_poses
        if _precedes(new[i], key, distances[query, 0], keys[query, 0]):
            _replace_top(distances, keys, query, keys.shape[1], new[i], key)


@jit
def _sort(distances: np.ndarray, keys: np.ndarray) -> None:
    for query in range(len(keys)):
        for last in range(keys.shape[1] - 1, 0, -1):
            distance, key = distances[query, last], keys[query, last]
            distances[query, last], keys[query, last] = distances[query, 0], keys[query, 0]
            _replace_top(distances, keys, query, last, distance, key)
