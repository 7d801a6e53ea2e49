"""Lower bounds on distances: merging columns into summaries, and listing the pairs whose summaries are near."""

import functools

import numpy as np

from ..data import DistanceFormula, Nearest
from ..search import sort_runs
from . import simd
from .distances import gathered_distances
from .jit import inline, jit, readonly
from .terms import Operands, fast_distance, may_be_near, operands_of, step_terms

#: How many rows are merged at once, one in each lane of a vector.
_MERGED_ROWS = 8
#: Longer runs are sorted faster by NumPy than by a sorting network.
_MAX_NETWORK_LENGTH = 64
#: The rows in a transposed tile: four vectors of 16 lanes meet each query.
_TILE_ROWS = 64
#: Fewer queries than this do not repay transposing the rows.
_MIN_TILED_QUERIES = 6


def merge_columns(
    rows: np.ndarray, columns: np.ndarray, starts: np.ndarray, sorted_runs: tuple[int, int] = (0, 0)
) -> np.ndarray:
    """Return a float32 matrix whose column g is the sum of each row's `columns[starts[g] : starts[g + 1]]`.

    `sorted_runs` is a count and a length. That many leading runs of columns are first sorted within each row.
    """
    n_runs, length = sorted_runs
    if n_runs and length > _MAX_NETWORK_LENGTH:
        return merge_columns(sort_runs(rows, n_runs, length), columns, starts)
    merged = np.empty((len(rows), len(starts) - 1), np.float32)
    tile = np.empty((rows.shape[1], _MERGED_ROWS), rows.dtype)
    sums = np.empty((merged.shape[1], _MERGED_ROWS))
    exchanges = _sorting_network(n_runs, length)
    _merge(
        readonly(np.ascontiguousarray(rows)),
        exchanges,
        readonly(columns),
        readonly(starts),
        tile,
        sums,
        merged,
    )
    return merged


@functools.lru_cache(maxsize=16)
def _sorting_network(n_runs: int, length: int) -> np.ndarray:
    """Return (exchanges, 2) columns that sort consecutive runs, if each pair in turn is put in increasing order.

    This is Batcher's odd-even merge sort. One run is finished before the next starts, while it is in the cache.
    """
    pairs = []
    n_sorted = 1  # blocks of this many columns are in order, and are now merged two by two
    while n_runs and n_sorted < length:
        gap = n_sorted
        while gap:
            for first in range(gap % n_sorted, length - gap, 2 * gap):
                for low in range(first, min(first + gap, length - gap)):
                    if low // (2 * n_sorted) == (low + gap) // (2 * n_sorted):
                        pairs.append((low, low + gap))
            gap //= 2
        n_sorted *= 2
    run_starts = length * np.arange(n_runs)
    return (np.array(pairs, np.int64).reshape(-1, 2) + run_starts[:, None, None]).reshape(-1, 2)


@jit
def _merge(
    rows: np.ndarray,
    exchanges: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    tile: np.ndarray,
    sums: np.ndarray,
    merged: np.ndarray,
) -> None:
    """Apply a sorting network to each row, and write the sums of its groups of columns into `merged`.

    `tile` (width, _MERGED_ROWS) and the float64 `sums` (groups, _MERGED_ROWS) are scratch space.

    `exchanges` is (n, 2): pairs of columns that are put in increasing order, one pair after the other. Group g is the
    columns `columns[starts[g] : starts[g + 1]]`. `rows` itself is not changed.
    """
    n_rows, width = rows.shape
    n_groups = merged.shape[1]
    for first in range(0, n_rows, _MERGED_ROWS):
        # Transpose some rows, so that one vector holds a column. The last row fills any lanes that are left.
        n_in_blocks = width - width % _MERGED_ROWS if first + _MERGED_ROWS <= n_rows else 0
        for column in range(0, n_in_blocks, _MERGED_ROWS):
            simd.store(tile, column * _MERGED_ROWS, simd.load_transposed(rows, first * width + column, width))
        for column in range(n_in_blocks, width):
            for lane in range(_MERGED_ROWS):
                tile[np.uintp(column), lane] = rows[np.uintp(min(first + lane, n_rows - 1)), np.uintp(column)]

        for exchange in range(len(exchanges)):
            low_offset = exchanges[exchange, 0] * _MERGED_ROWS
            high_offset = exchanges[exchange, 1] * _MERGED_ROWS
            low = simd.load(tile, low_offset, _MERGED_ROWS)
            high = simd.load(tile, high_offset, _MERGED_ROWS)
            simd.store(tile, low_offset, simd.minimum(low, high))
            simd.store(tile, high_offset, simd.maximum(low, high))

        for group in range(n_groups):
            total = simd.zeros(np.float64, _MERGED_ROWS)
            for member in range(starts[group], starts[group + 1]):
                values = simd.load(tile, columns[np.uintp(member)] * _MERGED_ROWS, _MERGED_ROWS)
                total += simd.cast(values, np.float64)
            simd.store(sums, group * _MERGED_ROWS, total)

        for lane in range(min(_MERGED_ROWS, n_rows - first)):
            for group in range(n_groups):
                merged[np.uintp(first + lane), group] = sums[group, lane]


