"""The χ² or L1 distance between two rows, as steps that all distance loops share.

Every loop that uses these steps sums in the same order, so a pair's distance does not depend on the loop, tile or
batch that computed it.

Division is the slowest part of χ², so the *fast formula* lets two terms share one: n₁/s₁ + n₂/s₂ equals
(n₁s₂ + n₂s₁) / (s₁s₂). A tiny `NUDGE` on each sum makes a bin that is empty in both rows give 0. In float32 the
nudge changes a term by at most 4e-13, and huge values overflow to NaN or inf. So a result that is not finite, or is
below the query's `min_trusted_distances`, is computed again by the *plain formula* in float64.

An *offset* is a position in the flat memory of a matrix. A *span* is a range of consecutive columns.
"""

from typing import Any, NamedTuple

import numpy as np

from ..data import NUDGE, DistanceFormula
from . import simd
from .jit import inline, inner, readonly

#: The columns in one step of the fast formula: two vectors of 16 lanes, which share their divisions.
STEP = 32


class Operands(NamedTuple):
    """Two C-ordered matrices of the same width and type, and the fields of the `DistanceFormula` between them."""

    queries: np.ndarray
    rows: np.ndarray
    chi2: bool
    edges: np.ndarray
    weights: np.ndarray


def operands_of(queries: np.ndarray, rows: np.ndarray, formula: DistanceFormula) -> Operands:
    """Return two matrices and their formula in the form that the compiled loops take."""
    return Operands(readonly(queries), readonly(rows), formula.chi2, formula.edges, formula.weights)


@inline
def load_step(matrix: np.ndarray, offset: int) -> tuple[Any, Any]:
    """Return the 32 (`STEP`) values from a position in a matrix's flat memory on, as two SIMD vectors of 16."""
    return simd.load(matrix, offset, 16), simd.load(matrix, offset + 16, 16)


@inline
def load_partial_step(matrix: np.ndarray, offset: int, count: int) -> tuple[Any, Any]:
    """Return `count` < 32 values from a position in a matrix's flat memory on, as two zero-padded vectors of 16."""
    return simd.load_first(matrix, offset, 16, count), simd.load_first(matrix, offset + 16, 16, count - 16)


@inline
def step_terms(query: tuple[Any, Any], row: tuple[Any, Any], chi2: bool) -> Any:
    """Return a vector in which each lane is the sum of two terms of χ² (by the fast formula) or of L1.

    `query` and `row` each hold two vectors of values. The first vectors give one term and the second the other.
    """
    first_difference = query[0] - row[0]
    second_difference = query[1] - row[1]
    if not chi2:
        return simd.absolute(first_difference) + simd.absolute(second_difference)
    # d₁²/s₁ + d₂²/s₂ = (d₁²s₂ + d₂²s₁) / (s₁s₂) takes one division. The tiny `NUDGE` avoids 0/0 in empty bins.
    first_sum = query[0] + NUDGE + row[0]
    second_sum = query[1] + NUDGE + row[1]
    numerator = simd.multiply_add(
        first_difference * first_difference, second_sum, second_difference * second_difference * first_sum
    )
    return numerator / (first_sum * second_sum)


@inline
def zero_sums(matrix: np.ndarray) -> Any:
    """Return a vector of 16 zeros of the matrix's type, to start a sum."""
    return simd.load_first(matrix, 0, 16, 0)


@inline
def add_span(
    sums: Any,
    queries: np.ndarray,
    query_offset: int,
    rows: np.ndarray,
    row_offset: int,
    count: int,
    chi2: bool,
) -> Any:
    """Return the vector `sums` plus the fast formula's terms for `count` values from each offset on.

    The terms are those of χ², or else of L1, spread over the 16 lanes of `sums`. Offsets are positions in the flat
    memory of the two matrices.
    """
    n_whole = count - count % STEP
    for column in range(0, n_whole, STEP):
        sums += step_terms(
            load_step(queries, query_offset + column), load_step(rows, row_offset + column), chi2
        )
    if n_whole < count:
        query = load_partial_step(queries, query_offset + n_whole, count - n_whole)
        row = load_partial_step(rows, row_offset + n_whole, count - n_whole)
        sums += step_terms(query, row, chi2)
    return sums


@inline
def fast_span(
    queries: np.ndarray, query_offset: int, rows: np.ndarray, row_offset: int, count: int, chi2: bool
) -> float:
    """Return the distance between `count` values from each offset on, by the fast formula.

    It is χ² or else L1, unweighted. Offsets are positions in the flat memory of the two matrices. The fast formula
    shares one division between two terms of χ², and is inaccurate near 0 and for huge values.
    """
    return simd.total(add_span(zero_sums(queries), queries, query_offset, rows, row_offset, count, chi2))


