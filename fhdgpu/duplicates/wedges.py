"""This module paints over the plain wedges that a slight rotation leaves in an image's corners.

Their edges are the strongest features of a tilted copy, and would crowd out those that it shares with its source.
"""

import math

import cv2
import numpy as np

from ..backends.copies import corner_runs

_MIN_SIDE = 32  # Smaller images are left as they are.
_SEAM = 3  # pixels in which a wedge's edge is mixed with the scene
_MIN_CONTRAST = 20  # gray levels between the wedges and the scene beside them
_MIN_DEVIATION = 3  # gray levels; with less, nothing is left, and the wedges were the subject
# The four wedges' slopes agree within the first angle. Within the second of 45°, they are a diamond in the scene.
_MAX_TILT_SPREAD = math.radians(4)
_MIN_FROM_DIAGONAL = math.radians(8)


def without_wedges(gray: np.ndarray) -> np.ndarray:
    """Return a gray image with its wedges painted in the median level beside them, or as it is if it has none."""
    if min(gray.shape) < _MIN_SIDE:
        return gray
    runs = corner_runs(gray)
    if not _form_a_pinwheel(runs):
        return gray
    height, width = gray.shape
    wedges = np.zeros_like(gray)
    corners = (0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1)
    for (x, y), (across, down) in zip(corners, runs, strict=True):
        triangle = [(x, y), (abs(x - across), y), (x, abs(y - down))]
        cv2.fillConvexPoly(wedges, np.array(triangle, np.int32), 1)
    cv2.rectangle(wedges, (0, 0), (width - 1, height - 1), 1)  # for the tips, which are too thin to measure
    square = np.ones((2 * _SEAM + 1, 2 * _SEAM + 1), np.uint8)
    covered = cv2.dilate(wedges, square)
    beside = gray[cv2.dilate(covered, square) > covered]
    if not len(beside):
        return gray
    level = np.median(beside)
    if abs(level - gray[0, 0]) < _MIN_CONTRAST:
        return gray
    painted = np.where(covered, np.uint8(level), gray)
    return painted if painted.std() > _MIN_DEVIATION else gray


def _form_a_pinwheel(runs: tuple[tuple[int, int], ...]) -> bool:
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
