"""Re-ranking is personalized PageRank over a query's own candidates."""

import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import fhdgpu
from fhdgpu.cli import app
from fhdgpu.search.ops.diffusion import NeighborGraphs
from tests import pictures


def chains(length=60):
    """Return two parallel chains of points, closer to each other than they are long, and each point's chain."""
    along = np.tile(np.arange(length, dtype=np.float32), 2)
    chain = np.repeat([0, 1], length)
    return np.column_stack([along, 20 * chain]).astype(np.float32), chain


@pytest.fixture
def index_with_parts(rng):
    """An index of random vectors that have directions and named parts."""
    metric = fhdgpu.FHD(fhdgpu.Quantiles(1), n_directions=4).metric
    rows = rng.random((70, metric.width), np.float32) ** 4
    return fhdgpu.Index(rows, metric, device="cpu"), rows


def test_diffusion_is_personalized_pagerank_on_the_sum_of_the_graphs(rng):
    points = rng.random((2, 201, 3))
    tables = np.abs(points[:, :, None] - points[:, None]).sum(axis=3).astype(np.float32)
    members = np.sort(rng.choice(200, 35, replace=False))
    nodes = np.append(members, 200)
    weights = np.zeros((36, 36))
    for table, graph_weight in zip(tables, (1, 0.5), strict=True):
        distances = table[np.ix_(nodes, nodes)] + np.diag(np.full(36, np.inf))
        nearest = np.sort(distances, axis=1)[:, :12]
        chosen = distances <= nearest[:, -1:]
        mean_lengths = nearest.mean(axis=1)
        fractions = np.where(chosen & chosen.T, 1, 0.1 * (chosen | chosen.T))
        weights += (
            graph_weight * fractions * np.exp(-2 * distances / ((mean_lengths[:, None] + mean_lengths) / 2))
        )
    walk = 0.95 * weights / weights.sum(axis=1, keepdims=True)
    expected = sum(np.linalg.matrix_power(walk, step) for step in range(1, 21))[:-1, -1]
    graphs = NeighborGraphs(tables[:, :200, :200].copy())
    scores = graphs.diffuse(members, tables[:, 200, members].copy(), np.array([1, 0.5]))
    np.testing.assert_allclose(scores, expected, rtol=1e-4)


def test_reranking_follows_a_chain_of_similar_rows(device):
    rows, chain = chains()
    index = fhdgpu.Index(rows, "l1", device=device)
    query = np.float32([[0.5, 0.2]])
    assert chain[index.search(query, 50).ids].any()
    found = index.search(query, 50, rerank=True)
    assert not chain[found.ids].any()
    np.testing.assert_array_equal(found.distances, index.distances(query)[:, found.ids[0]])


def test_only_the_nearest_rows_move_and_limits_hold(index_with_parts):
    index, rows = index_with_parts
    plain = index.search(rows[:3] + 0.01, 30, invariance="both")
    found = index.search(rows[:3] + 0.01, 30, invariance="both", rerank=20)
    assert (found.ids[:, :20] != plain.ids[:, :20]).any()
    np.testing.assert_array_equal(found.ids[:, 0], plain.ids[:, 0])
    np.testing.assert_array_equal(found.ids[:, 20:], plain.ids[:, 20:])
    for after, before in zip(found, plain, strict=True):
        np.testing.assert_array_equal(
            np.take_along_axis(after, found.ids.argsort(), 1),
            np.take_along_axis(before, plain.ids.argsort(), 1),
        )
    limited = index.search(
        rows[:1] + 0.01, 9, invariance="both", max_distance=plain.distances[0, 4], rerank=True
    )
    assert set(limited.ids[0, :5]) == set(plain.ids[0, :5])
    assert (limited.ids[0, 5:] == -1).all()


def test_a_stored_query_finds_itself_and_then_what_it_would_from_outside(index_with_parts):
    index, rows = index_with_parts
    stored = index.search(rows[-1:], 70, rerank=True).ids[0]
    outside = index.subset(np.arange(70) < 69).search(rows[-1:], 70, rerank=True).ids[0]
    assert stored.tolist() == [69, *outside]
    np.testing.assert_array_equal(index.all_neighbors(69, rerank=True).ids[-1], outside)


