"""The canvas's histograms equal their definition on every backend, to the bit."""

import numpy as np
import pytest

from fhdgpu.descriptors.ops.scale_counts import GAIN_UNIT, Scaling, scale_counts
from fhdgpu.layers.ops import canvas
from fhdgpu.layers.ops.canvas import canvas_counts
from fhdgpu.runtime import Batch, to_host
from tests import pictures
from tests.layers.ops import canvas_definition as definition


def cut_out(rgb, mask):
    """Return an RGBA object that is zero outside the mask."""
    return (np.dstack([rgb, np.full(mask.shape, 255)]) * mask[..., None]).astype(np.uint8)


def awkward_objects(rng):
    """Return RGBA objects by name that reach the special cases of the canvas."""
    stalked = pictures.disk((60, 301), 30, 30, 25)
    stalked[29:31] = True
    half_flat = pictures.patches(rng, 90, 90)
    half_flat[:45] = 200
    return {
        "ragged": cut_out(pictures.patches(rng, 37, 48), pictures.blobs(rng, (37, 48), 0.6)),
        "beyond the canvas": cut_out(pictures.patches(rng, 60, 301), stalked),
        "harsh and large": cut_out(255 * rng.integers(0, 2, (170, 160, 3)), np.ones((170, 160), bool)),
        "half flat": cut_out(half_flat, pictures.disk((90, 90), 44.5, 44.5, 45)),
        "one pixel": np.full((1, 1, 4), 255, np.uint8),
        "empty": np.zeros((1, 1, 4), np.uint8),
    }


def counted(backend, objects):
    """Return a backend's counts and (channels, objects, CELLS, CELLS) cell values, on the host."""
    pixels = np.concatenate([rgba.reshape(-1, 4) for rgba in objects])
    counts, channels = canvas_counts(
        backend, Batch.of(backend.to_device(pixels), [rgba.shape[:2] for rgba in objects])
    )
    return to_host(counts), to_host(channels).reshape(-1, len(objects), canvas.CELLS, canvas.CELLS)


def test_counts_equal_the_definition(backend, rng, monkeypatch):
    monkeypatch.setattr("fhdgpu.layers.ops.canvas.cuda._MAX_CANVASES", 4)
    objects = awkward_objects(rng)
    counts, channels = counted(backend, list(objects.values()))
    for i, (name, rgba) in enumerate(objects.items()):
        expected, expected_channels = definition.canvas_counts(rgba)
        for histogram, bins in expected.items():
            own = counts[i, canvas.Column[histogram] :][: bins.size].reshape(canvas.SHAPES[histogram])
            np.testing.assert_array_equal(own, bins, f"{histogram} of {name}")
        np.testing.assert_array_equal(channels[:, i], expected_channels, name)
    assert 0 < counts[3, canvas.Column.PLAINNESS] < canvas.PLAIN


def test_directions_are_within_a_degree_of_the_arctangent(rng):
    right, up = rng.integers(-4000, 4000, (2, 5000))
    error = definition.direction(right, up) * 360 / canvas.FULL_CIRCLE - np.degrees(np.arctan2(up, right))
    assert np.abs((error + 180) % 360 - 180).max() < 1.2


def test_the_canvas_has_the_objects_centroid_and_a_fixed_radius_of_gyration(rng):
    mask = pictures.disk((50, 90), 20, 25, 18) | pictures.disk((50, 90), 30, 55, 14)
    coverage = definition.draw(cut_out(pictures.patches(rng, 50, 90), mask), *definition.place(mask))[3]
    offsets = np.indices(coverage.shape).reshape(2, -1) - (canvas.SIDE - 1) / 2
    assert np.average(offsets, axis=1, weights=coverage.ravel()) == pytest.approx([0, 0], abs=0.05)
    mean_square = np.average((offsets**2).sum(axis=0), weights=coverage.ravel())
    assert np.sqrt(mean_square) == pytest.approx(canvas.GYRATION, abs=0.1)


def test_scaling_interpolates_divides_takes_roots_and_blends_the_gains(backend):
    counts = np.array([[1, 3, 4, 36, 4, 8, 0], [0, 0, 9, 1, 12, 4, canvas.PLAIN // 4]])
    gains = np.array([[1, 1, 2, 2, 3], [1, 1, 2, 6, 7]]) * GAIN_UNIT
    sources = np.array([[0, 0, 0], [1, 0, 0], [2, 0, 0], [3, 0, 0], [4, 5, 4]])
    scaling = Scaling(sources, np.array([0, 2, 4, 5]), np.array([0, 1, 0]), np.array([0, 0, 10]), gains)
    columns = to_host(scale_counts(backend, backend.to_device(counts), scaling))
    assert columns.tolist() == [[0.25, 0.75, 0.5, 1.5, 1.5], [0, 0, 1.5, 0.75, 4]]
