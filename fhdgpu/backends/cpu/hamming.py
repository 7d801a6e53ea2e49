"""Near neighbors among 64-bit codes, by the sorted neighborhood method."""

import numpy as np

from . import simd
from .jit import inline, jit

_WINDOW = 6  # Each code is compared with this many that follow it.


@inline
def hamming_distance(first: int, second: int) -> int:
    """Return the number of bits in which two 64-bit codes differ."""
    return np.int64(simd.count_bits(first ^ second))


@inline
def _update_neighbor(
    neighbors: np.ndarray, distances: np.ndarray, code: int, other: int, distance: int
) -> None:
    """Make `other` the nearest neighbor of `code`, if it is nearer than the one so far."""
    if distance < distances[code]:
        distances[code] = distance
        neighbors[code] = other


@jit
def match_sorted_codes(
    order: np.ndarray,  # (codes,) the index of each code in `sorted_codes`
    sorted_codes: np.ndarray,  # (codes,) uint64
    owners: np.ndarray,  # (codes,) by index; codes of one owner do not match each other
    max_distance: int,
    neighbors: np.ndarray,  # (codes,) by index, updated
    distances: np.ndarray,  # (codes,) by index, updated
) -> None:
    """Update each code's nearest neighbor with the codes that stand near it in one sorted order."""
    for i in range(len(order)):
        for j in range(i + 1, min(i + 1 + _WINDOW, len(order))):
            distance = hamming_distance(sorted_codes[i], sorted_codes[j])
            if distance <= max_distance and owners[order[i]] != owners[order[j]]:
                _update_neighbor(neighbors, distances, order[i], order[j], distance)
                _update_neighbor(neighbors, distances, order[j], order[i], distance)
