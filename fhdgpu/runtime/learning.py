"""k-means and PCA, by cuML on a GPU that has it, and otherwise by scikit-learn."""

import importlib
import importlib.util
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .backend import Backend


def cuml_for(backend: Backend) -> Any:
    """Return the cuML module if it can do this backend's work, or else None.

    cuML supports only the first visible GPU. It runs on streams of its own choice, so its inputs must be
    finished, and its results are taken on the host.
    """
    if backend.xp is np or backend.xp.cuda.runtime.getDevice() != 0:
        return None
    if sys.modules.get("cuml") is not None:
        return importlib.import_module("cuml")
    if importlib.util.find_spec("cuml") is None:
        return None
    # On a new thread, because CuPy refuses to change its allocator within a caller's `using_allocator`.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(_import_cuml, backend.xp).result()


def _import_cuml(cupy: Any) -> Any:
    """Import cuML, and undo its replacement of CuPy's pool with an allocator that asks the driver every time."""
    allocator = cupy.cuda.get_allocator()
    try:
        return importlib.import_module("cuml")
    finally:
        cupy.cuda.set_allocator(allocator)


def cluster_centers(backend: Backend, points: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return (n_clusters, dimensions) centers by k-means. With too few distinct points, the last center repeats."""
    distinct, counts = np.unique(points.astype(np.float32), axis=0, return_counts=True)
    if len(distinct) <= n_clusters:
        return distinct[np.minimum(np.arange(n_clusters), len(distinct) - 1)].astype(float)
    cuml = cuml_for(backend)
    if cuml:
        estimator = cuml.KMeans(n_clusters=n_clusters, n_init=3, random_state=0, output_type="numpy")
    else:
        from sklearn.cluster import KMeans

        estimator = KMeans(n_clusters=n_clusters, n_init=3, random_state=0)
    return estimator.fit(distinct, sample_weight=counts.astype(np.float32)).cluster_centers_.astype(float)


def principal_axes(backend: Backend, points: np.ndarray, count: int) -> np.ndarray:
    """Return the (count, dimensions) directions in which float32 points vary most, by PCA.

    Every solver of cuML's builds the covariance matrix, so it is used only where that is no larger than the points.
    """
    n_points, dimensions = points.shape
    if 1 < dimensions <= n_points and (cuml := cuml_for(backend)):
        estimator = cuml.PCA(n_components=count, svd_solver="full", output_type="numpy")
    else:
        from sklearn.decomposition import PCA

        estimator = PCA(n_components=count, svd_solver="randomized", iterated_power=3, random_state=0)
    # Points that are all equal have no variance, and PCA divides by it.
    with np.errstate(invalid="ignore", divide="ignore"):
        return estimator.fit(points).components_
