"""Tables of distances agree with their definitions in float64."""

import numpy as np
import pytest
from scipy.spatial.distance import is_valid_dm

import fhdgpu
from fhdgpu import chi2_distances
from tests import oracles


def sparse(rng, *shape):
    """Return random float32 values, of which about a third are 0."""
    return (rng.random(shape) * (rng.random(shape) > 0.3)).astype(np.float32)


@pytest.mark.parametrize(
    ("m", "n", "d"),
    [
        (1, 1, 1),
        (3, 5, 31),
        (9, 70, 33),
        (66, 3, 255),
        (8, 2, 256),
        (2, 9, 257),
        (8, 2, 9000),
        (0, 3, 4),
        (3, 0, 4),
        (2, 2, 0),
    ],
)
def test_chi2_is_within_1e5_of_float64(device, rng, m, n, d):
    x, y = sparse(rng, m, d), sparse(rng, n, d)
    found = chi2_distances(x, y, device=device)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, oracles.chi2(x, y), rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-30, 1e-14, 1e-8, 1e-3, 1e9, 1e13, 1e19, 1e35])
def test_chi2_holds_at_any_scale(device, rng, scale):
    x = sparse(rng, 9, 70) * np.float32(scale)
    np.testing.assert_allclose(chi2_distances(x, device=device), oracles.chi2(x, x), rtol=1e-5)


@pytest.mark.parametrize("large", [1, 1e30])
def test_chi2_sees_a_small_difference_beside_large_equal_values(device, large):
    x = np.zeros((8, 64), np.float32)
    x[:, :16:2] = large
    x[1, 16], x[2, 16], x[3, 17], x[4, 1], x[5, 1] = 1e-20, 3e-20, 1e-12, 1e9, 1.001e9
    x[6, 16], x[7, 16] = 1e9, 1.001e9
    np.testing.assert_allclose(chi2_distances(x, device=device), oracles.chi2(x, x), rtol=1e-5)


@pytest.mark.parametrize("width", [32, 512, 2048])
def test_chi2_holds_where_reciprocals_cancel_most_and_all_columns_round_alike(device, rng, width):
    # χ² is a sixteenth of the sum of two values whose ratio is 5 / 3, and there the direct formula takes over.
    count = 200 if device == "cpu" else 4
    values = np.geomspace(1e-3, 1e3, count, dtype=np.float32)[:, None]
    others = (values * rng.uniform(1.6, 1.75, (count, 1))).astype(np.float32)
    found = chi2_distances(values.repeat(width, axis=1), others.repeat(width, axis=1), device=device)
    np.testing.assert_allclose(found, width * oracles.chi2(values, others), rtol=1e-5)


def test_a_distance_is_symmetric_and_does_not_depend_on_its_batch(device, rng):
    x = sparse(rng, 1, 70) * np.exp(np.geomspace(0.1, 1.5, 37)[:, None] * rng.normal(size=(37, 70))).astype(
        "f4"
    )
    table = chi2_distances(x, x.copy(), device=device)
    np.testing.assert_array_equal(table, table.T)
    order = rng.permutation(37)
    for rows, columns in (order[:1], order), (order[:6], order[::-3]):
        np.testing.assert_array_equal(
            chi2_distances(x[rows], x[columns], device=device), table[np.ix_(rows, columns)]
        )


@pytest.mark.parametrize(("rows", "columns"), [(2, 4), (8, 8)])
def test_a_gpus_tiles_may_have_other_sizes(gpu, rng, monkeypatch, rows, columns):
    from fhdgpu.runtime.cuda.launch import TUNING

    monkeypatch.setitem(TUNING, "DISTANCE_ROWS", rows)
    monkeypatch.setitem(TUNING, "DISTANCE_COLUMNS", columns)
    x = sparse(rng, 40, 5)
    np.testing.assert_allclose(chi2_distances(x, device=gpu), oracles.chi2(x, x), rtol=1e-5)


@pytest.mark.parametrize(("n", "d", "scale"), [(3, 5, 1), (70, 13, 1), (9, 600, 1), (9, 600, 1e37)])
def test_l1_is_within_1e5_of_float64_even_where_float32_sums_overflow(device, rng, n, d, scale):
    x = sparse(rng, n, d) * np.float32(scale)
    found = fhdgpu.Index(x, fhdgpu.Metric("l1", scale=1e-3), device=device).distances(x[:4])
    np.testing.assert_allclose(found, 1e-3 * oracles.l1(x[:4], x), rtol=1e-5)


def test_float64_and_integers_keep_their_precision(device, rng):
    x = 1 + rng.random((9, 40)) * 1e-9
    np.testing.assert_allclose(chi2_distances(x, device=device), oracles.chi2(x, x), rtol=1e-12)
    assert chi2_distances([[2**40, 0]], [[2**40 + 2, 0]], device=device)[0, 0] == pytest.approx(4 / 2**41)


