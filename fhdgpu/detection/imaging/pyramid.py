"""The image pyramid of a scene, and conversions to gray."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from .transforms import Pose, resize_transform, translation

_BLUR_SIGMA = 0.7  # pixels
_LEVELS_PER_OCTAVE = 3
_MAX_GRAY_CHROMA = 4  # JPEG leaves up to this much color in a gray image.
_MAX_COLORED_FRACTION = 0.002
#: OpenCV refuses to sample images with sides from 32,767 on. The levels' rounding has room below that.
MAX_SAMPLED_SIDE = 29_000


class PyramidLevel(NamedTuple):
    """A scene at one resolution."""

    #: (H, W, 4) uint8, smoothed, within a transparent rim of one pixel that repeats its colors
    pixels: np.ndarray
    from_scene: np.ndarray  # the transform from the scene's pixels to these
    to_scene: np.ndarray  # its inverse


class Pyramid:
    """An RGBA scene, `pixels`, with smaller copies that are made when they are first asked for."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels
        self.n_pixels = pixels.shape[0] * pixels.shape[1]
        self._octaves = {1: pixels}  # by their reduction
        self._levels: dict[int, PyramidLevel] = {}

    def resized(self, reduction: float) -> np.ndarray:
        """Return the scene `reduction` times smaller, without smoothing, and with at least 2 × 2 pixels."""
        octave = 2 ** max(math.ceil(math.log2(reduction)) - 1, 0)
        if octave not in self._octaves:
            self._octaves[octave] = self.resized(octave)
        height, width = (max(round(side / reduction), 2) for side in self.pixels.shape[:2])
        return cv2.resize(self._octaves[octave], (width, height), interpolation=cv2.INTER_AREA)

    def level(self, reduction: float) -> PyramidLevel:
        """Return the smoothed level that is nearest to `reduction` times smaller than the scene."""
        reduction = max(reduction, max(self.pixels.shape) / MAX_SAMPLED_SIDE)
        number = max(round(_LEVELS_PER_OCTAVE * math.log2(reduction)), 0)
        if number not in self._levels:
            pixels = smooth(self.resized(2 ** (number / _LEVELS_PER_OCTAVE)))
            from_scene = translation(1, 1) @ resize_transform(self.pixels.shape, pixels.shape)
            framed = cv2.copyMakeBorder(pixels, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
            framed[[0, -1], :, 3] = framed[:, [0, -1], 3] = 0
            self._levels[number] = PyramidLevel(framed, from_scene, np.linalg.inv(from_scene))
        return self._levels[number]

    def sample(self, pose: Pose, points: np.ndarray, size: float) -> np.ndarray:
        """Return the RGBA at (rows, columns, 2) object coordinates, where the object has about `size` pixels."""
        level = self.level(pose.size / size)
        return interpolate(
            level.pixels, cv2.perspectiveTransform(points.astype(np.float32), level.from_scene @ pose.matrix)
        )


def smooth(pixels: np.ndarray) -> np.ndarray:
    """Return an image under the slight Gaussian blur that both scenes and views get before they are compared."""
    return cv2.GaussianBlur(pixels, (5, 5), _BLUR_SIGMA)


def interpolate(image: np.ndarray, positions: np.ndarray, outside: float | None = None) -> np.ndarray:
    """Return an image's bilinear values at (rows, columns, 2) float32 x and y.

    Beyond the image the value is `outside`, or by default that of the nearest pixel.
    """
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    return cv2.remap(image, positions, None, cv2.INTER_LINEAR, None, border, (outside or 0,) * 4)


def is_gray(pixels: np.ndarray) -> bool:
    """Return whether an RGBA image has no color, apart from a few pixels such as a time stamp's."""
    step = max(math.isqrt(pixels.size // 40_000), 1)  # About 10,000 pixels are enough to tell.
    red, green, blue, alpha = pixels[::step, ::step].reshape(-1, 4).astype(np.int16).T
    chroma = np.abs(red - green) + np.abs(blue - green)
    n_colored = np.count_nonzero(chroma > _MAX_GRAY_CHROMA)
    return bool(n_colored <= _MAX_COLORED_FRACTION * np.count_nonzero(alpha))


def without_color(pixels: np.ndarray) -> np.ndarray:
    """Return an RGBA image with its luminance in all three color channels."""
    gray = cv2.cvtColor(pixels, cv2.COLOR_RGBA2GRAY)
    return np.dstack([gray, gray, gray, pixels[..., 3]])
