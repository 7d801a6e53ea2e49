"""The distance between two rows. Every loop that uses these steps sums in the same order, so a pair's
distance does not depend on which loop, tile or batch it was in.

Division bounds χ², so two terms share one: n₁/s₁ + n₂/s₂ = (n₁s₂ + n₂s₁) / (s₁s₂), with a nudge on each
sum for the 0/0 bins. In float32 that costs at most 4e-13 a column, or overflows into NaN. A result
under its row's floor (see `min_trusted_distances`) or not finite is redone plainly in float64.
"""

from typing import Any

import numpy as np

from ..data import NUDGE
from . import simd
from .jit import inline, inner

STEP = 32


@inline
def load_step(array: np.ndarray, at: int) -> tuple[Any, Any]:
    return simd.load(array, at, 16), simd.load(array, at + 16, 16)


@inline
def load_last_step(array: np.ndarray, at: int, count: int) -> tuple[Any, Any]:
    return simd.load_first(array, at, 16, count), simd.load_first(array, at + 16, 16, count - 16)


@inline
def terms(x: tuple[Any, Any], y: tuple[Any, Any], chi2: bool) -> Any:
    first, second = x[0] - y[0], x[1] - y[1]
    if not chi2:
        return simd.absolute(first) + simd.absolute(second)
    first_sum, second_sum = x[0] + NUDGE + y[0], x[1] + NUDGE + y[1]
    return simd.multiply_add(first * first, second_sum, second * second * first_sum) / (
        first_sum * second_sum
    )


@inline
def no_sums(x: np.ndarray) -> Any:
    """Zeros of the rows' type."""
    return simd.load_first(x, 0, 16, 0)


@inline
def add_run(sums: Any, x: np.ndarray, at_x: int, y: np.ndarray, at_y: int, count: int, chi2: bool) -> Any:
    whole = count - count % STEP
    for column in range(0, whole, STEP):
        sums += terms(load_step(x, at_x + column), load_step(y, at_y + column), chi2)
    if whole < count:
        rest = count - whole
        sums += terms(load_last_step(x, at_x + whole, rest), load_last_step(y, at_y + whole, rest), chi2)
    return sums


@inline
def fast_run(x: np.ndarray, at_x: int, y: np.ndarray, at_y: int, count: int, chi2: bool) -> float:
    return simd.total(add_run(no_sums(x), x, at_x, y, at_y, count, chi2))


@inline
def one_to_four(
    x: np.ndarray, at: int, y: np.ndarray, rows: tuple[int, int, int, int], start: int, stop: int, chi2: bool
) -> tuple[float, float, float, float]:
    s0 = s1 = s2 = s3 = no_sums(x)
    whole = stop - (stop - start) % STEP
    for column in range(start, whole, STEP):
        own = load_step(x, at + column)
        s0 += terms(own, load_step(y, rows[0] + column), chi2)
        s1 += terms(own, load_step(y, rows[1] + column), chi2)
        s2 += terms(own, load_step(y, rows[2] + column), chi2)
        s3 += terms(own, load_step(y, rows[3] + column), chi2)
    if whole < stop:
        own = load_last_step(x, at + whole, stop - whole)
        s0 += terms(own, load_last_step(y, rows[0] + whole, stop - whole), chi2)
        s1 += terms(own, load_last_step(y, rows[1] + whole, stop - whole), chi2)
        s2 += terms(own, load_last_step(y, rows[2] + whole, stop - whole), chi2)
        s3 += terms(own, load_last_step(y, rows[3] + whole, stop - whole), chi2)
    return simd.total(s0), simd.total(s1), simd.total(s2), simd.total(s3)


@inner
def plain_run(x: np.ndarray, at_x: int, y: np.ndarray, at_y: int, count: int, chi2: bool) -> float:
    sums = simd.zeros(np.float64, 8)
    for column in range(0, count, 8):
        a = simd.cast(simd.load_first(x, at_x + column, 8, count - column), np.float64)
        b = simd.cast(simd.load_first(y, at_y + column, 8, count - column), np.float64)
        sums += simd.where(a != b, (a - b) / (a + b) * (a - b), 0.0) if chi2 else simd.absolute(a - b)
    return simd.total(sums)


@inline
def is_trusted(distance: float, floor: float) -> bool:
    return floor <= distance < np.inf


@inner
def plain_distance(
    x: np.ndarray, i: int, y: np.ndarray, j: int, chi2: bool, edges: np.ndarray, weights: np.ndarray
) -> float:
    distance, width = 0.0, x.shape[1]
    for run in range(len(weights)):
        start = edges[run]
        distance += weights[run] * plain_run(
            x, i * width + start, y, j * width + start, edges[run + 1] - start, chi2
        )
    return distance
