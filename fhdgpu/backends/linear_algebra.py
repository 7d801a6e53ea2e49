"""Dense linear algebra for fitted models."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np

from .data import Array
from .driver import count_threads
from .protocol import Backend

_DIRECT_ROWS = 96


def blas_threads(n_jobs: int | None) -> AbstractContextManager[Any]:
    """Return a context in which matrix products use `n_jobs` threads. The setting holds for the whole process."""
    return _thread_pools().limit(limits=count_threads(n_jobs), user_api="blas")


@cache
def _thread_pools() -> Any:
    """Find the loaded libraries once, since that takes milliseconds."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def inverse_cholesky(backend: Backend, matrix: Array, ridge: float) -> Array:
    """Return the lower triangular float32 M for which Mᵀ M is the inverse of `matrix` + `ridge` · I.

    It works by halves, so nearly all the time goes to matrix products. Unlike SciPy's LAPACK calls, those run on
    a GPU too, and let other Python threads go on.
    """
    xp = backend.xp
    factor = xp.zeros(matrix.shape, np.float32)

    def fill(block: Array, out: Array) -> None:
        size = len(block)
        if size <= _DIRECT_ROWS:
            shifted = block.astype(np.float64) + backend.to_device(ridge * np.eye(size))
            out[...] = xp.linalg.inv(xp.linalg.cholesky(shifted))
            return
        first = slice(0, size // 2)
        second = slice(size // 2, size)
        fill(block[first, first], out[first, first])
        below = block[second, first] @ out[first, first].T
        fill(block[second, second] - below @ below.T, out[second, second])
        out[second, first] = -(out[second, second] @ (below @ out[first, first]))

    fill(matrix, factor)
    return factor
