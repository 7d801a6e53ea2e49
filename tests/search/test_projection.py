"""Points bound χ² from below for any vectors, so a search that prunes by them equals brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fhdgpu
from fhdgpu import Index, Metric
from fhdgpu.distances import Comparator
from fhdgpu.runtime import to_host
from fhdgpu.search import Block
from fhdgpu.search.ops.near_pairs import RowPoints, ScannedRows, head_norms, near_pairs
from fhdgpu.search.ops.nearest import start_nearest
from fhdgpu.search.projection import fit_axes, project_batches, query_points
from tests import oracles
from tests.search.test_index import OPTIONS, SEGMENTS, assert_is_brute_force, clustered


def has_points(index):
    return index._projected.axes is not None


def pairs_within(backend, axes, queries, rows, thresholds):
    """Return a (queries, rows) table of whether `near_pairs` lists each pair, given each query's threshold."""
    queries = backend.to_device(queries)
    points = query_points(backend, axes, Comparator(Metric(), rows.shape[1]), queries)
    batches = project_batches(backend, axes, rows, np.ones_like(points.weights))
    rounded = np.vstack([to_host(heads) for _, heads in batches]).astype(np.int16)
    row_points = RowPoints(*map(backend.to_device, np.split(rounded, [axes.head_size], axis=1)))
    nearest = start_nearest(backend, queries, 1, 1, 0, 2e-4)
    nearest.distances[...] = backend.to_device(thresholds[:, None])
    norms = head_norms(backend, row_points.heads, points.weights)
    pairs = near_pairs(backend, nearest, points, [ScannedRows(*row_points, norms)], 0).trimmed()
    is_listed = np.zeros((len(queries), len(rows)), bool)
    is_listed[to_host(pairs.queries), to_host(pairs.rows)] = True
    assert is_listed.sum() == len(pairs.rows)
    return is_listed


def test_the_bound_is_tight_for_vectors_that_the_axes_span(backend, rng):
    rows = np.exp(rng.normal(0, 0.3, (300, 3)) @ rng.normal(0, 1, (3, 600))).astype(np.float32)
    chi2 = oracles.chi2(rows[:4], rows)
    thresholds = np.median(chi2, axis=1)
    is_listed = pairs_within(backend, fit_axes(rows, Metric()), rows[:4], rows, thresholds)
    assert is_listed[chi2 <= thresholds[:, None]].all()
    assert not is_listed[chi2 > 1.3 * thresholds[:, None]].any()


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 1, 1e3, 3e38])
def test_the_bound_holds_for_vectors_unlike_the_fitted_ones(backend, rng, scale):
    axes = fit_axes(clustered(rng, 100, 600), Metric())
    others = (rng.random((5, 600)) ** 8 * scale).astype(np.float32)
    queries = np.vstack([others, others, clustered(rng, 5, 600)])
    rows = np.vstack([others * np.float32(0.999), clustered(rng, 5, 600), others])
    thresholds = oracles.chi2(queries, rows).diagonal().copy()
    assert pairs_within(backend, axes, queries, rows, thresholds).diagonal().all()


@pytest.mark.usefixtures("always_bounded")
@given(
    st.integers(0, 999),
    st.integers(20, 400),
    st.sampled_from([1, 3, 500]),
    st.sampled_from([1, 1e-12, 1e22]),
    OPTIONS,
)
def test_a_bounded_search_equals_brute_force(seed, n_rows, k, scale, options):
    queries, rows = np.split(clustered(np.random.default_rng(seed), n_rows + 7, 48, scale), [7])
    index = Index(np.array_split(rows, 3), SEGMENTS.metric, device="cpu")
    assert_is_brute_force(
        index.search(queries, k, **options), SEGMENTS.distances(queries, rows, **options), k
    )
    assert has_points(index)


@pytest.mark.usefixtures("always_bounded")
@pytest.mark.parametrize("n_queries", [1, 3])
@pytest.mark.parametrize(
    ("fhd", "options"),
    [
        (fhdgpu.FHD(n_directions=4), {}),
        (
            fhdgpu.FHD(n_directions=4),
            {"invariance": "mirror", "alpha": 0.3, "weights": {"color": 0, "edges": 40}},
        ),
        (SEGMENTS, {"matching": "optimal"}),
        (SEGMENTS, {"invariance": "mode", "alpha": 1}),
    ],
)
def test_a_bounded_search_equals_brute_force_on_the_same_device(device, rng, n_queries, fhd, options):
    queries, rows = np.split(clustered(rng, 40, fhd.metric.width), [n_queries])
    index = Index(rows, fhd.metric, device=device)
    assert_is_brute_force(index.search(queries, 2, **options), index.distances(queries, **options), 2)


