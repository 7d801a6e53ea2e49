"""Each query's k nearest rows so far, as a binary max-heap: the farthest of them is in column 0."""

from typing import NamedTuple

import numpy as np

from fhdgpu.distances.ops.pruning import Nearest, Pairs
from fhdgpu.runtime.cpu.jit import inline, jit

from . import NO_KEY, NeighborArrays


class Heaps(NamedTuple):
    """The heaps of `Nearest`, in the form that the compiled loops take."""

    distances: np.ndarray  # (queries, k) float64
    keys: np.ndarray  # (queries, k) int64: id · n_poses + pose
    n_poses: int


def heaps_of(nearest: Nearest) -> Heaps:
    """Return the heaps for a compiled loop, which updates them in place."""
    return Heaps(nearest.distances, nearest.keys, nearest.n_poses)


def start_nearest(queries: np.ndarray, k: int, n_poses: int, max_distance: float, margin: float) -> Nearest:
    """Return a heap of k empty places for each query. An empty place lies at `max_distance`.

    `margin` times the sum of a query's absolute values is how far rounding may lift a lower bound on its distances.
    """
    shape = (len(queries), k)
    margins = margin * np.abs(queries).sum(axis=1, dtype=np.float64)
    return Nearest(np.full(shape, float(max_distance)), np.full(shape, NO_KEY, np.int64), margins, n_poses)


def keep_nearest(nearest: Nearest, pairs: Pairs, distances: np.ndarray) -> None:
    """Offer the row of each pair, at its distance, to the heap of the pair's posed query."""
    _offer_all(heaps_of(nearest), pairs.queries, pairs.rows, distances.astype(np.float64, copy=False))


def sort_nearest(nearest: Nearest, angles: np.ndarray, mirrors: np.ndarray, found: NeighborArrays) -> None:
    """Sort the heaps and write them into `found`. `angles` and `mirrors` describe each pose."""
    _heapsort(heaps_of(nearest))
    # A key is id · n_poses + pose.
    is_taken = nearest.keys != NO_KEY
    # An empty place gets the id −1 and the pose 0.
    ids, poses = np.divmod(np.where(is_taken, nearest.keys, -nearest.n_poses), nearest.n_poses)
    found.distances[...] = np.where(is_taken, nearest.distances, np.inf)
    found.ids[...] = ids
    found.angles[...] = angles[poses]
    found.mirrored[...] = mirrors[poses]


@inline
def _precedes(distance: float, key: int, other_distance: float, other_key: int) -> bool:
    """Return whether one entry comes before another: it is nearer, or equally near with a lower key."""
    return distance < other_distance or (distance == other_distance and key < other_key)


@inline
def _replace_top(heaps: Heaps, query: int, size: int, distance: float, key: int) -> None:
    """Replace the farthest entry among the first `size` of a query's heap, and sift the new entry down."""
    distances = heaps.distances
    keys = heaps.keys
    parent = 0
    child = 1
    while child < size:
        if child + 1 < size:
            # Take the farther of the two children.
            child += _precedes(
                distances[query, child],
                keys[query, child],
                distances[query, child + 1],
                keys[query, child + 1],
            )
        if not _precedes(distance, key, distances[query, child], keys[query, child]):
            break
        distances[query, parent] = distances[query, child]
        keys[query, parent] = keys[query, child]
        parent = child
        child = 2 * child + 1
    distances[query, parent] = distance
    keys[query, parent] = key


@jit
def _offer_all(heaps: Heaps, posed: np.ndarray, ids: np.ndarray, distances: np.ndarray) -> None:
    """Put each listed row in its query's heap if it comes before the farthest entry, which is then dropped."""
    for pair in range(len(posed)):
        query = posed[pair] // heaps.n_poses
        key = ids[pair] * heaps.n_poses + posed[pair] % heaps.n_poses
        if _precedes(distances[pair], key, heaps.distances[query, 0], heaps.keys[query, 0]):
            _replace_top(heaps, query, heaps.keys.shape[1], distances[pair], key)


@jit
def _heapsort(heaps: Heaps) -> None:
    """Sort each heap in place, nearest first, by moving its top to the end again and again."""
    n_queries, k = heaps.keys.shape
    for query in range(n_queries):
        for last in range(k - 1, 0, -1):
            displaced_distance = heaps.distances[query, last]
            displaced_key = heaps.keys[query, last]
            heaps.distances[query, last] = heaps.distances[query, 0]
            heaps.keys[query, last] = heaps.keys[query, 0]
            _replace_top(heaps, query, last, displaced_distance, displaced_key)
