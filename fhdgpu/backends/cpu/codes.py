"""Comparing *codes*: short int16 vectors whose Euclidean distance bounds χ² from below.

`search/codes.py` makes the codes and proves the bound. Two int16 values are handled as one int32 *word*, and a
*square* is the squared Euclidean distance between two codes. A query has a code for each of its *variants*,
such as its poses.
"""

import math
from typing import NamedTuple

import numpy as np

from . import simd
from .jit import inline, jit, readonly

#: The values in a code. Tuned, with `_HEAD_WORDS`, for the time of a search among 100,000 default descriptors.
CODE_LENGTH = 256
#: The greatest Euclidean length of a code. Differences then fit in an int16, and squares in an int32.
CODE_RADIUS = 16_000

_WORDS = CODE_LENGTH // 2
#: A code's *head*, its leading words, is compared for every row. The rest is read only for rows that pass.
_HEAD_WORDS = 32
#: The rows whose heads are stored together, and meet a query at once.
_TILE_ROWS = 64


class RowCodes(NamedTuple):
    """The codes of an index's rows, in the order of their ids."""

    words: np.ndarray  # (rows, _WORDS) int32
    heads: (
        np.ndarray
    )  # (tiles, _HEAD_WORDS, _TILE_ROWS) int32: the first words again, so that a vector spans rows
    head_norms: (
        np.ndarray
    )  # (tiles · _TILE_ROWS,) int32: the squared length of each head; 0 past the last row

    @classmethod
    def of(cls, codes: np.ndarray) -> "RowCodes":
        """Lay out (rows, CODE_LENGTH) int16 codes for searching.

        A word is two int16 values as one int32. A code's head is its first `_HEAD_WORDS` words. The heads are stored
        again in transposed tiles of `_TILE_ROWS` rows, the last of which is padded with zeros.
        """
        words = codes.view(np.int32)
        heads = np.zeros((math.ceil(len(words) / _TILE_ROWS), _HEAD_WORDS, _TILE_ROWS), np.int32)
        for lane in range(_TILE_ROWS):
            in_lane = words[lane::_TILE_ROWS, :_HEAD_WORDS]
            heads[: len(in_lane), :, lane] = in_lane
        head_norms = np.pad(_head_norms(codes), (0, -len(codes) % _TILE_ROWS))
        return cls(words, heads, head_norms)


class _QueryCodes(NamedTuple):
    """The codes of all variants of some queries."""

    words: np.ndarray  # (variants, _WORDS) int32
    head_norms: np.ndarray  # (variants,) int32: the squared length of each head


def _head_norms(codes: np.ndarray) -> np.ndarray:
    """Return the int32 squared length of each int16 code's head: its first `_HEAD_WORDS` pairs of values."""
    heads = codes[:, : 2 * _HEAD_WORDS]
    return np.einsum("ij,ij->i", heads, heads, dtype=np.int32)


class NearCodes(NamedTuple):
    """A list of pairs of a query and a row, as three int32 arrays."""

    queries: np.ndarray
    rows: np.ndarray
    squares: np.ndarray  # the least over the query's variants

    def where(self, is_chosen: np.ndarray) -> "NearCodes":
        """Return the pairs for which the booleans are true."""
        positions = np.flatnonzero(is_chosen)
        return NearCodes(*(array[positions] for array in self))


def near_codes(query_codes: np.ndarray, max_squares: np.ndarray, codes: RowCodes, rows: slice) -> NearCodes:
    """Return the pairs of a query and one of these rows whose square, for some variant, is within the query's maximum.

    `query_codes` is (queries · variants, CODE_LENGTH) int16 with each query's variants together, and `max_squares` is
    (queries,) int32.
    """
    # A square is the squared Euclidean distance between two codes. A variant is a form of a query, such as a pose.
    room = len(max_squares) * (rows.stop - rows.start)
    pairs = NearCodes(*np.empty((3, room), np.int32))  # only the pages that are written take memory
    scratch = np.empty((2, _TILE_ROWS), np.int32)
    queries = _QueryCodes(query_codes.view(np.int32), _head_norms(query_codes))
    count = _list_near_codes(queries, max_squares, codes, rows.start, rows.stop, scratch, pairs)
    return NearCodes(*(array[:count].copy() for array in pairs))