def test_memory_order_changes_nothing(device, rng):
    x = sparse(rng, 9, 40)
    for form in np.asfortranarray(x), x.repeat(2, axis=0)[::2], np.broadcast_to(x, x.shape), x.astype(">f4"):
        np.testing.assert_array_equal(
            chi2_distances(form, x, device=device), chi2_distances(x, device=device)
        )


def test_threads_change_nothing(rng):
    x = sparse(rng, 700, 1500)
    np.testing.assert_array_equal(chi2_distances(x, n_jobs=3), chi2_distances(x, n_jobs=1))


@pytest.mark.parametrize(
    ("y", "words"),
    [
        ([1, 2], r"y\[None\]"),
        ([[1, 2, 3]], "y has 3 columns"),
        ([[1, np.nan]], "y holds NaN"),
        ([[1, np.inf]], "hybrid"),
        ([[1, -2]], "y holds negative"),
        ([["a", "b"]], "transform"),
    ],
)
def test_bad_rows_are_named(y, words):
    with pytest.raises(ValueError, match=words):
        chi2_distances([[1, 2]], y)


@pytest.mark.parametrize("invariance", ["none", "mirror", "rotation", "both", "mode"])
@pytest.mark.parametrize("matching", ["aligned", "greedy", "optimal"])
def test_matchings_and_invariances_equal_trying_everything(device, rng, matching, invariance):
    x, y = rng.random((2, 60), np.float32), rng.random((3, 60), np.float32)
    options = {"alpha": 0.3, "matching": matching, "invariance": invariance}
    found = fhdgpu.FHD("segments", n_directions=6, device=device).distances(x, y, **options)
    np.testing.assert_allclose(
        found, [[oracles.fhd_distance(a, b, 4, 6, **options) for b in y] for a in x], rtol=1e-5
    )


@pytest.mark.parametrize(
    ("n_layers", "dtype", "scale"),
    [(1, "f4", 1), (2, "f8", 1), (2, "f4", 1e-15), (2, "f4", 1e25), (8, "f4", 1)],
)
def test_optimal_matching_is_exact_for_any_layers_and_scale(device, rng, n_layers, dtype, scale):
    x, y = (rng.random((2, 1, n_layers * (n_layers + 1) * 2)) * scale).astype(dtype)
    found = fhdgpu.FHD(fhdgpu.Segments(n_layers), n_directions=4, device=device).distances(
        x, y, matching="optimal"
    )
    assert found[0, 0] == pytest.approx(
        oracles.fhd_distance(x[0], y[0], n_layers, 4, matching="optimal"), rel=1e-5, abs=0
    )


@pytest.mark.parametrize("matching", ["greedy", "optimal"])
def test_a_vector_matches_itself_even_if_its_layers_have_one_shape(device, rng, matching):
    x = np.hstack([np.ones((1, 24)), rng.random((1, 36))]).astype(np.float32)
    assert fhdgpu.FHD("segments", n_directions=6, device=device).distances(x, matching=matching)[0, 0] == 0


def test_alpha_leaves_the_color_histogram_alone(rng):
    fhd = fhdgpu.FHD("quantiles", n_directions=4)
    x = sparse(rng, 4, fhd.metric.width)
    shape, spatial, color = (oracles.chi2(part, part) for part in np.split(x, [84, 168], axis=1))
    np.testing.assert_allclose(fhd.distances(x, alpha=0.9), 1.8 * shape + 0.2 * spatial + color, rtol=1e-5)
    np.testing.assert_array_equal(fhd.distances(x), chi2_distances(x))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"matching": "optimal"}, "aligned by construction"),
        ({"alpha": 2}, "alpha"),
        ({"invariance": "scale"}, "'rotation'"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        fhdgpu.FHD().distances(np.ones((1, 2044)), **options)


@pytest.mark.parametrize("matching", ["aligned", "optimal"])
@pytest.mark.parametrize("invariance", ["none", "mirror", "rotation", "both", "mode"])
def test_a_table_of_rows_with_themselves_is_one_that_squareform_takes(rng, monkeypatch, matching, invariance):
    monkeypatch.setattr("fhdgpu.distances.tables._BAND_ROWS", 16)
    fhd = fhdgpu.FHD(fhdgpu.Segments(3), n_directions=8)
    x = sparse(rng, 40, fhd.metric.width)
    table = fhd.distances(x, matching=matching, invariance=invariance)
    assert is_valid_dm(table)
    expected = fhd.distances(x, x.copy(), matching=matching, invariance=invariance)
    np.testing.assert_allclose(table, expected, rtol=1e-5)
