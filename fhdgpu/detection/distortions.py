"""What a scene does to an object, imitated for the estimates and for synthetic scenes."""

import io

import cv2
import numpy as np
from PIL import Image


def last_share(mask: np.ndarray, share: float, direction: float) -> np.ndarray:
    """That `share` of a mask which lies furthest in a direction, given in radians."""
    rows, columns = np.indices(mask.shape)
    along = columns * np.cos(direction) + rows * np.sin(direction)
    return mask & (along > np.quantile(along[mask], 1 - share))


def through_jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(file))


def roughened(cutout: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As a scene gives it: on another color, through JPEG, and with its outline off by up to two pixels."""
    cutout = np.pad(cutout, ((1, 1), (1, 1), (0, 0)))
    inside, square = np.ascontiguousarray(cutout[..., 3]), np.ones((3, 3), np.uint8)
    pasted = np.where(inside[..., None] > 0, cutout[..., :3], rng.integers(256, size=3, dtype=np.uint8))
    off = cv2.dilate(inside, square) if rng.integers(2) else cv2.erode(inside, square, iterations=2)
    mask = (off if off.any() else inside)[..., None]
    return np.dstack([through_jpeg(pasted, 75) * (mask > 0), mask])


def without_a_fifth(cutout: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return cutout * ~last_share(cutout[..., 3] > 0, 0.2, rng.uniform(0, 2 * np.pi))[..., None]
