"""Deciding, with the help of a scene's regions, which pixels show a view whose colors match the scene's closely."""

import cv2
import numpy as np

from ..imaging.drawing import LocalMask, binarize_alpha, warp
from .graph import RegionGraph

# How many pixels to leave around a drawn view, since the object may reach further than its view.
_VIEW_MARGIN = 12

# Two colors are the same up to this distance in RGB, or up to this many times the view's median error if that is more.
_MIN_COLOR_TOLERANCE = 20
_TOLERANCE_PER_ERROR = 3
_PLAINLY_DIFFERENT = 2.25  # Colors are plainly different from this many tolerances on.
# A region with this fraction of its area within the view belongs to the object. It was tuned on COIL's objects seen
# between their views, whose contours differ from the nearest view's.
_MIN_COVERED_FRACTION = 0.6
_BACKGROUND_WINDOW = 61  # the side of the square over which the background's color is averaged
_SUM_OF_RGB = np.array([1, 1, 1, 0], np.float32)


def visible_regions(
    graph: RegionGraph, cutout: np.ndarray, to_scene: np.ndarray, median_error: float, pixel_side: float = 1.0
) -> LocalMask:
    """Return the pixels of a graph's scene that show a view, whose `cutout` the homography `to_scene` puts there.

    A region that lies mostly within the view is taken or left as a whole, which makes the mask follow the scene's own
    edges. Where a region crosses the view's contour, single pixels are decided by their colors. `median_error` is
    the usual distance in RGB between the view and the scene. The larger it is, the more colors and contour may differ.
    If the scene was reduced for segmenting, `pixel_side` is the side of its pixels in those of the original.
    """
    window, drawn = warp(cutout, to_scene, graph.pixels.shape, _VIEW_MARGIN)
    view = binarize_alpha(drawn)
    tolerance = max(_MIN_COLOR_TOLERANCE, _TOLERANCE_PER_ERROR * median_error)
    label_map = graph.label_map[window]
    inside = (view[..., 3] > 0) & (label_map >= 0)
    if not inside.any():
        return LocalMask(window, inside)
    observed = graph.pixels[window].astype(np.float32)
    errors = _color_errors(observed, view, inside)

    covered_areas = np.bincount(label_map[inside], minlength=len(graph))
    differing_areas = np.bincount(label_map[inside], errors[inside] > tolerance, len(graph))
    region_differs = differing_areas > 0.6 * covered_areas
    # Small regions that differ are highlights or misaligned print, not something in front.
    region_is_small = graph.areas < 0.02 * covered_areas.sum()
    region_is_covered = covered_areas >= _MIN_COVERED_FRACTION * graph.areas
    region_is_taken = region_is_covered & (~region_differs | region_is_small)

    # A region may run on into a background of its color. So the mask passes the view's contour by at most one
    # original pixel for each unit of error: an exact view has an exact contour.
    reach = int((median_error + 1) / pixel_side)
    disk = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1, 2 * reach + 1))
    mask = np.append(region_is_taken, False)[label_map] & (cv2.dilate(view[..., 3], disk) > 0)
    mask |= inside & ~region_differs[label_map] & (errors < _PLAINLY_DIFFERENT * tolerance)
    mask &= ~_looks_like_background(observed, view, errors, tolerance)
    return LocalMask(window, cv2.medianBlur(mask.view(np.uint8), 3) > 0)


def _color_errors(observed: np.ndarray, view: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Return each observed color's distance from the range of colors that the view has within one pixel of it."""
    expected = view.astype(np.float32)
    gains = (observed[inside][::7] @ _SUM_OF_RGB + 1) / (expected[inside][::7] @ _SUM_OF_RGB + 1)
    expected *= np.clip(np.median(gains), 0.8, 1.25)
    square = np.ones((3, 3), np.uint8)
    lightest = cv2.dilate(expected, square)
    # Adding 255 outside the view keeps its zeros out of the minimum.
    darkest = cv2.erode(expected + ~view[..., 3:], square)
    return _rgb_norms(np.maximum(np.maximum(observed - lightest, darkest - observed), 0))


def _looks_like_background(
    observed: np.ndarray, view: np.ndarray, errors: np.ndarray, tolerance: float
) -> np.ndarray:
    """Return which pixels are much nearer to the mean color around the view than to the view's own color."""
    is_outside = cv2.dilate(view[..., 3], np.ones((3, 3), np.uint8)) == 0
    means = cv2.blur(observed * is_outside[..., None], (_BACKGROUND_WINDOW, _BACKGROUND_WINDOW))
    distances = _rgb_norms(observed - means * (255 / np.maximum(means[..., 3:], 1e-3)))
    has_background = means[..., 3] > 1
    return has_background & (errors > tolerance / 2) & (distances < np.minimum(errors / 2, tolerance))


def _rgb_norms(pixels: np.ndarray) -> np.ndarray:
    """Return the (H, W) Euclidean norms of the first three channels of an (H, W, 4) image."""
    return np.sqrt(pixels.reshape(-1, 4) ** 2 @ _SUM_OF_RGB).reshape(pixels.shape[:2])
