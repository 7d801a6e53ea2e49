"""The collection-wide problems: cuML's on a GPU that has it, otherwise scikit-learn's."""

import importlib
import importlib.util
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .arrays import to_host
from .data import Array
from .protocol import Backend


def _cuml_for(backend: Backend) -> Any:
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
    """(n_clusters, dimensions) by k-means. With too few distinct points, the last center repeats."""
    distinct, counts = np.unique(points.astype(np.float32), axis=0, return_counts=True)
    if len(distinct) <= n_clusters:
        return distinct[np.minimum(np.arange(n_clusters), len(distinct) - 1)].astype(float)
    if cuml := _cuml_for(backend):
        model = cuml.KMeans(n_clusters=n_clusters, n_init=3, random_state=0, output_type="numpy")
    else:
        from sklearn.cluster import KMeans

        model = KMeans(n_clusters=n_clusters, n_init=3, random_state=0)
    return model.fit(distinct, sample_weight=counts.astype(np.float32)).cluster_centers_.astype(float)


def principal_axes(backend: Backend, points: np.ndarray, count: int) -> np.ndarray:
    """Return the (count, dimensions) directions in which float32 points vary most, by PCA."""
    if (cuml := _cuml_for(backend)) and min(points.shape) > 1:
        model = cuml.PCA(n_components=count, svd_solver="full", output_type="numpy")
    else:
        from sklearn.decomposition import PCA

        model = PCA(n_components=count, svd_solver="randomized", iterated_power=3, random_state=0)
    # Points that are all equal have no variance, of which PCA reports shares.
    with np.errstate(invalid="ignore", divide="ignore"):
        return model.fit(points).components_


class Shortlister:
    """The nearest of some float32 rows by the Euclidean distance, or by L1."""

    def __init__(self, backend: Backend, rows: Array, l1: bool) -> None:
        self._backend = backend
        cuml = _cuml_for(backend)
        self._on_gpu = cuml is not None
        options: dict[str, Any] = {"algorithm": "brute", "metric": "manhattan" if l1 else "euclidean"}
        if cuml:
            model = cuml.NearestNeighbors(**options, output_type="numpy")
        else:
            from sklearn.neighbors import NearestNeighbors

            model = NearestNeighbors(**options)
        self._model = model.fit(self._finished(rows))
        if cuml:
            # cuML may still be at work on this thread's stream, and a query may come from another thread.
            backend.xp.cuda.Stream.ptds.synchronize()

    def nearest(self, queries: Array, count: int) -> np.ndarray:
        """Return (queries, count) row numbers, on the host."""
        return self._model.kneighbors(self._finished(queries), count, return_distance=False).astype(np.int64)

    def _finished(self, rows: Array) -> Array:
        """Return the rows where the model needs them, with no work on them under way."""
        if not self._on_gpu:
            return to_host(rows)
        rows = self._backend.to_device(rows)
        self._backend.wait()
        return rows
