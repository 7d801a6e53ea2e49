"""Approximate Euclidean nearest neighbors by an inverted file (IVF): FAISS's on a CPU, and cuML's on a GPU.

An inverted file splits the points into lists by k-means. A query scans only the lists with the nearest centers,
which are said to be *probed*. Points are rows of bytes here, so that they take little room.

Either kind is built in two steps. `partition` does the slow part, and returns plain arrays that can be saved. The
constructor takes those, and raises ValueError or KeyError if they do not fit the points. If the probed lists hold fewer
points than `nearest` is asked for, the places that are left repeat a point or hold the number −1.
"""

import importlib.util
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...runtime import Backend, map_threads
from ...runtime.learning import cuml_for

# These were tuned for the time and recall of a search among a million default descriptors.
_LISTS_PER_ROOT = 2  # times the square root of the number of points
_MIN_PROBES = 8
_SCANNED_PER_RESULT = 100  # points in the probed lists, for each point that a query asks for
_TRAINING_POINTS_PER_LIST = 40
_KMEANS_ITERATIONS = 8

_BATCH_POINTS = 16_384


def inverted_file_for(backend: Backend) -> "type[InvertedFile] | None":
    """Return the kind of inverted file that runs on this backend, or None if its library is not installed."""
    if backend.xp is np:
        return _FaissInvertedFile if importlib.util.find_spec("faiss") else None
    return _CumlInvertedFile if cuml_for(backend) else None


def _count_lists(n_points: int) -> int:
    """Return how many lists to split the points into. Each gets enough points to place its center."""
    return max(min(int(_LISTS_PER_ROOT * math.sqrt(n_points)), n_points // _TRAINING_POINTS_PER_LIST), 1)


def _count_probes(n_points: int, n_lists: int, n_results: int) -> int:
    """Return how many lists a query scans. Asking for more results widens the search, and so raises its recall."""
    n_needed = math.ceil(_SCANNED_PER_RESULT * n_results * n_lists / n_points)
    return min(max(n_needed, _MIN_PROBES), n_lists)


@contextmanager
def _single_threaded_faiss() -> Iterator[Any]:
    """Yield the FAISS module, with its own threads turned off for the calling thread.

    fhdgpu runs threads of its own, and a process that has used OpenMP's threads hangs in them after a fork.
    """
    import faiss

    n_threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(n_threads)


class _FaissInvertedFile:
    """An `InvertedFile` by FAISS, which compares the bytes in integer arithmetic.

    FAISS's own file format is not used, because its reader trusts the file.
    """

    @staticmethod
    def partition(points: np.ndarray, n_jobs: int | None) -> dict[str, np.ndarray]:
        """Return the lists' `centers`, by k-means on a sample, and the number of each point's list, as `lists`."""
        n_lists = _count_lists(len(points))
        n_sampled = min(_TRAINING_POINTS_PER_LIST * n_lists, len(points))
        sample = points[np.random.default_rng(0).choice(len(points), n_sampled, replace=False)]
        with _single_threaded_faiss() as faiss:
            kmeans = faiss.Kmeans(
                points.shape[1], n_lists, niter=_KMEANS_ITERATIONS, min_points_per_centroid=1
            )
            kmeans.train(sample.astype(np.float32))

        def assign(first: int) -> np.ndarray:
            with _single_threaded_faiss():
                return kmeans.assign(points[first : first + _BATCH_POINTS].astype(np.float32))[1]

        lists = np.concatenate(list(map_threads(assign, range(0, len(points), _BATCH_POINTS), n_jobs)))
        return {"centers": kmeans.centroids, "lists": lists.astype(np.int32)}

    def __init__(self, backend: Backend, points: np.ndarray, partition: dict[str, np.ndarray]) -> None:
        import faiss

        centers = partition["centers"]
        lists = partition["lists"]
        n_points, n_dimensions = points.shape
        n_lists = _count_lists(n_points)
        has_right_shapes = centers.shape == (n_lists, n_dimensions) and lists.shape == (n_points,)
        if not (has_right_shapes and np.isin(lists, np.arange(n_lists)).all()):
            raise ValueError("The partition does not fit the points.")

        quantizer = faiss.IndexFlatL2(n_dimensions)
        quantizer.add(centers)
        kind = faiss.ScalarQuantizer.QT_8bit_direct
        by_residual = False
        self._index = faiss.IndexIVFScalarQuantizer(
            quantizer, n_dimensions, n_lists, kind, faiss.METRIC_L2, by_residual
        )
        # A point's bytes are its code, so there is nothing to train, and the lists can be filled directly.
        self._index.is_trained = True
        # FAISS takes a code with its list's number in front, in as few bytes as that needs.
        number_size = self._index.sa_code_size() - n_dimensions
        numbers = lists.astype("<u4")[:, None].view(np.uint8)[:, :number_size]
        for first in range(0, n_points, _BATCH_POINTS):
            batch = slice(first, first + _BATCH_POINTS)
            self._index.add_sa_codes(np.hstack([numbers[batch], points[batch]]))

    def nearest(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return (queries, count) squared distances and numbers of near points, with −1 where there are too few."""
        n_probes = _count_probes(self._index.ntotal, self._index.nlist, count)
        with _single_threaded_faiss() as faiss:
            parameters = faiss.SearchParametersIVF(nprobe=n_probes)
            return self._index.search(queries.astype(np.float32), count, params=parameters)


class _CumlInvertedFile:
    """An `InvertedFile` by cuML's `NearestNeighbors`.

    cuML can neither save its lists nor change the number of probes, so it is fitted whenever that number changes.
    """

    @staticmethod
    def partition(points: np.ndarray, n_jobs: int | None) -> dict[str, np.ndarray]:
        """Return nothing, since cuML makes its own lists."""
        return {}

    def __init__(self, backend: Backend, points: np.ndarray, partition: dict[str, np.ndarray]) -> None:
        self._backend = backend
        self._points = points
        self._estimators: dict[int, Any] = {}  # only the latest, by its number of probes

    def nearest(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return (queries, count) squared distances and numbers of near points, on the host."""
        n_points = len(self._points)
        n_lists = _count_lists(n_points)
        n_probes = _count_probes(n_points, n_lists, count)
        estimator = self._estimators.get(n_probes)
        if estimator is None:
            estimator = cuml_for(self._backend).NearestNeighbors(
                algorithm="ivfflat",
                metric="sqeuclidean",
                algo_params={"nlist": n_lists, "nprobe": n_probes},
                output_type="numpy",
            )
            estimator.fit(self._points.astype(np.float32))
            # cuML may still be at work on this thread's stream, and a query may come from another thread.
            self._backend.xp.cuda.Stream.ptds.synchronize()
            self._estimators = {n_probes: estimator}
        distances, numbers = estimator.kneighbors(queries.astype(np.float32), count)
        # cuML marks a place that stays empty with the greatest int64.
        return distances, np.where(numbers < n_points, numbers, -1)


#: An approximate index of (n, dimensions) uint8 points.
InvertedFile = _FaissInvertedFile | _CumlInvertedFile