def code_squares(
    query_codes: np.ndarray, variants: np.ndarray, codes: RowCodes, rows: np.ndarray
) -> np.ndarray:
    """Return the int32 square between each `query_codes[variants]` and the code of the row beside it.

    A code is an int16 vector, and a square is the squared Euclidean distance between two of them.
    """
    squares = np.empty(len(variants), np.int32)
    _gather_squares(query_codes.view(np.int32), variants, codes.words, rows, squares)
    return squares


def fill_features(rows: np.ndarray, units: np.ndarray, gains: np.ndarray, features: np.ndarray) -> None:
    """Write the two features of each value in the float32 `rows` into the (n, 2 · width) float32 `features`.

    With u = value / unit, they are gain · √u · (1 − u) / (1 + u) in the left half and gain · 2u / (1 + u) in the
    right half. `units` and `gains` are (width,) float32.
    """
    _fill_features(readonly(rows), 1 / units, gains, features)


@jit
def _fill_features(
    rows: np.ndarray, inverse_units: np.ndarray, gains: np.ndarray, features: np.ndarray
) -> None:
    """Write gain · √u · (1 − u) / (1 + u) and gain · 2u / (1 + u) for each value, where u = value / unit.

    They go into the left and the right half of the (n, 2 · width) `features`. `inverse_units` and `gains` have one
    value for each column.
    """
    width = rows.shape[1]
    one = np.float32(1)
    # Capping both of two values never raises their χ², and it keeps the features finite.
    cap = np.float32(1e12)
    for row in range(len(rows)):
        values = rows[row]
        left = features[row, :width]
        right = features[row, width:]
        for column in range(width):
            relative = min(values[column] * inverse_units[column], cap)
            factor = gains[column] / (one + relative)
            left[column] = np.sqrt(relative) * ((one - relative) * factor)
            right[column] = (relative + relative) * factor


@inline
def _compare_heads(
    queries: _QueryCodes, variant: int, codes: RowCodes, tile: int, max_square: int, squares: np.ndarray
) -> int:
    """Write the squares between a variant's head and the heads of a tile of 64 rows into `squares`.

    Return a bit for each row whose square is at most `max_square`. A square is |a|² + |b|² − 2 a·b, which takes a
    third fewer instructions than subtracting first.
    """
    # A variant is one of a query's codes, and a head is a code's first words, each of which packs two int16 values.
    # Each of the four vectors covers 16 rows.
    dots0 = dots1 = dots2 = dots3 = simd.zeros(np.int32, 16)
    for word in range(_HEAD_WORDS):
        own = queries.words[np.uintp(variant), word]
        offset = (tile * _HEAD_WORDS + word) * _TILE_ROWS
        dots0 += simd.packed_dot(simd.load(codes.heads, offset, 16), own)
        dots1 += simd.packed_dot(simd.load(codes.heads, offset + 16, 16), own)
        dots2 += simd.packed_dot(simd.load(codes.heads, offset + 32, 16), own)
        dots3 += simd.packed_dot(simd.load(codes.heads, offset + 48, 16), own)
    own_norm = queries.head_norms[np.uintp(variant)]
    first_row = tile * _TILE_ROWS
    squares0 = simd.load(codes.head_norms, first_row, 16) + own_norm - (dots0 + dots0)
    squares1 = simd.load(codes.head_norms, first_row + 16, 16) + own_norm - (dots1 + dots1)
    squares2 = simd.load(codes.head_norms, first_row + 32, 16) + own_norm - (dots2 + dots2)
    squares3 = simd.load(codes.head_norms, first_row + 48, 16) + own_norm - (dots3 + dots3)
    simd.store(squares, 0, squares0)
    simd.store(squares, 16, squares1)
    simd.store(squares, 32, squares2)
    simd.store(squares, 48, squares3)
    return (
        simd.bits(squares0 <= max_square)
        | simd.bits(squares1 <= max_square) << 16
        | simd.bits(squares2 <= max_square) << 32
        | simd.bits(squares3 <= max_square) << 48
    )


