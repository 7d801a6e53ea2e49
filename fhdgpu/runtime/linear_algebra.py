"""Dense linear algebra for fitted models, and control over the threads that it uses."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from .backend import Backend
from .data import Array
from .driver import count_threads

#: A matrix of up to this many rows is factored directly, and a larger one by halves.
_DIRECT_ROWS = 96

# The state of `blas_threads`: the number of threads of each open context, and the context that opened first.
_open_limits: dict[Any, int] = {}
_first_limiter: list[Any] = []
_LOCK = threading.Lock()


@contextmanager
def blas_threads(n_jobs: int | None) -> Iterator[None]:
    """Make matrix products use `n_jobs` threads within this context.

    The setting holds for the whole process, and contexts on different threads may end in any order. So the newest
    open context decides, and the last one to end restores the setting from before the first.
    """
    pools = _thread_pools()
    n_threads = count_threads(n_jobs)
    with _LOCK:
        limiter = pools.limit(limits=n_threads, user_api="blas")
        if not _open_limits:
            _first_limiter[:] = [limiter]
        _open_limits[limiter] = n_threads
    try:
        yield
    finally:
        with _LOCK:
            del _open_limits[limiter]
            if _open_limits:
                pools.limit(limits=next(reversed(_open_limits.values())), user_api="blas")
            else:
                _first_limiter.pop().restore_original_limits()


@cache
def _thread_pools() -> Any:
    """Return the controller of the loaded BLAS libraries. Finding them takes milliseconds, so it is done once."""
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
        """Write the inverse factor of a diagonal block into `out`."""
        size = len(block)
        if size <= _DIRECT_ROWS:
            shifted = block.astype(np.float64) + backend.to_device(ridge * np.eye(size))
            out[...] = xp.linalg.inv(xp.linalg.cholesky(shifted))
            return
        first = slice(0, size // 2)
        second = slice(size // 2, size)
        fill(block[first, first], out[first, first])
        # `below` is the lower left block of the Cholesky factor. The Schur complement gives the lower right one.
        below = block[second, first] @ out[first, first].T
        fill(block[second, second] - below @ below.T, out[second, second])
        out[second, first] = -(out[second, second] @ (below @ out[first, first]))

    fill(matrix, factor)
    return factor
