"""Compass's values against their definitions, and its invariances."""

import colorsys
import itertools

import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import fhdgpu
from fhdgpu.descriptors import Compass, from_settings, to_settings
from fhdgpu.descriptors.compass import FEATURES, columns_of
from fhdgpu.descriptors.compass.shape import _largest_contour, fourier_coefficients, li_moments
from fhdgpu.descriptors.compass.wavelets import wavelet_energies
from fhdgpu.descriptors.ops import count_layout as layout
from fhdgpu.descriptors.ops.region_counts import count_objects, count_regions
from fhdgpu.runtime import Batch
from tests import pictures


def batch_of(*rasters):
    """Return a host batch of masks or RGBA images."""
    values = np.concatenate([raster.reshape(-1, *raster.shape[2:]) for raster in rasters])
    return Batch.of(values, [raster.shape[:2] for raster in rasters])


def measure_masks(function, *masks):
    """Return what `li_moments` or `fourier_coefficients` gives for boolean masks."""
    areas = np.array([mask.sum() for mask in masks])
    return function(batch_of(*(np.uint8(255) * mask for mask in masks)), areas)


def cutout(top=30, left=160):
    """Return a lopsided part of a photograph, as RGBA."""
    mask = cv2.fillPoly(
        np.zeros((90, 90), np.uint8), [np.array([(5, 5), (85, 20), (50, 45), (70, 85), (8, 70)])], 255
    )
    return np.dstack([data.astronaut()[top : top + 90, left : left + 90] * (mask[..., None] > 0), mask])


def distances(images):
    """Return the distances from the first image to each of the others."""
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


def test_devices_give_the_same_bytes(gpu, rng):
    images = [rng.integers(0, 256, (*shape, 4), np.uint8) for shape in [(19, 23), (2, 40), (30, 1)]]
    assert np.array_equal(Compass(device=gpu).transform(images), Compass(device="cpu").transform(images))


def test_rotating_scaling_and_mirroring_change_far_less_than_another_object_does():
    image = np.pad(cutout(), ((40, 40), (40, 40), (0, 0)))
    poses = [(37, 1), (200, 0.7), (115, 1.3)]
    rotated = [cv2.warpAffine(image, cv2.getRotationMatrix2D((85, 85), *pose), (170, 170)) for pose in poses]
    *same, other = distances([image, *rotated, cutout(300, 100)])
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


