"""The operations behind a search's lower bounds."""

import numpy as np
import pytest

from fhdgpu.backends import DistanceFormula, Nearest, to_host, use_device


def check_near_pairs(backend, rng):
    """Check that `near_pairs` lists exactly the pairs of random rows whose L1 distance is under a threshold."""
    x, y = (rng.integers(0, 9, (count, 4)).astype(np.float32) for count in (40, 70))
    heaps = np.full((40, 1), 10.5), np.zeros((40, 1), np.int64), np.zeros(40)
    nearest = Nearest(*map(backend.to_device, heaps), 1)
    l1 = DistanceFormula(False, np.array([0, 4]), np.ones(1))
    i, j = map(to_host, backend.near_pairs(nearest, backend.to_device(x), backend.to_device(y), 0, l1))
    assert sorted(i * 70 + j) == np.flatnonzero(abs(x[:, None] - y).sum(axis=2) < 10.5).tolist()


@pytest.mark.parametrize(("rows", "columns"), [(4, 4), (8, 8)])
def test_near_pairs_finds_every_pair_with_tiles_of_any_size(backend, rng, monkeypatch, rows, columns):
    from fhdgpu.backends.cuda.launch import TUNING

    monkeypatch.setitem(TUNING, "DISTANCE_ROWS", rows)
    monkeypatch.setitem(TUNING, "DISTANCE_COLUMNS", columns)
    check_near_pairs(backend, rng)


def test_near_pairs_that_overflow_their_list_are_all_found(gpu, rng, monkeypatch):
    monkeypatch.setattr("fhdgpu.backends.cuda.bounds._MIN_CAPACITY", 1)
    with use_device(gpu) as backend:
        check_near_pairs(backend, rng)


@pytest.mark.parametrize("length", [6, 600])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_columns_are_merged_by_rank_within_sorted_runs(backend, rng, length, dtype):
    rows = rng.integers(0, 5, (3, 2 * length + 3)).astype(dtype)  # with many ties
    starts = np.array([0, 1, length // 2, length + 1, 2 * length + 1, 2 * length + 3])
    merged = backend.merge_columns(backend.to_device(rows), np.arange(rows.shape[1]), starts, (2, length))
    first, second, rest = np.split(rows, [length, 2 * length], axis=1)
    expected = np.add.reduceat(np.hstack([np.sort(first), np.sort(second), rest]), starts[:-1], axis=1)
    np.testing.assert_array_equal(to_host(merged), expected)


@pytest.mark.parametrize("length", [2, 3, 12, 16, 30, 64, 70])
def test_runs_of_any_length_are_sorted_before_they_are_merged(backend, rng, length):
    rows = rng.random((11, 3 * length + 1), np.float32)
    columns = np.arange(rows.shape[1])
    starts = np.arange(rows.shape[1] + 1)
    merged = backend.merge_columns(backend.to_device(rows), columns, starts, (3, length))
    runs = np.sort(rows[:, :-1].reshape(11, 3, length)).reshape(11, -1)
    np.testing.assert_array_equal(to_host(merged), np.hstack([runs, rows[:, -1:]]))
