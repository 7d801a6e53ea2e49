"""A scene at every resolution that views are compared with."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from .transforms import resizing

#: The Gaussian blur of every level and of every template, in its own pixels.
BLUR = 0.7
_LEVELS_PER_OCTAVE = 3
_MOST_GRAY_CHROMA = 4  # JPEG leaves this much color in a gray image


class Level(NamedTuple):
    pixels: np.ndarray  # (H, W, 4) uint8, blurred
    from_scene: np.ndarray  # the transform from the scene's pixels to these
    to_scene: np.ndarray


class Pyramid:
    """An RGBA scene, whose levels are made when they are first asked for."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels
        self._octaves = [pixels]
        self._levels: dict[int, Level] = {}

    def resized(self, reduction: float) -> np.ndarray:
        """Return the scene about `reduction` times smaller, and of at least 2 × 2 pixels."""
        octave = max(math.floor(math.log2(reduction)), 0)
        while len(self._octaves) <= octave:
            self._octaves.append(self._resize(self._octaves[-1], 2 ** len(self._octaves)))
        return self._resize(self._octaves[octave], reduction)

    def _resize(self, pixels: np.ndarray, reduction: float) -> np.ndarray:
        height, width = (max(round(side / reduction), 2) for side in self.pixels.shape[:2])
        return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)

    def level(self, reduction: float) -> Level:
        """Return the level that is nearest to `reduction` times smaller than the scene."""
        number = max(round(_LEVELS_PER_OCTAVE * math.log2(reduction)), 0)
        if number not in self._levels:
            pixels = smoothed(self.resized(2 ** (number / _LEVELS_PER_OCTAVE)))
            shapes = self.pixels.shape, pixels.shape
            self._levels[number] = Level(pixels, resizing(*shapes), resizing(*shapes[::-1]))
        return self._levels[number]


def smoothed(pixels: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(pixels, (5, 5), BLUR)


def is_gray(pixels: np.ndarray) -> bool:
    """Return whether an RGBA image has no color, apart from a few pixels such as a time stamp's."""
    step = max(math.isqrt(pixels.size // 40_000), 1)
    sample = pixels[::step, ::step].reshape(-1, 4).astype(np.int16)
    chroma = np.abs(sample[:, 0] - sample[:, 1]) + np.abs(sample[:, 2] - sample[:, 1])
    return bool(np.count_nonzero(chroma > _MOST_GRAY_CHROMA) <= 0.002 * np.count_nonzero(sample[:, 3]))


def without_color(pixels: np.ndarray) -> np.ndarray:
    """Return an RGBA image with its luminance in all three channels."""
    gray = cv2.cvtColor(pixels, cv2.COLOR_RGBA2GRAY)
    return np.dstack([gray, gray, gray, pixels[..., 3]])
