"""Distances between all rows of two matrices, or between chosen pairs of rows. `terms` explains the two formulas."""

import numpy as np

from ..data import DistanceFormula
from ..search import LARGEST_TRUSTED, MIN_TRUSTED_PER_COLUMN
from .jit import inline, jit
from .terms import Operands, checked_distance, fast_span_to_four, is_trusted, operands_of, plain_distance

#: The size of a tile of queries. It stays in the second-level cache while the rows stream past.
_TILE_BYTES = 400_000


def min_trusted_distances(rows: np.ndarray, chi2: bool) -> np.ndarray:
    """Return, for each row, the least distance from it that the fast formula gets right; inf if it may overflow.

    The fast float32 formula for χ² adds a tiny constant to each denominator, which distorts distances near 0. Results
    below this value are computed again in float64. L1 has no such error, and gets 0.
    """
    width = rows.shape[1]
    if not (chi2 and width):
        return np.zeros(len(rows))
    return np.where(rows.max(axis=1) > LARGEST_TRUSTED, np.inf, width * MIN_TRUSTED_PER_COLUMN)


def distances(x: np.ndarray, min_trusted: np.ndarray, y: np.ndarray, formula: DistanceFormula) -> np.ndarray:
    """Return the (len(x), len(y)) distances between all rows of two matrices, in their float type.

    `min_trusted` has, for each row of `x`, the least distance that the fast float32 formula gets right.
    """
    table = np.empty((len(x), len(y)), x.dtype)
    if x.dtype == np.float32:
        _fill_table_fast(operands_of(x, y, formula), min_trusted, table)
    else:
        _fill_table_plainly(operands_of(x, y, formula), table)
    return table


@inline
def _distances_to_four(
    operands: Operands, query: int, row_offsets: tuple[int, int, int, int]
) -> tuple[float, float, float, float]:
    """Return the fast formula's weighted distances from a query to the four rows that start at these offsets.

    `query` is a row number, and the offsets are positions in the flat memory of `operands.rows`. Span s covers the
    columns from `edges[s]` to `edges[s + 1]`, and its χ² or L1 counts `weights[s]` times.
    """
    queries = operands.queries
    rows = operands.rows
    query_offset = query * queries.shape[1]
    total0 = total1 = total2 = total3 = 0.0
    for span in range(len(operands.weights)):
        start = operands.edges[span]
        stop = operands.edges[span + 1]
        # With a constant for `chi2`, the compiler removes the branch from the innermost loop.
        if operands.chi2:
            sums = fast_span_to_four(queries, query_offset, rows, row_offsets, start, stop, np.bool_(True))
        else:
            sums = fast_span_to_four(queries, query_offset, rows, row_offsets, start, stop, np.bool_(False))
        weight = operands.weights[span]
        total0 += weight * sums[0]
        total1 += weight * sums[1]
        total2 += weight * sums[2]
        total3 += weight * sums[3]
    return total0, total1, total2, total3


@jit
def _fill_table_fast(operands: Operands, min_trusted: np.ndarray, table: np.ndarray) -> None:
    """Write all distances between float32 queries and rows into `table`, taking four rows at a time.

    The fast formula shares one division between two terms of χ². A result that is not finite, or is below the query's
    `min_trusted`, is computed again in float64.
    """
    n_queries, width = operands.queries.shape
    n_rows = len(operands.rows)
    # The queries that stay in the cache together. A value takes 4 bytes, and the 1 allows a width of 0.
    tile_size = max(1, _TILE_BYTES // (4 * width + 1))
    for first_query in range(0, n_queries, tile_size):
        for first_row in range(0, n_rows, 4):
            # If fewer than four rows are left, the last one is repeated, and its extra results are dropped.
            row_offsets = (
                first_row * width,
                min(first_row + 1, n_rows - 1) * width,
                min(first_row + 2, n_rows - 1) * width,
                min(first_row + 3, n_rows - 1) * width,
            )
            for query in range(first_query, min(first_query + tile_size, n_queries)):
                four_distances = _distances_to_four(operands, query, row_offsets)
                for place in range(min(4, n_rows - first_row)):
                    distance = four_distances[place]
                    if not is_trusted(distance, min_trusted[query]):
                        distance = plain_distance(operands, query, first_row + place)
                    table[query, first_row + place] = distance


@jit
def _fill_table_plainly(operands: Operands, table: np.ndarray) -> None:
    """Write all distances between float64 queries and rows into `table`."""
    n_queries, width = operands.queries.shape
    # The queries that stay in the cache together. A value takes 8 bytes, and the 1 allows a width of 0.
    tile_size = max(1, _TILE_BYTES // (8 * width + 1))
    for first_query in range(0, n_queries, tile_size):
        for row in range(len(operands.rows)):
            for query in range(first_query, min(first_query + tile_size, n_queries)):
                table[query, row] = plain_distance(operands, query, row)


def gathered_distances(
    x: np.ndarray,
    min_trusted: np.ndarray,
    y: np.ndarray,
    i: np.ndarray,
    j: np.ndarray,
    formula: DistanceFormula,
) -> np.ndarray:
    """Return the distance from each `x[i]` to its `y[j]`, with the same bits as `distances` gives."""
    out = np.empty(len(i), x.dtype)
    if x.dtype == np.float32:
        _gather_fast(operands_of(x, y, formula), min_trusted, i, j, out)
    else:
        _gather_plainly(operands_of(x, y, formula), i, j, out)
    return out


@jit
def _gather_fast(
    operands: Operands, min_trusted: np.ndarray, queries: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    """Write into `out` the distance of each pair of a float32 query and row, whose numbers are listed.

    `min_trusted` has, for each query, the distance below which float32 is not accurate and float64 is used.
    """
    for pair in range(len(out)):
        out[pair] = checked_distance(operands, min_trusted, queries[pair], rows[pair])


@jit
def _gather_plainly(operands: Operands, queries: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Write into `out` the distance of each pair of a float64 query and row, whose numbers are listed."""
    for pair in range(len(out)):
        out[pair] = plain_distance(operands, queries[pair], rows[pair])
