"""These use cuML wherever it is installed beside a GPU, and scikit-learn elsewhere."""

import sys
from pathlib import Path

import numpy as np
import pytest

import fhdgpu
from fhdgpu.backends import Shortlister, cluster_centers, to_host, use_device


def test_kmeans_finds_separate_clouds(backend, rng):
    centers = np.array([[0.0, 0, 0], [50, 0, 0], [100, 30, 0]])
    found = cluster_centers(backend, (centers[:, None] + rng.normal(0, 1, (3, 300, 3))).reshape(-1, 3), 3)
    np.testing.assert_allclose(found[found[:, 0].argsort()], centers, atol=0.3)


def test_shortlists_hold_the_nearest_rows(backend, rng):
    rows, queries = rng.random((200, 8), np.float32), rng.random((5, 8), np.float32)
    for power in (1, 2):
        found = Shortlister(backend, backend.to_device(rows), l1=power == 1).nearest(
            backend.to_device(queries), 4
        )
        expected = (np.abs(queries[:, None] - rows) ** power).sum(axis=2).argsort(axis=1)[:, :4]
        np.testing.assert_array_equal(np.sort(to_host(found)), np.sort(expected))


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


def test_cuml_loads_within_a_callers_own_allocator(with_cuml, emulated, cupy, rng):
    with cupy.cuda.using_allocator(emulated.memory.Pool().malloc), use_device("cuda") as backend:
        assert cluster_centers(backend, rng.random((20, 3)), 2).shape == (2, 3)


@pytest.mark.parametrize("gpu", [0, 1])
def test_shortlists_are_right_on_any_stream_and_gpu_with_cuml_installed(with_cuml, cupy, rng, gpu):
    rows = rng.random((30, 8), np.float32)
    with cupy.cuda.Device(gpu), cupy.cuda.Stream(non_blocking=True):
        found = fhdgpu.Index(cupy.asarray(rows)).search(cupy.asarray(rows[:3]), 1, shortlist=5)
        assert found.ids.get().tolist() == [[0], [1], [2]]
    assert ("cuml" in sys.modules) == (gpu == 0)
