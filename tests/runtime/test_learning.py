"""These use cuML wherever it is installed beside a GPU, and scikit-learn elsewhere."""

import sys
from pathlib import Path

import numpy as np
import pytest

import fhdgpu
from fhdgpu.runtime import cluster_centers, use_device
from fhdgpu.runtime.learning import principal_axes
from fhdgpu.runtime.linear_algebra import _thread_pools, blas_threads


def test_kmeans_finds_separate_clouds(backend, rng):
    centers = np.array([[0.0, 0, 0], [50, 0, 0], [100, 30, 0]])
    found = cluster_centers(backend, (centers[:, None] + rng.normal(0, 1, (3, 300, 3))).reshape(-1, 3), 3)
    np.testing.assert_allclose(found[found[:, 0].argsort()], centers, atol=0.3)


@pytest.fixture
def with_cuml(emulated, cupy, monkeypatch):
    """Make the emulator's stand-in for cuML importable, but do not import it."""
    monkeypatch.syspath_prepend(Path(emulated.__file__).with_name("packages"))
    allocator = cupy.cuda.get_allocator()
    yield
    sys.modules.pop("cuml", None)
    cupy.cuda.set_allocator(allocator)


def test_using_cuml_leaves_cupys_allocator_alone(with_cuml, cupy, rng):
    allocator = cupy.cuda.get_allocator()
    with use_device("cuda") as backend:
        cluster_centers(backend, rng.random((20, 3)), 2)
    assert sys.modules["cuml"].fitted == ["KMeans"]
    assert cupy.cuda.get_allocator() is allocator


def test_an_embedding_is_fitted_by_cuml_on_a_gpu(with_cuml, rng):
    rows = rng.random((20, 6))
    on_gpu, on_cpu = (fhdgpu.Embedding(2, device=device).fit_transform(rows) for device in ("cuda", "cpu"))
    assert sys.modules["cuml"].fitted == ["PCA"]
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-4)


def test_points_with_more_dimensions_than_there_are_points_get_no_covariance_matrix(with_cuml, rng):
    axis = rng.normal(size=300)
    points = np.outer(rng.normal(size=10), axis).astype(np.float32)
    with use_device("cuda") as backend:
        (found,) = principal_axes(backend, points, 1)
        principal_axes(backend, points.T, 1)
    assert sys.modules["cuml"].fitted == ["PCA"]  # only for the transposed points
    assert abs(found @ axis) == pytest.approx(np.linalg.norm(axis), rel=1e-5)


def test_cuml_loads_within_a_callers_own_allocator(with_cuml, emulated, cupy, rng):
    with cupy.cuda.using_allocator(emulated.memory.Pool().malloc), use_device("cuda") as backend:
        assert cluster_centers(backend, rng.random((20, 3)), 2).shape == (2, 3)


def test_limits_on_blas_threads_may_end_in_any_order():
    def counts():
        return [pool["num_threads"] for pool in _thread_pools().select(user_api="blas").info()]

    with blas_threads(3):
        first, second = blas_threads(1), blas_threads(2)
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert set(counts()) == {2}
        second.__exit__(None, None, None)
        assert set(counts()) == {3}
