"""Measuring the plain borders and corners of a gray image."""

import numpy as np

from .jit import inline, jit

_TOLERANCE = 20  # gray levels; JPEG noise in a plain border stays below this
_MIN_SIDE = 8
_MARGIN = 0.1  # of an object's longer side
_MIN_BACKGROUND_SHARE = 0.08  # of the outline of an object's box
_MAX_BORDERS = 2  # padding, and inside it the image's own plain background


@inline
def _is_plain(image: np.ndarray, left: int, top: int, right: int, bottom: int, level: int) -> bool:
    for y in range(top, bottom):
        for x in range(left, right):
            if abs(np.int32(image[y, x]) - level) > _TOLERANCE:
                return False
    return True


@inline
def _is_background(image: np.ndarray, box: tuple[int, int, int, int], level: int) -> bool:
    """Return whether a border's level reaches into the box around an object, which padding does not."""
    left, top, right, bottom = box
    count = 0
    for x in range(left, right):
        count += _is_plain(image, x, top, x + 1, top + 1, level)
        count += _is_plain(image, x, bottom - 1, x + 1, bottom, level)
    for y in range(top, bottom):
        count += _is_plain(image, left, y, left + 1, y + 1, level)
        count += _is_plain(image, right - 1, y, right, y + 1, level)
    return count > _MIN_BACKGROUND_SHARE * 2 * (right - left + bottom - top)


@jit
def content_box(image: np.ndarray) -> tuple[int, int, int, int]:
    """Return the left, top, right and bottom of what remains of a uint8 image without its plain borders.

    An object keeps a margin of its background, since its outline is what tells it from others.
    """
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
        if _is_background(image, box, first) or _is_background(image, box, last):
            margin = int(_MARGIN * max(right - left, bottom - top))
            return (
                max(left - margin, untrimmed[0]),
                max(top - margin, untrimmed[1]),
                min(right + margin, untrimmed[2]),
                min(bottom + margin, untrimmed[3]),
            )
    return box


@inline
def _run_length(line: np.ndarray, level: int) -> int:
    """Return how many pixels at the start of a line are plain, or 0 if all are."""
    for i in range(len(line)):
        if abs(np.int32(line[i]) - level) > _TOLERANCE:
            return i
    return 0


@jit
def corner_runs(image: np.ndarray) -> tuple[tuple[int, int], ...]:
    """Return, clockwise from the top left corner, how far that corner's level runs across and down from each."""
    level = np.int32(image[0, 0])
    # The tilted picture's corners may fall just short of the outermost pixels.
    top, bottom, left, right = image[1], image[-2], image[:, 1], image[:, -2]
    return (
        (_run_length(top, level), _run_length(left, level)),
        (_run_length(top[::-1], level), _run_length(right, level)),
        (_run_length(bottom[::-1], level), _run_length(right[::-1], level)),
        (_run_length(bottom, level), _run_length(left[::-1], level)),
    )
