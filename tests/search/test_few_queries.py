"""A few queries take each tile through all stages in one operation, and find what many queries find."""

import dataclasses

import numpy as np
import pytest

import fhdgpu
from fhdgpu.backends.sizes import GPU_SIZES
from fhdgpu.search import Block
from tests.search.test_index import SEGMENTS, assert_is_brute_force, clustered


@pytest.fixture(autouse=True)
def _several_tiles_on_a_gpu(monkeypatch):
    sizes = dataclasses.replace(GPU_SIZES, first_tile_pairs=0, tile_growth=(2, 2))
    monkeypatch.setattr("fhdgpu.backends.cuda.operations.SIZES", sizes)


@pytest.mark.parametrize(
    ("scale", "options"),
    [(1, {}), (1e-12, {"alpha": 0.2}), (1e22, {}), (1, {"invariance": "mirror", "alpha": 1})],
)
def test_few_queries_equal_brute_force_among_deleted_rows(device, rng, scale, options):
    rows = clustered(rng, 210, 48, scale)
    live = rng.random(len(rows)) > 0.2
    blocks = [Block(rows[:90], live=live[:90]), Block(rows[90:], live=live[90:])]
    index = fhdgpu.Index(blocks, SEGMENTS.metric, device=device)
    assert_is_brute_force(index.search(rows[:3], 7, **options), index.distances(rows[:3], **options), 7)


def test_a_query_alone_is_found_in_the_pose_that_it_has_among_many(device, rng):
    rows = clustered(rng, 46, 48)
    index = fhdgpu.Index(rows[33:], SEGMENTS.metric, device=device)
    many = index.search(rows[:33], 3, invariance="rotation")
    for alone, among_many in zip(index.search(rows[:2], 3, invariance="rotation"), many, strict=True):
        np.testing.assert_array_equal(alone, among_many[:2])


def test_a_row_at_the_greatest_distance_is_found_and_none_beyond(device):
    rows = np.float32([[0], [1], [9]])
    found = fhdgpu.Index(rows, "l1", device=device).search(rows[:1], 3, max_distance=1)
    assert found.ids.tolist() == [[0, 1, -1]]
    assert found.distances.tolist() == [[0, 1, np.inf]]
