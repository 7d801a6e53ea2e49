"""Top-k selection: a max-heap of each query's k nearest rows so far."""

from typing import NamedTuple

import numpy as np

from fhdgpu.distances.ops.pruning import Nearest, Pairs
from fhdgpu.runtime import Array, Backend, operation

#: The key of a slot in a heap that no row has taken.
NO_KEY = np.iinfo(np.int64).max


class NeighborArrays(NamedTuple):
    """The result of a search, on the device. Each array is (queries, k), nearest first."""

    distances: Array  # `inf` where no row was found
    ids: Array  # int64; −1 where no row was found
    angles: Array  # float64, in degrees
    mirrored: Array  # bool


@operation
def start_nearest(
    backend: Backend, queries: Array, k: int, n_poses: int, max_distance: float, margin: float
) -> Nearest:
    """Start a search: return an empty max-heap for the k nearest rows of each of the (queries, width) `queries`.

    Each query will be tried in `n_poses` *poses*, which are its rotations and mirror images. Rows beyond
    `max_distance` never enter a heap. `margin` times the sum of a query's absolute values is the rounding error to
    allow for in its lower bounds.
    """


@operation
def keep_nearest(backend: Backend, nearest: Nearest, pairs: Pairs, distances: Array) -> None:
    """Offer candidate rows to the heaps in `nearest`, each of which keeps its query's k nearest.

    Each pair is a posed query and a row's id, at the distance beside it. A query must be offered each id at
    most once. The pairs may have a `length` only if there is a single query.
    """


@operation
def sort_nearest(
    backend: Backend, nearest: Nearest, angles: np.ndarray, mirrors: np.ndarray, found: NeighborArrays
) -> None:
    """End a search: empty the heaps in `nearest` into the (queries, k) arrays of `found`, nearest first.

    `angles` and `mirrors` are (n_poses,): by how many degrees each pose rotates the query, and whether it
    mirrors it. Where fewer than k rows were found, the rest have the id −1 and the distance `inf`.
    """
