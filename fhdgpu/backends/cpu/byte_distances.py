"""The L1 distance between rows of 192 bytes, by the instruction that sums absolute differences."""

import numpy as np

from . import simd
from .jit import jit, readonly

#: A tile of this many rows stays in the first-level cache while all queries meet it.
_TILE_ROWS = 128


def byte_distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the (len(x), len(y)) int32 L1 distances between all rows of two (n, 192) uint8 matrices."""
    table = np.empty((len(x), len(y)), np.int32)
    _fill_table(readonly(x), readonly(y), table)
    return table


@jit
def _fill_table(queries: np.ndarray, rows: np.ndarray, table: np.ndarray) -> None:
    """Write the L1 distance between each query and row into `table`. A query stays in three vectors of 64 bytes."""
    width = queries.shape[1]
    for first_row in range(0, len(rows), _TILE_ROWS):
        for query in range(len(queries)):
            first_third = simd.load(queries, query * width, 64)
            second_third = simd.load(queries, query * width + 64, 64)
            last_third = simd.load(queries, query * width + 128, 64)
            for row in range(first_row, min(first_row + _TILE_ROWS, len(rows))):
                table[query, np.uintp(row)] = (
                    simd.total_difference(first_third, simd.load(rows, row * width, 64))
                    + simd.total_difference(second_third, simd.load(rows, row * width + 64, 64))
                    + simd.total_difference(last_third, simd.load(rows, row * width + 128, 64))
                )
