"""Where a view lies in a scene, and drawing it there."""

import cmath
import math
from dataclasses import dataclass

import cv2
import numpy as np

#: Rows and columns of a picture.
Window = tuple[slice, slice]
#: Some pixels of a scene: a window, and a mask within it.
Part = tuple[Window, np.ndarray]


@dataclass(frozen=True)
class Placement:
    """A view, mirrored left to right if `mirrored`, turned counter-clockwise, scaled and moved."""

    center: complex  # x + iy of the view's centroid in the scene
    angle: float = 0.0  # degrees
    scale: float = 1.0
    mirrored: bool = False

    @classmethod
    def of(cls, center: complex, factor: complex, mirrored: bool) -> "Placement":
        return cls(center, -math.degrees(cmath.phase(factor)) % 360 % 360, abs(factor), mirrored)

    @property
    def factor(self) -> complex:
        """What multiplies x + iy, with y downward."""
        return cmath.rect(self.scale, -math.radians(self.angle))


def centroid(mask: np.ndarray) -> complex:
    moments = cv2.moments(mask.astype(np.uint8), binaryImage=True)
    return complex(moments["m10"], moments["m01"]) / moments["m00"]


def draw(
    pixels: np.ndarray,
    placement: Placement,
    shape: tuple[int, ...] | None = None,
    margin: int = 1,
    interpolation: int = cv2.INTER_LINEAR,
) -> tuple[Window, np.ndarray]:
    """The window that an RGBA cut-out takes in a scene of this `shape`, and its pixels there.

    Colors are multiplied by alpha, as the cut-out's are. Without a `shape`, nothing is clipped.
    """
    down = 1j * placement.factor
    across = -placement.factor if placement.mirrored else placement.factor
    middle, (height, width) = centroid(pixels[..., 3]), pixels.shape[:2]
    origin = placement.center - across * middle.real - down * middle.imag
    corners = origin + across * np.array([-1, width, -1, width]) + down * np.array([-1, -1, height, height])
    corners = np.array([corners.imag, corners.real])
    low, high = np.floor(corners.min(axis=1)) - margin, np.ceil(corners.max(axis=1)) + margin
    if shape is not None:
        low = np.clip(low, 0, np.subtract(shape[:2], 1))
        high = np.clip(high, low + 1, shape[:2])
    (top, left), (bottom, right) = low.astype(int).tolist(), high.astype(int).tolist()
    matrix = np.array(
        [[across.real, down.real, origin.real - left], [across.imag, down.imag, origin.imag - top]]
    )
    drawn = cv2.warpAffine(pixels, matrix, (right - left, bottom - top), flags=interpolation)
    return (slice(top, bottom), slice(left, right)), drawn


def solid(drawn: np.ndarray) -> np.ndarray:
    """A cut-out again: plain colors and 255 where alpha is at least a half, zeros elsewhere."""
    pixels = cv2.cvtColor(drawn, cv2.COLOR_mRGBA2RGBA)
    pixels[..., 3] = 255
    return cv2.bitwise_and(pixels, pixels, mask=(drawn[..., 3] > 127).view(np.uint8))
