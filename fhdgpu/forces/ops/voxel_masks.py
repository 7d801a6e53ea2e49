"""Loops over the voxels of crisp volumes: the faces that two of them share, and the lines that meet one."""

import numpy as np

from ...runtime.cpu.jit import inline, jit


@inline
def _is_in_box(mask: np.ndarray, z: float, y: float, x: float) -> bool:
    """Return whether a position, in voxels, lies within a mask's box."""
    return 0 <= z < mask.shape[0] and 0 <= y < mask.shape[1] and 0 <= x < mask.shape[2]


@inline
def _has(mask: np.ndarray, z: int, y: int, x: int) -> bool:
    """Return whether a voxel, which may lie outside a mask's box, belongs to the mask."""
    return _is_in_box(mask, z, y, x) and mask[z, y, x]


@jit
def count_shared_faces(
    a: np.ndarray, b: np.ndarray, offset: tuple[int, int, int], counts: np.ndarray
) -> None:
    """Add to `counts` the faces across each axis that part a voxel which is only in `a` from one only in `b`.

    `offset` is the position of `a`'s first voxel from that of `b`.
    """
    dz, dy, dx = offset
    for z in range(max(0, -dz - 1), min(a.shape[0], b.shape[0] - dz + 1)):
        for y in range(max(0, -dy - 1), min(a.shape[1], b.shape[1] - dy + 1)):
            for x in range(max(0, -dx - 1), min(a.shape[2], b.shape[2] - dx + 1)):
                if not a[z, y, x] or _has(b, z + dz, y + dy, x + dx):
                    continue
                for axis in range(3):
                    for sign in -1, 1:
                        k, j, i = z + sign * (axis == 0), y + sign * (axis == 1), x + sign * (axis == 2)
                        if _has(b, k + dz, j + dy, i + dx) and not _has(a, k, j, i):
                            counts[axis] += 1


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
        if not _has(mask, int(point[0]), int(point[1]), int(point[2])):
            for line in range(len(steps)):
                hits[number, line] = _meets(mask, point, steps[line], 1) + _meets(
                    mask, point, steps[line], -1
                )
