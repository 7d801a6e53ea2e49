"""Each query's k nearest rows so far, as a binary max-heap: the farthest of them is in column 0."""

import numpy as np

from fhdgpu.distances.ops.pruning import Nearest, Pairs
from fhdgpu.runtime.cpu.jit import inline, jit

from . import NO_KEY, NeighborArrays


def start_nearest(queries: np.ndarray, k: int, n_poses: int, max_distance: float, margin: float) -> Nearest:
    """Return a heap of k empty places for each query. An empty place lies at `max_distance`.

    `margin` times the sum of a query's absolute values is how far rounding may lift a lower bound on its distances.
    """
    shape = (len(queries), k)
    margins = margin * np.abs(queries).sum(axis=1, dtype=np.float64)
    return Nearest(np.full(shape, float(max_distance)), np.full(shape, NO_KEY, np.int64), margins, n_poses)


def keep_nearest(nearest: Nearest, pairs: Pairs, distances: np.ndarray) -> None:
    """Offer the row of each pair, at its distance, to the heap of the pair's posed query."""
    heaps = nearest.distances, nearest.keys, nearest.n_poses
    _offer_all(*heaps, pairs.queries, pairs.rows, distances.astype(np.float64, copy=False))


def sort_nearest(nearest: Nearest, angles: np.ndarray, mirrors: np.ndarray, found: NeighborArrays) -> None:
    """Sort the heaps and write them into `found`. `angles` and `mirrors` describe each pose."""
    order = np.lexsort((nearest.keys, nearest.distances))
    keys = np.take_along_axis(nearest.keys, order, axis=1)
    # A key is id · n_poses + pose. An empty place gets the id −1 and the pose 0.
    ids, poses = np.divmod(np.where(keys == NO_KEY, -nearest.n_poses, keys), nearest.n_poses)
    found.distances[...] = np.where(ids < 0, np.inf, np.take_along_axis(nearest.distances, order, axis=1))
    found.ids[...] = ids
    found.angles[...] = angles[poses]
    found.mirrored[...] = mirrors[poses]


@inline
def _precedes(distance: float, key: int, other_distance: float, other_key: int) -> bool:
    """Return whether one entry comes before another: it is nearer, or equally near with a lower key."""
    return distance < other_distance or (distance == other_distance and key < other_key)


@inline
def _replace_top(distances: np.ndarray, keys: np.ndarray, distance: float, key: int) -> None:
    """Replace the farthest entry of one query's heap, and sift the new entry down."""
    parent = 0
    child = 1
    while child < len(keys):
        if child + 1 < len(keys):
            # Take the farther of the two children.
            child += _precedes(distances[child], keys[child], distances[child + 1], keys[child + 1])
        if not _precedes(distance, key, distances[child], keys[child]):
            break
        distances[parent] = distances[child]
        keys[parent] = keys[child]
        parent = child
        child = 2 * child + 1
    distances[parent] = distance
    keys[parent] = key


@jit
def _offer_all(
    heap_distances: np.ndarray,
    heap_keys: np.ndarray,
    n_poses: int,
    posed: np.ndarray,
    ids: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Put each listed row in its query's heap if it comes before the farthest entry, which is then dropped."""
    for pair in range(len(posed)):
        query = posed[pair] // n_poses
        key = ids[pair] * n_poses + posed[pair] % n_poses
        if _precedes(distances[pair], key, heap_distances[query, 0], heap_keys[query, 0]):
            _replace_top(heap_distances[query], heap_keys[query], distances[pair], key)
