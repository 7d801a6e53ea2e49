"""Plane transforms, as 3 × 3 matrices that act on columns (x, y, 1).

A pixel's center has integer coordinates, and y points down. A point is often written as the complex number x + iy,
so that multiplying by a complex *factor* rotates and scales it.

*Object coordinates* have their origin at an object's centroid, and their unit is the square root of its area. So a
pose in those coordinates means the same for views of any resolution.
"""

import cmath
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


def rotation(angle: float) -> complex:
    """Return the factor that rotates x + iy counter-clockwise on screen by `angle` degrees."""
    return cmath.rect(1, -math.radians(angle))


def translation(x: float, y: float) -> np.ndarray:
    """Return the transform that adds (x, y) to every point."""
    return similarity(complex(x, y), 1)


def resize_transform(shape: Sequence[int], new_shape: Sequence[int]) -> np.ndarray:
    """Return the transform from an image's pixels to those of its resized copy. Shapes start with the height."""
    y_scale = new_shape[0] / shape[0]
    x_scale = new_shape[1] / shape[1]
    return np.array([[x_scale, 0, (x_scale - 1) / 2], [0, y_scale, (y_scale - 1) / 2], [0, 0, 1]])


def transform_points(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the (n, 2) x and y to which a homography maps (n, 2) points."""
    homogeneous = points @ transform[:, :2].T + transform[:, 2]
    return homogeneous[:, :2] / homogeneous[:, 2:]


def as_complex(points: np.ndarray) -> np.ndarray:
    """Return (n, 2) x and y as n complex numbers x + iy."""
    return points @ np.array([1, 1j])


class Pose:
    """A homography from object coordinates into a scene, with a summary of what it does at the object's centroid.

    Attributes
    ----------
    matrix : (3, 3) array
        The homography, with 1 as its last entry.
    center : complex
        The centroid's position x + iy in the scene.
    factor, mirrored : complex and bool
        The nearest similarity transform, in the form that `similarity` takes.
    size : float
        The square root of the object's area in the scene.
    stretch : float
        The logarithm of the ratio of the greatest to the least magnification; 0 for a similarity.
    perspective : float
        The fraction by which the distance from the camera changes over one unit of object coordinates.
    """

    __slots__ = ("center", "factor", "matrix", "mirrored", "perspective", "size", "stretch")

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = matrix
        (x_by_x, x_by_y, x), (y_by_x, y_by_y, y), (depth_by_x, depth_by_y, _) = matrix.tolist()
        self.center = complex(x, y)
        self.perspective = math.hypot(depth_by_x, depth_by_y)

        # These are the columns of the Jacobian at the centroid: where the object's two axes point in the scene.
        x_axis = complex(x_by_x, y_by_x) - self.center * depth_by_x
        y_axis = complex(x_by_y, y_by_y) - self.center * depth_by_y
        # Every 2 × 2 matrix is the sum of a similarity and a mirrored similarity. The larger one is the nearest.
        direct = (x_axis - 1j * y_axis) / 2
        reflected = (-x_axis - 1j * y_axis) / 2
        self.mirrored = abs(reflected) > abs(direct)
        self.factor = reflected if self.mirrored else direct

        # The sum and the difference of their magnitudes are the Jacobian's singular values.
        longest = abs(direct) + abs(reflected)
        shortest = max(abs(abs(direct) - abs(reflected)), 1e-9)
        self.size = math.sqrt(longest * shortest)
        self.stretch = math.log(max(longest / shortest, 1))

    @property
    def angle(self) -> float:
        """The counter-clockwise rotation of the nearest similarity on screen, in degrees from 0 to 360."""
        # The first remainder rounds a tiny negative angle to 360, and the second makes that 0.
        return -math.degrees(cmath.phase(self.factor)) % 360 % 360

    def shares_location(self, other: "Pose") -> bool:
        """Return whether both poses have roughly the same center and size, whatever their rotations."""
        smaller = min(self.size, other.size)
        larger = max(self.size, other.size)
        return abs(self.center - other.center) < 0.25 * smaller and larger < 1.4 * smaller

    def covers(self, other: "Pose") -> bool:
        """Return whether the other pose has about this one's center and size, or is smaller and well inside it."""
        radius = 0.45 if self.size > 1.4 * other.size else 0.2
        return abs(self.center - other.center) < radius * self.size and other.size < 1.2 * self.size

    def coincides(self, other: "Pose") -> bool:
        """Return whether both poses are so close in center and size that they cannot be two objects."""
        return abs(self.center - other.center) + abs(self.size - other.size) < 0.12 * self.size

    def converges_with(self, other: "Pose") -> bool:
        """Return whether both poses are so close, in rotation too, that refinement would make them equal."""
        distance = abs(self.center - other.center) + 0.5 * abs(self.factor - other.factor)
        return self.mirrored == other.mirrored and distance < 0.08 * self.size
