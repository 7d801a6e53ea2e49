"""What an image shows outside the frame of another: nothing, a plain color, or more of the scene."""

from enum import Enum

import cv2
import numpy as np

# Resampling and JPEG mix the pixels that are within 3 of a frame's edge, on either side.
SEAM = np.ones((7, 7), np.uint8)
_MIN_PIXELS = 20  # A smaller margin counts as none.
# A margin is plain if this fraction of it is within this many gray levels of its median.
_MIN_FLAT_FRACTION = 0.9
_MAX_FLAT_DEVIATION = 6


class Margin(Enum):
    """These are the things that an image can show outside the frame of another, an original's likeliest last."""

    PLAIN = 0  # a plain color, which is padding or background
    NONE = 1  # The image ends where the other one does.
    CONTENT = 2  # more of the scene


def classify_margin(gray: np.ndarray, inside: np.ndarray) -> Margin:
    """Return what a gray image shows outside the uint8 mask `inside`."""
    outside = gray[cv2.dilate(inside, SEAM) == 0]
    if len(outside) < _MIN_PIXELS:
        return Margin.NONE
    is_flat = np.abs(outside - np.median(outside)) <= _MAX_FLAT_DEVIATION
    return Margin.PLAIN if is_flat.mean() >= _MIN_FLAT_FRACTION else Margin.CONTENT
