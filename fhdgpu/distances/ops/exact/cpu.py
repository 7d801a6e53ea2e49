"""Distances between all rows of two matrices, or between chosen pairs of rows.

`distances/ops/__init__.py` describes the three formulas, and which of them a pair gets.
"""

import numpy as np

from fhdgpu.runtime.cpu.jit import inline, jit

from .. import DistanceFormula, Measure
from ..pruning import Nearest, Pairs
from ..terms import (
    Operands,
    checked_distance,
    direct_distance,
    fast_sums_to_four,
    has_fast_formula,
    is_trusted,
    operands_of,
)
from .l1 import fill_l1_table, gather_l1
from .reciprocals import Reciprocals, distances_to_two, empty_reciprocals, fill_reciprocals, least_trusted

#: The sizes of a tile of queries and of a tile of rows. The rows stay in the second-level cache while the queries pass.
_QUERY_TILE_BYTES = 1 << 21
_ROW_TILE_BYTES = 1 << 18
#: The reciprocal formula is sure to refuse a pair whose direct distance is under this fraction of `least_trusted`.
_SURELY_NEAR = 0.999
#: A bit for each of four queries.
_ALL_FOUR = 0b1111


def distances(x: np.ndarray, y: np.ndarray, formula: DistanceFormula) -> np.ndarray:
    """Return the (len(x), len(y)) distances between all rows of two matrices, in their float type."""
    table = np.empty((len(x), len(y)), x.dtype)
    row_bytes = x.itemsize * max(formula.edges[-1] - formula.edges[0], 256)
    n_queries = max(min(_QUERY_TILE_BYTES // row_bytes, len(x)), 1)
    n_rows = max(min(_ROW_TILE_BYTES // row_bytes, len(y)), 1)
    for first in range(0, len(x), n_queries):
        tile = slice(first, first + n_queries)
        operands = operands_of(x[tile], y, formula)
        if formula.chi2 and x.dtype == np.float32:
            queries = empty_reciprocals(n_queries, formula)
            _fill_table(operands, queries, empty_reciprocals(n_rows, formula), table[tile])
        elif formula.measure == Measure.L1 and x.dtype == np.float32:
            fill_l1_table(operands, table[tile])
        else:
            _fill_table_directly(operands, n_rows, table[tile])
    return table


def gathered_distances(
    x: np.ndarray, y: np.ndarray, pairs: Pairs, formula: DistanceFormula, nearest: Nearest
) -> np.ndarray:
    """Return the distance of each pair of rows of `x` and `y`. Those that can enter a heap equal `distances`."""
    out = np.empty(len(pairs.rows), x.dtype)
    operands = operands_of(x, y, formula)
    gather = gather_l1 if formula.measure == Measure.L1 and x.dtype == np.float32 else _gather_directly
    gather(operands, pairs.queries, pairs.rows, out)
    if formula.chi2 and x.dtype == np.float32:
        n_poses = len(x) // len(nearest.keys)
        may_enter = np.flatnonzero(out <= nearest.thresholds[pairs.queries // n_poses])
        if len(may_enter):
            scratch = empty_reciprocals(2, formula)
            _replace_by_reciprocals(operands, pairs.queries, pairs.rows, may_enter, scratch, out)
    return out


@jit
def _fill_table_directly(operands: Operands, tile_size: int, table: np.ndarray) -> None:
    """Write all distances into `table` by the direct formulas, a tile of rows at a time."""
    n_queries, n_rows = table.shape
    n_in_fours = n_queries // 4 * 4 if has_fast_formula(operands) else 0
    for first_row in range(0, n_rows, tile_size):
        stop = min(first_row + tile_size, n_rows)
        for first in range(0, n_in_fours, 4):
            for row in range(first_row, stop):
                fast = fast_sums_to_four(operands, (first, first + 1, first + 2, first + 3), row)
                for place in range(4):
                    table[first + place, row] = checked_distance(operands, first + place, row, fast[place])
        for query in range(n_in_fours, n_queries):
            for row in range(first_row, stop):
                table[query, row] = direct_distance(operands, query, row)


@jit
def _fill_table(operands: Operands, queries: Reciprocals, rows: Reciprocals, table: np.ndarray) -> None:
    """Write χ² between all float32 queries and rows into `table`. `rows` has room for one tile of them."""
    n_queries, n_rows = table.shape
    tile_size = len(rows.totals)
    for query in range(n_queries):
        fill_reciprocals(operands, operands.queries, query, queries, query)
    for first_row in range(0, n_rows, tile_size):
        n_slots = min(tile_size, n_rows - first_row)
        for slot in range(n_slots):
            fill_reciprocals(operands, operands.rows, first_row + slot, rows, slot)
        for first in range(0, n_queries, 4):
            # If fewer than four queries are left, the last one is repeated.
            last = n_queries - 1
            four = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
            expects_near = False
            for slot in range(n_slots):
                expects_near = _fill_four(
                    operands, queries, four, rows, slot, first_row + slot, expects_near, table
                )


@inline
def _fill_four(
    operands: Operands,
    queries: Reciprocals,
    four: tuple[int, int, int, int],
    rows: Reciprocals,
    slot: int,
    row: int,
    expects_near: bool,
    table: np.ndarray,
) -> bool:
    """Write the distances from four queries to one row, and return whether the next row is likely to be near them.

    The row's reciprocals are in the given slot of `rows`. If the caller `expects_near` pairs, which the reciprocal
    formula refuses, the direct formulas go first, and may spare it. That changes no result.
    """
    trusted = 0 if expects_near else _try_reciprocals(operands, queries, four, rows, slot, row, table)
    if trusted == _ALL_FOUR:
        return False
    fast = fast_sums_to_four(operands, four, row)
    n_surely_near = 0
    for place in range(4):
        if trusted >> place & 1:
            continue
        query = np.uintp(four[place])
        table[query, row] = checked_distance(operands, four[place], row, fast[place])
        limit = least_trusted(operands, queries.totals[query], rows.totals[slot])
        n_surely_near += table[query, row] < _SURELY_NEAR * limit
    if expects_near and n_surely_near < 4:
        trusted = _try_reciprocals(operands, queries, four, rows, slot, row, table)
    return trusted == 0


@inline
def _try_reciprocals(
    operands: Operands,
    queries: Reciprocals,
    four: tuple[int, int, int, int],
    rows: Reciprocals,
    slot: int,
    row: int,
    table: np.ndarray,
) -> int:
    """Write four queries' distances to a row where the reciprocal formula is right, and return a bit for each such."""
    trusted = 0
    for place in range(0, 4, 2):
        two = four[place], four[place + 1]
        two_distances = distances_to_two(operands, rows, slot, queries, two)
        for which in range(2):
            query = np.uintp(two[which])
            if is_trusted(
                two_distances[which], least_trusted(operands, queries.totals[query], rows.totals[slot])
            ):
                table[query, np.uintp(row)] = two_distances[which]
                trusted |= 1 << (place + which)
    return trusted


@jit
def _gather_directly(operands: Operands, queries: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Write into `out` the direct distance of each pair of a query and a row, whose numbers are listed."""
    for pair in range(len(out)):
        out[pair] = direct_distance(operands, queries[pair], rows[pair])


@jit
def _replace_by_reciprocals(
    operands: Operands,
    queries: np.ndarray,
    rows: np.ndarray,
    chosen: np.ndarray,
    scratch: Reciprocals,
    out: np.ndarray,
) -> None:
    """Replace the direct distances of the `chosen` pairs in `out` by the reciprocal formula's, where it is trusted."""
    for pair in chosen:
        fill_reciprocals(operands, operands.rows, rows[pair], scratch, np.int64(0))
        fill_reciprocals(operands, operands.queries, queries[pair], scratch, np.int64(1))
        distance, _ = distances_to_two(operands, scratch, np.int64(0), scratch, (np.int64(1), np.int64(1)))
        if is_trusted(distance, least_trusted(operands, scratch.totals[1], scratch.totals[0])):
            out[pair] = distance
