"""Which pixels of a scene show a view that has been laid over it."""

import cv2
import numpy as np

from .graph import RegionGraph
from .placement import Window

# Differences of color, as lengths in RGB.
_SAME, _OTHER = 20, 45
#: Pixels around a view, where the object may reach further than its view.
MARGIN = 12
_REACH = 61  # the side of the window that the background's color is taken from
_CHANNELS = np.array([1, 1, 1, 0], np.float32)


def visible_regions(
    scene: np.ndarray, graph: RegionGraph, window: Window, expected: np.ndarray
) -> np.ndarray:
    """Return the mask of what shows of the cut-out that is `expected` in a window.

    Whole regions decide where they follow the view's outline, and single pixels where they cross it.
    """
    seen, regions = scene[window], graph.regions[window]
    inside = (expected[..., 3] > 0) & (regions >= 0)
    if not inside.any():
        return inside
    own, shown = expected.astype(np.float32), seen.astype(np.float32)
    ratios = (shown[inside][::7] @ _CHANNELS + 1) / (own[inside][::7] @ _CHANNELS + 1)
    own *= np.clip(np.median(ratios), 0.8, 1.25)
    # A color is as expected if the view has it within a pixel.
    square = np.ones((3, 3), np.uint8)
    lightest, darkest = cv2.dilate(own, square), cv2.erode(own + ~expected[..., 3:], square)
    errors = _lengths(np.maximum(np.maximum(shown - lightest, darkest - shown), 0))
    around = cv2.blur(shown * (cv2.dilate(expected[..., 3], square) == 0)[..., None], (_REACH, _REACH))
    from_around = _lengths(shown - around * (255 / np.maximum(around[..., 3:], 1e-3)))
    background = (around[..., 3] > 1) & (errors > _SAME / 2) & (from_around < np.minimum(errors / 2, _SAME))

    covered = np.bincount(regions[inside], minlength=len(graph))
    differing = np.bincount(regions[inside], errors[inside] > _SAME, len(graph)) > 0.6 * covered
    within = covered >= 0.75 * graph.areas
    # Small regions that differ are highlights or print out of register, not something in front.
    owned = within & (~differing | (graph.areas < 0.02 * covered.sum()))
    mask = np.append(owned, False)[regions] | (inside & ~differing[regions] & (errors < _OTHER))
    return cv2.medianBlur((mask & ~background).view(np.uint8), 3) > 0


def _lengths(colors: np.ndarray) -> np.ndarray:
    return np.sqrt(colors.reshape(-1, 4) ** 2 @ _CHANNELS).reshape(colors.shape[:2])