@pytest.mark.usefixtures("always_bounded")
@pytest.mark.parametrize("spare", [0, 20_000, 10**9])
def test_rows_and_points_that_do_not_fit_the_gpu_are_streamed(monkeypatch, rng, spare):
    monkeypatch.setattr("fhdgpu.runtime.cuda.backend.spare_bytes", lambda: spare)
    rows = clustered(rng, 120, 64)
    live = rng.random(120) > 0.3
    index = Index([Block(rows[:50], live[:50]), Block(rows[50:], live[50:])], device="cuda")
    for queries in rows[:1], rows[:2]:
        assert_is_brute_force(index.search(queries, 4), index.distances(queries), 4)


@pytest.mark.usefixtures("always_bounded")
@pytest.mark.parametrize("n_layers", [1, 4, 5])
def test_a_row_with_its_layers_in_another_order_is_found_at_distance_zero(rng, n_layers):
    fhd = fhdgpu.FHD(fhdgpu.Segments(n_layers), n_directions=12)
    rows = rng.random((200, fhd.metric.width), np.float32)
    shapes, spatial = np.split(rows[150].reshape(-1, 12), [n_layers])
    # Reversing the layers reverses each pair, which rotates its histogram by 180°.
    table = np.zeros((n_layers, n_layers, 12), np.float32)
    table[np.triu_indices(n_layers, 1)] = spatial
    reversed_spatial = np.roll(table[::-1, ::-1].transpose(1, 0, 2)[np.triu_indices(n_layers, 1)], 6, axis=1)
    query = np.vstack([shapes[::-1], reversed_spatial]).reshape(1, -1)
    found = Index(rows, fhd.metric, device="cpu").search(query, 1, matching="optimal", max_distance=1e-6)
    assert (found.ids[0, 0], found.distances[0, 0]) == (150, 0)


@pytest.mark.usefixtures("always_bounded")
def test_the_bound_respects_deleted_rows_groups_and_weights(rng, monkeypatch):
    # With so small a budget, the pairs that wait are compared early.
    monkeypatch.setattr("fhdgpu.runtime.cpu.backend.BUDGET", 30)
    metric = fhdgpu.FHD("quantiles", n_directions=4).metric
    rows = clustered(rng, 300, metric.width)
    live = rng.random(300) > 0.2
    index = Index([Block(rows[:130], live[:130]), Block(rows[130:], live[130:])], metric, device="cpu")
    groups = np.arange(len(index)) % 7
    for weights in {"color": 0}, {"shape": 1_000_000}, None:
        table = index.distances(rows[live][:9], weights=weights)
        table[groups[:9, None] == groups] = np.inf
        assert_is_brute_force(index.all_neighbors(4, groups=groups, ids=range(9), weights=weights), table, 4)


@pytest.mark.usefixtures("always_bounded")
@pytest.mark.parametrize("n_queries", [1, 40])
def test_threads_change_nothing(rng, monkeypatch, n_queries):
    monkeypatch.setattr("fhdgpu.search.index._MIN_THREADED_SECONDS", -1)
    monkeypatch.setattr("fhdgpu.search.scan._MIN_THREAD_ROWS", 1)
    rows = clustered(rng, 900, 64)
    index = Index([rows[:100], rows[100:]], n_jobs=3)
    assert_is_brute_force(index.search(rows[:n_queries], 7), index.distances(rows[:n_queries]), 7)


@pytest.mark.usefixtures("always_bounded")
@pytest.mark.parametrize(
    ("scale", "dtype"), [(0, "f4"), (1e-35, "f4"), (1e35, "f4"), (1e300, "f8"), (100, "u1")]
)
def test_rows_of_any_scale_and_type_are_searched_exactly(rng, scale, dtype):
    rows = (clustered(rng, 50, 20).astype(float) * scale).astype(dtype)
    index = Index(rows, device="cpu")
    assert_is_brute_force(index.search(rows[:7], 3), index.distances(rows[:7]), 3)


def test_rows_are_projected_only_once_that_would_have_repaid(rng):
    rows = clustered(rng, 4000, 400)
    index = Index(rows, device="cpu")
    index.search(rows[:900], 1)
    assert not has_points(index)
    for _ in range(3):
        index.search(rows[:900], 1)
    assert has_points(index)
    assert has_points(index.subset(np.arange(4000) > 9))
    assert has_points(Index(rows, device="cpu").prepare())
    assert not has_points(Index(rows, "l1", device="cpu").prepare())
