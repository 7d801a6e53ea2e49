"""Each layering, and the operations behind it, against definitions and simple images."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import color, data, measure
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import fhdgpu
from fhdgpu.layers.ops.colors import color_histograms, to_lab
from fhdgpu.layers.ops.local_channels import local_channels
from fhdgpu.layers.ops.mean_shift import mean_shift_filter
from fhdgpu.runtime import Batch, to_host, use_device
from tests import pictures


def objects_of(backend, image):
    """Return a batch with one object, which is the whole RGB image."""
    pixels = np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])
    return Batch.of(backend.to_device(pixels.reshape(-1, 4)), image.shape[:2])


def layers_of(layering, image, device="cpu"):
    """Return the whole image's label map for each of the layering's channels."""
    with use_device(device) as backend:
        label_maps = layering._split(backend, objects_of(backend, image)).labels
        return [to_host(label_maps[i]) for i in range(len(label_maps))]


def stripes(*colors):
    """Return an image of vertical stripes in these colors, each 12 pixels wide."""
    return np.uint8(colors).repeat(12, axis=0)[None].repeat(14, axis=0)


def layers_of_stripes(layering, image, device):
    """Return the layer of each stripe of an image from `stripes`."""
    return layers_of(layering, image, device)[0][0, ::12].tolist()


def test_lab_agrees_with_scikit_image(backend, rng):
    image = rng.integers(0, 256, (30, 30, 3), np.uint8)
    image[0, :8] = np.array(list(np.ndindex(2, 2, 2))) * 255
    expected = color.rgb2lab(image).reshape(-1, 3) * (2.54, 1, 1) + (0, 128, 128)
    np.testing.assert_allclose(to_host(to_lab(backend, objects_of(backend, image))).T, expected, atol=0.75)


def test_a_gray_object_falls_in_the_neutral_color_bins(backend):
    # White has four times the area of black, and so twice its square root.
    objects = objects_of(backend, stripes((0, 0, 0), *[(255, 255, 255)] * 4))
    bins = to_host(color_histograms(backend, to_lab(backend, objects), objects)).reshape(5, 11, 11)
    np.testing.assert_allclose(bins[:, 5, 5], [1 / 3, 0, 0, 0, 2 / 3], atol=1e-4)


@pytest.mark.parametrize("radii", [(1, 2), (3, 40)])
def test_local_channels_are_means_over_the_object_in_a_window(backend, rng, radii):
    mask = pictures.blobs(rng, (21, 37), 0.7)
    lightness = rng.integers(0, 255, (21, 37))

    def window_mean(values, r):
        boxes = (2 * r + 1, r // 2 * 2 + 1), (r // 2 * 2 + 1, 2 * r + 1)
        return sum(ndimage.uniform_filter(values * 1.0, box, mode="constant") for box in boxes) / 2

    plane = Batch.of(backend.to_device(np.where(mask, lightness, 255).astype(np.uint8).ravel()), mask.shape)
    # A radius of 1 is asked for as 0, which is too small.
    fractions = [radius / np.sqrt(mask.sum()) if radius > 1 else 0.0 for radius in radii]
    found = to_host(local_channels(backend, plane, *fractions)).reshape(5, *mask.shape)
    near = np.maximum(window_mean(mask, radii[0]), 1e-9)
    contrast = lightness - found[0]
    expected = [
        window_mean(lightness * mask, radii[0]) / near,
        3 * window_mean(abs(contrast) * mask, radii[0]) / near,
        contrast + 127,
        254 * near,
        254 * window_mean(mask, radii[1]),
    ]
    np.testing.assert_allclose(found, np.where(mask, np.clip(expected, 0, 254), 255), atol=0.501)


def test_quantile_layers_have_equal_areas_and_equal_values_stay_in_one():
    maps = layers_of(fhdgpu.Quantiles(4), data.astronaut()[100:228, 200:328])
    for labels in maps[:4]:
        np.testing.assert_allclose(np.bincount(labels.ravel()) / labels.size, 0.25, atol=0.06)
    for label_map in layers_of(fhdgpu.Quantiles(), stripes((9, 99, 199)))[:5]:
        assert len(np.unique(label_map)) == 1


def test_levels_are_bands_of_equal_width(device):
    gray = np.arange(256, dtype=np.uint8)[None, :, None].repeat(3, axis=2)
    assert layers_of(fhdgpu.Levels(4), gray, device)[0].tolist() == [[level // 64 for level in range(256)]]


def test_mean_shift_recovers_noisy_patches(device, rng):
    truth = np.arange(12).reshape(3, 4).repeat(8, axis=0).repeat(7, axis=1)
    colors = np.array([(r, g, b) for r in (90, 220) for g in (80, 150, 220) for b in (70, 210)])
    image = (colors[truth] + rng.integers(-2, 3, (*truth.shape, 3))).astype(np.uint8)
    np.testing.assert_array_equal(fhdgpu.mean_shift(image, min_size=20, device=device), truth + 1)


def test_the_filter_climbs_to_the_modes_of_the_definition(backend):
    image = data.coffee()[100:114, 200:220]
    rgb_to_xyz = np.array([[0.4125, 0.3576, 0.1804], [0.2125, 0.7154, 0.0721], [0.0193, 0.1192, 0.9502]])
    luv = color.xyz2luv(image / 255 @ rgb_to_xyz.T)
    points = np.dstack([*np.indices(image.shape[:2]), luv]).reshape(-1, 5)
    expected = points.copy()
    # Each row is y, x, L*, u* and v*. The radii are 4 pixels and 6 units of color.
    for mode in expected:
        for step in range(100):
            squares = (points - mode) ** 2 * (1, 1, 4 if mode[2] > 80 else 1, 1, 1)
            is_near = (squares[:, :2].sum(axis=1) < 16) & (squares[:, 2:].sum(axis=1) < 36)
            shift = points[is_near].mean(axis=0) - mode
            mode += shift
            units = (16, 16, 36, 36, 36) if step == 0 else 1
            if (shift**2 / units).sum() < 0.01:
                break
    found = to_host(mean_shift_filter(backend, objects_of(backend, image), 4 * 64, 6 * 64).values)[:, :3] / 64
    assert np.quantile(np.abs(found - expected[:, 2:]).max(axis=1), 0.9) < 0.25


def test_regions_are_connected_and_none_is_under_the_minimum_size():
    photo = data.chelsea()[::3, ::3]
    labels = fhdgpu.mean_shift(photo)
    assert np.bincount(labels.ravel())[1:].min() >= 100
    assert measure.label(labels, connectivity=2).max() == labels.max() > 5
    assert adjusted_rand_score(labels.ravel(), fhdgpu.mean_shift(photo[:, ::-1])[:, ::-1].ravel()) > 0.9


def test_mean_shift_gives_the_same_regions_on_every_device(gpu):
    photo = data.astronaut()[::10, ::10]
    np.testing.assert_array_equal(
        fhdgpu.mean_shift(photo, min_size=9, device=gpu), fhdgpu.mean_shift(photo, min_size=9, device="cpu")
    )


def test_the_segments_of_a_rotated_photograph_are_its_segments_rotated():
    photo = data.astronaut()[::3, ::3]
    np.testing.assert_array_equal(
        layers_of(fhdgpu.Segments(), np.rot90(photo))[0], np.rot90(layers_of(fhdgpu.Segments(), photo)[0])
    )


def test_pixels_outside_the_mask_take_no_part(device):
    mask = np.zeros((14, 24), bool)
    mask[2:9, 3:20] = True
    labels = fhdgpu.mean_shift(
        fhdgpu.Masked(stripes((0, 0, 0), (200, 0, 0)), mask), min_size=5, device=device
    )
    np.testing.assert_array_equal(labels, np.where(mask, np.arange(24) // 12 + 1, 0))
    assert fhdgpu.pairwise_force_histograms(labels, kind="labels").shape[:2] == (2, 2)


@pytest.mark.parametrize(
    "clusterer",
    [
        None,
        KMeans(random_state=0, n_init=3),
        AgglomerativeClustering(),
        GaussianMixture(random_state=0),
        DBSCAN(60, min_samples=1),
    ],
    ids=repr,
)
def test_segments_rejoin_like_colors_lightest_first(device, clusterer):
    image = stripes((200, 30, 30), (250, 250, 240), (20, 20, 90), (215, 45, 30), (225, 235, 250))
    assert layers_of_stripes(fhdgpu.Segments(3, clusterer=clusterer), image, device) == [1, 0, 2, 1, 0]


@pytest.mark.parametrize("clusterer", [None, KMeans()], ids=repr)
def test_too_few_colors_leave_the_last_layers_empty(device, clusterer):
    image = stripes((9, 9, 9), (200, 9, 9))
    assert layers_of_stripes(fhdgpu.Segments(5, clusterer=clusterer), image, device) == [1, 0]


def test_a_palette_is_shared_by_the_collection(device):
    red, green, white = (200, 30, 30), (20, 130, 40), (250, 250, 250)
    images = [stripes(red, green), stripes(white, red), stripes(green, white)]
    fhd = fhdgpu.FHD(fhdgpu.Palette(3), object="whole", device=device)
    with pytest.raises(ValueError, match="fit"):
        fhd.transform(images)
    palette = fhd.fit(images).palette_
    np.testing.assert_allclose(palette.colors, color.rgb2lab(np.uint8([white, green, red])), atol=1)
    assert [layers_of_stripes(palette, image, device) for image in images] == [[2, 1], [0, 2], [1, 0]]
