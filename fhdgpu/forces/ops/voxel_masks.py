"""Following lines through the voxels of a crisp volume, to see whether they meet it."""

import numpy as np

from ...runtime.cpu.jit import inline, jit


@inline
def _is_in_box(mask: np.ndarray, z: float, y: float, x: float) -> bool:
    """Return whether a position, in voxels, lies within a mask's box."""
    return 0 <= z < mask.shape[0] and 0 <= y < mask.shape[1] and 0 <= x < mask.shape[2]


@inline
def _meets(mask: np.ndarray, point: np.ndarray, step: np.ndarray, sign: int) -> int:
    """Return 1 if a ray meets the mask before it leaves the mask's box, and else 0."""
    z, y, x = point[0], point[1], point[2]
    while _is_in_box(mask, z, y, x):
        if mask[np.uintp(z), np.uintp(y), np.uintp(x)]:
            return 1
        z += sign * step[0]
        y += sign * step[1]
        x += sign * step[2]
    return 0


@jit
def count_hits(mask: np.ndarray, points: np.ndarray, steps: np.ndarray, hits: np.ndarray) -> None:
    """Fill the (points, steps) `hits` with the number of sides, 0 to 2, on which a line from a point meets the mask.

    The points and the steps along the lines are in voxels. Points in the mask, or outside its box, are skipped.
    """
    for number in range(len(points)):
        point = points[number]
        z, y, x = point[0], point[1], point[2]
        if _is_in_box(mask, z, y, x) and not mask[int(z), int(y), int(x)]:
            for line, step in enumerate(steps):
                hits[number, line] = _meets(mask, point, step, 1) + _meets(mask, point, step, -1)
