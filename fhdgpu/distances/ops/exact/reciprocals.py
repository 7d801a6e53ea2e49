"""χ² by the reciprocal formula, as steps that the distance loops share. `distances/ops/__init__.py` describes it."""

from typing import Any, NamedTuple

import numpy as np

from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, inner

from .. import GREATEST_VALUE, LEAST_VALUE, RECIPROCAL_SCALE, TRUSTED_FRACTION, DistanceFormula
from ..terms import Operands

_LANES = simd.FLOAT_LANES
#: The columns in one step: four vectors, which share their divisions.
_STEP = 4 * _LANES


class Reciprocals(NamedTuple):
    """Room for the reciprocals and totals of some rows."""

    values: np.ndarray  # (rows, padded width) float32; each span is padded to whole steps
    totals: np.ndarray  # (rows,) float64


def empty_reciprocals(n_rows: int, formula: DistanceFormula) -> Reciprocals:
    """Return room for the reciprocals of this many rows."""
    width = int((-(-np.diff(formula.edges) // _STEP)).sum()) * _STEP
    return Reciprocals(simd.aligned_empty(n_rows, width, np.float32), np.empty(n_rows))


@inner
def fill_reciprocals(operands: Operands, matrix: np.ndarray, row: int, out: Reciprocals, slot: int) -> None:
    """Write the reciprocals and the total of one row of `matrix` into one slot of `out`."""
    target = slot * out.values.shape[1]
    total = 0.0
    greatest = simd.zeros(np.float32, _LANES)
    for span in range(len(operands.weights)):
        source = row * matrix.shape[1] + operands.edges[span]
        count = operands.edges[span + 1] - operands.edges[span]
        sums = simd.zeros(np.float64, _LANES)
        for column in range(0, (count + _STEP - 1) // _STEP * _STEP, _LANES):
            if column + _LANES <= count:
                values = simd.load(matrix, source + column, _LANES)
            else:
                values = simd.load_first(matrix, source + column, _LANES, count - column)
            sums += simd.cast(values, np.float64)
            greatest = simd.maximum(greatest, values)
            simd.store(
                out.values, target, simd.spread(RECIPROCAL_SCALE, values) / simd.maximum(values, LEAST_VALUE)
            )
            target += _LANES
        total += operands.weights[span] * simd.total(sums)
    out.totals[slot] = np.inf if simd.bits(greatest > GREATEST_VALUE) else total


@inline
def _four_terms(own: tuple[Any, Any, Any, Any], others: np.ndarray, offset: int) -> Any:
    """Return a vector whose lanes are each 1/a + 1/b + 1/c + 1/d, for four sums of two rows' reciprocals."""
    a = own[0] + simd.load(others, offset, _LANES)
    b = own[1] + simd.load(others, offset + _LANES, _LANES)
    c = own[2] + simd.load(others, offset + 2 * _LANES, _LANES)
    d = own[3] + simd.load(others, offset + 3 * _LANES, _LANES)
    ab = a * b
    cd = c * d
    return simd.multiply_add(a + b, cd, (c + d) * ab) / (ab * cd)


@inline
def distances_to_two(
    operands: Operands, one: Reciprocals, slot: int, others: Reciprocals, two_slots: tuple[int, int]
) -> tuple[float, float]:
    """Return χ² from one slot of `one` to two slots of `others`. The results are not checked."""
    width = one.values.shape[1]
    first, second = two_slots
    column = 0
    first_totals = second_totals = simd.zeros(np.float64, _LANES)
    for span in range(len(operands.weights)):
        first_sums = second_sums = simd.zeros(np.float32, _LANES)
        stop = column + operands.edges[span + 1] - operands.edges[span]
        while column < stop:
            offset = slot * width + column
            own = (
                simd.load(one.values, offset, _LANES),
                simd.load(one.values, offset + _LANES, _LANES),
                simd.load(one.values, offset + 2 * _LANES, _LANES),
                simd.load(one.values, offset + 3 * _LANES, _LANES),
            )
            first_sums += _four_terms(own, others.values, first * width + column)
            second_sums += _four_terms(own, others.values, second * width + column)
            column += _STEP
        weight = operands.weights[span]
        first_totals = simd.multiply_add(simd.cast(first_sums, np.float64), weight, first_totals)
        second_totals = simd.multiply_add(simd.cast(second_sums, np.float64), weight, second_totals)
    return (
        one.totals[slot] + others.totals[first] - 4 * RECIPROCAL_SCALE * simd.total(first_totals),
        one.totals[slot] + others.totals[second] - 4 * RECIPROCAL_SCALE * simd.total(second_totals),
    )


@inline
def least_trusted(operands: Operands, query_total: float, row_total: float) -> float:
    """Return the least result of the reciprocal formula that is accurate for two rows with these totals."""
    return max(TRUSTED_FRACTION * (query_total + row_total), operands.min_trusted)
