"""L1 distances between float32 rows on the CPU.

Vectors that compare by L1 are short, so a table spreads rows, and not columns, over the lanes of a vector. A pair's
terms are therefore summed in order: in float32 within a *chunk* of columns, and the chunks in float64.
"""

import numpy as np

from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import jit
from fhdgpu.runtime.cpu.transposing import transpose_block

from ..terms import Operands, checked_distance

#: The rows of a tile and the columns of a chunk. One chunk of a tile stays in the first-level cache.
_TILE_ROWS = 64
_CHUNK = 64


def fill_l1_table(operands: Operands, table: np.ndarray) -> None:
    """Write the L1 distances between all queries and rows into `table`."""
    totals = simd.aligned_empty(len(table), _TILE_ROWS, np.float64)
    _fill_table(operands, simd.aligned_empty(_CHUNK, _TILE_ROWS, np.float32), totals, table)


@jit
def _fill_table(operands: Operands, chunk: np.ndarray, totals: np.ndarray, table: np.ndarray) -> None:
    """Write the distances into `table`, a tile of rows at a time. `chunk` and `totals` are scratch for one tile."""
    n_queries, n_rows = table.shape
    for first_row in range(0, n_rows, _TILE_ROWS):
        tile_rows = min(n_rows - first_row, _TILE_ROWS)
        for query in range(n_queries):
            simd.store(totals, query * _TILE_ROWS, simd.zeros(np.float64, _TILE_ROWS))
        for span in range(len(operands.weights)):
            for start in range(operands.edges[span], operands.edges[span + 1], _CHUNK):
                n_columns = min(operands.edges[span + 1] - start, _CHUNK)
                transpose_block(operands.rows, first_row, tile_rows, start, n_columns, chunk)
                for query in range(n_queries):
                    values = operands.queries[query, start:]
                    sums = simd.zeros(np.float32, _TILE_ROWS)
                    for column in range(n_columns):
                        sums += simd.absolute(
                            simd.load(chunk, column * _TILE_ROWS, _TILE_ROWS) - values[column]
                        )
                    weighted = simd.cast(sums, np.float64) * operands.weights[span]
                    simd.store(
                        totals,
                        query * _TILE_ROWS,
                        simd.load(totals, query * _TILE_ROWS, _TILE_ROWS) + weighted,
                    )
        for query in range(n_queries):
            out = table[query, first_row:]
            is_finite = True
            for lane in range(tile_rows):
                out[lane] = totals[query, lane]
                is_finite &= totals[query, lane] < np.inf
            for lane in range(0 if is_finite else tile_rows):
                out[lane] = checked_distance(operands, query, first_row + lane, totals[query, lane])


@jit
def gather_l1(operands: Operands, queries: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Write into `out` the distance of each listed pair of a query and a row, with the same bits as in a table."""
    for pair in range(len(out)):
        total = 0.0
        for span in range(len(operands.weights)):
            for start in range(operands.edges[span], operands.edges[span + 1], _CHUNK):
                chunk_sum = np.float32(0)
                for column in range(start, min(operands.edges[span + 1], start + _CHUNK)):
                    chunk_sum += abs(
                        operands.rows[rows[pair], column] - operands.queries[queries[pair], column]
                    )
                total += chunk_sum * operands.weights[span]
        out[pair] = checked_distance(operands, queries[pair], rows[pair], total)
