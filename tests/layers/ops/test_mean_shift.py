"""The mean-shift filter equals its definition in plain NumPy."""

import numpy as np
import pytest

from fhdgpu.layers.ops.color_tables import FIXED
from fhdgpu.layers.ops.mean_shift import mean_shift_filter
from fhdgpu.runtime import Batch, to_host


def mode_of(points, point, squared_spatial_radius, squared_range_radius):
    """Return a point's mode by the definition in docs/method.md. A point is x, y, L*, u* and v*."""
    for step in range(100):
        offsets = points - point
        color_weights = [4 if point[2] > 80 * FIXED else 1, 1, 1]
        is_near_in_space = (offsets[:, :2] ** 2).sum(axis=1) < squared_spatial_radius
        is_near_in_color = offsets[:, 2:] ** 2 @ color_weights < squared_range_radius
        near = offsets[is_near_in_space & is_near_in_color]
        shift = np.rint(near.sum(axis=0) / max(len(near), 1)).astype(int)
        point = point + shift

        squared_move = shift[:2] @ shift[:2]
        squared_change = shift[2:] @ shift[2:]
        if step == 0:
            squared_shift = squared_move / squared_spatial_radius + squared_change / squared_range_radius
        else:
            squared_shift = (squared_move + squared_change) / FIXED**2
        if squared_shift < 0.01:
            break
    return point[2:]


@pytest.mark.parametrize(
    ("shape", "spatial_radius", "range_radius"),
    [((19, 21), 8, 25), ((9, 40), 11.5, 40), ((140, 2), 64, 100), ((2, 140), 64, 100), ((7, 9), 1.5, 0.1)],
)
def test_the_filter_finds_the_modes_of_the_definition_at_any_radius(
    backend, rng, shape, spatial_radius, range_radius
):
    pixels = rng.integers(0, 256, (*shape, 4), np.uint8)
    pixels[: shape[0] // 2, :, :3] |= 0xE0  # light enough for L* to count double
    inside = rng.random(shape) > 0.1
    pixels[..., 3] = 255 * inside
    objects = Batch.of(backend.to_device(pixels.reshape(-1, 4)), shape)
    colors = to_host(
        mean_shift_filter(backend, objects, FIXED, FIXED)[0]
    )  # each pixel is alone in its window
    points = np.column_stack([np.argwhere(inside)[:, ::-1] * FIXED, colors[inside, :3]])
    radii = round(spatial_radius * FIXED), round(range_radius * FIXED)
    modes = to_host(mean_shift_filter(backend, objects, *radii)[0])
    np.testing.assert_array_equal(
        modes[inside], [[*mode_of(points, p, *np.square(radii)), 1] for p in points]
    )
    assert not modes[~inside].any()