@inline
def _square_from(
    first_word: int, query_words: np.ndarray, variant: int, row_words: np.ndarray, row: int
) -> int:
    """Return the square between a variant's code and a row's code, over their words from `first_word` on.

    A square is a squared Euclidean distance, and a variant is one of a query's int16 codes. Both matrices have
    `_WORDS` int32 words in a row, each of which packs two values.
    """
    sums = simd.zeros(np.int32, 16)
    for word in range(first_word, _WORDS, 16):
        own = simd.load(query_words, variant * _WORDS + word, 16)
        sums += simd.packed_squared_distance(own, simd.load(row_words, row * _WORDS + word, 16))
    return simd.total(sums)


@jit
def _gather_squares(
    query_words: np.ndarray,
    variants: np.ndarray,
    row_words: np.ndarray,
    rows: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Write the square of each listed pair of a variant and a row into `squares`.

    A square is the squared Euclidean distance between two int16 codes, here packed in pairs as int32 words.
    `variants` and `rows` are row numbers in `query_words` and `row_words`.
    """
    for pair in range(len(squares)):
        squares[pair] = _square_from(np.int64(0), query_words, variants[pair], row_words, rows[pair])


@jit
def _list_near_codes(
    queries: _QueryCodes,
    max_squares: np.ndarray,
    codes: RowCodes,
    start: int,
    stop: int,
    scratch: np.ndarray,
    pairs: NearCodes,
) -> int:
    """Write the pairs of `near_codes` for the rows from `start` to `stop` into `pairs`, and return their number.

    All queries take their turn on one tile of rows while it is in the cache. Sets of a tile's rows are bit masks.
    """
    # A query has several int16 codes, its variants. A row is listed if its least square (squared distance) to them is
    # within the query's maximum. A code's head, its first words, is compared first, and the rest only if that passes.
    n_variants = len(queries.words) // len(max_squares)
    head_squares = scratch[0]
    least_squares = scratch[1]
    count = 0
    for tile in range(start // _TILE_ROWS, (stop + _TILE_ROWS - 1) // _TILE_ROWS):
        first_row = tile * _TILE_ROWS
        in_range = -1 << max(start - first_row, 0)
        if stop - first_row < _TILE_ROWS:
            in_range &= (1 << (stop - first_row)) - 1

        for query in range(len(max_squares)):
            max_square = max_squares[query]
            near = 0
            for variant in range(query * n_variants, (query + 1) * n_variants):
                passed = in_range & _compare_heads(queries, variant, codes, tile, max_square, head_squares)
                while passed:
                    lane = simd.lowest_bit(passed)
                    rest = _square_from(
                        np.int64(_HEAD_WORDS), queries.words, variant, codes.words, first_row + lane
                    )
                    square = head_squares[np.uintp(lane)] + rest
                    if near >> lane & 1:  # for an earlier variant
                        square = min(square, least_squares[np.uintp(lane)])
                    least_squares[np.uintp(lane)] = square
                    near |= np.int64(square <= max_square) << lane
                    passed &= passed - 1

            while near:
                lane = simd.lowest_bit(near)
                pairs.queries[np.uintp(count)] = query
                pairs.rows[np.uintp(count)] = first_row + lane
                pairs.squares[np.uintp(count)] = least_squares[np.uintp(lane)]
                count += 1
                near &= near - 1
    return count
