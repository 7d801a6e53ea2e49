"""Near neighbors among 64-bit codes, by the sorted neighborhood method."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from .jit import inline, jit

_WINDOW = 6  # each code is compared with this many that follow it


@intrinsic
def _count_bits(typing_context: Any, value: Any) -> Any:
    return value(value), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@inline
def hamming_distance(first: int, second: int) -> int:
    return np.int64(_count_bits(first ^ second))


@inline
def _offer(neighbors: np.ndarray, distances: np.ndarray, code: int, other: int, distance: int) -> None:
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
                _offer(neighbors, distances, order[i], order[j], distance)
                _offer(neighbors, distances, order[j], order[i], distance)
