"""Imitating another camera position and other light, on real or synthetic scenes."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from fhdgpu.detection.imaging.transforms import similarity, transform_points


@dataclass(frozen=True)
class Camera:
    """A way to photograph a flat scene again. The defaults change nothing.

    Attributes
    ----------
    slant : float
        Degrees by which the scene is rotated about its vertical axis, seen from twice its longer side away.
    zoom : float
        How many times larger it appears.
    light : (float, float, float)
        The gains of red, green and blue.
    shading : float
        The fraction of the light that is lost in the deepest of some broad, soft shadows.
    blur, noise : float
        Standard deviations of Gaussians, in pixels and in levels from 0 to 255.
    """

    slant: float = 0.0
    zoom: float = 1.0
    light: tuple[float, float, float] = (1.0, 1.0, 1.0)
    shading: float = 0.0
    blur: float = 0.0
    noise: float = 0.0

    def projection(self, shape: tuple[int, ...]) -> tuple[np.ndarray, tuple[int, int]]:
        """Return the homography from a scene of this shape to its photograph, and the photograph's shape."""
        height, width = shape[:2]
        angle = math.radians(self.slant)
        slanting = np.array(
            [[math.cos(angle), 0, 0], [0, 1, 0], [math.sin(angle) / (2 * max(height, width)), 0, 1]]
        )
        transform = similarity(0j, self.zoom) @ slanting @ similarity(-complex(width - 1, height - 1) / 2, 1)
        corners = transform_points(
            transform, np.array([[0, 0], [width, 0], [0, height], [width, height]]) - 0.5
        )
        new_width, new_height = np.rint(np.ptp(corners, axis=0)).astype(int).tolist()
        return similarity(-complex(*corners.min(axis=0) + 0.5), 1) @ transform, (new_height, new_width)

    def project(self, image: np.ndarray) -> np.ndarray:
        """Return a uint8 image as this camera frames it, in unchanged light. Beyond its edges it is black."""
        transform, shape = self.projection(image.shape)
        return cv2.warpPerspective(image, transform, shape[::-1])

    def photograph(self, scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return an RGB scene as this camera sees it."""
        pixels = self.project(scene) * np.array(self.light, np.float32)
        if self.shading:
            depths = cv2.resize(rng.random((4, 5)), pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
            pixels *= 1 - self.shading * depths.clip(0, 1)[..., None]
        if self.blur:
            pixels = cv2.GaussianBlur(pixels, (0, 0), self.blur)
        if self.noise:
            pixels += rng.normal(0, self.noise, pixels.shape)
        return np.rint(pixels).clip(0, 255).astype(np.uint8)
