"""Listing the pairs of a query and a row that the distance between their points does not rule out.

The heads are multiplied in 16-bit integers, which BLAS cannot do, and which takes a quarter of its time for floats.
Two coordinates are handled as one int32 *word*.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fhdgpu.distances.ops.pruning import Nearest, Pairs
from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, jit, readonly
from fhdgpu.runtime.cpu.transposing import transpose_block

from .. import HEAD_STEP
from . import HEAD_SLACK, TAIL_STEP, QueryPoints, ScannedRows

#: The words whose products are summed as integers. Those of a long head could overflow.
_STEP_WORDS = HEAD_STEP // 2
#: The rows that meet four queries at once, as the lanes of one vector. Their sums fill half of the registers.
_TILE_ROWS = 64 if simd.FLOAT_LANES == 16 else 16


class _Queries(NamedTuple):
    """The points of all variants of some queries, and what their bounds are compared with."""

    points: np.ndarray  # (variants, coordinates) float32
    words: np.ndarray  # (variants, words) int32: the weighted heads
    norms: np.ndarray  # (variants,) float32: the weighted squared length of each head
    weights: np.ndarray  # (coordinates,) float32
    limits: np.ndarray  # (variants,) float32: the thresholds, as squared distances between points


class _Scratch(NamedTuple):
    """The working arrays for one tile of rows."""

    words: np.ndarray  # (words, _TILE_ROWS) int32: the heads, transposed so that a vector spans rows
    head_squares: np.ndarray  # (4, _TILE_ROWS) float32: the squared distances from four variants' heads
    places: np.ndarray  # (_TILE_ROWS,) int64: where each row was last listed in the output
    # The pairs that are not ruled out so far, as variant · _TILE_ROWS + row, in order, and their squared distances.
    pairs: np.ndarray  # (variants · _TILE_ROWS,) uint32
    squares: np.ndarray  # (variants · _TILE_ROWS,) float32


def head_norms(heads: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted squared length of each int16 head, less what rounding a query's head can add to a bound."""
    norms = np.empty(len(heads), np.float32)
    _fill_head_norms(readonly(heads), weights, norms)
    return norms


def near_pairs(nearest: Nearest, queries: QueryPoints, parts: Sequence[ScannedRows], first_row: int) -> Pairs:
    """Return the pairs of a query and a row whose points are within the query's threshold, with their bounds."""
    head_size = queries.heads.shape[1]
    own_norms = np.square(queries.points[:, :head_size]) @ queries.weights[:head_size]
    # The cap is beyond any distance between points, and keeps a limit within float32's range.
    limits = np.square(
        np.minimum(nearest.thresholds ** (1 / queries.power) / queries.unit, 1e9) + queries.rounding
    )
    n_variants = len(own_norms) // len(limits)
    words = queries.heads.view(np.int32)
    own = _Queries(
        queries.points, words, own_norms, queries.weights, limits.astype(np.float32).repeat(n_variants)
    )
    scratch = _Scratch(
        simd.aligned_empty(words.shape[1], _TILE_ROWS, np.int32),
        simd.aligned_empty(4, _TILE_ROWS, np.float32),
        np.empty(_TILE_ROWS, np.int64),
        np.empty(len(words) * _TILE_ROWS, np.uint32),
        np.empty(len(words) * _TILE_ROWS, np.float32),
    )
    # The list has room for all pairs. Only the memory that is filled is ever touched.
    listed = np.empty((len(limits) * sum(len(part.norms) for part in parts), 3))
    count = 0
    for heads, tails, norms in parts:
        rows = ScannedRows(
            readonly(heads.view(np.int32)), readonly(tails), norms
        )  # The loops take heads as words.
        start = count
        count = _list_near(own, n_variants, rows, scratch, listed, count)
        listed[start:count, 1] += first_row
        first_row += len(norms)
    near_queries, near_rows, squares = listed[:count].T
    bounds = (np.maximum(np.sqrt(squares) - queries.rounding, 0) * queries.unit) ** queries.power
    return Pairs(near_queries.astype(np.int64), near_rows.astype(np.int64), bounds=bounds)


@jit
def _fill_head_norms(heads: np.ndarray, weights: np.ndarray, norms: np.ndarray) -> None:
    """Write the results of `head_norms` into `norms`."""
    for row in range(len(heads)):
        sums = simd.zeros(np.float32, HEAD_STEP)
        for start in range(0, heads.shape[1], HEAD_STEP):
            head = simd.cast(simd.load(heads, row * heads.shape[1] + start, HEAD_STEP), np.float32)
            sums += head * head * simd.load(weights, start, HEAD_STEP) - simd.absolute(head) * HEAD_SLACK
        norms[row] = simd.total(sums)


