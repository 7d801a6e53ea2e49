"""A stand-in for cuML, with the behavior that its sources and its documentation state.

Importing it replaces CuPy's allocator. It works on device 0, on the per-thread default stream, and does not wait for
that stream before it returns a device array. scikit-learn does the arithmetic.
"""

from contextlib import contextmanager

import cupy
from sklearn import cluster, decomposition, neighbors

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
    """This stands in for `cuml.NearestNeighbors`, which keeps a reference to the rows that it was fitted on."""

    def __init__(self, *, algorithm, metric, output_type):
        self._model = neighbors.NearestNeighbors(algorithm=algorithm, metric=metric)
        self._output_type = output_type

    def fit(self, rows):
        fitted.append("NearestNeighbors")
        self._rows = rows
        with _working():
            self._model.fit(_read(rows))
        return self

    def kneighbors(self, queries, n_neighbors, return_distance):
        with _working():
            _read(self._rows)
            found = cupy.asarray(self._model.kneighbors(_read(queries), n_neighbors, return_distance))
            return found.get() if self._output_type == "numpy" else found
