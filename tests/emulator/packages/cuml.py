"""A stand-in for cuML, with the behavior that its sources and its documentation state.

Importing it replaces CuPy's allocator. It works on device 0, on the per-thread default stream, and does not wait for
that stream before it returns a device array. scikit-learn does the arithmetic.
"""

from contextlib import contextmanager

import cupy
import numpy as np
from sklearn import cluster, decomposition

from tests.emulator import memory, streams

cupy.cuda.set_allocator(memory.Pool().malloc)

#: The name of each estimator that was fitted.
fitted = []


@contextmanager
def _working():
    """Run the context's work on the per-thread default stream of device 0, as cuML does."""
    if streams.current_device() != 0:
        raise streams.StreamError("cuML does not support choosing a device with cupy.cuda.Device.")
    with cupy.cuda.Stream.ptds:
        yield


def _read(array):
    """Record that cuML reads an array on the device, and return its values."""
    on_device = cupy.asarray(array)
    memory.submit("cuML", [on_device], [])
    return on_device.host


class KMeans:
    """This stands in for `cuml.KMeans`."""

    def __init__(self, *, n_clusters, n_init, random_state, output_type):
        assert output_type == "numpy"
        self._model = cluster.KMeans(n_clusters, n_init=n_init, random_state=random_state)

    def fit(self, points, sample_weight):
        fitted.append("KMeans")
        with _working():
            self._model.fit(_read(points), sample_weight=_read(sample_weight))
            streams.current_queue().synchronize()
        self.cluster_centers_ = self._model.cluster_centers_
        return self


class PCA:
    """This stands in for `cuml.PCA`."""

    def __init__(self, *, n_components, svd_solver, output_type):
        assert output_type == "numpy"
        assert svd_solver in ("auto", "full", "jacobi")
        self._model = decomposition.PCA(n_components, svd_solver="full")

    def fit(self, points):
        fitted.append("PCA")
        with _working():
            self._model.fit(_read(points))
            streams.current_queue().synchronize()
        self.components_ = self._model.components_
        return self


class NearestNeighbors:
    """This stands in for `cuml.NearestNeighbors` with an inverted file, which scans only a query's nearest lists.

    If those hold too few rows, cuVS pads a result of up to 256 with the first row of a list, and a longer one with
    the greatest int64.
    """

    def __init__(self, *, algorithm, metric, algo_params, output_type):
        assert (algorithm, metric, output_type) == ("ivfflat", "sqeuclidean", "numpy")
        self._n_lists = algo_params["nlist"]
        self._n_probes = algo_params["nprobe"]

    def fit(self, rows):
        fitted.append("NearestNeighbors")
        with _working():
            self._rows = _read(rows).copy()
        assert self._rows.dtype == np.float32
        self._kmeans = cluster.KMeans(self._n_lists, n_init=1, random_state=0).fit(self._rows)
        return self

    def kneighbors(self, queries, n_neighbors):
        if not 0 < n_neighbors <= len(self._rows):
            raise ValueError("n_neighbors must be positive, and at most the number of rows.")
        with _working():
            queries = _read(queries).copy()
            streams.current_queue().synchronize()
        distances = np.full((len(queries), n_neighbors), np.finfo(np.float32).max, np.float32)
        ids = np.full(distances.shape, np.iinfo(np.int64).max)
        for number, lists in enumerate(self._kmeans.transform(queries).argsort(axis=1)[:, : self._n_probes]):
            members = np.flatnonzero(np.isin(self._kmeans.labels_, lists))
            squares = ((self._rows[members] - queries[number]) ** 2).sum(axis=1)
            nearest = squares.argsort()[:n_neighbors]
            if n_neighbors <= 256:
                ids[number] = members[0]
            ids[number, : len(nearest)] = members[nearest]
            distances[number, : len(nearest)] = squares[nearest]
        return distances, ids
