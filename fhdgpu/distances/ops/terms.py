"""The fast formula for χ² and squares, and the plain one for all measures, as steps that the distance loops share.

Every loop that uses these steps sums in the same order, so a pair's distance does not depend on the loop, tile or
batch that computed it. `distances/ops/__init__.py` describes the formulas.

An *offset* is a position in the flat memory of a matrix. A *span* is a range of consecutive columns.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...runtime.cpu import simd
from ...runtime.cpu.jit import inline, inner, readonly
from . import NUDGE, DistanceFormula, Measure

#: The columns in one step of the fast formula: two vectors of 16 lanes, which share their divisions.
STEP = 32


class Operands(NamedTuple):
    """Two C-ordered matrices of the same width and type, and the fields of the `DistanceFormula` between them."""

    queries: np.ndarray
    rows: np.ndarray
    measure: int
    edges: np.ndarray
    weights: np.ndarray
    min_trusted: float


def operands_of(queries: np.ndarray, rows: np.ndarray, formula: DistanceFormula) -> Operands:
    """Return two matrices and their formula in the form that the compiled loops take."""
    fields = formula.measure.value, formula.edges, formula.weights, formula.min_trusted
    return Operands(readonly(queries), readonly(rows), *fields)


@inline
def load_step(matrix: np.ndarray, offset: int, count: int) -> tuple[Any, Any]:
    """Return `count` values from an offset on, but at most `STEP`, as two zero-padded SIMD vectors of 16."""
    if count >= STEP:
        return simd.load(matrix, offset, 16), simd.load(matrix, offset + 16, 16)
    return simd.load_first(matrix, offset, 16, count), simd.load_first(matrix, offset + 16, 16, count - 16)


@inline
def step_terms(query: tuple[Any, Any], row: tuple[Any, Any], measure: int) -> Any:
    """Return a vector in which each lane is the sum of two terms, by the fast formula.

    `query` and `row` each hold two vectors of values. The first vectors give one term and the second the other.
    """
    first_difference = query[0] - row[0]
    second_difference = query[1] - row[1]
    if measure != Measure.CHI2.value:
        return simd.multiply_add(first_difference, first_difference, second_difference * second_difference)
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
def add_span(sums: Any, operands: Operands, query_offset: int, row_offset: int, count: int) -> Any:
    """Return the vector `sums` plus the fast formula's terms for `count` values from each offset on.

    The terms are spread over the 16 lanes of `sums`.
    """
    for column in range(0, count, STEP):
        query = load_step(operands.queries, query_offset + column, count - column)
        row = load_step(operands.rows, row_offset + column, count - column)
        sums += step_terms(query, row, operands.measure)
    return sums


@inline
def fast_span_to_four(
    one: np.ndarray,
    offset: int,
    others: np.ndarray,
    offsets: tuple[int, int, int, int],
    start: int,
    stop: int,
    measure: int,
) -> tuple[float, float, float, float]:
    """Return the fast formula's sums from a row of `one` to four of `others`, over the columns `start` to `stop`.

    The offsets are where the rows start. The sums equal those of `add_span`, but the one row is loaded only once.
    """
    sums0 = sums1 = sums2 = sums3 = zero_sums(one)
    for column in range(start, stop, STEP):
        count = stop - column
        own = load_step(one, offset + column, count)
        sums0 += step_terms(own, load_step(others, offsets[0] + column, count), measure)
        sums1 += step_terms(own, load_step(others, offsets[1] + column, count), measure)
        sums2 += step_terms(own, load_step(others, offsets[2] + column, count), measure)
        sums3 += step_terms(own, load_step(others, offsets[3] + column, count), measure)
    return simd.total(sums0), simd.total(sums1), simd.total(sums2), simd.total(sums3)


@inner
def plain_span(operands: Operands, query_offset: int, row_offset: int, count: int) -> float:
    """Return the unweighted sum of the terms for `count` values from each offset on, in float64."""
    sums = simd.zeros(np.float64, 8)
    for column in range(0, count, 8):
        query = simd.cast(
            simd.load_first(operands.queries, query_offset + column, 8, count - column), np.float64
        )
        row = simd.cast(simd.load_first(operands.rows, row_offset + column, 8, count - column), np.float64)
        difference = query - row
        if operands.measure == Measure.CHI2.value:
            # Dividing first keeps the square from overflowing. Equal values give 0, even if both are 0.
            sums += simd.where(query != row, difference / (query + row) * difference, 0.0)
        elif operands.measure == Measure.L1.value:
            sums += simd.absolute(difference)
        else:
            sums += difference * difference
    return simd.total(sums)


@inline
def has_fast_formula(operands: Operands) -> bool:
    """Return whether the fast formula applies. That of χ² is too coarse for float64, and `exact/l1.py` has L1's."""
    if operands.measure == Measure.CHI2.value:
        return operands.queries.itemsize == 4
    return operands.measure != Measure.L1.value


@inline
def fast_sum(operands: Operands, query: int, row: int) -> float:
    """Return the weighted sum of terms for the query and the row with these numbers, by the fast formula.

    The result is not checked: near 0 it is inaccurate, and huge values overflow.
    """
    width = operands.queries.shape[1]
    total = 0.0
    for span in range(len(operands.weights)):
        start = operands.edges[span]
        count = operands.edges[span + 1] - start
        sums = add_span(zero_sums(operands.rows), operands, query * width + start, row * width + start, count)
        total += operands.weights[span] * simd.total(sums)
    return total


@inline
def fast_sums_to_four(
    operands: Operands, queries: tuple[int, int, int, int], row: int
) -> tuple[float, float, float, float]:
    """Return what `fast_sum` does for four queries and one row, whose values are loaded only once."""
    width = operands.rows.shape[1]
    offsets = queries[0] * width, queries[1] * width, queries[2] * width, queries[3] * width
    total0 = total1 = total2 = total3 = 0.0
    for span in range(len(operands.weights)):
        start = operands.edges[span]
        stop = operands.edges[span + 1]
        sums = fast_span_to_four(
            operands.rows, row * width, operands.queries, offsets, start, stop, operands.measure
        )
        weight = operands.weights[span]
        total0 += weight * sums[0]
        total1 += weight * sums[1]
        total2 += weight * sums[2]
        total3 += weight * sums[3]
    return total0, total1, total2, total3


@inner
def plain_sum(operands: Operands, query: int, row: int) -> float:
    """Return the weighted sum of terms for the query and the row with these numbers, in float64."""
    width = operands.queries.shape[1]
    total = 0.0
    for span in range(len(operands.weights)):
        start = operands.edges[span]
        count = operands.edges[span + 1] - start
        total += operands.weights[span] * plain_span(
            operands, query * width + start, row * width + start, count
        )
    return total


@inline
def is_trusted(total: float, min_trusted: float) -> bool:
    """Return whether a float32 result is accurate: it did not overflow, and is not below `min_trusted`."""
    return min_trusted <= total < np.inf


@inline
def checked_distance(operands: Operands, query: int, row: int, fast: float) -> float:
    """Return the distance between a query and a row: from their `fast` sum if that is accurate, and else plainly."""
    total = fast if is_trusted(fast, operands.min_trusted) else plain_sum(operands, query, row)
    return math.sqrt(total) if operands.measure == Measure.EUCLIDEAN.value else total


@inline
def direct_distance(operands: Operands, query: int, row: int) -> float:
    """Return the distance between a query and a row by the direct formulas."""
    fast = fast_sum(operands, query, row) if has_fast_formula(operands) else np.nan
    return checked_distance(operands, query, row, fast)
