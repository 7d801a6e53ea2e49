"""Aligning views of flat color with a group of regions by their contours, since their insides fix no pose."""

import math
from collections.abc import Mapping
from dataclasses import replace

import cv2
import numpy as np

from ..imaging.drawing import centroid
from ..imaging.transforms import Pose, similarity
from ..proposals.proposal import Proposal
from .alignment import ViewAligner
from .samples import SampledView

_RIM_WIDTH = 0.12  # as a fraction of the square root of the area


def align_by_contour(
    cutout: np.ndarray,
    center: complex,
    views: Mapping[int, SampledView],
    typical_size: float,
    scale_range: tuple[float, float],
) -> Proposal | None:
    """Return the view and pose whose shape best fits a cut-out of the scene that has this centroid, if any.

    The cut-out and the views get a rim of one contrasting color, which makes their contours detail that the ordinary
    alignment can use.
    """
    median_color = np.median(cutout[cutout[..., 3] > 0], axis=0)
    rim_color = np.where(median_color < 128, 255, 0).astype(np.uint8)
    rimmed_views = {}
    for id, view in views.items():
        pixels, mask = _on_backdrop(view.cutout.pixels, rim_color)
        rimmed = replace(view.cutout, pixels=pixels * mask[..., None])
        rimmed_views[id] = SampledView.of(rimmed, view.pixel_side, typical_size)
    scene, mask = _on_backdrop(cutout, rim_color)
    aligner = ViewAligner(scene, typical_size, scale_range)
    best = aligner.align(rimmed_views, centroid(mask), mask.sum(), search_around=False)
    if best is None:
        return None
    without_rim = math.sqrt(views[best.view].area / rimmed_views[best.view].area)
    return best._replace(pose=Pose(similarity(center, without_rim * best.pose.factor, best.pose.mirrored)))


def _on_backdrop(cutout: np.ndarray, color: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a cut-out padded and set on an opaque color, and the mask of the object with a rim around it."""
    rim_width = _RIM_WIDTH * np.sqrt(np.count_nonzero(cutout[..., 3]))
    pad = int(2 * rim_width) + 2
    pixels = np.pad(cutout, ((pad, pad), (pad, pad), (0, 0)))
    is_outside = pixels[..., 3] == 0
    pixels[is_outside] = (*color[:3], 255)
    return pixels, cv2.distanceTransform(is_outside.view(np.uint8), cv2.DIST_L2, 5) <= rim_width