def near_pairs(
    nearest: Nearest, x: np.ndarray, y: np.ndarray, first: int, formula: DistanceFormula
) -> tuple[np.ndarray, np.ndarray]:
    """Return each i and `first` + j for which the summaries `x[i]` and `y[j]` do not rule the row out for query i.

    Summaries are short forms of vectors, whose distance is a lower bound. It rules a row out if it is over the
    query's k-th distance so far, which `nearest` holds. `first` is the row number of `y[0]`.
    """
    pairs = np.empty((2, len(x) * len(y)), np.int64)  # only the pages that are written take memory
    tile = np.zeros((x.shape[1], _TILE_ROWS), np.float32)
    count = _list_near_pairs(operands_of(x, y, formula), _thresholds(nearest), tile, pairs)
    queries, rows = pairs[:, :count]
    return queries, rows + first


def near_among(
    nearest: Nearest, x: np.ndarray, y: np.ndarray, posed: np.ndarray, j: np.ndarray, formula: DistanceFormula
) -> np.ndarray:
    """Return the positions of the listed pairs whose summaries `x[posed]` and `y[j]` do not rule the row out.

    Summaries are short forms of vectors, whose distance is a lower bound. It rules a row out if it is over the
    query's k-th distance so far, which `nearest` holds. `posed` counts query · n_poses + pose.
    """
    # With a least trusted distance of 0, small bounds are not computed again in float64.
    bounds = gathered_distances(x, np.zeros(len(x)), y, posed, j, formula)
    thresholds = _thresholds(nearest).repeat(nearest.n_poses)[posed]
    is_ruled_out = (bounds > thresholds) & (bounds < np.inf)  # a bound that overflowed proves nothing
    return np.flatnonzero(~is_ruled_out)


def _thresholds(nearest: Nearest) -> np.ndarray:
    """Return each query's pruning threshold as float32."""
    with np.errstate(over="ignore"):
        return nearest.thresholds.astype(np.float32)


@inline
def _ruled_out_in_tile(operands: Operands, query: int, tile: np.ndarray, chi2: bool, threshold: float) -> int:
    """Return a bit for each of the 64 rows of a transposed tile whose distance from a query is over the threshold.

    `tile` is (width, 64), and bit r stands for its row r. Each of the four sums covers 16 rows, one in each lane. The
    columns from `edges[s]` to `edges[s + 1]` have the weight `weights[s]`.
    """
    zero = simd.zeros(np.float32, 16)
    sums0 = sums1 = sums2 = sums3 = zero
    for span in range(len(operands.weights)):
        weight = np.float32(operands.weights[span])
        # The fast formula takes two columns at a time. A summary's spans have even widths.
        for column in range(operands.edges[span], operands.edges[span + 1], 2):
            own = (
                simd.spread(operands.queries[query, np.uintp(column)], zero),
                simd.spread(operands.queries[query, np.uintp(column + 1)], zero),
            )
            offset = column * _TILE_ROWS
            sums0 = simd.multiply_add(step_terms(own, _two_columns(tile, offset), chi2), weight, sums0)
            sums1 = simd.multiply_add(step_terms(own, _two_columns(tile, offset + 16), chi2), weight, sums1)
            sums2 = simd.multiply_add(step_terms(own, _two_columns(tile, offset + 32), chi2), weight, sums2)
            sums3 = simd.multiply_add(step_terms(own, _two_columns(tile, offset + 48), chi2), weight, sums3)
    return (
        _bits_over(sums0, threshold)
        | _bits_over(sums1, threshold) << 16
        | _bits_over(sums2, threshold) << 32
        | _bits_over(sums3, threshold) << 48
    )


@inline
def _two_columns(tile: np.ndarray, offset: int) -> tuple[object, object]:
    """Return the values of 16 rows in two consecutive columns of a transposed tile, as two vectors."""
    return simd.load(tile, offset, 16), simd.load(tile, offset + _TILE_ROWS, 16)


@inline
def _bits_over(bounds: np.ndarray, threshold: float) -> int:
    """Return a bit for each lane whose lower bound is over the threshold. One that overflowed proves nothing."""
    return simd.bits((bounds > threshold) & (bounds < np.inf))


@jit
def _list_near_pairs(operands: Operands, thresholds: np.ndarray, tile: np.ndarray, pairs: np.ndarray) -> int:
    """List each query and row whose distance is not over the query's threshold, and return how many there are.

    The queries' numbers go into `pairs[0]` and the rows' into `pairs[1]`. `tile` is (width, _TILE_ROWS) scratch space.
    """
    n_queries, width = operands.queries.shape
    n_rows = len(operands.rows)
    near_queries = pairs[0]
    near_rows = pairs[1]
    count = 0
    if n_queries < _MIN_TILED_QUERIES:
        for row in range(n_rows):
            for query in range(n_queries):
                if may_be_near(fast_distance(operands, query, row), thresholds[query]):
                    near_queries[count] = query
                    near_rows[count] = row
                    count += 1
        return count

    for first in range(0, n_rows, _TILE_ROWS):
        size = min(_TILE_ROWS, n_rows - first)
        for lane in range(size):
            for column in range(width):
                tile[column, lane] = operands.rows[np.uintp(first + lane), column]
        is_present = -1 if size == _TILE_ROWS else (1 << size) - 1  # a bit for each row of the tile
        for query in range(n_queries):
            # With a constant for `chi2`, the compiler removes the branch from the innermost loop.
            if operands.chi2:
                ruled_out = _ruled_out_in_tile(operands, query, tile, np.bool_(True), thresholds[query])
            else:
                ruled_out = _ruled_out_in_tile(operands, query, tile, np.bool_(False), thresholds[query])
            # List the rows whose bits are set, clearing the lowest bit each time.
            near = is_present & ~ruled_out
            while near:
                near_queries[np.uintp(count)] = query
                near_rows[np.uintp(count)] = first + simd.lowest_bit(near)
                count += 1
                near &= near - 1
    return count