@inline
def _subtract_products(words: np.ndarray, first: int, scratch: _Scratch) -> None:
    """Subtract twice the dot products of four heads, from `first` on, with the tile's from `scratch.head_squares`."""
    # If fewer than four are left, the last one is repeated.
    last = len(words) - 1
    own = words[first], words[min(first + 1, last)], words[min(first + 2, last)], words[min(first + 3, last)]
    for start in range(0, words.shape[1], _STEP_WORDS):
        dots0 = dots1 = dots2 = dots3 = simd.zeros(np.int32, _TILE_ROWS)
        for word in range(start, start + _STEP_WORDS):
            others = simd.load(scratch.words, word * _TILE_ROWS, _TILE_ROWS)
            dots0 += simd.packed_dot(others, own[0][np.uintp(word)])
            dots1 += simd.packed_dot(others, own[1][np.uintp(word)])
            dots2 += simd.packed_dot(others, own[2][np.uintp(word)])
            dots3 += simd.packed_dot(others, own[3][np.uintp(word)])
        _subtract_twice(scratch.head_squares, 0, dots0)
        _subtract_twice(scratch.head_squares, 1, dots1)
        _subtract_twice(scratch.head_squares, 2, dots2)
        _subtract_twice(scratch.head_squares, 3, dots3)


@inline
def _subtract_twice(squares: np.ndarray, slot: int, dots: Any) -> None:
    """Subtract twice a vector of integers from one row of `squares`."""
    before = simd.load(squares, slot * _TILE_ROWS, _TILE_ROWS)
    simd.store(squares, slot * _TILE_ROWS, simd.multiply_add(simd.cast(dots, np.float32), -2, before))


@inline
def _pass_heads(queries: _Queries, rows: ScannedRows, first_row: int, scratch: _Scratch) -> int:
    """Put the pairs of a variant and a row of a tile whose heads are within the limit in `scratch`, and count them.

    The squared distance between two heads is |a|² + |b|² − 2 a·b.
    """
    n_rows = min(len(rows.norms) - first_row, _TILE_ROWS)
    existing = -1 if n_rows == _TILE_ROWS else (1 << n_rows) - 1
    transpose_block(rows.heads, first_row, n_rows, np.int64(0), rows.heads.shape[1], scratch.words)
    norms = simd.load_first(rows.norms, first_row, _TILE_ROWS, n_rows)
    count = 0
    for first in range(0, len(queries.limits), 4):
        n_slots = min(len(queries.limits) - first, 4)
        for slot in range(n_slots):
            simd.store(scratch.head_squares, slot * _TILE_ROWS, norms + queries.norms[first + slot])
        _subtract_products(queries.words, first, scratch)
        for slot in range(n_slots):
            squares = simd.load(scratch.head_squares, slot * _TILE_ROWS, _TILE_ROWS)
            passed = existing & simd.bits(squares <= queries.limits[first + slot])
            while passed:
                lane = simd.lowest_bit(passed)
                scratch.pairs[np.uintp(count)] = (first + slot) * _TILE_ROWS + lane
                scratch.squares[np.uintp(count)] = scratch.head_squares[np.uintp(slot), np.uintp(lane)]
                count += 1
                passed &= passed - 1
    return count


@inline
def _pass_tails(queries: _Queries, rows: ScannedRows, first_row: int, scratch: _Scratch, count: int) -> int:
    """Add the tails to the first `count` pairs in `scratch`, drop those over their limit, and count the rest.

    All pairs take one step before any takes the next, so that no branch depends on a distance.
    """
    tail_size = rows.tails.shape[1]
    head_size = len(queries.weights) - tail_size
    for start in range(0, tail_size, TAIL_STEP):
        weights = simd.load(queries.weights, head_size + start, TAIL_STEP)
        for place in range(count):
            variant, row = divmod(scratch.pairs[place], np.uint32(_TILE_ROWS))
            own = simd.load(queries.points, variant * (head_size + tail_size) + head_size + start, TAIL_STEP)
            other = simd.load(rows.tails, (first_row + row) * tail_size + start, TAIL_STEP)
            differences = own - simd.cast(other, np.float32)
            scratch.squares[place] += simd.total(differences * differences * weights)
        n_kept = 0
        for place in range(count):
            pair = scratch.pairs[place]
            square = scratch.squares[place]
            scratch.pairs[np.uintp(n_kept)] = pair
            scratch.squares[np.uintp(n_kept)] = square
            n_kept += square <= queries.limits[pair // np.uint32(_TILE_ROWS)]
        count = n_kept
    return count


@jit
def _list_near(
    queries: _Queries, n_variants: int, rows: ScannedRows, scratch: _Scratch, listed: np.ndarray, count: int
) -> int:
    """Append the rows' near pairs to the first `count` of `listed`, and return the new count.

    Each entry of `listed` is a query, a row, and their least squared distance among the query's `n_variants`.
    """
    for first_row in range(0, len(rows.norms), _TILE_ROWS):
        n_near = _pass_tails(
            queries, rows, first_row, scratch, _pass_heads(queries, rows, first_row, scratch)
        )
        for row in range(_TILE_ROWS):
            scratch.places[row] = -1
        for near in range(n_near):
            variant, row = divmod(np.int64(scratch.pairs[near]), _TILE_ROWS)
            query = variant // n_variants
            square = max(scratch.squares[near], 0)
            place = scratch.places[row]
            if place >= 0 and listed[place, 0] == query:
                listed[place, 2] = min(listed[place, 2], square)
                continue
            scratch.places[row] = count
            listed[count, 0] = query
            listed[count, 1] = first_row + row
            listed[count, 2] = square
            count += 1
    return count
