"""An index finds what brute force finds, to the bit, whatever the blocks, threads and device."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fhdgpu
from fhdgpu import Index
from fhdgpu.search import Block
from tests import oracles, pictures

SEGMENTS = fhdgpu.FHD(fhdgpu.Segments(3), n_directions=8)
OPTIONS = st.fixed_dictionaries(
    {
        "alpha": st.sampled_from([0.5, 0, 0.2, 1]),
        "matching": st.sampled_from(["aligned", "greedy", "optimal"]),
        "invariance": st.sampled_from(["none", "mirror", "rotation", "both", "mode"]),
    }
)


def clustered(rng, count, width, scale=1.0):
    """Return rows in six clusters that lower bounds can tell apart, with duplicates, near-duplicates and zeros."""
    centers = rng.random((6, width)) ** 3 * rng.random((6, width // 4 + 1)).repeat(4, axis=1)[:, :width]
    rows = centers[rng.integers(6, size=count)] * (
        1 + rng.choice([0, 1e-6, 0.05, 0.5], (count, 1)) * rng.random((count, width))
    )
    return (rows * (rng.random((count, 1)) > 0.05) * scale).astype(np.float32)


def assert_is_brute_force(found, table, k):
    """Assert that the neighbors are each query's first k in a stable sort of the table of all distances."""
    order = np.argsort(table, axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(found.ids, order)
    np.testing.assert_array_equal(found.distances, np.take_along_axis(table, order, axis=1))


@pytest.mark.parametrize("repeat", range(4))
@given(
    st.integers(0, 999),
    st.integers(1, 400),
    st.integers(1, 12),
    st.sampled_from([1, 3, 500]),
    st.sampled_from([1, 1e-12, 1e22]),
    OPTIONS,
)
def test_search_equals_brute_force(repeat, seed, n_rows, n_queries, k, scale, options):
    rows = clustered(np.random.default_rng([seed, repeat]), n_rows + n_queries, 48, scale)
    found = Index(np.array_split(rows[n_queries:], 3), SEGMENTS.metric).search(rows[:n_queries], k, **options)
    assert_is_brute_force(found, SEGMENTS.distances(rows[:n_queries], rows[n_queries:], **options), k)


@pytest.mark.parametrize(
    ("fhd", "options"),
    [
        (SEGMENTS, {}),
        (SEGMENTS, {"matching": "optimal", "invariance": "mirror"}),
        (SEGMENTS, {"matching": "greedy", "invariance": "mode", "alpha": 0.8}),
        (fhdgpu.FHD(n_directions=4), {"invariance": "rotation", "alpha": 0.3}),
    ],
)
def test_search_equals_brute_force_on_the_same_device(device, rng, fhd, options):
    rows = clustered(rng, 90, fhd.metric.width)
    found = Index(rows[8:], fhd.metric, device=device).search(rows[:8], 3, **options)
    table = type(fhd)(**fhd.get_params(deep=False) | {"device": device}).distances(
        rows[:8], rows[8:], **options
    )
    assert_is_brute_force(found, table, 3)


@pytest.mark.parametrize("metric", ["chi2", "l1"])
@pytest.mark.parametrize(("dtype", "width"), [("f4", 1), ("f4", 300), ("f8", 33), ("u1", 208)])
def test_any_vectors_are_searched_by_chi2_or_l1(device, rng, metric, dtype, width):
    rows = (clustered(rng, 80, width) * 150).astype(dtype)
    found = Index(rows, metric, device=device).search(rows[:3], 5)
    table = getattr(oracles, metric)(rows[:3], rows)
    np.testing.assert_allclose(found.distances, np.sort(table)[:, :5], rtol=1e-5)
    np.testing.assert_allclose(found.distances, np.take_along_axis(table, found.ids, axis=1), rtol=1e-5)


@pytest.mark.parametrize("n_queries", [1, 40])
def test_threads_change_nothing(rng, monkeypatch, n_queries):
    monkeypatch.setattr("fhdgpu.search.index._MIN_THREADED_SECONDS", 0)
    rows = clustered(rng, 900, 64)
    assert_is_brute_force(
        Index([rows[:100], rows[100:]], n_jobs=3).search(rows[:n_queries], 7),
        fhdgpu.chi2_distances(rows[:n_queries], rows),
        7,
    )


@pytest.mark.parametrize("spare", [0, 30_000, 10**9])
def test_blocks_that_do_not_fit_the_gpu_are_streamed(monkeypatch, rng, spare):
    monkeypatch.setattr("fhdgpu.runtime.cuda.backend.spare_bytes", lambda: spare)
    rows = clustered(rng, 120, 64)
    live = rng.random(120) > 0.3
    index = Index([Block(rows[:50], live=live[:50]), Block(rows[50:], live=live[50:])], device="cuda")
    assert_is_brute_force(
        index.search(rows[:2], 4), fhdgpu.chi2_distances(rows[:2], rows[live], device="cuda"), 4
    )


@pytest.mark.parametrize("grouped", [False, True])
def test_all_neighbors_leaves_out_the_row_or_its_group(device, rng, grouped):
    rows = clustered(rng, 20, 16)
    groups = np.arange(20) // (5 if grouped else 1)
    table = np.where(groups[:, None] == groups, np.inf, fhdgpu.chi2_distances(rows, device=device))
    assert_is_brute_force(
        Index(rows, device=device).all_neighbors(4, groups=groups.astype(str) if grouped else None), table, 4
    )


def test_a_row_at_the_greatest_distance_is_found_and_none_beyond(device):
    rows = np.float32([[0], [1], [9]])
    found = Index(rows, "l1", device=device).search(rows[:1], 3, max_distance=1)
    assert (found.ids.tolist(), found.distances.tolist()) == ([[0, 1, -1]], [[0, 1, np.inf]])


def test_blocks_of_different_types_are_all_compared_in_the_wider(rng):
    rows = clustered(rng, 40, 9)
    index = Index([rows[:20], rows[20:].astype(float)])
    assert_is_brute_force(index.search(rows[:5], 9), index.distances(rows[:5]), 9)


def test_a_subset_is_numbered_anew(rng):
    rows = clustered(rng, 30, 9)
    keep = rng.random(30) > 0.5
    subset = pickle.loads(pickle.dumps(Index([rows[:9], rows[9:]]).subset(keep)))
    np.testing.assert_array_equal(subset.vectors(range(len(subset))), rows[keep])
    assert_is_brute_force(subset.search(rows, 2), subset.distances(rows), 2)


@pytest.mark.parametrize("layering", ["quantiles", "levels"])
def test_search_reports_how_the_query_was_mirrored_and_rotated(rng, layering):
    image = pictures.specimen(rng)
    fhd = fhdgpu.FHD(layering)
    queries = [
        np.rot90(image[:, ::-1] if mirror else image, turns) for mirror in (0, 1) for turns in range(4)
    ]
    found = Index(fhd.transform([image]), fhd.metric).search(fhd.transform(queries), invariance="both")
    assert found.distances.max() < 1e-9
    assert found.angles[:, 0].tolist() == [0, 90, 180, 270] * 2
    assert found.mirrored[:, 0].tolist() == [False] * 4 + [True] * 4


def test_a_small_index_answers_a_shortlist_exactly(device, rng):
    rows = clustered(rng, 150, 48)
    index = Index([rows[:70], rows[70:]], SEGMENTS.metric, device=device)
    assert_is_brute_force(index.search(rows[:4], 3, shortlist=4), index.distances(rows[:4]), 3)


def test_the_table_of_distances_is_never_held(rng):
    rows = rng.random((12_000, 4), np.float32)
    index = Index(rows, n_jobs=1)
    index.search(rows[:9], 1)
    tracemalloc.start()
    index.search(rows, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(rows) ** 2 / 5


def test_nothing_to_search_or_ask_gives_nothing():
    assert Index(np.zeros((0, 3))).search(np.ones((2, 3))).ids.shape == (2, 0)
    assert Index(np.ones((2, 3))).search(np.zeros((0, 3))).ids.shape == (0, 2)
    assert not Index(np.ones((3000, 0))).search(np.ones((50, 0)), 1).distances.any()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Index([[1, -1]]), "negative"),
        (lambda: Index([[1, 1]], "hamming"), "'l1'"),
        (lambda: Index([[1, 1]], SEGMENTS.metric), "not 48"),
        (lambda: Index([[1, 1]]).search([1, 1]), r"queries\[None\]"),
        (lambda: Index([[1, 1]]).search([[1, 1]], 0), "k must"),
        (lambda: Index([[1, 1]]).search([[1, 1]], invariance="both"), "metric=fhd.metric"),
    ],
)
def test_bad_calls_are_named(call, words):
    with pytest.raises(ValueError, match=words):
        call()


@pytest.mark.parametrize("n_layers", [1, 4, 5])
@pytest.mark.parametrize("invariance", ["none", "mirror"])
def test_matched_search_equals_brute_force_with_few_or_many_layers(rng, n_layers, invariance):
    fhd = fhdgpu.FHD(fhdgpu.Segments(n_layers), n_directions=12)
    rows = clustered(rng, 600, fhd.metric.width)
    options = {"matching": "optimal", "invariance": invariance}
    found = Index(rows[9:], fhd.metric).search(rows[:9], 3, **options)
    assert_is_brute_force(found, fhd.distances(rows[:9], rows[9:], **options), 3)


def test_boolean_ids_select_rows(rng):
    rows = rng.random((5, 4))
    index = Index(rows)
    chosen = np.array([False, False, True, False, True])
    np.testing.assert_array_equal(index.vectors(chosen), rows[chosen])
    np.testing.assert_array_equal(index.all_neighbors(2, ids=chosen).ids, index.all_neighbors(2).ids[chosen])
    for wrong in ([True, False], [0.5]):
        with pytest.raises(ValueError, match="ids must be integers, or 5 booleans"):
            index.vectors(wrong)
