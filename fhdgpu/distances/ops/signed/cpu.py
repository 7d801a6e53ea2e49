"""The distance between the signed columns of rows."""

import math

import numpy as np

from fhdgpu.runtime.cpu import simd
from fhdgpu.runtime.cpu.jit import inline, jit, readonly

from .. import SignedColumns
from ..pruning import Pairs

#: The columns in one step: four vectors, so that no addition waits for the one before.
_STEP = 4 * simd.FLOAT_LANES
#: A tile of rows of this size stays in the first-level cache while the queries pass.
_TILE_BYTES = 1 << 15
#: A float32 sum below this may have lost terms by underflow.
_LEAST_TRUSTED = 1e-25


def add_signed(
    x: np.ndarray, y: np.ndarray, pairs: Pairs | None, signed: SignedColumns, out: np.ndarray
) -> None:
    """Add the distances of the listed pairs to `out`, or without a list, those of all pairs."""
    if pairs is None:
        tile_size = max(_TILE_BYTES // (y.shape[1] * y.itemsize), 4)
        _add_table(readonly(x), readonly(y), signed, tile_size, out)
    else:
        _add_listed(readonly(x), readonly(y), pairs.queries, pairs.rows, signed, out)


@jit
def _add_table(x: np.ndarray, y: np.ndarray, signed: SignedColumns, tile_size: int, out: np.ndarray) -> None:
    """Add the distances of all pairs to the table `out`, a tile of the rows of `y` at a time."""
    for first_row in range(0, len(y), tile_size):
        for query in range(len(x)):
            for row in range(first_row, min(first_row + tile_size, len(y))):
                out[query, row] += _distance(x, query, y, row, signed)


@jit
def _add_listed(
    x: np.ndarray,
    y: np.ndarray,
    queries: np.ndarray,
    rows: np.ndarray,
    signed: SignedColumns,
    out: np.ndarray,
) -> None:
    """Add to `out` the distance of each pair of a query and a row, whose numbers are listed."""
    for pair in range(len(out)):
        out[pair] += _distance(x, queries[pair], y, rows[pair], signed)


@inline
def _distance(x: np.ndarray, query: int, y: np.ndarray, row: int, signed: SignedColumns) -> float:
    """Return the distance between two rows. It is summed in their own type, or in float64 if it is out of range."""
    width = x.shape[1]
    own = query * width
    other = row * width
    n_left = (width - signed.start) % _STEP
    differences = simd.load_first(x, own + width - n_left, _STEP, n_left)
    differences -= simd.load_first(y, other + width - n_left, _STEP, n_left)
    sums = differences * differences
    for column in range(signed.start, width - n_left, _STEP):
        differences = simd.load(x, own + column, _STEP) - simd.load(y, other + column, _STEP)
        sums = simd.multiply_add(differences, differences, sums)
    total = np.float64(simd.total(sums))
    if not _LEAST_TRUSTED <= total < np.inf:
        total = np.float64(0)
        for column in range(signed.start, width):
            total += np.float64(x[query, column] - y[row, column]) ** 2
    return math.sqrt(signed.weight * total) if signed.takes_root else signed.weight * total