@pytest.mark.parametrize("invariance", ["none", "both", "mode"])
def test_a_querys_result_does_not_depend_on_the_other_queries(index_with_parts, invariance):
    index, rows = index_with_parts
    together = index.search(rows, 25, invariance=invariance, rerank=25).ids
    for query in (0, 33, 69):
        alone = index.search(rows[query : query + 1], 25, invariance=invariance, rerank=25).ids
        np.testing.assert_array_equal(alone[0], together[query])


def test_devices_rerank_alike(index_with_parts, device):
    index, rows = index_with_parts
    options = {"invariance": "mirror", "rerank": 20}
    found = fhdgpu.Index(rows, index.metric, device=device).search(rows[:2], 5, **options)
    np.testing.assert_array_equal(found.ids, index.search(rows[:2], 5, **options).ids)


def test_rotated_rows_and_parts_without_weight_change_nothing(index_with_parts, rng):
    index, rows = index_with_parts
    metric = index.metric
    changed = rows.copy()
    directed = changed[::2, : metric.layout.n_directed].reshape(35, -1, 4)
    changed[::2, : metric.layout.n_directed] = np.roll(directed, 1, axis=2).reshape(35, -1)
    changed[:, metric.parts["color"]] = rng.random(changed[:, metric.parts["color"]].shape)
    options = {"invariance": "rotation", "weights": {"color": 0}, "rerank": True}
    found = fhdgpu.Index(changed, metric).search(rows[:4], 8, **options)
    np.testing.assert_array_equal(found.ids, index.search(rows[:4], 8, **options).ids)


def test_tables_cover_the_candidates_and_not_the_index(rng, monkeypatch):
    sizes = []
    monkeypatch.setattr(
        "fhdgpu.search.ops.diffusion.NeighborGraphs",
        lambda tables: sizes.append(tables.shape[1]) or NeighborGraphs(tables),
    )
    index = fhdgpu.Index(rng.random((20_000, 8), np.float32))
    index.search(rng.random((10, 8), np.float32), rerank=50)
    assert 0 < sum(size**2 for size in sizes) <= 10 * 50**2


@pytest.mark.parametrize("n_rows", [1, 2, 30])
def test_tiny_indexes_and_copies_are_reranked(n_rows):
    index = fhdgpu.Index(np.ones((n_rows, 3)))
    for query in ([1, 1, 1], [1, 2, 3]):
        assert sorted(index.search([query], 40, rerank=True).ids[0]) == list(range(n_rows))
    assert index.all_neighbors(3, rerank=True).ids.shape == (n_rows, min(3, n_rows - 1))
    assert index.search(np.empty((0, 3)), 1, rerank=True).ids.shape == (0, 1)


@pytest.mark.parametrize("rerank", [1, 10**6, 2.5, "yes"])
def test_a_bad_depth_is_refused(rerank):
    with pytest.raises(ValueError, match="`rerank` must be"):
        fhdgpu.Index([[1, 2]]).search([[1, 2]], rerank=rerank)


def test_evaluate_and_the_commands_score_the_reranked_order(tmp_path, rng):
    for number in range(30):
        (folder := tmp_path / "images" / str(number % 3)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pictures.patches(rng, 12, 12)).save(folder / f"{number}.png")
    store = fhdgpu.extract(tmp_path / "images", tmp_path / "s.fhd", fhdgpu.ColorHistogram(object="whole"))
    ids = store.index().all_neighbors(29, rerank=20).ids
    labels = np.array([path[0] for path in store.paths])
    hits = labels[ids] == labels[:, None]
    expected = (hits * hits.cumsum(axis=1) / np.arange(1, 30)).sum() / hits.sum()
    assert fhdgpu.evaluate(store).mean_average_precision != pytest.approx(expected)
    assert fhdgpu.evaluate(store, rerank=20).mean_average_precision == pytest.approx(expected)
    assert fhdgpu.evaluate(store, rerank=20, ranking=False).recognition_rate == hits[:, 0].mean()
    with pytest.raises(ValueError, match="`rerank` do not go with `classifier`"):
        fhdgpu.evaluate(store, rerank=True, classifier=True)

    def printed(*arguments):
        return CliRunner().invoke(app, [*arguments, str(store.path)], catch_exceptions=False).stdout

    scores = json.loads(printed("evaluate", "--json", "--rerank-depth", "20"))
    assert scores["mean_average_precision"] == pytest.approx(expected)
    first = store.index().all_neighbors(5, rerank=True).ids[0]
    lines = printed("search", "--all", "-k", "5", "--rerank").splitlines()
    assert all(store.paths[id] in line for id, line in zip(first, lines[1:6], strict=True))
