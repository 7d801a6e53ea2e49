"""Objects to look for, and a detector that knows them."""

import functools

import cv2
import numpy as np
from skimage import data

from fhdgpu.detection import Detector

LABELS = ("face", "badge", "cup", "cat")


def _cutout(pixels, corners):
    """Return an image as a 56 × 56 RGBA cut-out in the shape of a polygon."""
    mask = cv2.fillPoly(np.zeros((56, 56), np.uint8), [np.array(corners)], 255)
    return np.dstack(
        [cv2.resize(pixels, (56, 56), interpolation=cv2.INTER_AREA) * (mask[..., None] > 0), mask]
    )


@functools.cache
def views():
    """Return one cut-out for each of `LABELS`."""
    return [
        _cutout(data.astronaut()[50:190, 150:290], [(2, 4), (52, 1), (46, 50), (20, 54)]),
        _cutout(data.astronaut()[300:440, 100:240], [(1, 20), (30, 1), (54, 25), (45, 54), (6, 48)]),
        _cutout(data.coffee()[20:300, 150:430], [(1, 1), (54, 10), (36, 30), (50, 54), (4, 44)]),
        _cutout(data.chelsea()[60:280, 120:340], [(1, 8), (54, 2), (54, 40), (10, 54)]),
    ]


@functools.cache
def detector():
    """Return a detector that is fitted on `views`. Tests share it, so they copy it before changing it."""
    return Detector(device="cpu").fit(views(), LABELS)


def angle_between(a, b):
    """Return the difference of two angles in degrees, from 0 to 180."""
    return abs((a - b + 180) % 360 - 180)
