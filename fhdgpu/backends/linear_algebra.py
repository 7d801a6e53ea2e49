"""Dense linear algebra for fitted models."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np

from .driver import count_threads
from .protocol import Backend


def blas_threads(n_jobs: int | None) -> AbstractContextManager[Any]:
    """Return a context in which matrix products use `n_jobs` threads. The setting holds for the whole process."""
    return _thread_pools().limit(limits=count_threads(n_jobs), user_api="blas")


@cache
def _thread_pools() -> Any:
    """Find the loaded libraries once, since that takes milliseconds."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def principal_axes(backend: Backend, points: np.ndarray, count: int) -> np.ndarray:
    """Return the (count, dimensions) directions in which the points vary most, by PCA."""
    from sklearn.decomposition import PCA

    # Points that are all equal have no variance, of which PCA reports shares.
    with np.errstate(invalid="ignore", divide="ignore"):
        return PCA(count, svd_solver="randomized", iterated_power=3, random_state=0).fit(points).components_
