"""These loops measure the plain borders and corners of a gray image."""

import numpy as np

from .jit import inline, jit

_TOLERANCE = 20  # gray levels; JPEG noise in a plain border stays below this
_MIN_SIDE = 8  # No border is removed that would leave a smaller side.
_MARGIN = 0.1  # An object keeps this fraction of its longer side of the background around it.
_MIN_BACKGROUND_FRACTION = (
    0.08  # A background has its level on this fraction of the rim of the object's bounding box.
)
_MAX_BORDERS = 2  # padding, and inside it the image's own plain background


@inline
def _is_plain(image: np.ndarray, left: int, top: int, right: int, bottom: int, level: int) -> bool:
    """Return whether all pixels of a rectangle, without its right and bottom edges, are near a gray level."""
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
    return count > _MIN_BACKGROUND_FRACTION * 2 * (right - left + bottom - top)


@jit
def content_box(image: np.ndarray) -> tuple[int, int, int, int]:
    """Return the left, top, right and bottom of what remains of a uint8 image without its plain borders.

    An object keeps a margin of its background, since its contour is what tells it from others.
    """
    box = (0, 0, image.shape[1], image.shape[0])
    for border in range(_MAX_BORDERS):
        # The outermost pixels of what a border encloses are mixed with that border.
        inset = 2 if border else 0
        left, top, right, bottom = box
        left += inset
        top += inset
        right -= inset
        bottom -= inset
        if min(right - left, bottom - top) < _MIN_SIDE:
            break
        untrimmed = (left, top, right, bottom)
        top_left_level = np.int32(image[top, left])
        bottom_right_level = np.int32(image[bottom - 1, right - 1])
        while top < bottom and _is_plain(image, left, top, right, top + 1, top_left_level):
            top += 1
        while top < bottom and _is_plain(image, left, bottom - 1, right, bottom, bottom_right_level):
            bottom -= 1
        while left < right and _is_plain(image, left, top, left + 1, bottom, top_left_level):
            left += 1
        while left < right and _is_plain(image, right - 1, top, right, bottom, bottom_right_level):
            right -= 1
        if min(right - left, bottom - top) < _MIN_SIDE or (left, top, right, bottom) == untrimmed:
            break
        box = (left, top, right, bottom)
        if _is_background(image, box, top_left_level) or _is_background(image, box, bottom_right_level):
            margin = int(_MARGIN * max(right - left, bottom - top))
            outer_left, outer_top, outer_right, outer_bottom = untrimmed
            return (
                max(left - margin, outer_left),
                max(top - margin, outer_top),
                min(right + margin, outer_right),
                min(bottom + margin, outer_bottom),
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
    """Return, for each corner clockwise from the top left, the length of its plain run along the row and the column.

    Plain means near the level of the top left pixel.
    """
    level = np.int32(image[0, 0])
    # The tilted image's corners may fall just short of the outermost pixels.
    top, bottom, left, right = image[1], image[-2], image[:, 1], image[:, -2]
    return (
        (_run_length(top, level), _run_length(left, level)),
        (_run_length(top[::-1], level), _run_length(right, level)),
        (_run_length(bottom[::-1], level), _run_length(right[::-1], level)),
        (_run_length(bottom, level), _run_length(left[::-1], level)),
    )
