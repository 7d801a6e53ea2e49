"""Signed vectors are searched exactly, by cosine or Euclidean distance, alone or beside parts that compare by χ²."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import fhdgpu
from fhdgpu import Index
from tests.search.test_index import assert_is_brute_force, clustered
from tests.search.test_projection import has_points

COMPOSITE = fhdgpu.FHD(n_directions=4)
MIXED = COMPOSITE.metric.with_cosine_part("network", 70, weight=3)


def signed(rng, count, width):
    """Return rows in six clusters, with duplicates and near-duplicates."""
    noise = rng.choice([0, 1e-6, 0.05, 1], (count, 1)) * rng.normal(size=(count, width))
    return rng.normal(size=(6, width))[rng.integers(6, size=count)] + noise


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i8"])
def test_distances_follow_their_definitions(device, rng, metric, dtype):
    rows = (20 * signed(rng, 9, 70)).astype(dtype)
    given_rows = rows.copy()
    table = Index(rows, metric, device=device).distances(rows[:3])
    np.testing.assert_allclose(table, cdist(rows[:3], rows, metric), rtol=1e-5, atol=1e-9)
    assert not table.diagonal().any()
    np.testing.assert_array_equal(rows, given_rows)


@pytest.mark.usefixtures("always_bounded")
@given(
    st.integers(0, 999),
    st.integers(2, 300),
    st.sampled_from([1, 3, 130, 300]),
    st.sampled_from(["cosine", "euclidean"]),
    st.sampled_from([(1, 0), (1e-25, 0), (1e25, 0), (1, 1e5), (1e-3, 1e9)]),
    st.sampled_from(["f4", "f8"]),
    st.sampled_from([1, 5]),
)
def test_a_bounded_search_equals_brute_force(seed, n_rows, width, metric, placing, dtype, k):
    scale, offset = placing
    vectors = (signed(np.random.default_rng(seed), n_rows + 7, width) * scale + offset).astype(dtype)
    queries, rows = np.split(vectors, [7])
    index = Index(np.array_split(rows, 2), metric, device="cpu", n_jobs=1)
    table = index.distances(queries)
    assert_is_brute_force(index.search(queries, k), table, k)
    assert has_points(index)
    if metric == "euclidean":
        np.testing.assert_allclose(table, cdist(queries, rows), rtol=1e-5)


@pytest.mark.usefixtures("always_bounded")
@pytest.mark.parametrize(("metric", "dtype"), [("cosine", "f4"), ("euclidean", "f8")])
@pytest.mark.parametrize("n_queries", [1, 3])
def test_a_bounded_search_equals_brute_force_on_the_same_device(device, rng, metric, dtype, n_queries):
    queries, rows = np.split(signed(rng, 24, 150).astype(dtype), [n_queries])
    index = Index(rows, metric, device=device)
    assert_is_brute_force(index.search(queries, 2), index.distances(queries), 2)


@pytest.mark.usefixtures("always_bounded")
def test_rows_far_from_the_fitted_ones_are_found(rng):
    rows = signed(rng, 3000, 20)
    rows[::400] += 1e12 * rng.normal(size=20)
    index = Index(rows, "euclidean", device="cpu")
    assert_is_brute_force(index.search(rows[::200], 3), index.distances(rows[::200]), 3)
    found = index.search(rows[:1], 50, max_distance=100)
    assert set(found.ids[0]) == {-1, *range(0, 3000, 400)}


@pytest.mark.usefixtures("always_bounded")
def test_heads_hold_every_coordinate_only_where_all_directions_matter(rng):
    rows = rng.normal(size=(300, 512)).astype(np.float32)
    for scales, head_size in (1, 512), (0.9 ** np.arange(512, dtype=np.float32), 128):
        index = Index(rows * scales, "euclidean", device="cpu", n_jobs=1)
        assert_is_brute_force(index.search(rows[:1] * scales, 2), index.distances(rows[:1] * scales), 2)
        assert index._projected.axes.head_size == head_size
        assert index._projected.axes.are_columns == (head_size == 512)


@pytest.mark.usefixtures("always_bounded")
@pytest.mark.parametrize(
    "options",
    [{}, {"invariance": "mirror", "weights": {"network": 0.1, "color": 0}}, {"invariance": "mode"}],
)
def test_a_cosine_part_adds_to_the_chi2_of_the_others(device, rng, options):
    histograms = clustered(rng, 24, COMPOSITE.metric.width)
    embeddings = signed(rng, 24, 70).astype(np.float32)
    rows = np.hstack([histograms, embeddings])
    weights = dict(options.get("weights", {}))
    expected = 3 * weights.pop("network", 1) * cdist(embeddings[:2], embeddings, "cosine")
    expected += COMPOSITE.distances(histograms[:2], histograms, **options | {"weights": weights})
    index = Index(rows, MIXED, device=device)
    table = index.distances(rows[:2], **options)
    np.testing.assert_allclose(table, expected, rtol=1e-5, atol=1e-9)
    assert_is_brute_force(index.search(rows[:2], 3, **options), table, 3)


def test_a_cosine_part_alone_is_reranked_like_its_own_index(rng):
    embeddings = rng.normal(size=(60, 70)).astype(np.float32)
    rows = np.hstack([clustered(rng, 60, COMPOSITE.metric.width), embeddings])
    faint = dict.fromkeys(COMPOSITE.metric.parts, 1e-9)
    found = Index(rows, MIXED, device="cpu").all_neighbors(3, weights=faint, rerank=True)
    expected = Index(embeddings, "cosine", device="cpu").all_neighbors(3, rerank=True)
    np.testing.assert_array_equal(found.ids, expected.ids)


@pytest.mark.parametrize(
    ("rows", "metric", "message"),
    [
        ([[1, 2], [0, 0]], "cosine", "Row 1 of x is all zeros"),
        ([[1, 2], [np.nan, 0]], "euclidean", "NaN or inf, first in row 1"),
        ([[1e200, 2]], "cosine", "beyond"),
        ([[-1, 2]], "chi2", "'cosine' and 'euclidean' take signed"),
        (-np.ones((1, MIXED.width)), MIXED, "negative values"),
    ],
)
def test_vectors_that_a_metric_cannot_compare_are_refused(rows, metric, message):
    with pytest.raises(ValueError, match=message):
        Index(rows, metric)
