"""Drawing a view into a scene under a homography."""

from typing import NamedTuple

import cv2
import numpy as np

from .transforms import transform_points, translation

#: A rectangle of an image, as the slices of its rows and of its columns.
Window = tuple[slice, slice]


class LocalMask(NamedTuple):
    """Some pixels of a scene, as a window and a bool mask of that window's shape."""

    window: Window
    mask: np.ndarray

    @property
    def center(self) -> complex:
        """The pixels' centroid x + iy in the scene."""
        rows, columns = self.window
        return centroid(self.mask) + complex(columns.start, rows.start)


def centroid(mask: np.ndarray) -> complex:
    """Return the mean position x + iy of a mask's non-zero pixels."""
    moments = cv2.moments(mask.astype(np.uint8), binaryImage=True)
    return complex(moments["m10"], moments["m01"]) / moments["m00"]


def warp(
    pixels: np.ndarray, homography: np.ndarray, shape: tuple[int, ...] | None
) -> tuple[Window, np.ndarray]:
    """Return the window that an image takes under a homography, and the image's pixels in that window.

    The window has a spare pixel on each side. It is clipped to a scene of this `shape` if one is given, but keeps at
    least one pixel.
    """
    height, width = pixels.shape[:2]
    corners = transform_points(homography, np.array([[-1, -1], [width, -1], [-1, height], [width, height]]))
    starts = np.floor(corners.min(axis=0)) - 1
    stops = np.ceil(corners.max(axis=0)) + 1
    if shape is not None:
        starts = np.clip(starts, 0, np.subtract(shape[1::-1], 1))
        stops = np.clip(stops, starts + 1, shape[1::-1])
    (left, top), (right, bottom) = np.array([starts, stops], int).tolist()
    drawn = cv2.warpPerspective(pixels, translation(-left, -top) @ homography, (right - left, bottom - top))
    return (slice(top, bottom), slice(left, right)), drawn


def warp_mask(local: LocalMask, to_scene: np.ndarray, shape: tuple[int, ...]) -> LocalMask:
    """Return a mask of a resized scene in the pixels of the original scene, which has this `shape`."""
    rows, columns = local.window
    from_window = to_scene @ translation(columns.start, rows.start)
    window, drawn = warp(local.mask * np.uint8(255), from_window, shape)
    return LocalMask(window, drawn > 127)


def binarize_alpha(drawn: np.ndarray) -> np.ndarray:
    """Return drawn RGBA pixels as a cut-out: opaque true colors where alpha is at least half, zeros elsewhere."""
    pixels = cv2.cvtColor(drawn, cv2.COLOR_mRGBA2RGBA)
    pixels[..., 3] = 255
    return cv2.bitwise_and(pixels, pixels, mask=(drawn[..., 3] > 127).view(np.uint8))
