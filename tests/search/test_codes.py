"""Codes bound χ² from below for any vectors, so a search that prunes by them equals brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fhdgpu
from fhdgpu import Index
from fhdgpu.backends import use_device
from fhdgpu.search import Block, codes
from tests import oracles
from tests.search.test_index import SEGMENTS, assert_is_brute_force, clustered


@pytest.fixture(autouse=True)
def _codes_for_small_searches(monkeypatch):
    for name in (
        "_MIN_ROWS",
        "_MIN_MATCHED_ROWS",
        "_MIN_WIDTH",
        "MIN_BATCH_TO_ENCODE",
        "MIN_QUERIES_TO_USE",
    ):
        monkeypatch.setattr(codes, name, 1)


def has_codes(index):
    return any(index._coded_rows.values())


def fit_encoder(sample):
    with use_device("cpu") as backend:
        return codes._fit_encoder(backend, sample, np.ones(sample.shape[1]))


def squares_between(encoder, vectors):
    encoded = encoder.encode(vectors).astype(np.int64)
    return ((encoded[:, None] - encoded) ** 2).sum(axis=2)


def test_for_one_column_the_bound_holds_and_is_attained():
    values = np.float32([0, *np.geomspace(1e-4, 1, 200)])[:, None]
    encoder = fit_encoder(values)
    chi2 = oracles.chi2(values, values)
    squares = squares_between(encoder, values)
    assert (squares <= encoder.max_squares(chi2)).all()
    is_far = chi2 > 0.1
    assert (squares[is_far] / encoder.scale**2 / chi2[is_far]).max() == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 1, 1e3, 3e38])
def test_the_bound_holds_for_vectors_unlike_the_fitted_ones(rng, scale):
    encoder = fit_encoder(clustered(rng, 100, 300))
    others = (rng.random((20, 300)) ** 8 * scale).astype(np.float32)
    vectors = np.vstack([others, others * np.float32(0.999), clustered(rng, 20, 300)])
    assert (squares_between(encoder, vectors) <= encoder.max_squares(oracles.chi2(vectors, vectors))).all()


@given(
    seed=st.integers(0, 999),
    n_rows=st.integers(20, 400),
    k=st.sampled_from([1, 3, 500]),
    scale=st.sampled_from([1, 1e-12, 1e15]),
    alpha=st.sampled_from([0.5, 0, 0.2, 1]),
    matching=st.sampled_from(["aligned", "greedy", "optimal"]),
    invariance=st.sampled_from(["none", "mirror", "both"]),
)
def test_search_by_codes_equals_brute_force(seed, n_rows, k, scale, alpha, matching, invariance):
    vectors = clustered(np.random.default_rng(seed), n_rows + 7, 48, scale)
    queries, rows = np.split(vectors, [7])
    options = {"alpha": alpha, "matching": matching, "invariance": invariance}
    index = Index(np.array_split(rows, 3), SEGMENTS.metric, device="cpu")
    assert_is_brute_force(
        index.search(queries, k, **options), SEGMENTS.distances(queries, rows, **options), k
    )
    assert has_codes(index)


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
    index = Index(rows, fhd.metric, device="cpu")
    found = index.search(query, 1, matching="optimal", max_distance=1e-6)
    assert (found.ids[0, 0], found.distances[0, 0]) == (150, 0)
    assert has_codes(index)


def test_codes_respect_deleted_rows_groups_and_weights(rng, monkeypatch):
    monkeypatch.setattr(
        "fhdgpu.backends.cpu.operations.BUDGET", 300
    )  # so that waiting pairs are compared early
    metric = fhdgpu.FHD("quantiles", n_directions=4).metric
    rows = clustered(rng, 300, metric.width)
    live = rng.random(300) > 0.2
    index = Index(
        [Block(rows[:130], live=live[:130]), Block(rows[130:], live=live[130:])], metric, device="cpu"
    )
    groups = np.arange(len(index)) % 7
    for weights in {"color": 0}, {"shape": 50}:
        table = index.distances(rows[live][:9], weights=weights)
        table[groups[:9, None] == groups] = np.inf
        assert_is_brute_force(index.all_neighbors(4, groups=groups, ids=range(9), weights=weights), table, 4)
    assert has_codes(index)


@pytest.mark.parametrize("scale", [0, 1e-35, 1e35])
def test_rows_that_cannot_be_encoded_are_searched_without_codes(rng, scale):
    rows = clustered(rng, 50, 20, scale)
    index = Index(rows, device="cpu")
    assert_is_brute_force(index.search(rows[:7], 3), index.distances(rows[:7]), 3)
    assert not has_codes(index)


def test_rows_are_encoded_only_once_enough_queries_have_come(rng, monkeypatch):
    monkeypatch.setattr(codes, "MIN_BATCH_TO_ENCODE", 30)
    monkeypatch.setattr(codes, "MIN_EARLIER_QUERIES_TO_ENCODE", 20)
    rows = clustered(rng, 50, 20)
    index = Index(rows, device="cpu")
    index.search(rows[:12])
    index.search(rows[:12])
    assert not has_codes(index)
    index.search(rows[:12])
    assert has_codes(index)

    other = Index(rows, device="cpu")
    other.search(rows[:30])
    assert has_codes(other)
