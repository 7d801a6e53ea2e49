"""Plane transforms, as 3 × 3 matrices that act on columns (x, y, 1). A pixel's center has whole coordinates."""

import math
from collections.abc import Sequence

import numpy as np


def similarity(shift: complex, factor: complex, mirrored: bool = False) -> np.ndarray:
    """Return the transform that negates x if `mirrored`, multiplies x + iy by `factor`, and adds `shift`."""
    sign = -1 if mirrored else 1
    return np.array(
        [
            [sign * factor.real, -factor.imag, shift.real],
            [sign * factor.imag, factor.real, shift.imag],
            [0, 0, 1.0],
        ]
    )


def resizing(shape: Sequence[int], new_shape: Sequence[int]) -> np.ndarray:
    """Return the transform from an image's pixels to those of its resized copy."""
    down = new_shape[0] / shape[0]
    across = new_shape[1] / shape[1]
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def apply(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return where the (n, 2) points land."""
    mapped = points @ transform[:, :2].T + transform[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


class Pose:
    """A homography from object coordinates into a scene, and what it does at the object's centroid.

    Attributes
    ----------
    center : complex
        x + iy of the centroid in the scene.
    factor, mirrored : complex and bool
        The nearest similarity, as `similarity` takes them.
    size : float
        The square root of the object's area in the scene.
    stretch : float
        The logarithm of the ratio of the greatest to the least magnification.
    perspective : float
        By what share the distance from the camera changes over one unit.
    """

    __slots__ = ("center", "factor", "matrix", "mirrored", "perspective", "size", "stretch")

    def __init__(self, matrix: np.ndarray) -> None:
        """`matrix` must have 1 in its last corner."""
        self.matrix = matrix
        (a, b, x), (c, d, y), (depth_by_x, depth_by_y, _) = matrix.tolist()
        self.center = complex(x, y)
        across = complex(a, c) - self.center * depth_by_x
        down = complex(b, d) - self.center * depth_by_y
        plain = (across - 1j * down) / 2
        reflected = (-across - 1j * down) / 2
        self.mirrored = abs(reflected) > abs(plain)
        self.factor = reflected if self.mirrored else plain
        longest = abs(plain) + abs(reflected)
        shortest = max(abs(abs(plain) - abs(reflected)), 1e-9)
        self.size = math.sqrt(longest * shortest)
        self.stretch = math.log(max(longest / shortest, 1))
        self.perspective = math.hypot(depth_by_x, depth_by_y)

    def is_at(self, other: "Pose") -> bool:
        """Return whether both put an object of about one size in about one place, at any angles."""
        size = min(self.size, other.size)
        return abs(self.center - other.center) < 0.25 * size and max(self.size, other.size) < 1.4 * size

    def covers(self, other: "Pose") -> bool:
        """Return whether the other is at this one's place, or is smaller and well within it."""
        reach = 0.45 if self.size > 1.4 * other.size else 0.2
        return abs(self.center - other.center) < reach * self.size and other.size < 1.2 * self.size

    def coincides(self, other: "Pose") -> bool:
        """Return whether both have nearly the same center and size, so that they cannot be two objects."""
        return abs(self.center - other.center) + abs(self.size - other.size) < 0.12 * self.size

    def is_like(self, other: "Pose") -> bool:
        """Return whether both are so near that they would be refined to the same pose."""
        apart = abs(self.center - other.center) + 0.5 * abs(self.factor - other.factor)
        return self.mirrored == other.mirrored and apart < 0.08 * self.size
