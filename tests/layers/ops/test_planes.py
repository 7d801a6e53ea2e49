"""The operations on planes of bytes, against their definitions."""

import numpy as np
import pytest
from scipy.stats import rankdata

from fhdgpu.forces import lines_of
from fhdgpu.forces.ops import OUTSIDE
from fhdgpu.forces.ops.layer_counts import layer_counts
from fhdgpu.layers.ops.colors import color_histograms
from fhdgpu.layers.ops.cut_layers import EQUAL_AREAS, cut_layers
from fhdgpu.layers.ops.local_channels import LocalChannel, local_channels
from fhdgpu.runtime import Batch, to_host


def random_planes(backend, rng, n_images, n_planes, values):
    """Return a batch of objects of mixed sizes, and (planes, pixels) of random choices among `values`."""
    shapes = rng.integers(1, 12, (n_images, 2))
    planes = rng.choice(np.uint8(values), (n_planes, shapes.prod(axis=1).sum()))
    return Batch.of(backend.to_device(planes[0]), shapes), planes


@pytest.mark.parametrize("n_layers", [1, 2, 5])
def test_a_value_goes_to_the_equal_layer_that_holds_its_middle_pixel(backend, rng, n_layers):
    objects, planes = random_planes(backend, rng, 3, 2, [0, 1, 7, 90, 200, 254, OUTSIDE])
    levels = np.arange(1, n_layers) * 45
    thresholds = np.stack([np.full(n_layers - 1, EQUAL_AREAS), levels])
    labels = cut_layers(backend, objects, backend.to_device(planes), thresholds)
    by_area, by_level = to_host(labels.values).reshape(planes.shape)
    np.testing.assert_array_equal(
        by_level, np.where(planes[1] == OUTSIDE, OUTSIDE, np.digitize(planes[1], levels))
    )
    boundaries = objects.offsets[1:-1]
    for values, found in zip(np.split(planes[0], boundaries), np.split(by_area, boundaries), strict=True):
        inside = values != OUTSIDE
        expected = (rankdata(values[inside]) - 0.5) * n_layers // inside.sum()
        np.testing.assert_array_equal(found[inside], expected)
        assert (found[~inside] == OUTSIDE).all()


def test_window_radii_grow_with_the_root_of_the_area(backend):
    lightness = np.full((3, 20, 20), OUTSIDE, np.uint8)
    lightness[1, :10, :10] = 0
    lightness[2] = 254
    objects = Batch.of(backend.to_device(lightness.ravel()), [(20, 20)] * 3)
    channels = to_host(local_channels(backend, objects, 0.1, 0.37)).reshape(-1, 3, 400)
    # In a square of side s, a window of radius r is full at (s − 2r)² pixels.
    n_full = (channels[[LocalChannel.NEAR_THICKNESS, LocalChannel.FAR_THICKNESS], 1:] == 254).sum(axis=2)
    radii = (np.array([10, 20]) - np.sqrt(n_full)) / 2
    assert radii.T.tolist() == [[1, 4], [2, 7]]
    assert (channels[:, 0] == OUTSIDE).all()


def test_repeated_maps_are_counted_as_if_each_were_listed(backend, rng):
    objects, planes = random_planes(backend, rng, 35, 2, [0, 1, OUTSIDE])  # more maps than a warp has lanes
    repeated = objects.repeated(backend.to_device(planes))
    counts = to_host(layer_counts(backend, repeated, 2, lines_of(4)))
    for number, found in enumerate(counts):
        in_rows = (to_host(repeated[number]) == 0).sum(axis=1)
        assert found[0, 0] == (in_rows**2).sum()


def test_color_counts_beyond_32_bits_keep_their_proportions(backend):
    n_white = 1 << 20  # pixels of weight 2¹² each
    lab = np.full((3, n_white + 1024), 128, np.uint8)
    lab[0, :n_white] = 254
    lab[0, n_white:] = 0
    objects = Batch.of(backend.to_device(lab[0]), (1025, 1024))
    bins = to_host(color_histograms(backend, backend.to_device(lab), objects, 33.0)).reshape(5, 11, 11)
    np.testing.assert_allclose(bins[:, 5, 5], [1, 0, 0, 0, 32], atol=1e-5)
