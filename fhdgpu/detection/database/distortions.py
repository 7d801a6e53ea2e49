"""Imitations of what a scene does to an object's cut-out, from which distance thresholds are estimated."""

import io

import cv2
import numpy as np
from PIL import Image


def far_end(mask: np.ndarray, fraction: float, direction: float) -> np.ndarray:
    """Return the mask of that `fraction` of a mask's pixels which lies furthest in a direction, given in radians."""
    rows, columns = np.indices(mask.shape)
    projections = columns * np.cos(direction) + rows * np.sin(direction)
    return mask & (projections > np.quantile(projections[mask], 1 - fraction))


def through_jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    """Return an RGB image after it has been compressed as a JPEG file and read again."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


def degrade(cutout: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a cut-out as segmentation might give it: from a JPEG image, with its contour off by up to two pixels."""
    cutout = np.pad(cutout, ((1, 1), (1, 1), (0, 0)))
    mask = np.ascontiguousarray(cutout[..., 3])
    background = rng.integers(256, size=3, dtype=np.uint8)
    pasted = np.where(mask[..., None] > 0, cutout[..., :3], background)
    square = np.ones((3, 3), np.uint8)
    wrong_mask = cv2.dilate(mask, square) if rng.integers(2) else cv2.erode(mask, square, iterations=2)
    alpha = wrong_mask if wrong_mask.any() else mask
    return np.dstack([through_jpeg(pasted, 75) * (alpha[..., None] > 0), alpha])


def hide_a_fifth(cutout: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a cut-out without the fifth of its area that lies beyond a line of a random direction."""
    hidden = far_end(cutout[..., 3] > 0, 0.2, rng.uniform(0, 2 * np.pi))
    return cutout * ~hidden[..., None]