def soft_bins(position, n_bins):
    """Return the weights, in sixteenths, that a position in sixteenths of a bin gives to each bin of a circle."""
    weights = np.zeros(n_bins, int)
    weights[position // 16] += 16 - position % 16
    weights[(position // 16 + 1) % n_bins] += position % 16
    return weights


def pixel_values(rgb):
    """Return the positions of a color's intensity, hue and saturation, and its luminance."""
    red, green, blue = map(int, rgb)
    brightest = max(red, green, blue)
    intensity = (red + green + blue) * 19 * 16 // 766
    hue = int(colorsys.rgb_to_hsv(red, green, blue)[0] * 40 * 16 + 1e-9)
    saturation = (brightest - min(red, green, blue)) * 19 * 16 * 9 // (8 * brightest + 256)
    return intensity, hue, saturation, (77 * red + 150 * green + 29 * blue + 128) // 256


def folded_cooccurrence(a, b):
    """Return the lower triangle of the symmetric 8 × 8 matrix that one pair of positions adds."""
    matrix = np.outer(soft_bins(a, 8), soft_bins(b, 8))
    return (matrix + np.triu(matrix, 1).T)[np.tril_indices(8)]


def counts_by_definition(image, regions, rows):
    """Count every pixel of an RGBA image, and every two pixels a knight's move apart, one at a time."""
    counts = np.zeros((rows.max() + 1, layout.N_COUNTS), int)
    values = {place: pixel_values(image[place][:3]) for place in np.ndindex(regions.shape) if image[place][3]}
    for place, (intensity, hue, saturation, _) in values.items():
        histograms = [soft_bins(intensity, 20), saturation * soft_bins(hue, 40), soft_bins(saturation, 20)]
        counts[rows[regions[place], regions[place]], : layout.EDGE_START] += np.concatenate(histograms)
    for p, q in itertools.combinations(values, 2):
        if (p[0] - q[0]) ** 2 + (p[1] - q[1]) ** 2 != 5:
            continue
        _, hues, saturations, luminances = np.transpose([values[p], values[q]])
        contrast = np.ptp(luminances)
        edges = soft_bins(min(contrast * 200 // (contrast + 24), 175), 12)
        luminance_pairs = folded_cooccurrence(*(luminances * 7 * 16 // 256))
        hue_pairs = saturations.min() * folded_cooccurrence(*(hues // 5))
        counts[rows[regions[p], regions[q]], layout.EDGE_START :] += np.r_[edges, luminance_pairs, hue_pairs]
    return counts


def test_pixels_and_pairs_are_counted_as_defined(rng):
    images = [rng.integers(0, 256, (*shape, 4), np.uint8) for shape in [(9, 11), (1, 5), (6, 1), (3, 16)]]
    for image in images:
        image[..., 3] = 255 * (rng.random(image.shape[:2]) < 0.8)
    images[0][0, :3] = [(0, 0, 0, 255), (255, 0, 1, 255), (255, 255, 255, 255)]
    rows = np.array([[0, 1], [1, 2]], np.int32)
    for image, whole in zip(images, count_objects(batch_of(*images)), strict=True):
        regions = rng.integers(0, 2, image.shape[:2], np.int32)
        expected = counts_by_definition(image, regions, rows)
        assert np.array_equal(count_regions(image, regions, rows), expected)
        assert np.array_equal(whole, expected.sum(axis=0))


def test_the_counts_of_a_large_saturated_image_do_not_overflow():
    side = 400
    red = np.full((side, side, 4), (255, 0, 0, 255), np.uint8)
    (counts,) = count_objects(batch_of(red))
    n_pairs = 4 * (side - 1) * (side - 2)
    _, _, saturation, _ = pixel_values((255, 0, 0))
    assert counts[layout.HUE_PAIR_START] == n_pairs * saturation * 16 * 16 > 2**32


def test_shape_values_match_closed_forms():
    rectangle, disk = measure_masks(
        li_moments, np.ones((40, 120), bool), pictures.disk((101, 101), 50, 50, 45)
    )
    # A rectangle's second moment is (a² − b²) / (a² + b²), and a square's harmonics fall as 1 / k².
    assert rectangle[0] == pytest.approx(100 * 0.8 / 1.8, rel=1e-3)
    assert disk[:11].max() < 1
    (square,) = measure_masks(fourier_coefficients, np.ones((100, 100), bool))
    assert square.argmax() == 5  # the harmonic −3
    assert square[5] == pytest.approx(200 / 9, rel=0.1)


@pytest.mark.parametrize("sigma", [0.02, 0.4, 0.75, 1.3, 2.13, 9])
def test_contours_are_those_of_opencvs_gaussian_blur_of_bytes(rng, sigma):
    mask = np.uint8(255) * (rng.random((60, 70)) < 0.52)
    is_inside = cv2.GaussianBlur(np.pad(mask, 1), (0, 0), sigma) > 127
    contours, _ = cv2.findContours(is_inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    assert np.array_equal(_largest_contour(mask, sigma), max(contours, key=cv2.contourArea)[:, 0])


def test_moments_are_sums_of_complex_powers_over_the_pixels(rng):
    masks = [pictures.blobs(rng, shape, 0.5) for shape in [(20, 31), (9, 64), (40, 97)]]
    orders = [(2, 0), (2, 1), (3, 0), (3, 1), (4, 0), (3, 2), (4, 1), (5, 0), (4, 2), (6, 0)]
    for mask, found in zip(masks, measure_masks(li_moments, *masks), strict=True):
        points = np.argwhere(mask) @ [1j, 1]
        points -= points.mean()
        points /= np.sqrt(np.mean(np.abs(points) ** 2) + 1 / 6)
        moments = np.abs([np.mean(points**p * points.conj() ** q) for p, q in orders])
        np.testing.assert_allclose(found[:10], 100 * moments / (1 + moments), rtol=1e-9)


def wavelets_by_definition(image):
    """Return the wavelet features of an RGBA object, by SciPy's filters in float64."""
    factor = 40 / np.sqrt(np.count_nonzero(image[..., 3]))
    height, width = np.rint(np.multiply(image.shape[:2], factor)).clip(1, 320).astype(int)
    resized = cv2.resize(image.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
    red, green, blue, alpha = np.moveaxis(resized.astype(float), 2, 0)
    luminance = 0.3 * red + 0.59 * green + 0.11 * blue
    planes = np.array([luminance, (red - green) / 2, (red + green - 2 * blue) / 4, alpha / 255])
    weights = ndimage.uniform_filter(planes[3], 3, mode="constant") ** 8
    features = []
    for octave in range(4):
        finer = planes[:3] / np.maximum(planes[3], 1e-6)
        kernel = np.zeros(4 * 2**octave + 1)
        kernel[:: 2**octave] = np.array([1, 4, 6, 4, 1]) / 16
        for axis in (1, 2):
            planes = ndimage.convolve1d(planes, kernel, axis, mode="constant")
        details = finer - planes[:3] / np.maximum(planes[3], 1e-6)
        features += [np.average(np.abs(detail), weights=weights) for detail in details]
        features.append(np.sqrt(np.average(np.maximum(details[0], 0) ** 2, weights=weights)))
    return 14 * np.sqrt(features)


def test_wavelet_values_are_those_of_the_b_spline_transform(rng):
    # These shrink, keep their size, grow, and grow along one axis while the other shrinks.
    shapes = [(90, 61), (40, 40), (17, 63), (5, 7), (2, 450)]
    images = [
        np.dstack([rng.integers(0, 256, (*shape, 3), np.uint8), np.full(shape, 255, np.uint8)])
        for shape in shapes
    ]
    images += [cutout(), cutout()[::3, ::3]]
    expected = np.array([wavelets_by_definition(image) for image in images])
    areas = np.array([np.count_nonzero(image[..., 3]) for image in images])
    np.testing.assert_allclose(wavelet_energies(batch_of(*images), areas), expected, rtol=1e-4)
    assert np.array_equal(Compass(["wavelets"], object="whole").transform(images[:4]), np.rint(expected[:4]))


@pytest.mark.parametrize(("period", "octave"), [(2, 0), (8, 1), (16, 2)])
def test_stripes_peak_in_the_octave_of_their_period_and_in_their_own_channel(period, octave):
    wave = 60 * np.cos(2 * np.pi * np.arange(40) / period)
    # Red and green vary in opposite directions, so that the luminance stays constant.
    row = 128 + wave[:, None] * np.array([1, -0.5085, 0])
    stripes = np.tile(np.rint(row), (40, 1, 1)).astype(np.uint8)
    by_octave = Compass(["wavelets"], object="whole").transform([stripes]).reshape(4, 4)
    assert np.unravel_index(by_octave.argmax(), (4, 4)) == (octave, 1)


@pytest.mark.parametrize(
    "features", [[name] for name in FEATURES] + [["wavelets", "edges", "moments", "edges"]]
)
def test_chosen_features_are_their_columns_of_the_full_vector(features):
    images = [cutout(), cutout(300, 100)]
    full, chosen = Compass(), Compass(features)
    is_wanted = [name.rpartition("_")[0] in features for name in full.get_feature_names_out()]
    expected = full.transform(images)[:, is_wanted].astype(int)
    assert np.array_equal(chosen.get_feature_names_out(), full.get_feature_names_out()[is_wanted])
    assert np.array_equal(chosen.transform(images), expected)
    distance = chosen.distances(chosen.transform(images))[0, 1]
    assert distance == pytest.approx(np.abs(expected[0] - expected[1]).mean() / 255, rel=1e-5)


def test_chosen_features_survive_a_store():
    compass = from_settings(to_settings(Compass(["fourier", "hue"])))
    assert compass.metric.scale == 1 / (255 * 56)
    assert np.array_equal(
        compass.transform([cutout()]), Compass().transform([cutout()])[:, columns_of(["hue", "fourier"])]
    )


@pytest.mark.parametrize("features", [[], "hue", ["color"], 3, [["hue"]]])
def test_unknown_features_are_refused(features):
    with pytest.raises(ValueError, match="features must be some of intensity"):
        Compass(features).transform([cutout()])


def test_specks_lines_and_empty_images_are_described():
    masks = [np.ones((1, 1)), np.ones((1, 300)), np.eye(9), np.zeros((4, 4))]
    x = Compass(on_empty="zeros").transform([fhdgpu.Masked(np.full(m.shape, 99, np.uint8), m) for m in masks])
    assert x.any(axis=1).tolist() == [True, True, True, False]
