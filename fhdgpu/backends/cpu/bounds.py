"""Lower bounds on distances: merging columns, and keeping the pairs whose merged rows are near."""

import numpy as np

from ..data import DistanceFormula, Nearest
from ..search import sort_runs
from . import simd
from .distances import gathered_distances
from .jit import inline, jit, readonly
from .terms import fast_run, terms

_ROWS = 64  # four vectors of rows meet each query
_FEW_QUERIES = 6  # fewer do not repay transposing the rows


def merge_columns(
    rows: np.ndarray, columns: np.ndarray, starts: np.ndarray, sorted_runs: tuple[int, int] = (0, 0)
) -> np.ndarray:
    if sorted_runs[0]:
        rows = sort_runs(rows, *sorted_runs)
    merged = np.empty((len(rows), len(starts) - 1), np.float32)
    _merge(readonly(rows), columns.astype(np.uintp), starts.astype(np.uintp), merged)
    return merged


@jit
def _merge(rows: np.ndarray, columns: np.ndarray, starts: np.ndarray, merged: np.ndarray) -> None:
    for row in range(len(rows)):
        for group in range(merged.shape[1]):
            total = 0.0
            for member in range(starts[group], starts[group + 1]):
                total += rows[row, columns[member]]
            merged[row, group] = total


def near_pairs(
    nearest: Nearest, x: np.ndarray, y: np.ndarray, first: int, formula: DistanceFormula
) -> tuple[np.ndarray, np.ndarray]:
    found = np.empty((2, len(x) * len(y)), np.int64)  # only the pages that are written take memory
    count = _screen(
        readonly(x), readonly(y), _limits(nearest), formula.chi2, formula.edges,
        formula.weights.astype(np.float32), np.zeros((x.shape[1], _ROWS), np.float32), found,
    )  # fmt: skip
    return found[0, :count], found[1, :count] + first


def near_among(
    nearest: Nearest, x: np.ndarray, y: np.ndarray, posed: np.ndarray, j: np.ndarray, formula: DistanceFormula
) -> np.ndarray:
    bounds = gathered_distances(x, np.zeros(len(x)), y, posed, j, formula)
    return np.flatnonzero(~(bounds > _limits(nearest).repeat(nearest.n_poses)[posed]) | (bounds == np.inf))


def _limits(nearest: Nearest) -> np.ndarray:
    with np.errstate(over="ignore"):
        return nearest.limits.astype(np.float32)


@inline
def _beyond(
    x: np.ndarray, i: int, tile: np.ndarray, chi2: bool, edges: np.ndarray, weights: np.ndarray, limit: float
) -> int:
    """A bit for each row of the transposed `tile` whose distance from `x[i]` is over the limit."""
    zero = simd.zeros(np.float32, 16)
    s0 = s1 = s2 = s3 = zero
    for run in range(len(weights)):
        weight = weights[run]
        for column in range(edges[run], edges[run + 1], 2):
            own, at = (
                (simd.spread(x[i, np.uintp(column)], zero), simd.spread(x[i, np.uintp(column + 1)], zero)),
                column * _ROWS,
            )
            s0 = simd.multiply_add(terms(own, _columns(tile, at), chi2), weight, s0)
            s1 = simd.multiply_add(terms(own, _columns(tile, at + 16), chi2), weight, s1)
            s2 = simd.multiply_add(terms(own, _columns(tile, at + 32), chi2), weight, s2)
            s3 = simd.multiply_add(terms(own, _columns(tile, at + 48), chi2), weight, s3)
    return _over(s0, limit) | _over(s1, limit) << 16 | _over(s2, limit) << 32 | _over(s3, limit) << 48


@inline
def _columns(tile: np.ndarray, at: int) -> tuple[object, object]:
    return simd.load(tile, at, 16), simd.load(tile, at + _ROWS, 16)


@inline
def _over(bounds: np.ndarray, limit: float) -> int:
    """A bound that overflowed proves nothing."""
    return simd.bits((bounds > limit) & (bounds < np.inf))


@jit
def _screen(
    x: np.ndarray, y: np.ndarray, limits: np.ndarray, chi2: bool, edges: np.ndarray, weights: np.ndarray,
    tile: np.ndarray, found: np.ndarray,
) -> int:  # fmt: skip
    count, width = 0, x.shape[1]
    if len(x) < _FEW_QUERIES:
        for j in range(len(y)):
            for i in range(len(x)):
                bound = np.float32(0)
                for run in range(len(weights)):
                    start = edges[run]
                    bound += weights[run] * fast_run(
                        x, i * width + start, y, j * width + start, edges[run + 1] - start, chi2
                    )
                if not limits[i] < bound < np.inf:
                    found[0, count], found[1, count] = i, j
                    count += 1
        return count
    for first in range(0, len(y), _ROWS):
        size = min(_ROWS, len(y) - first)
        for j in range(size):
            for column in range(width):
                tile[column, j] = y[np.uintp(first + j), column]
        present = -1 if size == _ROWS else (1 << size) - 1
        for i in range(len(x)):
            if chi2:
                near = present & ~_beyond(x, i, tile, np.bool_(True), edges, weights, limits[i])
            else:
                near = present & ~_beyond(x, i, tile, np.bool_(False), edges, weights, limits[i])
            while near:
                found[0, np.uintp(count)], found[1, np.uintp(count)] = i, first + simd.lowest_bit(near)
                count, near = count + 1, near & (near - 1)
    return count
