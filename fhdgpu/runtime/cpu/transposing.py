"""Transposing a block of a matrix within a compiled loop, so that a vector spans its rows."""

import numpy as np

from . import simd
from .jit import inner


@inner
def transpose_block(
    matrix: np.ndarray, first_row: int, n_rows: int, first_column: int, n_columns: int, out: np.ndarray
) -> None:
    """Copy a block of a C-ordered matrix into the top left corner of `out`, with its rows as columns."""
    width = matrix.shape[1]
    if n_rows < 8 or n_columns < 8:
        for row in range(n_rows):
            for column in range(n_columns):
                out[column, row] = matrix[first_row + row, first_column + column]
        return
    # The last square of 8 × 8 along each axis is moved back, so that it overlaps the one before.
    for next_row in range(0, n_rows, 8):
        row = min(next_row, n_rows - 8)
        for next_column in range(0, n_columns, 8):
            column = min(next_column, n_columns - 8)
            square = simd.load_transposed(matrix, (first_row + row) * width + first_column + column, width)
            simd.store_rows(out, column * out.shape[1] + row, out.shape[1], square)
