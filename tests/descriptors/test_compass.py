import colorsys

import cv2
import numpy as np
import pytest
from skimage import data

import fhdgpu
from fhdgpu.backends import Batch, to_host
from fhdgpu.backends import region_counts as layout
from fhdgpu.descriptors import Compass, from_settings, to_settings
from fhdgpu.descriptors.compass import FEATURES, columns_of
from fhdgpu.descriptors.compass.shape import fourier_coefficients, li_moments
from tests import pictures


def cutout(top=30, left=160):
    """A lopsided piece of a photograph."""
    mask = cv2.fillPoly(
        np.zeros((90, 90), np.uint8), [np.array([(5, 5), (85, 20), (50, 45), (70, 85), (8, 70)])], 255
    )
    return np.dstack([data.astronaut()[top : top + 90, left : left + 90] * (mask[..., None] > 0), mask])


def distances(images):
    x = Compass().transform(images)
    return Compass().distances(x[:1], x[1:])[0]


def test_the_distance_is_l1_over_255_times_the_width(device, rng):
    compass = Compass(device=device)
    x = compass.transform([pictures.specimen(rng, 16) for _ in range(5)])
    assert (x.shape, x.dtype) == ((5, 208), np.uint8)
    expected = np.abs(x[:, None].astype(int) - x).sum(axis=2) / (255 * 208)
    np.testing.assert_allclose(compass.distances(x), expected, rtol=1e-5)
    found = fhdgpu.Index(x, compass.metric, device=device).search(x, 5)
    np.testing.assert_allclose(found.distances, np.sort(expected), rtol=1e-5)


def test_devices_give_the_same_bytes(device, rng):
    images = [rng.integers(0, 256, (*shape, 4), np.uint8) for shape in [(19, 23), (2, 40), (30, 1)]]
    assert np.array_equal(Compass(device=device).transform(images), Compass(device="cpu").transform(images))


def test_turning_scaling_and_mirroring_change_far_less_than_another_object_does():
    image = np.pad(cutout(), ((40, 40), (40, 40), (0, 0)))
    poses = [(37, 1), (200, 0.7), (115, 1.3)]
    turned = [cv2.warpAffine(image, cv2.getRotationMatrix2D((85, 85), *pose), (170, 170)) for pose in poses]
    *same, other = distances([image, *turned, cutout(300, 100)])
    assert max(same) < other / 8
    assert distances([image, image[:, ::-1], np.rot90(image)]).max() < 2e-4
    assert distances([image, cutout()])[0] == 0


def test_pixels_outside_the_mask_do_not_count(rng):
    image, mask = pictures.patches(rng), pictures.disk((30, 36), 15, 15, 11)
    x = Compass().transform([fhdgpu.Masked(image, mask), fhdgpu.Masked(image * mask[..., None], mask)])
    assert np.array_equal(*x)


@pytest.mark.parametrize("color", [(255, 0, 0), (20, 200, 90), (90, 40, 220), (250, 0, 1)])
def test_a_flat_color_falls_in_its_hue_and_has_no_edges(color):
    x = Compass(object="whole").transform([np.full((12, 12, 3), color, np.uint8)])[0]
    hue = colorsys.rgb_to_hsv(*color)[0] * FEATURES["hue"]
    # Hues are counted in sixteenths of a bin.
    assert abs((x[columns_of(["hue"])].argmax() - hue + 20) % 40 - 20) <= 0.5 + 1 / 16
    assert np.flatnonzero(x[columns_of(["edges"])]).tolist() == [0]
    assert not x[columns_of(["wavelets"])].any()


def test_every_pixel_and_every_pair_is_counted_once(backend, rng):
    pixels = rng.integers(0, 256, (9, 11, 4), np.uint8)
    pixels[..., 3] = inside = rng.random((9, 11)) < 0.7
    batch, xp = Batch.of(backend.to_device(pixels.reshape(-1, 4)), [(9, 11)]), backend.xp
    tally = to_host(backend.count_regions(batch, xp.zeros(99, np.int32), xp.zeros((1, 1), np.int32), 1))[0, 0]
    places = np.argwhere(inside)
    n_pairs = (((places[:, None] - places) ** 2).sum(axis=2) == 5).sum() // 2
    assert tally[: layout.HUE_START].sum() == 16 * len(places)
    assert tally[layout.EDGE_START : layout.LUMINANCE_PAIR_START].sum() == 16 * n_pairs
    assert tally[layout.LUMINANCE_PAIR_START : layout.HUE_PAIR_START].sum() == 256 * n_pairs


def test_byte_distances_are_l1(backend, rng):
    x, y = rng.integers(0, 256, (3, 192), np.uint8), rng.integers(0, 256, (300, 192), np.uint8)
    x[0], y[0] = 0, 255
    found = backend.byte_distances(backend.to_device(x), backend.to_device(y))
    assert np.array_equal(to_host(found), np.abs(x[:, None].astype(int) - y).sum(axis=2))


def test_shape_values_match_closed_forms():
    # A rectangle's second moment is (a² − b²) / (a² + b²), and a square's harmonics fall as 1 / k².
    assert li_moments(np.ones((40, 120), bool))[0] == pytest.approx(100 * 0.8 / 1.8, rel=1e-3)
    assert li_moments(pictures.disk((101, 101), 50, 50, 45))[:11].max() < 1
    square = fourier_coefficients(np.ones((100, 100), bool))
    assert square.argmax() == 5  # the harmonic −3
    assert square[5] == pytest.approx(200 / 9, rel=0.1)


def test_chosen_features_are_the_same_columns_and_survive_a_store():
    compass = from_settings(to_settings(Compass(["fourier", "hue"])))
    assert compass.metric.scale == 1 / (255 * 56)
    assert np.array_equal(
        compass.transform([cutout()]), Compass().transform([cutout()])[:, columns_of(["hue", "fourier"])]
    )


@pytest.mark.parametrize("features", [[], "hue", ["color"], 3, [["hue"]]])
def test_unknown_features_are_refused(features):
    with pytest.raises(ValueError, match="features must be some of intensity"):
        Compass(features).transform([cutout()])


def test_specks_lines_and_empty_pictures_are_described():
    masks = [np.ones((1, 1)), np.ones((1, 300)), np.eye(9), np.zeros((4, 4))]
    x = Compass(on_empty="zeros").transform([fhdgpu.Masked(np.full(m.shape, 99, np.uint8), m) for m in masks])
    assert x.any(axis=1).tolist() == [True, True, True, False]