@inline
def fast_span_to_four(
    queries: np.ndarray,
    query_offset: int,
    rows: np.ndarray,
    row_offsets: tuple[int, int, int, int],
    start: int,
    stop: int,
    chi2: bool,
) -> tuple[float, float, float, float]:
    """Return the fast formula's distances from one query to four rows, over the columns from `start` to `stop`.

    The results equal those of `fast_span`, but each of the query's values is loaded only once.
    """
    # The offsets are where each row starts in its matrix's flat memory. A step covers `STEP` columns.
    sums0 = sums1 = sums2 = sums3 = zero_sums(queries)
    whole_stop = stop - (stop - start) % STEP
    for column in range(start, whole_stop, STEP):
        query = load_step(queries, query_offset + column)
        sums0 += step_terms(query, load_step(rows, row_offsets[0] + column), chi2)
        sums1 += step_terms(query, load_step(rows, row_offsets[1] + column), chi2)
        sums2 += step_terms(query, load_step(rows, row_offsets[2] + column), chi2)
        sums3 += step_terms(query, load_step(rows, row_offsets[3] + column), chi2)
    if whole_stop < stop:
        count = stop - whole_stop
        query = load_partial_step(queries, query_offset + whole_stop, count)
        sums0 += step_terms(query, load_partial_step(rows, row_offsets[0] + whole_stop, count), chi2)
        sums1 += step_terms(query, load_partial_step(rows, row_offsets[1] + whole_stop, count), chi2)
        sums2 += step_terms(query, load_partial_step(rows, row_offsets[2] + whole_stop, count), chi2)
        sums3 += step_terms(query, load_partial_step(rows, row_offsets[3] + whole_stop, count), chi2)
    return simd.total(sums0), simd.total(sums1), simd.total(sums2), simd.total(sums3)


@inner
def plain_span(
    queries: np.ndarray, query_offset: int, rows: np.ndarray, row_offset: int, count: int, chi2: bool
) -> float:
    """Return the distance between `count` values from each offset on, term by term in float64.

    It is χ² or else L1, unweighted, taken 8 values at a time. Offsets are positions in the matrices' flat memory.
    """
    sums = simd.zeros(np.float64, 8)
    for column in range(0, count, 8):
        query = simd.cast(simd.load_first(queries, query_offset + column, 8, count - column), np.float64)
        row = simd.cast(simd.load_first(rows, row_offset + column, 8, count - column), np.float64)
        difference = query - row
        if chi2:
            # Dividing first keeps the square from overflowing. Equal values give 0, even if both are 0.
            sums += simd.where(query != row, difference / (query + row) * difference, 0.0)
        else:
            sums += simd.absolute(difference)
    return simd.total(sums)


@inline
def fast_distance(operands: Operands, query: int, row: int) -> float:
    """Return the weighted distance between the query and the row with these numbers, by the fast formula.

    Span s covers the columns from `edges[s]` to `edges[s + 1]`, and its χ² or L1 counts `weights[s]` times. The
    result is not checked: near 0 it is inaccurate, and huge values overflow.
    """
    width = operands.queries.shape[1]
    distance = 0.0
    for span in range(len(operands.weights)):
        start = operands.edges[span]
        count = operands.edges[span + 1] - start
        distance += operands.weights[span] * fast_span(
            operands.queries, query * width + start, operands.rows, row * width + start, count, operands.chi2
        )
    return distance


@inner
def plain_distance(operands: Operands, query: int, row: int) -> float:
    """Return the weighted distance between the query and the row with these numbers, term by term in float64.

    Span s covers the columns from `edges[s]` to `edges[s + 1]`, and its χ² or L1 counts `weights[s]` times.
    """
    width = operands.queries.shape[1]
    distance = 0.0
    for span in range(len(operands.weights)):
        start = operands.edges[span]
        count = operands.edges[span + 1] - start
        distance += operands.weights[span] * plain_span(
            operands.queries, query * width + start, operands.rows, row * width + start, count, operands.chi2
        )
    return distance


@inline
def is_trusted(distance: float, min_trusted: float) -> bool:
    """Return whether a result of the fast formula is accurate: it is finite, and too large for the nudge to matter.

    The nudge is the tiny constant that this formula adds to the denominators of χ², to avoid 0/0.
    """
    return min_trusted <= distance < np.inf


@inline
def may_be_near(bound: float, threshold: float) -> bool:
    """Return whether a lower bound fails to rule a row out. A bound that overflowed proves nothing."""
    return not ((threshold < bound) & (bound < np.inf))


@inline
def checked_distance(operands: Operands, min_trusted: np.ndarray, query: int, row: int) -> float:
    """Return the distance between a float32 query and row: by the fast formula if that is accurate, else plainly.

    `min_trusted` has, for each query, the least result of the fast float32 formula that is accurate. Below that, or
    after an overflow, the distance is computed term by term in float64.
    """
    distance = fast_distance(operands, query, row)
    if is_trusted(distance, min_trusted[query]):
        return distance
    return plain_distance(operands, query, row)
