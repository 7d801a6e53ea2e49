"""The masks of verified views: their outlines in the scene, without what lies in front of them."""

import cv2
import numpy as np

from .cutouts import Cutout
from .placement import Part, Window, solid
from .pyramid import without_color
from .search import SceneSearch
from .transforms import apply
from .verification import Verdict
from .visibility import MARGIN, visible_regions

# Up to this median error of color, the scene looks so much like the view that each region can be judged by it.
_EXACT = 11.0
_LEAST_REGION_SIZE = 20  # the square root of the object's area, in the pixels that were segmented
_LEAST_HIDDEN = 0.04  # the share of an object from which a patch that differs counts as something in front


def visible_mask(search: SceneSearch, cutout: Cutout, verdict: Verdict) -> Part:
    """Return the pixels of the scene that show a verified view."""
    shape = search.scene.pixels.shape
    to_scene = verdict.pose.matrix @ cutout.from_pixels
    regions = search.recognition
    if (
        regions is not None
        and verdict.colors.error <= _EXACT
        and verdict.pose.size / regions.to_scene[0, 0] >= _LEAST_REGION_SIZE
        and np.abs(verdict.colors.gains / search.region_gains - 1).max() < 0.1
        and not search.gray
    ):
        transform = np.linalg.inv(regions.to_scene) @ to_scene
        window, drawn = warp(cutout.pixels, transform, regions.pixels.shape, MARGIN)
        mask = visible_regions(regions.pixels, regions.graph, window, solid(drawn))
        return enlarged(window, mask, regions.to_scene, shape)
    window, drawn = warp(_unhidden(search, cutout, verdict), to_scene, shape)
    return window, (drawn > 127) & (search.scene.pixels[window][..., 3] > 0)


def _unhidden(search: SceneSearch, cutout: Cutout, verdict: Verdict) -> np.ndarray:
    """Return the cut-out's alpha without the large patches at its outline where the scene is plainly different."""
    pixels = without_color(cutout.pixels) if search.gray else cutout.pixels
    inside = pixels[..., 3] > 0
    level = search.scene.level(verdict.pose.size / cutout.size)
    transform = level.from_scene @ verdict.pose.matrix @ cutout.from_pixels
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    seen = cv2.warpPerspective(
        level.pixels, transform, inside.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    points = apply(cutout.from_pixels, np.argwhere(inside)[:, ::-1])
    differences = np.zeros((*inside.shape, 3), np.float32)
    differences[inside] = verdict.colors.light.shine(points, pixels[inside][:, :3]) - seen[inside][:, :3]
    differs = np.einsum("ijk,ijk->ij", differences, differences) > max(30, 5 * verdict.colors.error) ** 2

    square = np.ones((2 * round(cutout.size / 30) + 1,) * 2, np.uint8)
    count, patches = cv2.connectedComponents(cv2.morphologyEx(differs.view(np.uint8), cv2.MORPH_OPEN, square))
    rim = cv2.erode(inside.view(np.uint8), square, borderValue=0) == 0
    is_hidden = np.bincount(patches.ravel(), minlength=count) >= _LEAST_HIDDEN * cutout.size**2
    is_hidden &= np.bincount(patches[rim], minlength=count) > 0
    is_hidden[0] = False
    return pixels[..., 3] * ~is_hidden[patches.astype(np.intp)]


def warp(
    pixels: np.ndarray, transform: np.ndarray, shape: tuple[int, ...], margin: int = 1
) -> tuple[Window, np.ndarray]:
    """Return the window that an image takes under a transform, within this `shape`, and its pixels there."""
    height, width = pixels.shape[:2]
    corners = apply(transform, np.array([[-1, -1], [width, -1], [-1, height], [width, height]]))[:, ::-1]
    low = np.clip(np.floor(corners.min(axis=0)) - margin, 0, np.subtract(shape[:2], 1))
    high = np.clip(np.ceil(corners.max(axis=0)) + margin, low + 1, shape[:2])
    (top, left), (bottom, right) = low.astype(int).tolist(), high.astype(int).tolist()
    into_window = np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]]) @ transform
    drawn = cv2.warpPerspective(pixels, into_window, (right - left, bottom - top))
    return (slice(top, bottom), slice(left, right)), drawn


def enlarged(window: Window, mask: np.ndarray, to_scene: np.ndarray, shape: tuple[int, ...]) -> Part:
    """Return a part of a resized scene in the scene's own pixels."""
    from_window = np.array([[1, 0, window[1].start], [0, 1, window[0].start], [0, 0, 1]])
    own_window, drawn = warp(mask * np.uint8(255), to_scene @ from_window, shape)
    return own_window, drawn > 127
