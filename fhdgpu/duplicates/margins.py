"""This module tells what an image shows outside the frame of another: nothing, padding, or more of the scene."""

from enum import Enum

import cv2
import numpy as np

from .alignment import warp

_SEAM = 3  # pixels on each side of a frame's edge, where resampling and JPEG mix the two sides
_MIN_PIXELS = 20  # A smaller margin counts as none.
# A margin is plain if this fraction of it is within this many gray levels of its commonest level, and none is further
# than JPEG rings beside an edge.
_MIN_FLAT_FRACTION = 0.7
_MAX_FLAT_DEVIATION = 3
_MAX_PLAIN_DEVIATION = 30
# A plain margin is padding if over this fraction of the rim inside it differs from it by over this many gray levels.
_MIN_CUT_FRACTION = 0.1
_MIN_CUT_DEVIATION = 12


class Margin(Enum):
    """These are the things that an image can show outside the frame of another."""

    NONE = "the image ends where the other one does"
    BACKGROUND = "a plain color that continues the scene's own background"
    PADDING = "a plain color that cuts the scene off"
    CONTENT = "more of the scene"


def inside_frame(pose: np.ndarray, size: tuple[int, int], other_size: tuple[int, int]) -> np.ndarray:
    """Return the uint8 mask of the pixels of an image of `size` that `pose` takes into the other image."""
    width, height = other_size
    # Warp a white image of the other's size. Its black border is repeated outward, and so marks all that is outside.
    framed = np.zeros((height + 2, width + 2), np.uint8)
    framed[1:-1, 1:-1] = 255
    into_framed = np.array([[width, 0, 1], [0, height, 1], [0, 0, 1]]) / [[width + 2], [height + 2], [1]]
    return cv2.threshold(warp(framed, into_framed @ pose, size), 127, 1, cv2.THRESH_BINARY)[1]


def without_seam(inside: np.ndarray) -> np.ndarray:
    """Return a uint8 mask eroded away from the edges of both images, where pixels cannot be compared."""
    return cv2.erode(inside, _square(_SEAM), borderValue=0)


def classify_margin(gray: np.ndarray, inside: np.ndarray) -> Margin:
    """Return what a gray image shows outside the uint8 mask `inside`."""
    outside = gray[cv2.dilate(inside, _square(_SEAM)) == 0]
    if len(outside) < _MIN_PIXELS:
        return Margin.NONE
    counts = np.bincount(outside, minlength=256)
    fill = int(counts.argmax())
    deviations = np.abs(np.arange(256) - fill)
    is_mostly_flat = counts[deviations <= _MAX_FLAT_DEVIATION].sum() >= _MIN_FLAT_FRACTION * len(outside)
    if not is_mostly_flat or counts[deviations > _MAX_PLAIN_DEVIATION].any():
        return Margin.CONTENT
    rim = gray[inside > cv2.erode(inside, _square(_SEAM))]
    is_cut_off = len(rim) and (deviations[rim] > _MIN_CUT_DEVIATION).mean() > _MIN_CUT_FRACTION
    return Margin.PADDING if is_cut_off else Margin.BACKGROUND


def _square(radius: int) -> np.ndarray:
    """Return the square structuring element that reaches `radius` pixels from its center."""
    return np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
