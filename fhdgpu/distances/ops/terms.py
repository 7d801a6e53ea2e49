"""The fast formula for χ², and the plain one for χ² and L1, as steps that all distance loops share.

Every loop that uses these steps sums in the same order, so a pair's distance does not depend on the loop, tile or
batch that computed it. `distances/ops/__init__.py` describes the formulas.

An *offset* is a position in the flat memory of a matrix. A *span* is a range of consecutive columns.
"""

from typing import Any, NamedTuple

import numpy as np

from ...runtime.cpu import simd
from ...runtime.cpu.jit import inline, inner, readonly
from . import NUDGE, DistanceFormula

#: The columns in one step of the fast formula: two vectors of 16 lanes, which share their divisions.
STEP = 32


class Operands(NamedTuple):
    """Two C-ordered matrices of the same width and type, and the fields of the `DistanceFormula` between them."""

    queries: np.ndarray
    rows: np.ndarray
    chi2: bool
    edges: np.ndarray
    weights: np.ndarray
    min_trusted: float


def operands_of(queries: np.ndarray, rows: np.ndarray, formula: DistanceFormula) -> Operands:
    """Return two matrices and their formula in the form that the compiled loops take."""
    fields = formula.chi2, formula.edges, formula.weights, formula.min_trusted
    return Operands(readonly(queries), readonly(rows), *fields)


@inline
def load_step(matrix: np.ndarray, offset: int) -> tuple[Any, Any]:
    """Return the 32 (`STEP`) values from a position in a matrix's flat memory on, as two SIMD vectors of 16."""
    return simd.load(matrix, offset, 16), simd.load(matrix, offset + 16, 16)


@inline
def load_partial_step(matrix: np.ndarray, offset: int, count: int) -> tuple[Any, Any]:
    """Return `count` < 32 values from a position in a matrix's flat memory on, as two zero-padded vectors of 16."""
    return simd.load_first(matrix, offset, 16, count), simd.load_first(matrix, offset + 16, 16, count - 16)


@inline
def step_terms(query: tuple[Any, Any], row: tuple[Any, Any]) -> Any:
    """Return a vector in which each lane is the sum of two terms of χ², by the fast formula.

    `query` and `row` each hold two vectors of values. The first vectors give one term and the second the other.
    """
    first_difference = query[0] - row[0]
    second_difference = query[1] - row[1]
    # d₁²/s₁ + d₂²/s₂ = (d₁²s₂ + d₂²s₁) / (s₁s₂) takes one division. The tiny `NUDGE` avoids 0/0 in empty bins.
    first_sum = query[0] + row[0] + NUDGE
    second_sum = query[1] + row[1] + NUDGE
    numerator = simd.multiply_add(
        first_difference * first_difference, second_sum, second_difference * second_difference * first_sum
    )
    denominator = first_sum * second_sum
    # Adding 0 · denominator turns its overflow into NaN. Otherwise that would pass for two terms of 0.
    return simd.multiply_add(denominator, 0, numerator / denominator)


@inline
def zero_sums(matrix: np.ndarray) -> Any:
    """Return a vector of 16 zeros of the matrix's type, to start a sum."""
    return simd.load_first(matrix, 0, 16, 0)


@inline
def add_span(
    sums: Any, queries: np.ndarray, query_offset: int, rows: np.ndarray, row_offset: int, count: int
) -> Any:
    """Return the vector `sums` plus the fast formula's terms for `count` values from each offset on.

    The terms are spread over the 16 lanes of `sums`. Offsets are positions in the flat
    memory of the two matrices.
    """
    n_whole = count - count % STEP
    for column in range(0, n_whole, STEP):
        sums += step_terms(load_step(queries, query_offset + column), load_step(rows, row_offset + column))
    if n_whole < count:
        query = load_partial_step(queries, query_offset + n_whole, count - n_whole)
        row = load_partial_step(rows, row_offset + n_whole, count - n_whole)
        sums += step_terms(query, row)
    return sums


@inline
def fast_span_to_four(
    queries: np.ndarray,
    query_offset: int,
    rows: np.ndarray,
    row_offsets: tuple[int, int, int, int],
    start: int,
    stop: int,
) -> tuple[float, float, float, float]:
    """Return the fast formula's distances from one query to four rows, over the columns from `start` to `stop`.

    The results equal those of `add_span`, but each of the query's values is loaded only once.
    """
    # The offsets are where each row starts in its matrix's flat memory. A step covers `STEP` columns.
    sums0 = sums1 = sums2 = sums3 = zero_sums(queries)
    whole_stop = stop - (stop - start) % STEP
    for column in range(start, whole_stop, STEP):
        query = load_step(queries, query_offset + column)
        sums0 += step_terms(query, load_step(rows, row_offsets[0] + column))
        sums1 += step_terms(query, load_step(rows, row_offsets[1] + column))
        sums2 += step_terms(query, load_step(rows, row_offsets[2] + column))
        sums3 += step_terms(query, load_step(rows, row_offsets[3] + column))
    if whole_stop < stop:
        count = stop - whole_stop
        query = load_partial_step(queries, query_offset + whole_stop, count)
        sums0 += step_terms(query, load_partial_step(rows, row_offsets[0] + whole_stop, count))
        sums1 += step_terms(query, load_partial_step(rows, row_offsets[1] + whole_stop, count))
        sums2 += step_terms(query, load_partial_step(rows, row_offsets[2] + whole_stop, count))
        sums3 += step_terms(query, load_partial_step(rows, row_offsets[3] + whole_stop, count))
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

    Span s covers the columns from `edges[s]` to `edges[s + 1]`, and its χ² counts `weights[s]` times. The
    result is not checked: near 0 it is inaccurate, and huge values overflow.
    """
    width = operands.queries.shape[1]
    distance = 0.0
    for span in range(len(operands.weights)):
        start = operands.edges[span]
        count = operands.edges[span + 1] - start
        zeros = zero_sums(operands.queries)
        sums = add_span(
            zeros, operands.queries, query * width + start, operands.rows, row * width + start, count
        )
        distance += operands.weights[span] * simd.total(sums)
    return distance


@inline
def fast_distances_to_four(
    operands: Operands, queries: tuple[int, int, int, int], row: int
) -> tuple[float, float, float, float]:
    """Return what `fast_distance` does for four queries and one row, whose values are loaded only once."""
    width = operands.rows.shape[1]
    offsets = queries[0] * width, queries[1] * width, queries[2] * width, queries[3] * width
    total0 = total1 = total2 = total3 = 0.0
    for span in range(len(operands.weights)):
        start = operands.edges[span]
        stop = operands.edges[span + 1]
        sums = fast_span_to_four(operands.rows, row * width, operands.queries, offsets, start, stop)
        weight = operands.weights[span]
        total0 += weight * sums[0]
        total1 += weight * sums[1]
        total2 += weight * sums[2]
        total3 += weight * sums[3]
    return total0, total1, total2, total3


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
    """Return whether a float32 result is accurate: it did not overflow, and is not below `min_trusted`."""
    return min_trusted <= distance < np.inf


@inline
def direct_distance(operands: Operands, query: int, row: int) -> float:
    """Return the distance between a query and a row: by the fast formula if that is accurate, and else plainly."""
    if operands.queries.itemsize == 4:
        distance = fast_distance(operands, query, row)
        if is_trusted(distance, operands.min_trusted):
            return distance
    return plain_distance(operands, query, row)
