"""The masks of verified views: their silhouettes in the scene, without what lies in front of them."""

import cv2
import numpy as np

from .imaging.cutouts import Cutout
from .imaging.drawing import LocalMask, warp
from .imaging.pyramid import without_color
from .imaging.transforms import transform_points
from .scene_search import SceneSearch
from .verification.confidence import VerifiedPose

_MIN_OCCLUDER_FRACTION = 0.04  # of an object's area; smaller patches that differ are highlights or print


def visible_mask(search: SceneSearch, cutout: Cutout, found: VerifiedPose) -> LocalMask:
    """Return the pixels of the searched scene that show a view's cut-out in its verified pose.

    Large patches that touch the contour and differ from the scene are left out.
    """
    alpha = cutout.pixels[..., 3]
    differs = _differing_pixels(search, cutout, found)
    # Opening removes the thin lines that a slight misalignment leaves along edges.
    side = 2 * round(cutout.size / 30) + 1
    square = np.ones((side, side), np.uint8)
    n_patches, patches = cv2.connectedComponents(
        cv2.morphologyEx(differs.view(np.uint8), cv2.MORPH_OPEN, square)
    )
    is_rim = cv2.erode((alpha > 0).view(np.uint8), square, borderValue=0) == 0
    is_large = np.bincount(patches.ravel(), minlength=n_patches) >= _MIN_OCCLUDER_FRACTION * cutout.size**2
    touches_rim = np.bincount(patches[is_rim], minlength=n_patches) > 0
    is_occluder = is_large & touches_rim
    is_occluder[0] = False  # Label 0 is all that does not differ.
    scene = search.scene.pixels
    window, drawn = warp(
        alpha * ~is_occluder[patches.astype(np.intp)], found.pose.matrix @ cutout.from_pixels, scene.shape
    )
    return LocalMask(window, (drawn > 127) & (scene[window][..., 3] > 0))


def _differing_pixels(search: SceneSearch, cutout: Cutout, found: VerifiedPose) -> np.ndarray:
    """Return which of a cut-out's pixels, in the fitted light and pose, are far from the scene's color there."""
    pixels = without_color(cutout.pixels) if search.gray else cutout.pixels
    inside = pixels[..., 3] > 0
    points = transform_points(cutout.from_pixels, np.indices(inside.shape)[::-1].reshape(2, -1).T)
    observed = search.scene.sample(found.pose, points.reshape(*inside.shape, 2), cutout.size)[..., :3]
    expected = found.colors.light.apply(points, pixels.reshape(-1, 4)[:, :3]).reshape(observed.shape)
    errors = (expected - observed) * inside[..., None]
    return np.einsum("ijk,ijk->ij", errors, errors) > max(30, 5 * found.colors.error) ** 2
