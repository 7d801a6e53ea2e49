"""Channels made of means over a window around each pixel."""

from enum import IntEnum

import numpy as np

from fhdgpu.runtime import Array, Backend, Batch, operation


class LocalChannel(IntEnum):
    """These are the uint8 channels that `local_channels` computes from a window around each pixel."""

    MEAN_LIGHTNESS = 0
    EDGE_STRENGTH = 1  # three times the mean absolute contrast
    CONTRAST = 2  # the pixel's lightness minus the mean, plus 127
    NEAR_THICKNESS = 3  # 254 times the fraction of the near window that the object covers
    FAR_THICKNESS = 4  # the same for the far window


@operation
def local_channels(backend: Backend, lightness: Batch, near: float, far: float) -> Array:
    """Return (`LocalChannel`, pixels) uint8 planes that describe a window around each pixel.

    They hold mean lightness, edge strength, contrast, and how much of the window the object covers.
    `lightness` is uint8, with `OUTSIDE` outside the object, and such pixels stay so in every plane. The
    radii of a `near` and of a `far` window are given as fractions of the square root of the object's area.
    They are rounded to whole pixels, and are at least 1.
    """
