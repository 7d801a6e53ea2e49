import numpy as np
import pytest

from fhdgpu.backends import FIXED, Batch, to_host


def climb(points, point, disk, ball):
    """By the definition in docs/method.md. A point is x, y, L*, u* and v*."""
    for step in range(100):
        squares = (points - point) ** 2
        in_ball = squares[:, 2:] @ [4 if point[2] > 80 * FIXED else 1, 1, 1] < ball
        near = (points - point)[(squares[:, :2].sum(axis=1) < disk) & in_ball]
        shift = np.rint(near.sum(axis=0) / max(len(near), 1)).astype(int)
        point, moved, changed = point + shift, shift[:2] @ shift[:2], shift[2:] @ shift[2:]
        if (moved + changed) / FIXED**2 < 0.01 if step else moved / disk + changed / ball < 0.01:
            break
    return point[2:]


@pytest.mark.parametrize(
    ("shape", "spatial_radius", "range_radius"),
    [((19, 21), 8, 25), ((9, 40), 11.5, 40), ((140, 2), 64, 100), ((2, 140), 64, 100), ((7, 9), 1.5, 0.1)],
)
def test_the_filter_climbs_as_defined_at_any_radius(backend, rng, shape, spatial_radius, range_radius):
    pixels = rng.integers(0, 256, (*shape, 4), np.uint8)
    pixels[: shape[0] // 2, :, :3] |= 0xE0  # light enough for L* to count double
    pixels[..., 3] = 255 * (inside := rng.random(shape) > 0.1)
    objects = Batch.of(backend.to_device(pixels.reshape(-1, 4)), shape)
    colors = to_host(backend.mean_shift_filter(objects, FIXED, FIXED)[0])  # each pixel is alone in its window
    points = np.column_stack([np.argwhere(inside)[:, ::-1] * FIXED, colors[inside, :3]])
    radii = round(spatial_radius * FIXED), round(range_radius * FIXED)
    modes = to_host(backend.mean_shift_filter(objects, *radii)[0])
    np.testing.assert_array_equal(modes[inside], [[*climb(points, p, *np.square(radii)), 1] for p in points])
    assert not modes[~inside].any()
