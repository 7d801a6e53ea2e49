"""What an image shows outside the frame of another: nothing, padding, or more of the picture."""

from enum import Enum

import cv2
import numpy as np

from .alignment import warp

_SEAM = 3  # pixels on each side of a frame's edge, where resampling and JPEG mix the two sides
_MIN_PIXELS = 20
_MAX_PLAIN_DEVIATION = 30  # gray levels; JPEG rings this much beside an edge


class Margin(Enum):
    NONE = "the image ends where the other one does"
    BACKGROUND = "a plain color that continues the picture's own background"
    PADDING = "a plain color that cuts the picture off"
    CONTENT = "more of the picture"


def inside_frame(pose: np.ndarray, size: tuple[int, int], other_size: tuple[int, int]) -> np.ndarray:
    """Return the uint8 mask of the pixels of an image of `size` that `pose` takes into the other image."""
    width, height = other_size
    framed = np.zeros((height + 2, width + 2), np.uint8)
    framed[1:-1, 1:-1] = 255
    into_framed = np.array([[width, 0, 1], [0, height, 1], [0, 0, 1]]) / [[width + 2], [height + 2], [1]]
    return cv2.threshold(warp(framed, into_framed @ pose, size), 127, 1, cv2.THRESH_BINARY)[1]


def without_seam(inside: np.ndarray) -> np.ndarray:
    """Shrink a mask away from the edges of both images."""
    return cv2.erode(inside, _square(_SEAM), borderValue=0)


def classify_margin(gray: np.ndarray, inside: np.ndarray) -> Margin:
    """Say what a gray image shows outside the mask `inside`."""
    outside = gray[cv2.dilate(inside, _square(_SEAM)) == 0]
    if len(outside) < _MIN_PIXELS:
        return Margin.NONE
    counts = np.bincount(outside, minlength=256)
    fill = int(counts.argmax())
    deviations = np.abs(np.arange(256) - fill)
    if counts[deviations <= 3].sum() < 0.7 * len(outside) or counts[deviations > _MAX_PLAIN_DEVIATION].any():
        return Margin.CONTENT
    rim = gray[inside > cv2.erode(inside, _square(_SEAM))]
    return Margin.PADDING if len(rim) and (deviations[rim] > 12).mean() > 0.1 else Margin.BACKGROUND


def _square(radius: int) -> np.ndarray:
    return np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
