"""Distances between all rows of two matrices, or between chosen pairs of them."""

import numpy as np

from ..data import DistanceFormula
from ..search import LARGEST_TRUSTED, MIN_TRUSTED_PER_COLUMN
from .jit import inline, jit, readonly
from .terms import fast_run, is_trusted, one_to_four, plain_distance

_TILE_BYTES = 400_000  # rows of x that stay in the second-level cache while y streams past


def min_trusted_distances(rows: np.ndarray, chi2: bool) -> np.ndarray:
    if not (chi2 and rows.shape[1]):
        return np.zeros(len(rows))
    return np.where(rows.max(axis=1) > LARGEST_TRUSTED, np.inf, rows.shape[1] * MIN_TRUSTED_PER_COLUMN)


def distances(x: np.ndarray, min_trusted: np.ndarray, y: np.ndarray, formula: DistanceFormula) -> np.ndarray:
    out = np.empty((len(x), len(y)), x.dtype)
    loop = _fast if x.dtype == np.float32 else _plain
    loop(readonly(x), min_trusted, readonly(y), formula.chi2, formula.edges, formula.weights, out)
    return out


@jit
def _fast(
    x: np.ndarray, min_trusted: np.ndarray, y: np.ndarray, chi2: bool, edges: np.ndarray, weights: np.ndarray,
    out: np.ndarray,
) -> None:  # fmt: skip
    width, last = x.shape[1], len(y) - 1
    tile = max(1, _TILE_BYTES // (4 * width + 1))
    for first in range(0, len(x), tile):
        for j in range(0, len(y), 4):
            rows = (j * width, min(j + 1, last) * width, min(j + 2, last) * width, min(j + 3, last) * width)
            for i in range(first, min(first + tile, len(x))):
                d0 = d1 = d2 = d3 = 0.0
                for run in range(len(weights)):
                    start, stop, weight = edges[run], edges[run + 1], weights[run]
                    if chi2:
                        sums = one_to_four(x, i * width, y, rows, start, stop, np.bool_(True))
                    else:
                        sums = one_to_four(x, i * width, y, rows, start, stop, np.bool_(False))
                    d0, d1 = d0 + weight * sums[0], d1 + weight * sums[1]
                    d2, d3 = d2 + weight * sums[2], d3 + weight * sums[3]
                four = (d0, d1, d2, d3)
                for k in range(min(4, len(y) - j)):
                    trusted = is_trusted(four[k], min_trusted[i])
                    out[i, j + k] = (
                        four[k] if trusted else plain_distance(x, i, y, j + k, chi2, edges, weights)
                    )


@jit
def _plain(
    x: np.ndarray, min_trusted: np.ndarray, y: np.ndarray, chi2: bool, edges: np.ndarray, weights: np.ndarray,
    out: np.ndarray,
) -> None:  # fmt: skip
    tile = max(1, _TILE_BYTES // (8 * x.shape[1] + 1))
    for first in range(0, len(x), tile):
        for j in range(len(y)):
            for i in range(first, min(first + tile, len(x))):
                out[i, j] = plain_distance(x, i, y, j, chi2, edges, weights)


def gathered_distances(
    x: np.ndarray,
    min_trusted: np.ndarray,
    y: np.ndarray,
    i: np.ndarray,
    j: np.ndarray,
    formula: DistanceFormula,
) -> np.ndarray:
    out = np.empty(len(i), x.dtype)
    loop = _gather_fast if x.dtype == np.float32 else _gather_plain
    loop(readonly(x), min_trusted, readonly(y), i, j, formula.chi2, formula.edges, formula.weights, out)
    return out


@inline
def fast_distance(
    x: np.ndarray, i: int, y: np.ndarray, j: int, chi2: bool, edges: np.ndarray, weights: np.ndarray
) -> float:
    """Return the distance from `x[i]` to `y[j]` by the fast float32 formula."""
    width = x.shape[1]
    distance = 0.0
    for run in range(len(weights)):
        start = edges[run]
        distance += weights[run] * fast_run(
            x, i * width + start, y, j * width + start, edges[run + 1] - start, chi2
        )
    return distance


@jit
def _gather_fast(
    x: np.ndarray, min_trusted: np.ndarray, y: np.ndarray, firsts: np.ndarray, seconds: np.ndarray,
    chi2: bool, edges: np.ndarray, weights: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    for pair in range(len(out)):
        i, j = firsts[pair], seconds[pair]
        distance = fast_distance(x, i, y, j, chi2, edges, weights)
        out[pair] = (
            distance
            if is_trusted(distance, min_trusted[i])
            else plain_distance(x, i, y, j, chi2, edges, weights)
        )


@jit
def _gather_plain(
    x: np.ndarray, min_trusted: np.ndarray, y: np.ndarray, firsts: np.ndarray, seconds: np.ndarray,
    chi2: bool, edges: np.ndarray, weights: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    for pair in range(len(out)):
        out[pair] = plain_distance(x, firsts[pair], y, seconds[pair], chi2, edges, weights)
