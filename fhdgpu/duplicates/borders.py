"""Plain borders, and the plain wedges that a slight rotation leaves in an image's corners.

Their edges are the strongest features of a padded or tilted copy, and would crowd out those that it shares with its
source.
"""

import math

import cv2
import numpy as np

from .margins import SEAM

_TOLERANCE = 20  # gray levels; JPEG noise in a plain border stays below this
_MIN_CONTENT_SIDE = 8  # No border is removed that would leave a smaller side.
_MARGIN = 0.1  # An object keeps this fraction of its longer side of the background around it.
# A background has its level on this fraction of the rim of the object's bounding box.
_MIN_BACKGROUND_FRACTION = 0.08
_MIN_SIDE = 32  # Smaller images keep their wedges.
_MIN_CONTRAST = 20  # gray levels between the wedges and the scene beside them
_MIN_DEVIATION = 3  # gray levels; with less, nothing is left, and the wedges were the subject
# The four wedges' slopes agree within the first angle. Within the second of 45°, they are a diamond in the scene.
_MAX_TILT_SPREAD = math.radians(4)
_MIN_FROM_DIAGONAL = math.radians(8)


def content_box(gray: np.ndarray) -> tuple[int, int, int, int]:
    """Return the left, top, width and height of what remains of a gray image without its plain borders.

    An object keeps a margin of its background, since its contour is what tells it from others.
    """
    box = (0, 0, gray.shape[1], gray.shape[0])
    # Inside padding may lie the image's own plain background, whose outermost pixels are mixed with that padding.
    for inset in 0, 2:
        left, top, width, height = box
        inner = gray[top + inset : top + height - inset, left + inset : left + width - inset]
        is_content = _differs(inner, inner[0, 0]) if inner.size else inner
        x, y, width, height = cv2.boundingRect(is_content)
        if min(width, height) < _MIN_CONTENT_SIDE or (height, width) == inner.shape:
            break
        enclosed = is_content[y : y + height, x : x + width]
        rim = np.concatenate([enclosed[0], enclosed[-1], enclosed[:, 0], enclosed[:, -1]])
        is_background = np.count_nonzero(rim) < (1 - _MIN_BACKGROUND_FRACTION) * len(rim)
        margin = int(_MARGIN * max(width, height)) if is_background else 0
        right = min(x + width + margin, inner.shape[1])
        bottom = min(y + height + margin, inner.shape[0])
        x = max(x - margin, 0)
        y = max(y - margin, 0)
        box = left + inset + x, top + inset + y, right - x, bottom - y
        if is_background:
            break
    return box


def _differs(gray: np.ndarray, level: int) -> np.ndarray:
    """Return the uint8 mask of the pixels that are not plain at a gray level."""
    return cv2.bitwise_not(cv2.inRange(gray, int(level) - _TOLERANCE, int(level) + _TOLERANCE))


def without_wedges(gray: np.ndarray) -> np.ndarray:
    """Return a gray image with its wedges painted in the median level beside them, or as it is if it has none."""
    if min(gray.shape) < _MIN_SIDE:
        return gray
    # The tilted image's corners may fall just short of the outermost pixels.
    is_scene = _differs(gray, gray[0, 0])
    from_corners = is_scene, is_scene[:, ::-1], is_scene[::-1, ::-1], is_scene[::-1]
    runs = [(int(corner[1].argmax()), int(corner[:, 1].argmax())) for corner in from_corners]
    if not _form_a_pinwheel(runs):
        return gray
    height, width = gray.shape
    wedges = np.zeros_like(gray)
    corners = (0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1)
    for (x, y), (across, down) in zip(corners, runs, strict=True):
        triangle = [(x, y), (abs(x - across), y), (x, abs(y - down))]
        cv2.fillConvexPoly(wedges, np.array(triangle, np.int32), 1)
    cv2.rectangle(wedges, (0, 0), (width - 1, height - 1), 1)  # for the tips, which are too thin to measure
    covered = cv2.dilate(wedges, SEAM)
    beside = gray[cv2.dilate(covered, SEAM) > covered]
    if not len(beside):
        return gray
    level = np.median(beside)
    if abs(level - gray[0, 0]) < _MIN_CONTRAST:
        return gray
    painted = np.where(covered, np.uint8(level), gray)
    return painted if painted.std() > _MIN_DEVIATION else gray


def _form_a_pinwheel(runs: list[tuple[int, int]]) -> bool:
    """Return whether the corners' triangles have the slopes of one tilted rectangle.

    `runs` holds each triangle's width and height, clockwise from the top left corner.
    """
    if min(map(min, runs)) < 1:
        return False
    # From one corner to the next, the width and the height swap their roles.
    tilts = [
        math.atan2(across, down) if corner % 2 else math.atan2(down, across)
        for corner, (across, down) in enumerate(runs)
    ]
    return max(tilts) - min(tilts) < _MAX_TILT_SPREAD and abs(tilts[0] - math.pi / 4) > _MIN_FROM_DIAGONAL
