"""L1 between rows of bytes, which processors sum 64 at a time."""

import numpy as np

from . import simd
from .jit import jit, readonly

_TILE = 128  # rows of y that stay in the first-level cache


def byte_distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    out = np.empty((len(x), len(y)), np.int32)
    _sum_differences(readonly(x), readonly(y), out)
    return out


@jit
def _sum_differences(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    width = x.shape[1]
    for first in range(0, len(y), _TILE):
        for i in range(len(x)):
            a0, a1 = simd.load(x, i * width, 64), simd.load(x, i * width + 64, 64)
            a2 = simd.load(x, i * width + 128, 64)
            for j in range(first, min(first + _TILE, len(y))):
                out[i, np.uintp(j)] = (
                    simd.total_difference(a0, simd.load(y, j * width, 64))
                    + simd.total_difference(a1, simd.load(y, j * width + 64, 64))
                    + simd.total_difference(a2, simd.load(y, j * width + 128, 64))
                )
