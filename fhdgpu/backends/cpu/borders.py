"""Trimming plain borders from a gray image."""

import numpy as np

from .jit import inline, jit

_TOLERANCE = 20  # gray levels; JPEG noise in a plain border stays below this
_MIN_SIDE = 8
_MAX_BORDERS = 2  # padding, and inside it the image's own plain background


@inline
def _is_plain(image: np.ndarray, left: int, top: int, right: int, bottom: int, level: int) -> bool:
    for y in range(top, bottom):
        for x in range(left, right):
            if abs(np.int32(image[y, x]) - level) > _TOLERANCE:
                return False
    return True


@jit
def content_box(image: np.ndarray) -> tuple[int, int, int, int]:
    """Return the left, top, right and bottom of what remains of a uint8 image without its plain borders."""
    box = (0, 0, image.shape[1], image.shape[0])
    for border in range(_MAX_BORDERS):
        # The outermost pixels of what a border encloses are mixed with that border.
        inset = 2 if border else 0
        left, top, right, bottom = box[0] + inset, box[1] + inset, box[2] - inset, box[3] - inset
        if min(right - left, bottom - top) < _MIN_SIDE:
            break
        untrimmed = (left, top, right, bottom)
        first = np.int32(image[top, left])
        last = np.int32(image[bottom - 1, right - 1])
        while top < bottom and _is_plain(image, left, top, right, top + 1, first):
            top += 1
        while top < bottom and _is_plain(image, left, bottom - 1, right, bottom, last):
            bottom -= 1
        while left < right and _is_plain(image, left, top, left + 1, bottom, first):
            left += 1
        while left < right and _is_plain(image, right - 1, top, right, bottom, last):
            right -= 1
        if min(right - left, bottom - top) < _MIN_SIDE or (left, top, right, bottom) == untrimmed:
            break
        box = (left, top, right, bottom)
    return box
