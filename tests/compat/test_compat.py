"""The drop-in modules `hofpy` and `fhd`, against the definitions of what their originals compute."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

from fhdgpu import Relation, relate
from fhdgpu.compat import fhd, hofpy
from tests import oracles, pictures


def test_hofpy_repeats_the_first_bin_for_every_force(rng):
    a = np.pad(pictures.blobs(rng, (9, 9)), ((0, 0), (0, 12)))
    b = np.pad(pictures.blobs(rng, (9, 9)), ((0, 0), (12, 0)))
    for found, force in [
        (hofpy.F0Hist(imageA=a * np.uint8(255), imageB=np.asfortranarray(b), numberDirections=10), 0),
        (hofpy.F2Hist(a * 255.0, b * 1.0, 10), 2),
        (hofpy.FRHist(a, b, typeForce=0.5, numberDirections=10), 0.5),
        (hofpy.F02Hist(a, b, 10), "hybrid"),
    ]:
        np.testing.assert_allclose(
            found, oracles.force_histogram(a, b, 10, force)[np.arange(11) % 10], rtol=1e-10
        )
    np.testing.assert_allclose(
        hofpy.F02Hist(a, a | b, 10, p0=2, p1=0.5)[:10],
        oracles.force_histogram(a, a | b, 10, "hybrid", p0=2, p1=0.5),
    )
    assert hofpy.F0Hist(a, b).shape == (181,)


@pytest.mark.parametrize("top", [5, 10], ids=["overlap", "contact"])
def test_a_force_that_would_be_infinite_is_the_hybrid_force(top):
    a, b = np.zeros((2, 20, 10), np.uint8)
    a[:10], b[top : top + 10] = 255, 255
    expected = oracles.force_histogram(a, b, 12, "hybrid")
    np.testing.assert_allclose(hofpy.F2Hist(a, b, 12)[:-1], expected)
    np.testing.assert_allclose(fhd.fhd([a, b], 12, spatial_force=2)[0, 1], expected)
    assert expected[3] > expected[9]


def test_a_relation_reads_hofpys_histogram_without_its_repeated_bin():
    a, b = np.zeros((2, 30, 30), np.uint8)
    a[:14, 20:], b[10:20, :10] = 255, 255
    found = Relation(hofpy.F0Hist(a, b, 36))
    expected = relate(a, b, n_directions=36)
    assert (found.angle, found.right) == pytest.approx((expected.angle, expected.right))


def test_layers_are_matched_greedily_or_optimally():
    a, b = np.zeros((2, 2, 2, 3))
    a[0, 0], a[1, 1] = [0, 0.4, 1], [0, 0.6, 1]
    b[0, 0], b[1, 1] = [0, 0.5, 1], [0, 0.1, 1]
    partners, distances = fhd.greedy_matching(a, b, "L1")
    assert (partners, distances.tolist()) == ([0, 1], pytest.approx([0.1, 0.5]))
    assert fhd.optimal_matching(a, 7 * b, "L1") == ([1, 0], pytest.approx(0.4))


def test_a_shape_with_an_infinite_force_on_itself_is_refused():
    with pytest.raises(ValueError, match="hybrid"):
        fhd.fhistogram(np.ones((3, 3)), force_type=1)


@pytest.mark.parametrize(("overlap", "forces"), [(False, (0, 0)), (True, (0, 0)), (False, (0.5, 1.5))])
def test_fhd_is_the_upper_triangle_of_histograms(rng, overlap, forces):
    labels = rng.integers(0, 4, (11, 13))
    layers = [np.uint8(255) * ((labels == i) | (overlap & (labels == 3))) for i in range(3)]
    expected = [
        [oracles.force_histogram(a, b, 8, forces[i != j]) * (i <= j) for j, b in enumerate(layers)]
        for i, a in enumerate(layers)
    ]
    np.testing.assert_allclose(fhd.fhd(layers, 8, *forces), expected, rtol=1e-10)


def test_decomposition_drops_the_corners_color_and_erodes_the_rest():
    image = np.full((40, 60, 3), 255, np.uint8)
    image[5:35, 5:30], image[5:40, 30:55] = (20, 20, 120), (220, 160, 30)
    layers, clustered, segmented = fhd.decomposition(image, 2, 8, 4, 100)
    expected = [
        ndimage.binary_erosion(image[..., 0] == red, np.ones((3, 3)), border_value=1) * 255
        for red in (220, 20)
    ]
    np.testing.assert_array_equal(layers, expected)
    np.testing.assert_array_equal([clustered, segmented], [image, image])
    with_background, _, _ = fhd.decomposition(image, 4, 8, 4, 100, filter_bg=False)
    assert with_background.any(axis=(1, 2)).tolist() == [True, True, True, False]
    assert fhd.meanshift(image[..., 0], 8, 4, 100)[1] == 3


def test_kmeans_paints_pixels_with_their_clusters_mean():
    segmented, clusters = fhd.kmeans(np.uint8([[10, 20, 200, 210]]), 2)
    assert (segmented.tolist(), clusters.tolist()) == ([[15, 15, 205, 205]], [[205], [15]])


@pytest.mark.parametrize(
    ("metric", "definition"),
    [
        ("L1", lambda a, b: abs(a - b).sum()),
        ("L2", lambda a, b: np.linalg.norm(a - b)),
        ("CHI2", lambda a, b: oracles.chi2([a], [b])[0, 0]),
        ("jaccard", lambda a, b: 1 - np.minimum(a, b).sum() / np.maximum(a, b).sum()),
    ],
)
def test_distance_scales_each_histogram_and_weighs_the_two_parts(rng, metric, definition):
    a, b = rng.random((2, 3, 3, 8))
    expected = 0
    for i, j in zip(*np.triu_indices(3), strict=True):
        scaled = [(histogram - histogram.min()) / np.ptp(histogram) for histogram in (a[i, j], b[i, j])]
        expected += definition(*scaled) * (0.3 if i == j else 0.7) / 3
    assert fhd.distance(a, b, metric, alpha=0.3) == pytest.approx(expected)


@pytest.mark.parametrize("matching", ["greedy", "optimal"])
def test_a_matching_undoes_any_order_of_layers_in_both_terms(rng, matching):
    layers = [pictures.blobs(rng, (15, 15), fraction) for fraction in (0.1, 0.3, 0.5)]
    others = [fhd.fhd(order, 12) for order in itertools.permutations(layers)]
    assert max(fhd.distance(others[0], other, matching=matching) for other in others) < 1e-12
    assert fhd.nearest_neighbors(others[3], others, 2)[0] == (0, 3)


def test_greedy_is_tried_both_ways(rng):
    for a, b in rng.random((20, 2, 4, 4, 6)):
        assert fhd.distance(a, b, matching="greedy") == pytest.approx(fhd.distance(b, a, matching="greedy"))


def test_files_round_trip_and_can_be_sorted_by_size(tmp_path, rng):
    layers = [pictures.blobs(rng, (15, 15), fraction) for fraction in (0.3, 0.1, 0.5)]
    file = tmp_path / "fhd.txt"
    written = fhd.fhd(layers, 12)
    fhd.to_file(file, written)
    assert len(file.read_text().splitlines()) == 6
    np.testing.assert_array_equal(fhd.from_file(file, 3), written)
    np.testing.assert_array_equal(fhd.from_file(file, 3, "size"), fhd.fhd([layers[i] for i in (2, 0, 1)], 12))
    with pytest.raises(ValueError, match="N = 4"):
        fhd.from_file(file, 4)
