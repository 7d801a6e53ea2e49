"""`weights` multiplies named parts of a descriptor, and search stays exact."""

import numpy as np
import pytest

import fhdgpu
from fhdgpu import FHD, Index
from fhdgpu.descriptors import METHODS, from_settings
from fhdgpu.runtime import to_host
from tests import oracles

WITH_PARTS = [method for method in METHODS if from_settings({"method": method}).metric.parts]


def clustered_rows(rng, count, width):
    """Return rows that scatter around four centers."""
    centers = rng.random((4, width)) ** 4
    return (centers[rng.integers(4, size=count)] * rng.uniform(0.7, 1.3, (count, width))).astype(np.float32)


@pytest.mark.parametrize("method", WITH_PARTS)
def test_parts_cover_every_column_once(method):
    metric = from_settings({"method": method}).metric
    columns = np.arange(metric.width)
    assert np.concatenate([columns[part] for part in metric.parts.values()]).tolist() == columns.tolist()


@pytest.mark.parametrize("method", WITH_PARTS)
def test_the_distance_is_the_weighted_sum_over_parts(device, rng, method):
    descriptor = from_settings({"method": method}, device=device)
    parts = descriptor.metric.parts
    x = clustered_rows(rng, 4, descriptor.metric.width)
    weights = dict(zip(parts, [2.5, 0, 40, 0.1], strict=False))
    expected = sum(weights.get(name, 1) * oracles.chi2(x[:, own], x[:, own]) for name, own in parts.items())
    np.testing.assert_allclose(descriptor.distances(x, weights=weights), expected, rtol=1e-5)


def test_weights_multiply_alpha(rng):
    fhd = FHD("levels", n_directions=4)
    x = clustered_rows(rng, 4, fhd.metric.width)
    expected = fhd.distances(x, weights={"shape": 3 * 0.4, "spatial": 1.6})
    np.testing.assert_allclose(fhd.distances(x, alpha=0.2, weights={"shape": 3}), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("fhd", "options"),
    [
        (FHD(n_directions=4), {"weights": {"color": 0}}),
        (FHD(n_directions=4), {"weights": {"color": 500}, "invariance": "both"}),
        (FHD("quantiles", n_directions=4), {"weights": {"shape": 0, "spatial": 0.01}}),
        (FHD("segments", n_directions=4), {"weights": {"spatial": 7}, "matching": "optimal"}),
    ],
    ids=str,
)
def test_weighted_search_equals_brute_force(device, rng, fhd, options):
    rows = clustered_rows(rng, 150, fhd.metric.width)
    index = Index(rows[2:], fhd.metric, device=device)
    table = index.distances(rows[:2], **options)
    found = index.search(rows[:2], 3, **options)
    assert to_host(found.ids).tolist() == np.argsort(table, kind="stable")[:, :3].tolist()
    np.testing.assert_array_equal(to_host(found.distances), np.sort(table)[:, :3])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"colour": 0}, "'colour', but the parts are shape, spatial, color"),
        ({"color": -1}, "from 0 to"),
        ({"color": np.nan}, "from 0 to"),
        ({"color": "2"}, "from 0 to"),
        ([1, 1, 0], "must map names"),
        ({"shape": 0, "spatial": 0, "color": 0}, "at least one part"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    fhd = FHD("quantiles")
    with pytest.raises(ValueError, match=message):
        fhd.distances(np.ones((1, fhd.metric.width)), weights=weights)


def test_vectors_without_parts_refuse_weights():
    with pytest.raises(ValueError, match="have none"):
        fhdgpu.Index([[1.0]]).search([[1.0]], weights={"color": 0})
